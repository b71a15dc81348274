// SPDX-License-Identifier: GPL-2.0-or-later
// Chooses among the profile's cells and adds them up, by the rules of the text report.

const signed = (zigzag) => (zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2);
const noSums = () => ({ before: 0, after: 0, count: 0, longest: 0, extra: 0, variance: 0 });

// `extra` is the growth of memory, or the part of a wait that was for a CPU.
function addSums(sums, more) {
  sums.before += more.before;
  sums.after += more.after;
  sums.count += more.count;
  sums.longest = Math.max(sums.longest, more.longest);
  sums.extra += more.extra;
  sums.variance += more.variance;
}

function remembered(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

// Adds up `items` by a key; an undefined key leaves one out. Each row keeps its `members`.
function groupBy(items, keyOf) {
  const rows = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const row = remembered(rows, key, () => ({ key, members: [], ...noSums() }));
    row.members.push(item);
    addSums(row, item);
  }
  return [...rows.values()].sort((a, b) => b.after - a.after || b.before - a.before || b.count - a.count);
}

class Model {
  #frames = new Map();
  #layouts = new Map();

  constructor(data) {
    const { strings } = data;
    Object.assign(this, data);
    this.sides = { after: data.profile, ...(data.baseline && { before: data.baseline }) };
    this.framesById = new Map();
    // A place is a line of a function.
    this.places = data.functions.map(([name, line, module, origin, isInlined]) => {
      const frame = (title) => this.#frame(`${title}.${module}`, strings[title], strings[data.modules[module]], origin);
      return { function: frame(name), line: frame(line), isInlined };
    });
    this.threads = data.threads.map(([name, tid, process, pid, title], id) => ({
      id,
      name: strings[name] || "(unnamed)",
      tid,
      process: strings[process] || `process ${pid}`,
      pid,
      title: strings[title],
    }));
    for (const profile of Object.values(this.sides)) {
      profile.sites = profile.sites.map(([label, lock, thread, ender, enderStack, isLock, ongoing, idle, short, shortTrouble]) => ({
        label: strings[label],
        thread: this.threads[thread],
        ender: ender ? this.threads[ender] : undefined,
        ...{ lock, enderStack, isLock, ongoing, idle, short, shortTrouble },
      }));
    }
  }

