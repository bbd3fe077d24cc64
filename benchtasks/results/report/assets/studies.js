// The sections across cases: rankings, comparisons and conditions.

const TONES = { slower: "bad", failed: "bad", faster: "good", inconclusive: "warn", equivalent: "muted" };
/** Only a gain without a catch is green. */
const toneOf = (one) => (one.verdict === "faster" && (one.worse || one.outputsDiffer) ? "warn" : TONES[one.verdict]);

/** "conv · threads=1 → threads=2". */
const versus = ({ names, shared }) => [shared, names.join(" → ")].filter(Boolean).join(" · ");

/** Round changes that stay apart on an axis of log ratios. The less round ones fill the gaps. */
function changeTicks([low, high]) {
  const shares = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
  const times = [1, 10, 100, 1000].flatMap((power) => [5, 10, 20].map((digit) => digit * power));
  const rise = (share) => [Math.log1p(share), `+${level(share)}`];
  const fall = (share) => [Math.log1p(-share), `−${level(share)}`];
  const multiple = (ratio) => [Math.log(ratio), `${whole(ratio)}×`];
  const wanted = [
    ...[...shares, 1].map(rise), ...times.map(multiple), ...[...shares, 0.8, 0.9, 0.95, 0.99, 0.999].map(fall),
    multiple(3), ...[0.3, 0.4, 0.6, 0.7, 0.15, 0.03, 0.04].flatMap((share) => [rise(share), fall(share)]),
  ];
  const gap = (high - low) / (innerWidth < 800 ? 4 : 14);
  const ticks = [[0, "0%"]];
  for (const [place, text] of wanted) {
    if (low <= place && place <= high && ticks.every(([other]) => Math.abs(place - other) >= gap)) ticks.push([place, text]);
  }
  return { tickvals: ticks.map(([place]) => place), ticktext: ticks.map(([, text]) => text), tickangle: 0 };
}

/** Drawn in log ratios, so that twice as slow and twice as fast are equally far from no change. */
function forestFigure(rows) {
  const log = (ratio) => Math.log(Math.max(ratio, 1e-12));
  const names = rows.map((one) => versus(one));
  const needed = rows.flatMap((one) => [log(one.ratio), ...[-2, 2].map((n) => n * log(1 + one.threshold)), -0.01, 0.01]);
  const all = [...needed, ...rows.flatMap((one) => one.ci?.map(log) ?? [])];
  // One very wide interval runs off the edge, so as not to squash the others.
  const slack = largest(needed) - smallest(needed);
  const [low, high] = [Math.max(smallest(all), smallest(needed) - slack), Math.min(largest(all), largest(needed) + slack)];
  const range = [low - (high - low) / 30, high + (high - low) / 30];
  return {
    traces: rows.map((one, y) => {
      const [x, color] = [log(one.ratio), colour(toneOf(one))];
      return {
        mode: "markers", x: [x], y: [y], marker: { color, size: 9 },
        error_x: errorBars([x], [one.ci?.map(log)], { color, thickness: 2, width: 5 }),
        text: [hover(names[y], `${one.verdict}: ${change(one.ratio)}`, one.ci && interval(one.ci))],
      };
    }),
    x: { title: "← faster · slower →", range, ...changeTicks(range), zeroline: true, zerolinecolor: colour("muted") },
    y: rowTicks(names),
    shapes: rows.map((one, y) => ({
      type: "rect", layer: "below", x0: log(1 - one.threshold), x1: log(1 + one.threshold), y0: y - 0.5, y1: y + 0.5,
      fillcolor: colour("muted"), opacity: 0.25, line: { width: 0 },
    })),
    height: 90 + rowsHeight(names, 34),
  };
}

function operatorChanges(operators) {
  const signed = (ms) => (ms < 0 ? "−" : "+") + millis(Math.abs(ms));
  return table([
    textColumn("Operator", (one) => one.name, (one) => el("span.name", one.name)),
    textColumn("Backend", (one) => one.backend),
    numberColumn("Baseline, ms", (one) => one.baseline_ms),
    numberColumn("Candidate, ms", (one) => one.candidate_ms),
    numberColumn("Change, ms", (one) => one.candidate_ms - one.baseline_ms, signed),
    textColumn("Note", (one) => (one.within_noise ? "within noise" : "")),
  ], operators, { size: 10 });
}

