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
      folded(name, () => [command && copyable(command), facts(own)], items.length === 1)));
  return section("Provenance", "Where these numbers come from. A run's command repeats it.",
    el("div.columns", column("Runs", data.runs), column("Devices", data.devices), column("Runners", data.runners)));
}

function overview() {
  const tile = (figure, text) => el("a.tile", { href: "#results" }, el("strong", figure), text);
  const [only] = data.cases.length === 1 && data.cases[0].latency ? data.cases : [];
  const tiles = only && [
    tile(`${millis(only.latency.ms)} ms`, only.timed ? `for ${only.timed}` : "latency"),
    data.columns.metrics.map((title) => tile(only.metrics[title].text.split(" (")[0], title.toLowerCase())),
  ];
  const measured = data.cases.filter((one) => one.status === "ok").length;
  const about = [
    data.runs.length === 1 ? `Run ${data.runs[0].name}` : plural(data.runs.length, "run"),
    `${whole(measured)} of ${plural(data.cases.length, "case")} measured`,
    data.devices.length > 2 ? plural(data.devices.length, "device") : data.devices.map((one) => one.name).join(" and "),
    data.started && `started ${moment(data.started)}`,
  ];
  const repeats = (one, before) => one.heading === before?.heading && one.tone === before.tone;
  // A history keeps less than a run does, so a line's evidence may have no section.
  const evidence = (id) => sections.find((node) => node.id === id) ?? results[0] ?? sections[0];
  const line = ({ heading, tone, section: target, text, why }, index) => el(`li.${tone}`,
    el(`a.chip.${tone}`, { href: `#${evidence(target).id}`, hidden: repeats({ heading, tone }, data.answer[index - 1]) }, heading),
    el("p", unbroken(text), " ", el("span.muted", unbroken(why))));
  return el("header", el("h1", data.title), data.description && el("p", data.description),
    el("p.muted", about.filter(Boolean).join(" · "), " ", Object.entries(data.tags).map(([key, value]) => chip(`${key}=${value}`))),
    el("ul", { id: "answer" }, data.answer.map(line)),
    data.withoutSensors.length > 0 && note(`No temperature sensor could be read on ${data.withoutSensors.join(", ")}, so heat may have gone unseen there.`),
    tiles && el("div.tiles", tiles));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeButton = el("button", { onclick: () => setTheme(!isDark()) });

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill(themeButton, dark ? "Light theme" : "Dark theme");
  return drawAll();
}

const [results, trends] = [resultSections(), trendSection()];
const hasSteps = data.trends.some((one) => one.steps.length);
const sections = [
  findingSection("Failures", data.failures, "bad"),
  rankingSection(),
  comparisonSection(),
  data.details.map(detailSection),
  hasSteps && trends,
  results,
  decodeSection(),
  iterationSection(),
  sweepSection(),
  operatorSection(),
  layerSection(),
  !hasSteps && trends,
  conditionSection(),
  findingSection("Warnings", data.warnings, "warn"),
  provenanceSection(),
].flat().filter(Boolean);
const links = sections.map((node) => el("a", { href: `#${node.id}` }, node.firstChild.textContent));
document.body.append(overview(), el("nav", el("div", links, themeButton)), el("main", sections));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
await setTheme(prefersDark.matches);
document.body.dataset.ready = "true";
