// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the controls to the state, and draws the page from that.

const radios = (name) => [...document.getElementsByName(name)];
// For a view's tab. Only one that was measured and found nothing has "none".
const emptyWord = ({ emptiness, wasOn }) =>
  /^(Not measured|Unknown|Unexplained):/.exec(emptiness)?.[1].toLowerCase() ?? (wasOn ? "none" : "not recorded");

// Returns null for a regular expression that is none.
function matcherFor(text, isPattern) {
  let fits = (name) => name.toLowerCase().includes(text.toLowerCase());
  if (isPattern) {
    try {
      const pattern = new RegExp(text, "i");
      fits = (name) => !!name && pattern.test(name);
    } catch {
      return null;
    }
  }
  const verdicts = new Map();
  return (frame) => remembered(verdicts, frame, () => fits(frame.name) || fits(frame.module));
}

// For each kind of choice, the words that name one in the URL and its title.
const THREAD_CHOICES = {
  Programs: (thread) => [`program:${thread.process}`, thread.process],
  Processes: (thread) => [`pid:${thread.pid}`, `${thread.process} (pid ${thread.pid})`],
  "Threads by name": (thread) => [`name:${thread.name}`, thread.name],
  Threads: (thread) => [`tid:${thread.tid}`, `${thread.name} (${thread.tid})`],
};

class Page {
  constructor(model) {
    const { views, firstView, profile } = model;
    const first = model.viewNamed(firstView) ?? views.find((view) => !view.emptiness) ?? views[0];
    const defaults = {
      ...{ view: first.name, by: model.by, order: "callers", side: "after", idle: model.showsIdle },
      ...{ threads: "", from: -1, to: -1, zoom: [], q: "", pattern: false, fn: "" },
      ...{ table: "", sort: "self", rows: 25, lanes: 6, wait: -1, allCards: false, theme: "" },
      card: profile.cards[0]?.isGrave || profile.cards[0]?.view ? 0 : -1,
    };
    this.model = model;
    this.state = new State(defaults, () => this.#show());
    this.flame = new FlameGraph(byId("flame"), this);
    this.timeline = new Timeline(model, this.state);
    this.tables = new Tables(model, this.state, this);
    this.panels = new Panels(model, this.state, this);
    this.#fillHeader();
    this.#fillViews();
    this.#fillThreads();
    this.#fillLegend();
    this.#listen();
    this.#show();
  }

  #fillHeader() {
    const { strings, profile, baseline, sides, memoryText } = this.model;
    const title = [baseline, profile].filter(Boolean).map((each) => strings[each.title]).join(" → ");
    byId("title").textContent = title;
    document.title = `${title} – jfrprof`;
    byId("sides").hidden = !baseline;
    byId("memory").hidden = !memoryText;
    byId("memory-text").textContent = memoryText ?? "";
    for (const side of Object.keys(sides).reverse()) {
      const lines = sides[side].facts.trimEnd().split("\n");
      if (baseline) lines.unshift(`${side === "before" ? "Before" : "After"}\t${strings[sides[side].title]}`);
      const facts = lines
        .map((line) => line.split("\t"))
        .map(([label, text]) => element("div", {}, element("dt", {}, label), element("dd", {}, text)));
      const aboutNames = facts.filter((fact) => /^(No names|No lines|Remedy)$/.test(fact.firstChild.textContent));
      const list = element("dl", {}, ...facts);
      const fold = element("details", {}, element("summary", {}, "Some modules lack names or lines"), element("dl", {}, ...aboutNames));
      byId("facts").append(list, ...(aboutNames.length ? [fold] : []));
    }
  }

