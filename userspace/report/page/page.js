// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the controls to the flame graph, the timeline and the table of functions.

const TABLE_ROWS = 25;
const MAX_THREAD_CHOICES = 300;
const ORIGIN_NAMES = { program: "Program", library: "Library", kernel: "Kernel", jit: "JIT" };

// For a view's tab. Only one that was measured and found nothing has "none".
const emptyWord = (emptiness) => /^(Not measured|Unknown|Unexplained):/.exec(emptiness)?.[1].toLowerCase() ?? "none";
const checked = (name) => document.querySelector(`input[name=${name}]:checked`).value;

// Text matches as it is typed, or as a regular expression if it is one.
function matcherFor(text) {
  if (!text) return () => false;
  const lower = text.toLowerCase();
  let pattern = null;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // Names such as "operator[" are still found as text.
  }
  const fits = (name) => name.toLowerCase().includes(lower) || (!!name && !!pattern?.test(name));
  const verdicts = new Map();
  return (frame) => {
    if (!verdicts.has(frame)) verdicts.set(frame, fits(frame.name) || fits(frame.module));
    return verdicts.get(frame);
  };
}

// Groups of the threads that have events, busiest first. Two recordings share only their names.
function threadChoices(model) {
  const cpuTime = new Map();
  for (const profile of Object.values(model.sides)) {
    for (const view of model.views) {
      model.forEachCell(profile, view, ({ thread, weight }) =>
        cpuTime.set(thread, (cpuTime.get(thread) ?? 0) + (view.name === "cpu" ? weight : 0)),
      );
    }
  }
  const threads = [...cpuTime.keys()].sort((a, b) => cpuTime.get(b) - cpuTime.get(a));
  const groupsBy = (nameOf) => {
    const groups = new Map();
    for (const thread of threads) {
      const name = nameOf(thread);
      groups.set(name, (groups.get(name) ?? new Set()).add(thread));
    }
    return [...groups].map(([name, members]) => ({ name, members }));
  };
  const names = groupsBy((thread) => thread.name);
  if (model.baseline) return { "Threads by name": names };
  const processes = groupsBy((thread) => `${thread.process || "process"} (pid ${thread.pid})`);
  return {
    Processes: processes.length > 1 ? processes : [],
    "Threads by name": names.filter(({ members }) => members.size > 1),
    Threads: groupsBy((thread) => `${thread.name} (${thread.tid})`),
  };
}

class Page {
  constructor(model) {
    Object.assign(this, { model, sortBy: "self", passesThread: () => true, matches: () => false });
    this.flame = new FlameGraph(byId("flame"), this);
    this.timeline = new Timeline(model, () => this.#select());
    this.#fillHeader();
    this.#fillViews();
    this.#fillThreads();
    this.#fillLegend();
    this.#listen();
    this.#showAll();
  }

  get view() {
    return this.model.views.find((view) => view.name === checked("view"));
  }

  get side() {
    return checked("side");
  }

  #fillHeader() {
    const { strings, profile, baseline, sides } = this.model;
    const title = [baseline, profile].filter(Boolean).map((each) => strings[each.title]).join(" → ");
    byId("title").textContent = title;
    document.title = `${title} – jfrprof`;
    byId("sides").hidden = !baseline;
    for (const side of Object.keys(sides).reverse()) {
      const lines = sides[side].facts.trimEnd().split("\n");
      if (baseline) lines.unshift(`${side === "before" ? "Before" : "After"}\t${strings[sides[side].title]}`);
      const facts = lines
        .map((line) => line.split("\t"))
        .map(([label, text]) => element("div", {}, element("dt", {}, label), element("dd", {}, text)));
      byId("facts").append(element("dl", {}, ...facts));
    }
  }

  #fillViews() {
    const { views, firstView, profile } = this.model;
    const first =
      views.find((view) => view.name === firstView) ?? views.find((view) => !view.emptiness) ?? views[0];
    for (const view of views) {
      let total = 0;
      this.model.forEachCell(profile, view, (cell) => (total += cell.weight));
      const input = element("input", { type: "radio", name: "view", value: view.name });
      const figure = element("small", {}, view.emptiness ? emptyWord(view.emptiness) : this.#amount(total, view));
      input.checked = view === first;
      byId("views").append(element("label", {}, input, element("span", {}, view.title, figure)));
    }
  }

