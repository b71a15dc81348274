// SPDX-License-Identifier: GPL-2.0-or-later
// The tables beside the graph. They follow its zoom.
//
// A table is { columns, rows, note }. A column is [heading, row => text or element], and the last one
// holds the names.

const LABEL_TITLES = { alloc: "Classes", leaks: "Classes", latency: "Scopes", stalls: "Kinds", wall: "Kinds", resident: "Pages" };
const BRIEF_FRAMES = 6;

function percentile(sorted, percent, count) {
  let seen = 0;
  return sorted.find((scope) => (seen += scope.count) >= Math.ceil((count * percent) / 100)).length;
}

class Tables {
  // `page` supplies view, filter, zoom, choose(frame) and chooseThreads(words).
  constructor(model, state, page) {
    Object.assign(this, { model, state, page });
  }

  get #makers() {
    const { view } = this.page;
    const { baseline, profile } = this.model;
    const ofStalls = view.name === "stalls" && !baseline;
    return {
      ...(ofStalls && { Longest: () => this.#longest() }),
      ...(view.name === "latency" && { Scopes: () => this.#scopes() }),
      ...((view.name === "cpu" || view.name === "alloc") && { Functions: () => this.#functions() }),
      Stacks: () => this.#stacks(this.page.zoom.entries),
      ...(LABEL_TITLES[view.name] && view.name !== "latency" && { [LABEL_TITLES[view.name]]: () => this.#labels() }),
      ...(ofStalls && { Locks: () => this.#locks(), Wakers: () => this.#wakers() }),
      ...(ofStalls && profile.sites.some((site) => site.short) && { "Short waits": () => this.#shortWaits() }),
      Functions: () => this.#functions(),
      Threads: () => this.#threads(false),
      Processes: () => this.#threads(true),
    };
  }

  show() {
    const { state } = this;
    const makers = this.#makers;
    const title = Object.hasOwn(makers, state.now.table) ? state.now.table : Object.keys(makers)[0];
    const { columns, rows, note } = makers[title]();
    const shown = rows.slice(0, Math.max(state.now.rows, 1));
    const tab = (name) => button(name, () => state.set({ table: name, rows: state.defaults.rows }), { name, ariaPressed: name === title });
    const line = (tag, textOf) => element("tr", {}, ...columns.map((column) => element(tag, {}, textOf(column))));
    const more = button(`Show more (${asCount(rows.length - shown.length)} left)`,
      () => state.set({ rows: 4 * state.now.rows }, { replace: true }), { name: "more" });
    refill(byId("table-choice"), ...Object.keys(makers).map(tab));
    refill(
      byId("table"),
      element("table", {},
        element("thead", {}, line("th", ([heading]) => heading)),
        element("tbody", {}, ...shown.map((row) => line("td", ([, textOf]) => textOf(row))))),
      ...(rows.length > shown.length ? [more] : []),
      ...(note ? [element("p", {}, note)] : []),
    );
  }

  // In a comparison a weight is a change, and otherwise it has its share.
  weightColumns(heading, weightOf, total = this.page.zoom.after) {
    const unit = unitOf(this.page.view);
    if (this.model.baseline) return [[heading, (row) => asChange(weightOf(row), unit)]];
    return [[heading, (row) => unit(weightOf(row))], ["", (row) => asPercent(weightOf(row), total)]];
  }

  // What the text has for a row of this view.
  #sumColumns() {
    const { view } = this.page;
    const columns = this.weightColumns(this.model.baseline ? "Change" : "Total", changeOf);
    const count = [`${view.counted[0].toUpperCase()}${view.counted.slice(1)}s`, (row) => asCount(row.count)];
    if (this.model.baseline || view.name === "wall") return columns;
    if (view.hasErrors) columns.push(["Error", (row) => asBytes(errorOf(row.variance))]);
    columns.push(count);
    if (view.isSnapshot) columns.push(["Oldest", (row) => asDuration(row.longest)]);
    if (view.hasGrowth) columns.push(["Growth", (row) => asChange(row.extra, asBytes)]);
    if (view.name === "latency" || view.name === "stalls") columns.push(["Max", (row) => (row.longest ? asDuration(row.longest) : "-")]);
    return columns;
  }

  #ranked(rows) {
    const kept = rows.filter((row) => row.count || row.after || row.before);
    return this.model.baseline ? kept.sort((a, b) => Math.abs(changeOf(b)) - Math.abs(changeOf(a))) : kept;
  }

  functionButton(frame) {
    const { name, id, origin } = frame;
    const chosen = id === this.state.now.fn;
    return button(name, () => this.page.choose(frame), { name: id, className: origin, title: fullName(frame), ariaPressed: chosen });
  }

  #functions() {
    const { state } = this;
    const sort = state.now.sort === "total" ? "total" : "self";
    const heading = (name, key) => button(name, () => state.set({ sort: key }), { name: key, ariaPressed: key === sort });
    return {
      columns: [
        ...this.weightColumns(heading("Self", "self"), (row) => row.self),
        ...this.weightColumns(heading("Total", "total"), (row) => row.total),
        ["Function", (row) => this.functionButton(row.frame)],
      ],
      rows: functionTotals(this.page.zoom.entries).sort((a, b) => Math.abs(b[sort]) - Math.abs(a[sort]) || b.total - a.total),
    };
  }

  // The top of a stack is much the same for all waits, so start near the program's own code.
  #brief(frames, start = "") {
    const own = frames.findLastIndex((frame) => frame.origin !== "kernel" && frame.origin !== "library");
    const names = frames.slice(0, own < 0 ? frames.length : own + 2).reverse().map((frame) => frame.name);
    const title = frames.map(fullName).reverse().join("\n");
    return element("span", { className: "stack", title }, start + names.slice(0, BRIEF_FRAMES).join(" < "));
  }

  #briefOf(word, stack) {
    return stack ? [this.#brief(this.model.framesOf(stack, "function"), `${word} `)] : [];
  }

  // The thread that ended most of these waits' time, as ", held by NAME".
  #ender(members) {
    const enders = groupBy(members, (entry) => entry.site?.ender);
    const whole = members.reduce((sum, entry) => sum + entry.after, 0);
    if (!enders.length || this.model.baseline) return "";
    const share = enders[0].after < whole ? ` for ${asPercent(enders[0].after, whole)} of the time` : "";
    const others = enders.length > 1 ? `, and ${asCounted(enders.length - 1, "other")}` : "";
    return `, ${members[0].site.isLock ? "held" : "woken"} by ${this.model.nameOf(enders[0].key)}${share}${others}`;
  }

  #stacks(entries, columns = this.#sumColumns()) {
    const ofStalls = this.page.view.name === "stalls";
    const marks = ({ site }) => (ofStalls ? `${site?.idle ? ", idle" : ""}${site?.ongoing ? ", ongoing" : ""}` : "");
    const rows = groupBy(entries, (entry) => `${entry.frames.map(({ id }) => id)} ${this.model.stacks[entry.stack].truncated} ${entry.label}${marks(entry)}`);
    const name = ({ members, members: [first] }) => {
      const label = first.label ? `${first.label}${marks(first)}${ofStalls ? this.#ender(members) : ""}: ` : "";
      return element("span", {}, label, this.#brief(first.frames));
    };
    return { columns: [...columns, ["Stack", name]], rows: this.#ranked(rows) };
  }

  #shortWaits() {
    const { model, page: { filter } } = this;
    const entries = model.select(model.viewNamed("wall"), filter).filter(({ site }) => site?.short && (filter.idle || !site.idle));
    const total = entries.reduce((sum, entry) => sum + entry.after, 0);
    const note = "Estimated from samples of the waits under the threshold. The wall view has their graph.";
    return { ...this.#stacks(entries, this.weightColumns("Total", changeOf, total)), note };
  }

  #labels() {
    const runnableOf = (row) => (row.extra || this.model.profile.knowsRunnable ? asDuration(row.extra) : "-");
    const runnable = this.page.view.name === "stalls" && !this.model.baseline ? [["Runnable", runnableOf]] : [];
    return {
      columns: [...this.#sumColumns(), ...runnable, ["Name", (row) => row.key]],
      rows: this.#ranked(groupBy(this.page.zoom.entries, (entry) => entry.label || undefined)),
    };
  }

  // Where there were too many scopes to hold one by one, the report's own percentiles are all there is.
  #scopes() {
    const { model, page: { filter, zoom } } = this;
    const { scopes, scopeTimes } = model.profile;
    const isWhole = !filter.range && !filter.threads && !zoom.parent;
    const table = this.#labels();
    const inZoom = new Set(zoom.entries.map(({ stack, label }) => `${stack} ${label}`));
    const chosen = isWhole ? [] : model.within(scopes ?? [], filter).filter(({ stack, name }) => inZoom.has(`${stack} ${model.strings[name]}`));
    const byName = new Map();
    for (const scope of chosen.sort((a, b) => a.length - b.length)) remembered(byName, model.strings[scope.name], () => []).push(scope);
    const figure = (percent) => ({ key }) => {
      const own = byName.get(key);
      const ns = isWhole
        ? scopeTimes.find(({ name }) => model.strings[name] === key)?.[`p${percent}`]
        : own && percentile(own, percent, own.reduce((sum, scope) => sum + scope.count, 0));
      return ns === undefined ? "-" : asDuration(ns);
    };
    if (!model.baseline) table.columns.splice(-2, 0, ["Median", figure(50)], ["P99", figure(99)]);
    if (!isWhole && !scopes) table.note = "There are too many scopes to hold for the percentiles of a part. jfrprof report gives them.";
    return table;
  }

  // Many short waits for a lock can be worse than any stall. Their number and longest are not known.
  #withShortTrouble(keyOf, nameColumn) {
    const { model, page: { filter, zoom } } = this;
    const short = zoom.parent ? [] : model.select(model.viewNamed("wall"), filter).filter(({ site }) => site?.shortTrouble);
    const total = short.reduce((sum, entry) => sum + entry.after, zoom.after);
    const ofStalls = ([heading, textOf]) => [heading, (row) => (row.members.some(({ site }) => site.short) ? "-" : textOf(row))];
    return {
      columns: [...this.weightColumns("Total", changeOf, total), ...this.#sumColumns().slice(2).map(ofStalls), nameColumn],
      rows: groupBy([...zoom.entries, ...short], keyOf),
    };
  }

  #locks() {
    const { model } = this;
    const keyOf = ({ site, frames }) => (site?.isLock ? (site.lock ? `${site.lock} ${site.thread.pid}` : `${frames.map(({ id }) => id)}`) : undefined);
    const name = ({ members }) => {
      const heaviest = members.reduce((best, entry) => (entry.after > best.after ? entry : best));
      const { lock, thread } = heaviest.site;
      const waiters = new Set(members.map(({ site }) => site.thread));
      const who = waiters.size > 1 ? asCounted(waiters.size, "thread") : `thread ${model.nameOf(thread)}`;
      const text = `${lock ? `${lock} of process ${thread.pid}, ` : ""}waited for in ${who}${this.#ender(members)}`;
      return element("span", {}, text, ...this.#briefOf("at", heaviest.stack));
    };
    return this.#withShortTrouble(keyOf, ["Lock", name]);
  }

  #wakers() {
    const name = ({ key, members }) => {
      const [heaviest] = groupBy(members, ({ site }) => site.enderStack || undefined);
      return element("span", {}, this.model.nameOf(key), ...this.#briefOf("at", heaviest?.key));
    };
    return this.#withShortTrouble(({ site }) => site?.ender, ["Waker or holder", name]);
  }

  #longest() {
    const { model, state, page: { filter, zoom } } = this;
    const { profile } = model;
    const inZoom = new Set(zoom.entries.map(({ stack, label }) => `${stack} ${label}`));
    const name = (wait) => {
      const index = profile.waits.indexOf(wait);
      const text = `${model.strings[wait.label]}${wait.ongoing ? ", ongoing" : ""}, in thread ${model.nameOf(model.threads[wait.thread])}`;
      const choose = button(text, () => state.set({ wait: index }), { name: `wait ${index}`, className: "label", ariaPressed: index === state.now.wait });
      return element("span", {}, choose, this.#brief(model.framesOf(wait.stack, "function")));
    };
    return {
      columns: [["Began", (wait) => asTimeOfDay(profile, wait.start)], ["Length", (wait) => asDuration(wait.length)], ["Stall", name]],
      rows: model.within(profile.waits, filter).filter((wait) => (filter.idle || !wait.idle) && inZoom.has(`${wait.stack} ${model.strings[wait.label]}`)),
      note: profile.lacksWaits ? "Only the longest stalls are held one by one; the other tables count all." : "",
    };
  }

  // Two recordings share only the names of their threads.
  #threads(byProcess) {
    const { model, page, page: { view, filter, zoom } } = this;
    const threads = model.byThread(view, filter, zoom.parent ? zoom.entries : null);
    const keyOf = ({ thread }) => (byProcess ? thread.process : model.baseline ? thread.name : thread);
    const name = ({ key, members }) => {
      const pids = new Set(members.map(({ thread }) => thread.pid));
      const text = !byProcess ? (model.baseline ? key : model.nameOf(key))
        : `${key} (${pids.size > 1 ? `${asCount(pids.size)} processes` : `pid ${[...pids]}`})`;
      const words = byProcess ? `program:${key}` : model.baseline ? `name:${key}` : `tid:${key.tid}`;
      return button(text, () => page.chooseThreads(words), { name: words, className: "label", title: "Show only this" });
    };
    return {
      columns: [...this.#sumColumns(), [byProcess ? "Program" : "Thread", name]],
      rows: this.#ranked(groupBy(threads ?? [], keyOf)),
      note: threads ? "" : TOO_LARGE,
    };
  }
}
