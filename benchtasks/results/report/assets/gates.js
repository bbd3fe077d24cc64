// The sections of a release gate: its tables, sustained runs over time, and time by layer.

/** The number that a cell begins with. A change in times counts as the per cent that it is. */
function sortKey(text) {
  const number = parseFloat(text.replace(/^over |,/g, ""));
  return !text ? null : text.endsWith(" times") ? (number - 1) * 100 : number;
}

function detailSection({ title, columns: titles, rows, note: explanation }) {
  const alarm = (text) => (/^(NOT MET|WORSE)/.test(text) ? chip(unbroken(text), "bad") : unbroken(text));
  const columns = titles.map((heading, at) => heading.endsWith(":")
    ? numberColumn(heading.slice(0, -1), (row) => sortKey(row[at]), (_, row) => row[at] || null)
    : textColumn(heading, (row) => row[at], (row) => (at ? alarm(row[at]) : el("span.name", row[at]))));
  columns[0].once = true;
  return section(title, explanation, table(columns, rows, { stacked: true }), title === "Sustained" && sustainedPlots());
}

function sustainedFigure({ stretches, length, rate, throttled, readings }) {
  const x = stretches.map((one) => one.start_s + length / 2);
  const line = (name, tone, xs, ys, unit, more) => ({
    name, mode: "lines+markers", x: xs, y: ys, line: { color: colour(tone), width: 1.5 }, marker: { size: 3 },
    text: ys.map((y, at) => hover(`${name}: ${y == null ? UNKNOWN : Number(y.toPrecision(4))} ${unit}`, `at ${xs[at].toFixed(1)} s`)),
    ...more,
  });
  const read = (index) => [readings.map((one) => one[0]), readings.map((one) => one[index])];
  const has = (index) => readings.some((one) => one[index] != null);
  // Below the latency, a panel for each of these that is known.
  const panels = [
    rate && ["Missed", line("Missed deadlines", "bad", x, stretches.map((one) => one.missed), "", { type: "bar", marker: { color: colour("bad") } })],
    has(1) && ["°C", line("Hottest sensor", "warn", ...read(1), "°C")],
    has(2) && ["MHz", line("Fastest clock", "good", ...read(2), "MHz")],
  ].filter(Boolean);
  const edge = (index) => (panels.length - index) / (panels.length + 2.5);
  const slowest = stretches.map((one) => one.max_ms);
  const medians = stretches.map((one) => one.median_ms);
  return {
    traces: [
      line("Slowest", "muted", x, slowest, "ms"), line("Median", "accent", x, medians, "ms"),
      rate && line("Deadline", "bad", [0, x.at(-1)], [1000 / rate, 1000 / rate], "ms", { mode: "lines", line: { color: colour("bad"), dash: "dash", width: 1 } }),
      ...panels.map(([, trace], index) => ({ ...trace, yaxis: `y${index + 2}` })),
    ].filter(Boolean),
    x: { title: "Seconds", anchor: panels.length ? `y${panels.length + 1}` : "y", rangemode: "tozero" },
    y: { ...scale("Latency in ms", [...slowest, ...medians, rate && 1000 / rate].filter(Boolean), { rangemode: "tozero" }), domain: [edge(0), 1] },
    ...Object.fromEntries(panels.map(([title], index) =>
      [`yaxis${index + 2}`, axis({ title, domain: [edge(index + 1), edge(index) - 0.05], rangemode: title === "Missed" ? "nonnegative" : "normal" })])),
    shapes: throttled == null ? [] : [{ type: "line", x0: throttled, x1: throttled, yref: "paper", y0: 0, y1: 1, line: { color: colour("warn"), dash: "dot" } }],
    annotations: throttled == null ? [] : [{ x: throttled, y: 1, yref: "paper", xanchor: "left", yanchor: "bottom", showarrow: false, text: "throttled" }],
    showlegend: true, height: 320 + 100 * panels.length,
  };
}

function sustainedPlots() {
  const runs = listed.flatMap(({ label, sustained }) =>
    sustained.map((run, index) => ({ run, name: sustained.length > 1 ? `${label}, process ${index + 1}` : label })));
  const chart = plot();
  const show = () => chart.show(() => sustainedFigure(runs[select.selectedIndex].run));
  const select = el("select", { ariaLabel: "Run", onchange: show }, runs.map((one) => el("option", one.name)));
  show();
  return [el("div.controls", select), chart];
}

function layerSection() {
  const cases = listed.filter((one) => one.profile?.modules.length);
  if (!cases.length) return null;
  const tables = el("div");
  const times = [numberColumn("ms per inference", (one) => one.mean_ms), numberColumn("Share", (one) => one.share, (share) => [percent(share), bar(share)])];
  const modules = [
    textColumn("Module", (one) => one.name, (one) => el("span.name", one.name || "(the whole model)")),
    textColumn("Class", (one) => one.kind),
    ...times,
    numberColumn("Of it, its own", (one) => one.own_ms || null),
    numberColumn("Of it, in delegate calls that span its parts", (one) => one.spanning_ms || null),
  ];
  const lines = [textColumn("Line", (one) => `${one.file}:${one.line}`), textColumn("Code", (one) => one.code), ...times];
  const show = ({ profile }) => fill(tables, table(modules, profile.modules, { size: 15 }),
    profile.lines.length > 0 && folded("By source line", () => table(lines, profile.lines, { size: 15 })));
  return pickedSection("Layers", "A traced run's time by PyTorch module. Each module includes those within it; sort by name to see the tree.",
    cases, show, tables);
}