  #frame(id, name, module, origin) {
    return remembered(this.framesById, id, () => ({ id, name, module, origin: this.origins[origin] }));
  }

  // A frame that stands for no function, such as a scope's name.
  label(name) {
    return remembered(this.framesById, `:${name}`, () => ({ id: `:${name}`, name, module: "", origin: "label" }));
  }

  viewNamed(name) {
    return this.views.find((view) => view.name === name);
  }

  // Root first. `detail` is "function" or "line".
  framesOf(stack, detail) {
    const known = remembered(this.#frames, detail, () => []);
    return (known[stack] ??= this.stacks[stack].ids.map((id) => this.places[id][detail]));
  }

  // A function has one frame, inlined or not, so this is whether it was inlined in all of a node's stacks.
  isInlined({ depth, entries }) {
    const placeIn = ({ stack, outermostAt, inward }) => this.places[this.stacks[stack].ids[(depth - 1 - outermostAt) * inward]];
    return depth > 0 && entries.every((entry) => placeIn(entry)?.isInlined);
  }

  nameOf(thread) {
    return `${thread.name} (${thread.tid})${thread.title ? `, "${thread.title}"` : ""}`;
  }

  // For each cell, the index of the entry in which it is added up. Kept, since it takes a map.
  #layout(profile, view, by) {
    return remembered(this.#layouts, `${profile === this.profile} ${view.name} ${by}`, () => {
      const cells = profile.cells.get(view);
      const entryOf = new Uint32Array(cells.length);
      const byStack = [];
      const firstCells = [];
      const byThread = by === "thread" || by === "process";
      for (let i = 0; i < cells.length; i++) {
        const rest = cells.site[i] ? -cells.site[i] : cells.label[i] * this.threads.length + (byThread ? cells.thread[i] : 0);
        const entries = (byStack[cells.stack[i]] ??= new Map());
        if (!entries.has(rest)) entries.set(rest, firstCells.push(i) - 1);
        entryOf[i] = entries.get(rest);
      }
      return { cells, entryOf, firstCells };
    });
  }

  // The slots of `range` in a profile. An end that it lacks takes in all that lies beyond.
  slotsOf(profile, { from = -Infinity, to = Infinity }) {
    const slotAt = (time) => Math.round((time - profile.offset) / profile.slotLength);
    return { first: Math.max(slotAt(from), 0), end: Math.min(slotAt(to), profile.slots) };
  }

  // Calls `add(cell, count)` for each cell that is chosen. A wait counts once, in however many slots.
  #forEachChosen(profile, view, { threads, range, idle }, role, add) {
    const cells = profile.cells.get(view);
    const { first, end } = this.slotsOf(profile, range ?? {});
    const foldsIdle = view.name === "stalls" && !idle;
    for (let i = 0; i < cells.length; i++) {
      if (cells.role[i] && cells.role[i] !== role) continue;
      if (cells.slot[i] < first || cells.slot[i] >= end || (threads && !threads[cells.thread[i]])) continue;
      if (foldsIdle && profile.sites[cells.site[i] - 1]?.idle) continue;
      add(i, cells.carried[i] && cells.slot[i] !== first ? 0 : cells.count[i]);
    }
  }

  static #addCell(sums, side, cells, i, count) {
    sums[side] += cells.weight[i];
    if (side === "before") return;
    sums.count += count;
    if (cells.longest[i] > sums.longest) sums.longest = cells.longest[i];
    sums.extra += signed(cells.extra[i]);
    sums.variance += cells.deviation[i] ** 2;
  }

  // A very large profile has its stacks by thread and by time, but not by both.
  canSelect(view, { threads, range, by }) {
    const needsBoth = range && (threads || by === "thread" || by === "process");
    return !needsBoth || Object.values(this.sides).every((profile) => !profile.cells.get(view).isSplit);
  }

  // The distinct stacks of a view that pass the filter, with their sums.
  select(view, filter) {
    const chosen = [];
    for (const [side, profile] of this.canSelect(view, filter) ? Object.entries(this.sides) : []) {
      const { cells, entryOf, firstCells } = this.#layout(profile, view, filter.by);
      const entries = new Array(firstCells.length);
      this.#forEachChosen(profile, view, filter, filter.range ? BY_SLOT : BY_THREAD, (i, count) => {
        const index = entryOf[i];
        if (!entries[index]) chosen.push((entries[index] = this.#entry(side, cells, i, index, filter.by)));
        Model.#addCell(entries[index], side, cells, i, count);
      });
    }
    return chosen;
  }

  #entry(side, cells, i, index, by) {
    const stack = cells.stack[i];
    const site = this.sides[side].sites[cells.site[i] - 1];
    const thread = this.threads[cells.thread[i]];
    const group = by === "thread" ? thread.name : by === "process" ? thread.process : "";
    const frames = this.framesOf(stack, by === "line" ? "line" : "function");
    const label = site?.label ?? this.strings[cells.label[i]];
    return { side, index, stack, site, group, frames, label, ...noSums() };
  }

  // The sums of each thread in `entries`, or in all if that is null. Null if the profile lacks them.
  byThread(view, filter, entries) {
    const rows = new Map();
    for (const [side, profile] of Object.entries(this.sides)) {
      const { cells, entryOf, firstCells } = this.#layout(profile, view, filter.by);
      const wanted = new Uint8Array(firstCells.length).fill(entries ? 0 : 1);
      if (cells.isSplit && filter.range && entries) return null;
      for (const entry of entries ?? []) if (entry.side === side) wanted[entry.index] = 1;
      this.#forEachChosen(profile, view, filter, filter.range ? BY_THREAD_AND_SLOT : BY_THREAD, (i, count) => {
        if (!wanted[entryOf[i]]) return;
        const thread = this.threads[cells.thread[i]];
        if (!rows.has(thread)) rows.set(thread, { thread, ...noSums() });
        Model.#addCell(rows.get(thread), side, cells, i, count);
      });
    }
    return [...rows.values()];
  }

  total(profile, view, filter) {
    const cells = profile.cells.get(view);
    const sums = noSums();
    this.#forEachChosen(profile, view, filter, filter.range ? BY_THREAD_AND_SLOT : BY_THREAD, (i, count) =>
      Model.#addCell(sums, "after", cells, i, count),
    );
    return sums;
  }

  // Calls `add(slot, weight, thread id, site, label)` for the whole timeline.
  forEachOverTime(profile, view, { threads, idle }, add) {
    const cells = profile.cells.get(view);
    this.#forEachChosen(profile, view, { threads, idle }, BY_THREAD_AND_SLOT, (i) =>
      add(cells.slot[i], cells.weight[i], cells.thread[i], profile.sites[cells.site[i] - 1], cells.label[i]),
    );
  }

  // Of single waits or scopes, those that the filter passes.
  within(events, { threads, range }) {
    const { from = -Infinity, to = Infinity } = range ?? {};
    return events.filter(
      ({ thread, start, length }) =>
        (!threads || threads[thread]) && start < to && (start >= from || start + length > from),
    );
  }

  // Scope names and kinds of wait head the graph in either order; a class lies beyond the leaf.
  tree(view, entries, calleesFirst) {
    const root = new CallNode(this.label("all"), null);
    const labelled = (name) => (name ? [this.label(name)] : []);
    for (const entry of entries) {
      const marks = view.name === "stalls" ? `${entry.site?.idle ? ", idle" : ""}${entry.site?.ongoing ? ", ongoing" : ""}` : "";
      const label = labelled(entry.label && entry.label + marks);
      const cut = labelled(this.stacks[entry.stack].truncated && "[truncated]");
      const path = cut.concat(entry.frames, view.inBytes ? label : []);
      if (calleesFirst) path.reverse();
      entry.path = entry.group || (label.length && !view.inBytes) ? labelled(entry.group).concat(view.inBytes ? [] : label, path) : path;
      entry.outermostAt = calleesFirst ? entry.path.length - 1 - cut.length : entry.path.length - path.length + cut.length;
      entry.inward = calleesFirst ? -1 : 1;
      root.add(entry);
    }
    return root;
  }
}