  #fillViews() {
    for (const view of this.model.views) {
      const input = element("input", { type: "radio", name: "view", value: view.name, autocomplete: "off" });
      view.figure = element("small");
      byId("views").append(element("label", {}, input, element("span", {}, view.title, view.figure)));
    }
    byId("last-view-key").textContent = this.model.views.length;
  }

  // Every thread that has events, busiest first. Two recordings share only their names.
  #fillThreads() {
    const { model } = this;
    const weights = new Map();
    for (const profile of Object.values(model.sides)) {
      for (const [view, cells] of profile.cells) {
        const sums = new Float64Array(model.threads.length).fill(-1);
        for (let i = 0; i < cells.length; i++) {
          if (cells.role[i] <= BY_THREAD) sums[cells.thread[i]] = Math.max(sums[cells.thread[i]], 0) + cells.weight[i];
        }
        sums.forEach((sum, id) => sum >= 0 && weights.set(id, (weights.get(id) ?? 0) + (view.name === "cpu" ? sum : 0)));
      }
    }
    const threads = [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a)).map((id) => model.threads[id]);
    byId("thread").append(element("option", { value: "" }, "All threads"));
    for (const [label, choiceOf] of Object.entries(THREAD_CHOICES)) {
      if (model.baseline && (label === "Processes" || label === "Threads")) continue;
      const group = element("optgroup", { label });
      for (const [value, title] of new Map(threads.map(choiceOf))) group.append(element("option", { value }, title));
      byId("thread").append(group);
    }
  }

  #fillLegend() {
    const used = new Set(this.model.places.slice(1).map((place) => place.function.origin));
    const colours = this.model.baseline ? ["grew", "shrank"] : this.model.origins.filter((origin) => origin !== "label" && used.has(origin));
    if (this.model.places.some((place) => place.isInlined)) colours.push("inlined");
    byId("legend").append(...colours.map((className) => element("li", { className }, className)));
  }

  #listen() {
    const { state } = this;
    const on = (target, type, listener) => target.addEventListener(type, listener);
    on(byId("views"), "change", ({ target }) => state.set({ view: target.value, zoom: [], table: "" }));
    for (const name of ["order", "side"]) {
      for (const input of radios(name)) on(input, "change", () => state.set({ [name]: input.value }));
    }
    for (const name of ["idle", "pattern"]) on(byId(name), "change", ({ target }) => state.set({ [name]: target.checked }));
    on(byId("by"), "change", ({ target }) => state.set({ by: target.value, zoom: [], fn: "" }));
    on(byId("thread"), "change", ({ target }) => this.chooseThreads(target.value));
    on(byId("search"), "input", ({ target }) => state.set({ q: target.value, fn: "" }, { replace: !!state.now.q }));
    on(byId("search"), "keydown", (event) => event.key === "Enter" && this.flame.nextMatch(1));
    on(byId("reset-zoom"), "click", () => this.#reset({ zoom: [] }));
    on(byId("theme"), "click", () => state.set({ theme: this.#isDark ? "light" : "dark" }, { replace: true }));
    on(matchMedia("(prefers-color-scheme: dark)"), "change", () => this.#showControls());
    on(window, "resize", () => this.flame.draw());
    on(document, "keydown", (event) => this.#onShortcut(event));
  }

  get #isDark() {
    const { theme } = this.state.now;
    return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  #reset(changes) {
    this.state.set(changes);
    byId("flame").focus({ preventScroll: true });
    (byId("flame").firstChild ?? byId("flame")).scrollIntoView({ block: "nearest" });
  }

  #onShortcut(event) {
    const isTyping = event.target.matches("#search, select");
    if (event.altKey || event.ctrlKey || event.metaKey || (isTyping && event.key !== "Escape")) return;
    const view = /^[1-9]$/.test(event.key) && this.model.views[event.key - 1];
    if (view) this.state.set({ view: view.name, zoom: [], table: "" });
    else if (event.key === "Escape") this.#reset(event.target.matches("#search") ? { q: "" } : { zoom: [], fn: "", wait: -1 });
    else if (event.key === "/") byId("search").select();
    else if (event.key === "n" || event.key === "N") this.flame.nextMatch(event.key === "n" ? 1 : -1);
    else return;
    if (event.key === "/") byId("search").focus();
    event.preventDefault();
  }

  zoomTo(node) {
    this.state.set({ zoom: node.address, ...(node.frame.origin !== "label" && { fn: node.frame.id }) });
  }

  choose(frame) {
    if (frame.origin !== "label") this.state.set({ fn: frame.id, q: "" });
  }

  chooseThreads(words) {
    this.state.set({ threads: words });
  }

  #filterOf({ threads, from, to, idle, by }) {
    const passes = (thread) => Object.values(THREAD_CHOICES).some((choiceOf) => choiceOf(thread)[0] === threads);
    return {
      idle,
      by: ["line", "thread", "process"].includes(by) ? by : "function",
      threads: threads ? Uint8Array.from(this.model.threads, passes) : null,
      range: from >= 0 || to >= 0 ? { from: from >= 0 ? from : undefined, to: to >= 0 ? to : undefined } : null,
    };
  }

  #showControls() {
    const { now } = this.state;
    const values = { view: this.view.name, order: now.order === "callees" ? "callees" : "callers", side: this.side };
    for (const [name, value] of Object.entries(values)) for (const input of radios(name)) input.checked = input.value === value;
    for (const name of ["idle", "pattern"]) byId(name).checked = now[name];
    if (byId("search").value !== now.q) byId("search").value = now.q;
    byId("thread").value = now.threads;
    byId("by").value = this.filter.by;
    byId("idle").parentNode.hidden = !this.model.profile.sites.some((site) => site.idle);
    byId("reset-zoom").disabled = !this.zoom.parent;
    document.documentElement.dataset.theme = this.#isDark ? "dark" : "light";
    byId("theme").textContent = this.#isDark ? "Light theme" : "Dark theme";
  }

  // Adding up is the slow part, so it is done only when what is chosen has changed.
  #select() {
    const { model, state, state: { now } } = this;
    const madeFor = JSON.stringify([now.view, now.by, now.order, now.threads, now.from, now.to, now.idle]);
    if (madeFor === this.madeFor) return;
    this.madeFor = madeFor;
    this.view = model.viewNamed(now.view) ?? model.viewNamed(state.defaults.view);
    this.filter = this.#filterOf(now);
    this.root = model.tree(this.view, model.select(this.view, this.filter), now.order === "callees");
    for (const view of model.views) {
      view.figure.textContent = view.emptiness ? emptyWord(view) : unitOf(view)(model.total(model.profile, view, this.filter).after);
    }
  }

  #whyEmpty() {
    const { model, view, filter } = this;
    if (view.emptiness) return view.emptiness;
    if (!model.canSelect(view, filter)) return TOO_LARGE;
    const hasIdle = view.name === "stalls" && model.total(model.profile, view, { ...filter, idle: true }).after;
    return hasIdle ? "All of these waits are idle. Tick “Idle waits” to see them." : "Nothing with a weight in this selection.";
  }

  #show() {
    const { model, state: { now } } = this;
    this.#select();
    this.side = model.baseline && now.side === "before" ? "before" : "after";
    this.zoom = this.root.descend(now.zoom, this.side);
    const chosen = model.framesById.get(now.fn);
    const matcher = now.q.trim() ? matcherFor(now.q.trim(), now.pattern) : (frame) => frame === chosen;
    this.matches = matcher ?? (() => false);
    this.#showControls();
    byId("empty").hidden = !!this.root[this.side];
    byId("empty").textContent = this.root[this.side] ? "" : this.#whyEmpty();
    this.timeline.show(model.sides[this.side], this.filter);
    this.flame.show(this.zoom, this.side, !!model.baseline);
    byId("matches").textContent = matcher ? this.#matchSummary(now.q.trim() || chosen) : "Not a regular expression";
    this.tables.show();
    this.panels.show();
  }

  #matchSummary(isAsked) {
    if (!isAsked) return "";
    const { root, side } = this;
    const weight = root.entries.reduce((sum, entry) => sum + (entry.path.some(this.matches) ? entry[side] : 0), 0);
    return weight ? `${asPercent(weight, root[side])} matched` : "No match";
  }

  // The figures come first, since a name may fill any room.
  describe(node) {
    const { frame, before, after, count, longest, extra, variance } = node;
    const name = `${fullName(frame)}${this.model.isInlined(node) ? ", inlined" : ""}`;
    const { view } = this;
    const unit = unitOf(view);
    if (this.model.baseline) return `${unit(before)} → ${unit(after)}, ${asChange(after - before, unit)}: ${name}`;
    const figures = [
      `${unit(after)}${view.hasErrors ? ` ± ${asBytes(errorOf(variance))}` : ""}`,
      asPercent(after, this.root.after),
      count && view.name !== "wall" && asCounted(count, view.counted),
      view.isSnapshot && `oldest ${asDuration(longest)}`,
      view.hasGrowth && `growth ${asChange(extra, asBytes)}`,
    ];
    return `${figures.filter(Boolean).join(", ")}: ${name}`;
  }

  onPoint(node) {
    byId("detail").textContent = this.root[this.side] ? this.describe(node) : "";
  }
}

new Page(new Model(await unpack(byId("data").textContent)));
document.body.classList.remove("loading");
