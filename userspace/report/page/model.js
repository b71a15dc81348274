// SPDX-License-Identifier: GPL-2.0-or-later
// The profile that html.c embeds, and the call trees made from it.
//
// Names are indexes into `strings`, and times are nanoseconds.
//   functions  [name, module, origin], by id
//   threads    [name, tid, process name, pid], by id
//   stacks     [id, truncated, frames shared with the entry before, the other frames...], root first
//   profile    and baseline: `cells` holds for each view a flat list of
//              stack, thread, label, slot, count, weight

const ORIGINS = ["program", "library", "kernel", "jit", "label"]; // enum code_origin
const CELL_FIELDS = 6;

class Model {
  constructor(data) {
    const { strings } = data;
    Object.assign(this, data);
    this.sides = { after: data.profile, ...(data.baseline && { before: data.baseline }) };
    this.functions = data.functions.map(
      (entry) =>
        entry && { name: strings[entry[0]], module: strings[entry[1]], origin: ORIGINS[entry[2]] },
    );
    this.threads = data.threads.map(([name, tid, process, pid]) => ({
      name: strings[name] || "(unnamed)",
      tid,
      process: strings[process],
      pid,
    }));
    this.labels = new Map();
    this.stacks = [];
    let frames = [];
    for (const [id, truncated, shared, ...rest] of data.stacks) {
      frames = frames.slice(0, shared).concat(rest.map((each) => this.functions[each]));
      this.stacks[id] = { frames, truncated };
    }
  }

  // A frame that stands for no function, such as a scope's name.
  label(name) {
    if (!this.labels.has(name)) this.labels.set(name, { name, module: "", origin: "label" });
    return this.labels.get(name);
  }

  forEachCell(profile, view, visit) {
    const cells = profile.cells[this.views.indexOf(view)];
    for (let i = 0; i < cells.length; i += CELL_FIELDS) {
      const [stack, thread, label, slot, count, weight] = cells.slice(i, i + CELL_FIELDS);
      visit({ stack, thread: this.threads[thread], label, slot, count, weight });
    }
  }

  // The distinct stacks of a view that pass the filter, with their weights on either side.
  select(view, { passesThread, range }) {
    const entries = new Map();
    for (const [side, profile] of Object.entries(this.sides)) {
      this.forEachCell(profile, view, (cell) => {
        const time = profile.offset + (cell.slot + 0.5) * profile.slotLength;
        if (!passesThread(cell.thread) || (range && (time < range.from || time >= range.to))) return;
        const key = cell.stack * this.strings.length + cell.label;
        if (!entries.has(key)) {
          const label = this.strings[cell.label];
          entries.set(key, { ...this.stacks[cell.stack], label, before: 0, after: 0, count: 0 });
        }
        entries.get(key)[side] += cell.weight;
        if (side === "after") entries.get(key).count += cell.count;
      });
    }
    return [...entries.values()];
  }

  // Scope names and stall states head the graph in either order; a class lies beyond the leaf.
  tree(view, entries, calleesFirst) {
    const root = new CallNode(this.label("all"), null);
    for (const entry of entries) {
      const label = entry.label ? [this.label(entry.label)] : [];
      const cut = entry.truncated ? [this.label("[truncated]")] : [];
      const path = cut.concat(entry.frames, view.inBytes ? label : []);
      if (calleesFirst) path.reverse();
      entry.path = view.inBytes ? path : label.concat(path);
      root.add(entry);
    }
    return root;
  }
}

// Children are made when first asked for: most of a large tree is too narrow to be drawn.
class CallNode {
  #entries = [];
  #children = null;

  constructor(frame, parent) {
    Object.assign(this, { frame, parent, before: 0, after: 0, count: 0 });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  add(entry) {
    this.#entries.push(entry);
    this.before += entry.before;
    this.after += entry.after;
    this.count += entry.count;
  }

  get children() {
    if (this.#children) return this.#children;
    const byFrame = new Map();
    for (const entry of this.#entries) {
      const frame = entry.path[this.depth];
      if (!frame) continue;
      if (!byFrame.has(frame)) byFrame.set(frame, new CallNode(frame, this));
      byFrame.get(frame).add(entry);
    }
    this.#entries = null;
    this.#children = [...byFrame.values()].sort((a, b) => b.after - a.after || b.before - a.before);
    return this.#children;
  }

  // From the root down to this node.
  get lineage() {
    const nodes = [];
    for (let node = this; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }
}

// Each function's own weight and its weight with callees. Recursion counts once.
function functionTotals(entries, weightOf) {
  const totals = new Map();
  for (const entry of entries) {
    const weight = weightOf(entry);
    for (const frame of entry.frames) {
      if (!totals.has(frame)) totals.set(frame, { frame, self: 0, total: 0 });
      const row = totals.get(frame);
      if (row.countedFor !== entry) row.total += weight;
      row.countedFor = entry;
    }
    totals.get(entry.frames.at(-1)).self += weight;
  }
  return [...totals.values()];
}