function rankingSection() {
  if (!data.rankings.length) return null;
  const columns = [
    textColumn("Variant", (row) => data.cases[row.case].label, (row) => el("span.name", data.cases[row.case].label)),
    ...data.rankingColumns.map((title, at) => at >= data.rankingNumbers
      ? textColumn(title, (row) => row.cells[at])
      : numberColumn(title, (row) => (row.cells[at] ? parseFloat(row.cells[at]) : null), (_, row) => row.cells[at])),
  ];
  const build = ({ rows, notes, advice }) => el("div",
    advice.map(([title, text]) => el("p", el("strong", `${title}: `), text)),
    table(columns, rows, { stacked: true }), note(notes.join(" ")));
  return section("Rankings", "Variants that were measured in the same rounds, the fastest first.",
    pagedList(data.rankings, 5, build));
}

function comparisonSection() {
  if (!data.comparisons.length) return null;
  const forest = data.comparisons.some((one) => one.ratio != null) ? plot() : null;
  const operators = el("div");
  // Its own figures go with its ratio. A comparison from before there were any has its cases'.
  const latencies = ({ metrics: { latency }, cases }) =>
    (latency ? [latency.baseline, latency.candidate] : cases.map((index) => data.cases[index]?.latency?.ms));
  const columns = [
    textColumn("Baseline → candidate", versus, (one) =>
      [el("span.name", one.names.join(" → ")), el("div.muted", one.shared), chip(one.verdict, toneOf(one)),
        one.worse && chip("worse in another metric", "bad"), one.outputsDiffer && chip("outputs differ", "warn")]),
    numberColumn("Change", (one) => one.ratio, (ratio, one) => [el("strong", change(ratio)),
      latencies(one).every(Boolean) && el("div.muted", `${latencies(one).map(millis).join(" → ")} ms`)]),
    numberColumn("Interval", (one) => one.ci?.[0], (_, one) =>
      [interval(one.ci), one.ci && el("div.muted", `${level(one.confidence)} confidence`)]),
    numberColumn("Threshold", (one) => one.threshold, (share) => `±${level(share)}`),
    textColumn("Notes", (one) => one.remarks.join(" "), (one) => unbroken(one.remarks.join(" "))),
  ];
  const onPage = (page) => {
    forest?.show(() => forestFigure(page.filter((one) => one.ratio != null)));
    fill(operators, page.filter((one) => one.operators.length).map((one) =>
      folded(`Operators that changed: ${versus(one)}`, () =>
        [operatorChanges(one.operators), one.more_operators > 0 && note(`And ${one.more_operators} more that changed less, or within noise.`)])));
  };
  return section("Comparisons",
    "Each candidate against its baseline, on a log scale. The grey band is the threshold: an interval inside it means equivalent.",
    forest, table(columns, data.comparisons, { size: 12, onPage, stacked: true }), operators);
}

function conditionSection() {
  if (!data.conditions.length) return null;
  const chart = data.conditions.some((one) => one.readings.length) ? plot() : null;
  const range = (title, key, format) => numberColumn(title, (one) => one[key]?.[1], (_, one) => span(format)(one[key]));
  const columns = [
    textColumn(data.runs.length > 1 ? "Device and run" : "Device", (one) => one.name),
    range("Hottest sensor, °C", "heat", fixed(1)),
    range("Thermal status", "status", whole),
    range("Battery, %", "battery", whole),
    range("Fastest clock, MHz", "clock", (khz) => whole(khz / 1000)),
    numberColumn("Processes", (one) => one.processes, whole),
    numberColumn("Seen throttled", (one) => one.throttled, whole),
    numberColumn("Discarded", (one) => one.discarded, whole),
  ];
  const figure = (devices) => ({
    traces: devices.map(({ name, readings }, index) => ({
      name: legendName(name), mode: "markers", marker: { color: seriesColour(index), size: 5 },
      x: readings.map(([minutes]) => minutes), y: readings.map(([, heat]) => heat),
      text: readings.map(([minutes, heat]) => hover(name, `${fixed(1)(heat)} °C after ${fixed(1)(minutes)} minutes`)),
    })),
    x: { title: data.runs.length > 1 ? "Minutes into each run" : "Minutes into the run" }, y: { title: "Hottest sensor in °C" }, showlegend: true, height: 300 + 10 * devices.length,
  });
  return section("Conditions", "What the devices reported before and after each process.", chart,
    data.conditions.some((one) => one.thinned) && note("Thinned to the coolest and the hottest reading of each stretch."),
    table(columns, data.conditions, { size: LINES, onPage: (page) => chart?.show(() => figure(page)) }));
}
