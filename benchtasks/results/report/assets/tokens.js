// A language model's decode steps, by how full its cache was.

function decodeFigure(cases) {
  const traces = cases.map(({ label, steps }, index) => ({
    name: legendName(label), mode: "lines+markers", x: steps.map(([depth]) => depth), y: steps.map(([, ms]) => ms),
    line: { color: seriesColour(index), width: 1.5 }, marker: { size: steps.length > 1 ? 4 : 9 },
    text: steps.map(([depth, ms]) => hover(label, `${millis(ms)} ms, or ${(1000 / ms).toFixed(1)} tokens/s`, `at depth ${depth}`)),
  }));
  return {
    traces, x: { title: "Tokens in the cache" }, showlegend: true,
    y: scale("A decode step in ms", traces.flatMap((one) => one.y), { rangemode: "tozero" }),
  };
}

function decodeSection() {
  const cases = listed.filter((one) => one.steps.length);
  if (!cases.length) return null;
  const chart = plot();
  const starts = cases.map((_, index) => index).filter((index) => index % LINES === 0);
  const show = () => chart.show(() => decodeFigure(cases.slice(starts[select.selectedIndex]).slice(0, LINES)));
  const select = el("select", { ariaLabel: "Cases", onchange: show },
    starts.map((start) => el("option", `Cases ${start + 1} to ${Math.min(start + LINES, cases.length)}`)));
  show();
  return section("Decode by depth",
    "The mean time of each step. A lone point is that of all steps, from a runner that doesn't time each token.",
    starts.length > 1 && el("div.controls", select), chart);
}
