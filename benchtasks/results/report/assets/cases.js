// The sections about single cases: the table, distributions, iterations and operators.

const listed = data.order.map((index) => data.cases[index]);
const pickers = new Map(); // section title -> {cases, choose}
const departures = []; // of jumps, numbered by the state of the history entry that each one left

// Later than the browser's own scrolling, which goes to the entry's anchor.
addEventListener("popstate", ({ state }) => setTimeout(() => {
  if (!departures[state]) return;
  departures[state].button.focus({ preventScroll: true });
  scrollTo({ top: departures[state].top });
  history.replaceState(null, ""); // the reader may leave from elsewhere next time
}));

/** A section that shows one of `cases` at a time. */
function pickedSection(title, explanation, cases, show, ...children) {
  const select = el("select", { ariaLabel: "Case", onchange: () => show(cases[select.selectedIndex]) },
    cases.map((one) => el("option", one.label)));
  const node = section(title, explanation, el("div.controls", select), children);
  const choose = (one, button) => {
    history.replaceState(departures.push({ button, top: scrollY }) - 1, "");
    select.selectedIndex = cases.indexOf(one);
    show(one);
    history.pushState(null, "", `#${node.id}`); // so that Back returns
    node.scrollIntoView();
    select.focus({ preventScroll: true });
  };
  pickers.set(title, { cases, choose });
  show(cases[0]);
  return node;
}

function toggleFacts(button, one) {
  const row = button.closest("tr");
  const open = button.ariaExpanded !== "true";
  button.ariaExpanded = String(open);
  if (!open) return row.nextSibling.remove();
  const jumps = [...pickers].filter(([, picker]) => picker.cases.includes(one)).map(
    ([title, picker]) => el("button", { onclick: ({ target }) => picker.choose(one, target) }, `${title} ↓`));
  row.after(el("tr.opened", el("td", { colSpan: row.cells.length }, el("div.group", jumps), facts(one.facts))));
}

function resultSections() {
  if (!data.cases.length) return [];
  const slowest = largest(data.cases.map((one) => one.latency?.ms));
  const columnOf = (part) => (title) =>
    numberColumn(title, (one) => one[part][title]?.value, (_, one) => unbroken(one[part][title]?.text ?? UNKNOWN));
  const name = (one) =>
    el("button.name", { ariaExpanded: "false", onclick: (event) => toggleFacts(event.target, one) }, one.name);
  const latency = (ms, one) => ms == null ? UNKNOWN : [
    one.latency.statistic === "mean" && el("span.muted", one.timed ? `${one.timed} ` : "mean "), el("strong", millis(ms)), bar(ms / slowest)];
  const standing = (one) => one.standing && chip(one.standing, "good");
  const warnings = (one) => one.warnings.filter((code) => !data.sharedWarnings.includes(code));
  const problem = (one) => (one.status !== "ok" ? one.error ?? one.status : one.withinBudget ? null : "budget not met");
  const notes = (one) => [problem(one), ...warnings(one)].filter(Boolean).join(" ");
  const chips = (one) =>
    [problem(one) && chip(problem(one), one.status === "pending" ? "warn" : "bad"), warnings(one).map((code) => chip(code, "warn"))];
  const [device, runtime] = [textColumn("Device", (one) => one.device), textColumn("Runtime", (one) => one.runtime)];
  const isShared = (column) => new Set(listed.map(column.value)).size === 1;
  const shared = [device, runtime].filter(isShared).map((column) => column.value(listed[0])).filter(Boolean);
  const columns = [
    textColumn("Case", (one) => one.name, (one) => [name(one), !isShared(device) && el("div.muted", one.device), standing(one), isPhone && chips(one)]),
    numberColumn(data.columns.cells[0], (one) => one.latency?.ms, latency),
    ...data.columns.cells.slice(1).map(columnOf("cells")),
    ...data.columns.metrics.map(columnOf("metrics")),
    ...(isShared(runtime) ? [] : [runtime]),
    ...(isPhone ? [] : [textColumn("Notes", notes, chips)]),
  ];
  const distributions = distributionSection();
  const rows = table(columns, listed, { onPage: distributions?.show });
  const otherColumns = Object.entries(data.otherColumns).flatMap(([part, titles]) => titles.map(columnOf(part)));
  const measured = listed.filter((one) => one.status === "ok");
  const others = table([textColumn("Case", (one) => one.label), ...otherColumns], measured);
  const oninput = (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    const text = (one) => [one.label, one.device, one.runtime, one.status, one.standing, one.words, notes(one)].join(" ").toLowerCase();
    for (const each of [rows, others]) each.keep((one) => words.every((word) => text(one).includes(word)));
  };
  const filter = el("input", { type: "search", placeholder: "Filter by name, device, shape or tag", ariaLabel: "Filter", oninput });
  return [
    section("Results",
      "Latency is the time of a typical inference. The fastest is marked among cases that do the same work on one device. Click a heading to sort, or a case for its details.",
      el("div.controls", listed.length > 5 && filter, el("span", shared.map((text) => chip(text))),
        data.sharedWarnings.length > 0 && el("a.muted", { href: "#warnings" }, `On every case: ${data.sharedWarnings.join(", ")}`)), rows),
    measured.length > 0 && section("Metrics", "What else was measured of the same cases.", others),
    distributions,
  ];
}

