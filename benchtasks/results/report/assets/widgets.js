// page.py joins the scripts into one module, this one first.
// Text reaches the page only through `el`, as text nodes, and a plot only through `plain`.

const data = JSON.parse(document.getElementById("data").textContent);
const UNKNOWN = "–";
const PAGE = 25;
const isPhone = innerWidth < 800; // where a table's last columns are out of sight

/** el("p.note", {onclick}, ...children). Children that are null or false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

const known = (format) => (value) => (value == null ? UNKNOWN : format(value));
const fixed = (digits) =>
  known((value) =>
    value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }));
const whole = fixed(0);
const millis = known((ms) => (ms >= 0.1 || ms <= 0 ? ms.toFixed(3) : ms.toPrecision(3)));
const percent = known((share) => `${(share * 100).toFixed(1)}%`);
const level = (share) => `${Number((share * 100).toPrecision(4))}%`;
// Ratios are spelled as in units.py.
const factor = (ratio) => (ratio > 1e4 ? "over 10,000" : fixed(ratio >= 100 ? 0 : ratio >= 1 ? 1 : 2)(ratio));
const change = known((ratio) => (ratio >= 2 ? `${factor(ratio)} times` : (ratio < 1 ? "−" : "+") + percent(Math.abs(ratio - 1))));
const interval = known((ends) => (ends[1] >= 2 ? `${span(factor)(ends)} times` : span(change)(ends)));
const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 23).replace("T", " ");
const moment = known((seconds) => `${clock(seconds).slice(0, 19)} UTC`);
const span = (format) => known((ends) => [...new Set(ends.map(format))].join(" to "));
const plural = (count, noun) =>
  `${whole(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const largest = (values) => values.reduce((a, b) => Math.max(a, b ?? a), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b ?? a), Infinity);

const chip = (text, tone = "plain") => el(`span.chip.${tone}`, text);
const note = (...text) => el("p.note", ...text);

/** Text that never wraps between a number and its unit. */
const unbroken = (text) =>
  text.split(/(\d[\d.,]* (?:ms|dB|[kMGT]?B|tokens\/s|1\/s))\b/).map((part, at) => (at % 2 ? el("span.quantity", part) : part || null));

function section(title, explanation, ...children) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  return el("section", { id, tabIndex: -1 }, el("h2", title), explanation && note(explanation), children);
}

function bar(share) {
  const node = el("div.bar");
  node.style.width = `${share * 100}%`;
  return node;
}

/** A command with a button that copies it. Browsers have no clipboard for a page from plain http. */
function copyable(command) {
  const onclick = async () => {
    await navigator.clipboard.writeText(command);
    fill(button, "Copied");
  };
  const button = el("button", { onclick, onblur: () => fill(button, "Copy") }, "Copy");
  return el("div.command", el("pre", command), navigator.clipboard && button);
}

/** Folded content, built when it is first opened. */
function folded(summary, build, open = false) {
  const node = el("details", { open }, el("summary", summary));
  const expand = () => node.append(el("div", build()));
  if (open) expand();
  else node.addEventListener("toggle", expand, { once: true });
  return node;
}

/** Any JSON value; what is empty or unknown is left out. */
function facts(value) {
  if (value == null || value === "") return null;
  if (typeof value !== "object") return String(value);
  if (Array.isArray(value)) {
    const items = value.map(facts).filter(Boolean);
    if (!items.length) return null;
    return items.every((item) => typeof item === "string") ? items.join(", ") : items;
  }
  const rows = Object.entries(value).map(([key, item]) => [key, facts(item)]).filter((row) => row[1]);
  return rows.length ? el("dl", rows.map(([key, item]) => [el("dt", key), el("dd", item)])) : null;
}

/** Buttons of which one is pressed. `choose(name)` runs at once, for `pressed` or else the first. */
function switcher(names, choose, pressed) {
  const press = (chosen) => {
    buttons.forEach((button, index) => (button.ariaPressed = String(index === chosen)));
    choose(names[chosen]);
  };
  const buttons = names.map((name, index) => el("button", { onclick: () => press(index) }, name));
  press(Math.max(names.indexOf(pressed), 0));
  return el("span.group", buttons);
}

/** Calls `show(page)` with one page of the items at a time, so that the DOM stays small. */
function pager(items, size, show) {
  let start = 0;
  const [place, previous, next] = [el("span.muted"), el("button", "Previous"), el("button", "Next")];
  const node = el("div.pager", items.length > size && [place, previous, next]);
  const turn = () => {
    const end = Math.min(start + size, items.length);
    fill(place, `${whole(start + 1)} to ${whole(end)} of ${whole(items.length)}`);
    // A button that is really disabled would lose the keyboard's focus.
    previous.ariaDisabled = String(start === 0);
    next.ariaDisabled = String(end === items.length);
    show(items.slice(start, end));
  };
  for (const [button, step] of [[previous, -size], [next, size]]) {
    button.onclick = () => {
      if (button.ariaDisabled === "true") return;
      const before = node.getBoundingClientRect().top;
      start += step;
      turn();
      scrollBy(0, node.getBoundingClientRect().top - before); // the button stays under the finger
    };
  }
  turn();
  return node;
}

function pagedList(items, size, build) {
  const list = el("div");
  return [list, pager(items, size, (page) => fill(list, page.map(build)))];
}

// A column has a title, the `value` it sorts by, and the `cell` it shows.
// A stacked table shows a first column that is marked `once` only where its value changes.
const textColumn = (title, value, cell = value) => ({ title, value, cell, kind: "text" });
const numberColumn = (title, value, format = millis) =>
  ({ title, value, cell: (row) => format(value(row), row), kind: "number" });

/**
 * A sortable, paged table. Columns in which no row has a value are left out.
 * On a phone, each row of a `stacked` table is a block that shows all its cells.
 */
function table(allColumns, allRows, { size = PAGE, onPage, stacked = false } = {}) {
  const has = (value) => value != null && value !== "";
  const columns = allColumns.filter((column) => allRows.some((row) => has(column.value(row))));
  const [body, foot] = [el("tbody"), el("div")];
  let [rows, sortBy, direction] = [allRows, null, 1];

  const order = (left, right) => {
    const [a, b] = [sortBy.value(left), sortBy.value(right)];
    if (!has(a) || !has(b)) return has(b) - has(a); // the unknown come last, either way
    return direction * (sortBy.kind === "number" ? a - b : naturally(a, b));
  };
  const cell = (column, row) => {
    const node = el(`td.${column.kind}`, column.cell(row));
    node.dataset.title = column.title;
    return node;
  };
  const line = (row, at, page) => {
    const node = el("tr", columns.map((column) => cell(column, row)));
    if (at > 0 && columns[0].once && columns[0].value(row) === columns[0].value(page[at - 1])) node.className = "continued";
    return node;
  };
  const refresh = () =>
    fill(foot, pager(sortBy ? rows.toSorted(order) : rows, size, (page) => {
      fill(body, page.map(line));
      onPage?.(page);
    }));
  const heads = columns.map((column) => {
    const onclick = () => {
      direction = sortBy === column ? -direction : 1;
      sortBy = column;
      heads.forEach((other) => (other.ariaSort = null));
      head.ariaSort = direction > 0 ? "ascending" : "descending";
      refresh();
    };
    const head = el(`th.${column.kind}`, el("button", { onclick }, column.title));
    return head;
  });
  refresh();
  const node = el("div", el("div.scroll", el(stacked ? "table.stacked" : "table", el("thead", el("tr", heads)), body)), foot);
  node.keep = (wanted) => {
    rows = allRows.filter(wanted);
    refresh();
  };
  return node;
}
