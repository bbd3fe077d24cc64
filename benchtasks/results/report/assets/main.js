// The overview, problems and provenance, and the page as a whole.

function findingSection(title, findings, tone) {
  if (!findings.length) return null;
  const name = (index) => note(`In ${data.cases[index].label}`);
  const build = ({ code, message, hint, detail, run, cases }) => el(`div.finding.${tone}`,
    el("p", chip(code, tone), `${message} ${hint}`), run && note(`In run ${run}`),
    cases.length > 3 ? folded(`In ${plural(cases.length, "case")}`, () => pagedList(cases, PAGE, name)) : cases.map(name),
    detail && el("pre", detail));
  return section(title, null, pagedList(findings, 8, build));
}

function provenanceSection() {
  const column = (title, items) => items.length > 0 && el("div", el("h3", title),
    pagedList(items, 10, ({ name, command, facts: own }) =>
      folded(name, () => [command && el("pre", command), facts(own)], items.length === 1)));
  return section("Provenance", "Where these numbers come from. A run's command repeats it.",
    el("div.columns", column("Runs", data.runs), column("Devices", data.devices), column("Runners", data.runners)));
}

function overview() {
  const count = (items, key, value) => items.filter((item) => item[key] === value).length;
  const tile = (figure, text, target, tone = "plain") =>
    figure !== 0 && el(`a.tile.${tone}`, { href: `#${target}` }, el("strong", figure.toLocaleString("en")), text);
  const measured = count(data.cases, "status", "ok");
  const only = data.cases.length === 1 && data.cases[0].latency;
  const missing = count(data.failures, "code", "missing-shard");
  const warned = data.cases.filter((one) => one.warnings.length).length;
  const about = [
    data.runs.length === 1 ? `Run ${data.runs[0].name}` : plural(data.runs.length, "run"),
    plural(data.devices.length, "device"),
    data.started && `started ${moment(data.started)}`,
  ];
  return el("header", el("h1", data.title), data.description && el("p", data.description),
    data.answer.map((line, index) => el("p", index ? line : el("strong", line))),
    el("p.muted", about.filter(Boolean).join(" · "), " ", Object.entries(data.tags).map(([key, value]) => chip(`${key}=${value}`))),
    el("div.tiles",
      only && tile(`${millis(only.ms)} ms`, data.cases[0].timed ? `for ${data.cases[0].timed}` : `${only.statistic} latency`, "results"),
      only && ["Prefill", "Decode"].filter((title) => data.cases[0].metrics[title]).map((title) =>
        tile(data.cases[0].metrics[title].value.toFixed(1), `tokens/s in ${title.toLowerCase()}`, "metrics")),
      tile(data.cases.length && `${whole(measured)} of ${whole(data.cases.length)}`, "cases measured", "results"),
      tile(count(data.comparisons, "verdict", "slower"), "slower", "comparisons", "bad"),
      tile(count(data.comparisons, "worse", true), "worse in another metric", "against-the-baseline", "bad"),
      tile(data.cases.filter((one) => !one.withinBudget).length, "not within budget", "budgets", "bad"),
      tile(count(data.comparisons, "verdict", "faster"), "faster", "comparisons", "good"),
      tile(count(data.comparisons, "verdict", "equivalent"), "equivalent", "comparisons"),
      tile(count(data.comparisons, "verdict", "inconclusive"), "inconclusive", "comparisons", "warn"),
      tile(count(data.cases, "status", "failed"), "failed", "failures", "bad"),
      tile(data.errors, data.errors === 1 ? "run with an error" : "runs with an error", "failures", "bad"),
      tile(missing, missing === 1 ? "shard missing" : "shards missing", "failures", "bad"),
      tile(count(data.cases, "status", "pending"), "not finished", "results", "warn"),
      tile(warned, "with warnings", "warnings", "warn")));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeButton = el("button", { onclick: () => setTheme(!isDark()) });

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill(themeButton, dark ? "Light theme" : "Dark theme");
  return drawAll();
}

const sections = [
  findingSection("Failures", data.failures, "bad"),
  rankingSection(),
  comparisonSection(),
  data.details.map(detailSection),
  resultSections(),
  decodeSection(),
  iterationSection(),
  sweepSection(),
  operatorSection(),
  layerSection(),
  trendSection(),
  conditionSection(),
  findingSection("Warnings", data.warnings, "warn"),
  provenanceSection(),
].flat().filter(Boolean);
const links = sections.map((node) => el("a", { href: `#${node.id}` }, node.firstChild.textContent));
document.body.append(overview(), el("nav", el("div", links, themeButton)), el("main", sections));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
await setTheme(prefersDark.matches);
document.body.dataset.ready = "true";