function distributionSection() {
  if (!data.cases.some((one) => one.distribution)) return null;
  const [boxes, empty] = [plot(), note()];
  let [cases, relative] = [[], false];
  const figure = () => {
    const values = cases.map(({ distribution: { box } }) => box.map((ms) => (relative ? ms / box[2] - 1 : ms)));
    const part = (index) => values.map((box) => box[index]);
    const y = cases.map((_, index) => index);
    const text = cases.map(({ label, distribution: { box, extremes } }) => hover(label,
      `median of all samples ${millis(box[2])} ms`, `middle half ${millis(box[1])} to ${millis(box[3])}`,
      `min ${millis(extremes[0])}, max ${millis(extremes[1])}`));
    return {
      traces: [
        { type: "box", orientation: "h", y, lowerfence: part(0), q1: part(1), median: part(2), q3: part(3),
          upperfence: part(4), width: 0.55, line: { color: colour("accent"), width: 1.4 }, hoverinfo: "skip" },
        { mode: "markers", x: part(2), y, text, marker: { color: colour("accent"), size: 5 } },
      ],
      x: relative ? { title: "Difference from the case's median", tickformat: "+.1~%" } : scale("Latency in ms", values.flat()),
      y: rowTicks(cases.map((one) => one.label)), hovermode: "y", hoverdistance: 12,
      height: 90 + Math.max(rowsHeight(cases.map((one) => one.label), 26), 52),
    };
  };
  const views = switcher(["Milliseconds", "Relative to the median"], (view) => {
    relative = view !== "Milliseconds";
    boxes.show(figure);
  });
  const node = section("Distributions",
    "The cases on the table's current page. A box holds the middle half of all kept samples; its whiskers reach from p1 to p99.",
    el("div.controls", views), boxes, empty);
  node.show = (page) => {
    cases = page.filter((one) => one.distribution);
    const without = page.length - cases.length;
    fill(empty, without > 0 && `Not drawn: ${plural(without, "case")} that failed, didn't run or gave too few samples.`);
    boxes.show(figure);
  };
  return node;
}

function timelineFigure({ points, processes, means }) {
  const styles = {
    kept: ["Measured", "accent", "circle"],
    warmup: ["Warm-up", "warn", "diamond-open"],
    discarded: ["Discarded", "bad", "x-thin-open"],
  };
  const traces = Object.entries(points).map(([kind, own]) => {
    const [name, tone, symbol] = styles[kind];
    const size = own.length > 300 ? 3.5 : kind === "kept" ? 5 : 7;
    return {
      name, mode: "markers", x: own.map((point) => point[0]), y: own.map((point) => point[1]),
      text: own.map(([x, ms]) => hover(`${millis(ms)} ms`, `${name}, number ${whole(x)}`)),
      marker: { color: colour(tone), symbol, size, opacity: 0.8 },
    };
  });
  const kept = processes.filter((one) => one.kept);
  const medians = {
    name: "Latency of the process", mode: "lines", hoverinfo: "skip", line: { color: colour("ink"), width: 1.2 },
    x: kept.flatMap((one) => [one.last - one.count + 0.5, one.last + 0.5, null]),
    y: kept.flatMap((one) => [one.median, one.median, null]),
  };
  const shaded = processes.length > 100 ? [] : processes.filter((_, index) => index % 2);
  return {
    traces: [...traces, medians], showlegend: true,
    x: { title: means ? "Repetition (each the mean of many calls)" : "Iteration, in the order run", showgrid: false, tickformat: ",~f" },
    y: scale("Latency in ms", traces.flatMap((trace) => trace.y)),
    shapes: shaded.map((one) => ({
      type: "rect", layer: "below", x0: one.first - 0.5, x1: one.last + 0.5, yref: "paper", y0: 0, y1: 1,
      fillcolor: colour("muted"), opacity: 0.08, line: { width: 0 },
    })),
  };
}

function histogramFigure(distribution) {
  const { start = 0, width = 0, counts = [] } = distribution ?? {};
  const edge = (index) => start + index * width;
  return {
    traces: [{
      type: "bar", x: counts.map((_, index) => edge(index + 0.5)), y: counts, marker: { color: colour("accent") },
      hovertext: counts.map((count, index) =>
        hover(plural(count, "sample"), `${millis(edge(index))} to ${millis(edge(index + 1))} ms`)),
    }],
    x: { title: "Latency in ms", showgrid: false }, y: { title: "Kept samples" }, bargap: 0.08,
  };
}

