// Plotly, in the page's colours.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = (index) => colour("series").split(" ")[index % LINES];
const LINES = 8; // on one plot: as many as there are colours

/** Plotly reads a subset of HTML in every label, and TeX between dollar signs. */
const plain = (text) => String(text).replace(/[&<>$]/g, (char) => `&#${char.charCodeAt(0)};`);
const hover = (...lines) => lines.filter(Boolean).map(plain).join("<br>");

/** In lines of at most `room` characters. Nothing is cut: any part may be what tells two names apart. */
function wrapped(text, room = innerWidth < 800 ? 20 : 56) {
  const lines = [""];
  for (const word of text.match(new RegExp(`[^ /]{1,${room}}[ /]*|[ /]+`, "gu")) ?? []) {
    if (lines.at(-1) && (lines.at(-1) + word).length > room) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map(plain).join("<br>");
}

const legendName = (text) => wrapped(text, innerWidth < 800 ? 44 : 64);

/** The height of rows that have room for the longest of their names. */
const rowsHeight = (names, least) =>
  names.length * largest([least, ...names.map((name) => 8 + 16 * wrapped(name).split("<br>").length)]);

function axis({ title, ...rest } = {}) {
  return {
    automargin: true, zeroline: false, gridcolor: colour("line"), linecolor: colour("line"),
    title: { text: plain(title ?? ""), standoff: 10 }, ...rest,
  };
}

/** Labels at numbered places: a category axis would join equal names and guess at dates. */
const namedTicks = (names, more) => ({
  tickvals: names.map((_, index) => index), ticktext: names.map((name) => wrapped(name)),
  range: [-0.5, names.length - 0.5], showgrid: false, fixedrange: true, ...more,
});
const rowTicks = (names) => namedTicks(names, { range: [names.length - 0.5, -0.5], ticklabelstandoff: 8 });

/** Logarithmic only when the small values would otherwise be lost. */
function scale(title, values, linear = {}) {
  const spread = largest(values) / smallest(values);
  if (!(spread > 12 && smallest(values) > 0)) return { title, ...linear };
  return { title: `${title}, log scale`, type: "log", dtick: spread > (isPhone ? 30 : 1000) ? 1 : "D2", minorloglabels: "complete", tickformat: ",~g" };
}

/** Error bars from [low, high] intervals, some of them unknown. */
const errorBars = (values, intervals, more) => ({
  array: intervals.map((ends, index) => ends && ends[1] - values[index]),
  arrayminus: intervals.map((ends, index) => ends && values[index] - ends[0]),
  symmetric: false, thickness: 1.2, width: 3, ...more,
});

/** An element whose `show(figure)` draws `figure()`, and draws it again when the theme changes. */
function plot() {
  const node = el("div.plot");
  node.show = (figure) => {
    node.figure = figure;
    if (node.isConnected) draw(node);
  };
  return node;
}

function draw(node) {
  const { traces, x, y, height = 360, ...layout } = node.figure();
  node.style.height = `${height}px`;
  node.hidden = !traces.some((trace) => (trace.y ?? []).some((value) => value != null));
  return Plotly.react(node, traces.map((trace) => ({ hoverinfo: "text", ...trace })), {
    xaxis: axis(x), yaxis: axis(y), height, showlegend: false, hovermode: "closest",
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom", // a swipe scrolls the page
    margin: { l: 10, r: 16, t: 28, b: 10 }, paper_bgcolor: colour("card"), plot_bgcolor: colour("card"),
    font: { family: colour("font"), size: 12, color: colour("muted") },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("muted"), align: "left", font: { color: colour("ink") } },
    ...layout,
  }, {
    responsive: true, displaylogo: false, showTips: false, modeBarButtons: [["resetScale2d", "toImage"]],
  });
}

const drawAll = () => Promise.all([...document.querySelectorAll(".plot")].map(draw));
