// The sections that join cases by lines: sweeps and trends.

/** One metric over lines of [x, case] points: its values, or their change from each line's first. */
function lineFigure(lines, { metric, relative }, x, dash = "solid") {
  const traces = lines.map(({ name, points }, index) => {
    const cases = points.map((point) => data.cases[point[1]]);
    const measured = cases.map((one) => one.metrics[metric]);
    const base = measured.find(Boolean)?.value;
    const ratio = (value) => (base > 0 ? value / base : null);
    const convert = (value) => (!relative ? value : base > 0 ? ratio(value) - 1 : null);
    const y = measured.map((one) => one && convert(one.value));
    const color = seriesColour(index);
    return {
      name: legendName(name), mode: "lines+markers", x: points.map((point) => point[0]), y,
      line: { color, width: 1.8, dash }, marker: { size: 7 },
      error_y: errorBars(y, measured.map((one) => one?.ci?.map(convert)), { color }),
      text: measured.map((one, at) => one && hover(cases[at].label, one.text, `${change(ratio(one.value))} against the first point`)),
    };
  });
  const values = traces.flatMap((trace) => trace.y);
  const { unit, better } = data.cases.find((one) => one.metrics[metric]).metrics[metric];
  const y = relative
    ? { title: `Change from the first point (${better} is better)`, tickformat: "+.1~%", zeroline: true, zerolinecolor: colour("muted") }
    : scale(`${metric}${["1", "share"].includes(unit) ? "" : ` in ${unit}`} (${better} is better)`, values, { rangemode: "tozero" });
  // Two processes can give an interval so wide that it would flatten every line.
  const [low, high] = [smallest(values), largest(values)];
  const autorangeoptions = relative
    ? { clipmin: low - 0.2 - (high - low) / 5, clipmax: high + 0.2 + (high - low) / 5 }
    : { clipmax: high + Math.abs(high) * 0.6, ...(y.type && { clipmin: low / 1.6 }) };
  return { traces, x, y: { ...y, autorangeoptions }, showlegend: true, height: 420 };
}

/** A plot of `build(lines, view)` with switches for the view, some lines at a time. */
function linePlot(scales) {
  const [chart, foot, metricSwitch, view] = [plot(), el("div"), el("span"), {}];
  let figure;
  const redraw = (chosen) => {
    Object.assign(view, chosen);
    if (figure) chart.show(() => figure(view));
  };
  const show = (lines, build) => {
    const measured = lines.flatMap((line) => line.points.flatMap((point) => Object.keys(data.cases[point[1]].metrics)));
    figure = null;
    fill(metricSwitch, switcher([...new Set(measured)], (metric) => redraw({ metric }), view.metric));
    fill(foot, pager(lines, LINES, (page) => {
      figure = (view) => build(page, view);
      redraw();
    }));
  };
  return { views: [metricSwitch, switcher(scales, (name) => redraw({ relative: name === "Change" }))], nodes: [chart, foot], show };
}

function sweepFigure(title, lines, view) {
  const values = [...new Set(lines.flatMap((line) => line.points.map((point) => point[0])))].sort(naturally);
  const placed = lines.map(({ name, points }) => ({
    name, points: points.map(([value, index]) => [values.indexOf(value), index]).sort((a, b) => a[0] - b[0]),
  }));
  const ordered = title === "shape" || values.every((value) => Number.isFinite(Number(value)));
  return lineFigure(placed, view, namedTicks(values, { title }), ordered ? "solid" : "dot");
}

function sweepSection() {
  if (!data.sweeps.length) return null;
  const chart = linePlot(["Value", "Change"]);
  const axes = switcher(data.sweeps.map((sweep) => sweep.axis), (name) => {
    const { lines } = data.sweeps.find((sweep) => sweep.axis === name);
    chart.show(lines, (page, view) => sweepFigure(name, page, view));
  });
  return section("Sweeps", "A line joins cases that differ in one setting only. Bars are 95% intervals.",
    el("div.controls", el("span.muted", "Across"), axes, el("span.muted", "Show"), chart.views), chart.nodes);
}

/** Ticks at runs, with their commits or tags. Those of steps go first, and none comes near another. */
function runTicks(lines, steps) {
  const marks = new Map(lines.flatMap((line) => line.points.filter((point) => point[2]).map(([time, , mark]) => [time, mark])));
  const times = [...marks.keys()].sort((a, b) => a - b);
  const gap = (times.at(-1) - times[0]) / (innerWidth < 800 ? 3 : 12);
  const ticks = [];
  for (const time of [...steps.map((step) => step.at), ...times]) {
    if (marks.has(time) && ticks.every((other) => Math.abs(other - time) >= gap)) ticks.push(time);
  }
  const text = (time) => `${wrapped(marks.get(time), 12)}<br>${clock(time).slice(0, 10)}`;
  return ticks.length > 0 && { tickvals: ticks.map(clock), ticktext: ticks.map(text) };
}

function trendFigure(lines, view) {
  const dated = lines.map(({ name, points }) => ({ name, points: points.map(([time, index]) => [clock(time), index]) }));
  const steps = lines.flatMap((line, index) =>
    line.steps.filter((step) => step.metric === view.metric).map((step) => ({ ...step, index, point: line.points.findIndex(([time]) => time === step.at) })));
  const figure = lineFigure(dated, view, { title: "Start of the run (UTC)", type: "date", ...runTicks(lines, steps) });
  const annotations = steps.map(({ at, index, point, ratio, verdict }) => {
    const [y, color] = [figure.traces[index].y[point], colour(verdict === "worse" ? "bad" : "good")];
    return {
      x: clock(at), y: figure.y.type === "log" ? Math.log10(y) : y, text: ratio ? change(ratio) : verdict,
      ax: -46, ay: 0, arrowcolor: color, font: { color }, bgcolor: colour("card"), standoff: 5,
    };
  });
  return { ...figure, annotations };
}

function trendSection() {
  if (!data.trends.length) return null;
  const chart = linePlot(["Change", "Value"]);
  chart.show(data.trends, trendFigure);
  // Of the metrics that moved together, the first tells the story.
  const steps = data.trends.flatMap(({ name, steps: own }) =>
    own.filter((step, index) => step.at !== own[index - 1]?.at).map((step) => ({ ...step, name })));
  const story = ({ name, verdict, text }) => el(`div.finding.${verdict === "worse" ? "bad" : "good"}`, el("p", el("strong", name), ": ", text));
  return section("Trends",
    "The same case from run to run. An arrow marks a lasting step, and a gap is a run without a result.",
    el("div.controls", chart.views), chart.nodes, pagedList(steps, 5, story));
}