  #fillThreads() {
    const select = byId("thread");
    this.threadSets = [null];
    select.append(element("option", {}, "All threads"));
    for (const [kind, groups] of Object.entries(threadChoices(this.model))) {
      const shown = groups.slice(0, MAX_THREAD_CHOICES);
      const label = shown.length < groups.length ? `${kind} (the ${shown.length} busiest)` : kind;
      const options = shown.map(({ name }) => element("option", {}, name));
      if (shown.length) select.append(element("optgroup", { label }, ...options));
      this.threadSets.push(...shown.map(({ members }) => members));
    }
  }

  #fillLegend() {
    const used = new Set(this.model.functions.map((frame) => frame?.origin));
    const colours = this.model.baseline
      ? Object.entries({ grew: "Grew", shrank: "Shrank" })
      : Object.entries(ORIGIN_NAMES).filter(([origin]) => used.has(origin));
    byId("legend").append(...colours.map(([className, name]) => element("li", { className }, name)));
  }

  #listen() {
    const on = (target, type, listener) => target.addEventListener(type, listener);
    on(byId("views"), "change", () => this.#select());
    on(byId("sides"), "change", () => this.#showAll());
    for (const input of document.getElementsByName("order")) on(input, "change", () => this.#select());
    on(byId("thread"), "change", ({ target }) => {
      const members = this.threadSets[target.selectedIndex];
      this.passesThread = (thread) => !members || members.has(thread);
      this.#showAll();
    });
    on(byId("search"), "input", () => this.#search());
    on(byId("search"), "keydown", (event) => event.key === "Enter" && this.flame.nextMatch(1));
    on(byId("reset-zoom"), "click", () => {
      this.flame.zoomTo(this.flame.root);
      byId("flame").focus({ preventScroll: true });
    });
    for (const column of ["self", "total"]) {
      on(byId(`by-${column}`), "click", () => {
        this.sortBy = column;
        this.#showFunctions();
      });
    }
    on(window, "resize", () => this.flame.draw());
    on(document, "keydown", (event) => this.#onShortcut(event));
  }

  #onShortcut(event) {
    if (event.target.matches("#search, select") || event.altKey || event.ctrlKey || event.metaKey) return;
    const view = document.getElementsByName("view")["1234567".indexOf(event.key)];
    if (view) view.click();
    else if (event.key === "/") byId("search").focus();
    else if (event.key === "n" || event.key === "N") this.flame.nextMatch(event.key === "n" ? 1 : -1);
    else return;
    event.preventDefault();
  }

  #showAll() {
    this.timeline.show(this.model.sides[this.side], this.passesThread);
    this.#select();
  }

  #select() {
    const { model, view, side, passesThread } = this;
    this.entries = model.select(view, { passesThread, range: this.timeline.range });
    this.root = model.tree(view, this.entries, checked("order") === "callees");
    byId("flame").hidden = !this.root[side];
    byId("empty").hidden = !!this.root[side];
    byId("empty").textContent = view.emptiness || "Nothing with a weight in this selection.";
    this.flame.show(this.root, side, !!model.baseline);
    this.#showMatches();
    this.#showFunctions();
  }

  #search() {
    this.matches = matcherFor(byId("search").value.trim());
    this.flame.draw();
    this.#showMatches();
  }

  #showMatches() {
    const { side } = this;
    let weight = 0;
    for (const entry of this.entries) if (entry.path.some(this.matches)) weight += entry[side];
    const summary = weight ? `${asPercent(weight, this.root[side])} matched` : "No match";
    byId("matches").textContent = byId("search").value.trim() ? summary : "";
  }

  // In a comparison the table holds changes, and otherwise shares.
  #showFunctions() {
    const { sortBy } = this;
    const { baseline } = this.model;
    const figure = (weight) => (baseline ? this.#change(weight) : asPercent(weight, this.root.after));
    const rows = functionTotals(this.entries, (entry) => entry.after - entry.before)
      .filter((row) => row.self || row.total)
      .sort((a, b) => Math.abs(b[sortBy]) - Math.abs(a[sortBy]) || b.total - a.total)
      .slice(0, TABLE_ROWS)
      .map(({ frame, self, total }) => {
        const cells = [figure(self), figure(total), this.#searchButton(frame)];
        return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
      });
    byId("functions").replaceChildren(...rows);
    document.querySelector("th[aria-sort]")?.removeAttribute("aria-sort");
    byId(`by-${sortBy}`).parentNode.setAttribute("aria-sort", "descending");
  }

  #searchButton(frame) {
    const onclick = () => {
      byId("search").value = `^${frame.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
      this.#search();
    };
    const title = this.#fullName(frame);
    return element("button", { type: "button", className: frame.origin, title, onclick }, frame.name);
  }

  #amount(weight, view = this.view) {
    return view.inBytes ? asBytes(weight) : asDuration(weight);
  }

  #change(weight) {
    return `${weight > 0 ? "+" : weight < 0 ? "−" : ""}${this.#amount(Math.abs(weight))}`;
  }

  #fullName({ name, module, origin }) {
    const where = new Set([module, ORIGIN_NAMES[origin]?.toLowerCase()].filter(Boolean));
    return where.size ? `${name} (${[...where].join(", ")})` : name;
  }

  describe({ frame, before, after, count }) {
    const name = this.#fullName(frame);
    if (this.model.baseline) {
      return `${name}: ${this.#amount(before)} → ${this.#amount(after)}, ${this.#change(after - before)}`;
    }
    const share = asPercent(after, this.root.after);
    // A wait is counted where it begins, which may lie outside the selected range.
    const events = count ? `, ${asCounted(count, this.view.counted)}` : "";
    return `${name}: ${this.#amount(after)}, ${share}${events}`;
  }

  onPoint(node) {
    byId("detail").textContent = this.describe(node);
  }

  onZoom() {
    byId("reset-zoom").disabled = !this.flame.zoom.parent;
  }
}

function setUpTheme() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  };
  apply(preference.matches);
  preference.addEventListener("change", () => apply(preference.matches));
  byId("theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
}

setUpTheme();
new Page(new Model(JSON.parse(byId("data").textContent)));