function iterationSection() {
  const cases = listed.filter((one) => one.timeline?.total);
  if (!cases.length) return null;
  const [timeline, histogram, remarks, processes] = [plot(), plot(), note(), el("div")];
  const columns = [
    numberColumn("Process", (one) => one.number, (number) => (isPhone ? `Process ${whole(number)}` : whole(number))),
    numberColumn("Latency, ms", (one) => one.median),
    numberColumn("Load, ms", (one) => one.load),
    numberColumn("Samples", (one) => one.count, whole),
    numberColumn("Peak memory, MB", (one) => one.memory && one.memory / 1e6, fixed(1)),
    numberColumn("°C before", (one) => one.heat[0], fixed(1)),
    numberColumn("°C after", (one) => one.heat[1], fixed(1)),
    numberColumn("Started", (one) => one.started, moment),
    textColumn("Notes", (one) => (one.kept ? one.note : `discarded ${one.note}`),
      (one) => [!one.kept && chip("discarded", "bad"), one.note]),
  ];
  const show = ({ status, timeline: own, distribution }) => {
    timeline.show(() => timelineFigure(own));
    histogram.show(() => histogramFigure(distribution));
    const drawn = Object.values(own.points).flat().length;
    fill(remarks,
      status !== "ok" && [chip(status, status), "These processes finished, but the case has no result. "],
      drawn < own.total && `Thinned to ${whole(drawn)} of ${whole(own.total)} iterations: the fastest and the slowest of each stretch, which keeps the extremes but overstates the spread. Statistics and the histogram are not thinned. `,
      distribution?.beyond > 0 && `The histogram leaves out ${plural(distribution.beyond, "sample")} above p99.`);
    const rows = own.processes.map((one, index) => ({ ...one, number: index + 1 }));
    fill(processes, table(columns, rows, { size: isPhone ? 3 : 10, stacked: true }));
  };
  return pickedSection("Iterations", "Each band is one process. Warm-up and discarded processes count in no statistic.",
    cases, show, el("div.split", timeline, histogram), remarks, processes);
}

/** Such as all of a network's convolutions as one. */
function byKind(operators) {
  const kinds = new Map();
  for (const { kind, name, backend, calls, mean_ms, share } of operators) {
    const key = JSON.stringify([kind ?? name, backend]);
    const sum = kinds.get(key) ?? { name: kind ?? name, backend, calls: 0, mean_ms: 0, share: 0 };
    kinds.set(key, { ...sum, calls: sum.calls + calls, mean_ms: sum.mean_ms + mean_ms, share: sum.share + share });
  }
  return [...kinds.values()].sort((a, b) => b.mean_ms - a.mean_ms);
}

function operatorSection() {
  const cases = listed.filter((one) => one.profile?.operators.length);
  if (!cases.length) return null;
  const [bars, totals, rows] = [plot(), el("div.controls"), el("div")];
  const columns = [
    textColumn("Operator", (one) => one.name, (one) => el("span.name", one.name)),
    textColumn("Backend", (one) => one.backend),
    numberColumn("Calls", (one) => one.calls, whole),
    numberColumn("ms per inference", (one) => one.mean_ms),
    numberColumn("Share", (one) => one.share, percent),
  ];
  const figure = (top) => ({
    traces: [...new Set(top.map((one) => one.backend))].map((backend, index) => {
      const own = top.filter((one) => one.backend === backend);
      return {
        type: "bar", orientation: "h", name: plain(backend), width: 0.7, marker: { color: seriesColour(index) },
        x: own.map((one) => one.mean_ms), y: own.map((one) => top.indexOf(one)),
        text: own.map((one) => percent(one.share)), textposition: "outside", cliponaxis: false,
        hovertext: own.map((one) => hover(one.name, `${millis(one.mean_ms)} ms in ${plural(one.calls, "call")}`)),
      };
    }),
    x: { title: "ms per inference" }, y: rowTicks(top.map((one) => one.name)),
    barmode: "overlay", showlegend: true, height: 110 + rowsHeight(top.map((one) => one.name), 26), margin: { l: 10, r: 40, t: 28, b: 10 },
  });
  const show = ({ profile }) => {
    const parts = [["total_ms", "in all"], ["delegated_ms", "delegated"], ["non_delegated_ms", "not delegated"], ["overhead_ms", "overhead"]];
    const sums = parts.filter(([key]) => profile[key] != null).map(([key, name]) => chip(`${millis(profile[key])} ms ${name}`));
    const groupings = { "One by one": profile.operators, "By kind": byKind(profile.operators) };
    const views = switcher(Object.keys(groupings), (view) => bars.show(() => figure(groupings[view].slice(0, 12))));
    fill(totals, groupings["By kind"].length < profile.operators.length && views, el("span", sums));
    fill(rows, folded(`All ${plural(profile.operators.length, "operator")}`, () => table(columns, profile.operators)));
  };
  return pickedSection("Operators", "The slowest operators of a traced run. Tracing takes time itself, so their sum is not the latency above.",
    cases, show, totals, bars, rows);
}
