// SPDX-License-Identifier: GPL-2.0-or-later
// Call trees, and the totals of their functions.

// Children are made when first asked for: most of a large tree is too narrow to be drawn.
class CallNode {
  #children = null;

  constructor(frame, parent) {
    Object.assign(this, { frame, parent, entries: [], ...noSums() });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  add(entry) {
    this.entries.push(entry);
    addSums(this, entry);
  }

  get children() {
    if (this.#children) return this.#children;
    const byFrame = new Map();
    for (const entry of this.entries) {
      const frame = entry.path[this.depth];
      if (frame) remembered(byFrame, frame, () => new CallNode(frame, this)).add(entry);
    }
    this.#children = [...byFrame.values()].sort((a, b) => b.after - a.after || b.before - a.before);
    return this.#children;
  }

  // From the root down to this node.
  get lineage() {
    const nodes = [];
    for (let node = this; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  // The ids of the frames that lead here.
  get address() {
    return this.lineage.slice(1).map((node) => node.frame.id);
  }

  // As far along `address` as the tree has weight on `side`.
  descend(address, side) {
    let node = this;
    for (const id of address) {
      const next = node.children.find((child) => child.frame.id === id && child[side]);
      if (!next) break;
      node = next;
    }
    return node;
  }
}

const changeOf = (sums) => sums.after - sums.before;

// Each function's own weight and its weight with callees. Recursion counts once.
function functionTotals(entries) {
  const totals = new Map();
  for (const entry of entries) {
    const weight = changeOf(entry);
    let row;
    for (const frame of entry.frames) {
      row = totals.get(frame);
      if (!row) totals.set(frame, (row = { frame, self: 0, total: 0, countedFor: null }));
      if (row.countedFor !== entry) row.total += weight;
      row.countedFor = entry;
    }
    row.self += weight;
  }
  return [...totals.values()].filter((row) => row.self || row.total);
}

// The callers, callees and lines of `frame`, each with the weight of the stacks that have it.
function neighboursOf(model, frame, entries) {
  const found = { self: 0, total: 0, callers: new Map(), callees: new Map(), lines: new Map() };
  for (const entry of entries) {
    const { frames } = entry;
    const weight = changeOf(entry);
    const here = { callers: new Set(), callees: new Set(), lines: new Set() };
    for (let at = frames.indexOf(frame); at >= 0; at = frames.indexOf(frame, at + 1)) {
      here.callers.add(frames[at - 1]);
      here.callees.add(frames[at + 1]);
      here.lines.add(model.framesOf(entry.stack, "line")[at]);
    }
    if (here.lines.size) found.total += weight;
    if (frames.at(-1) === frame) found.self += weight;
    for (const [kind, members] of Object.entries(here)) {
      for (const member of members) if (member) found[kind].set(member, (found[kind].get(member) ?? 0) + weight);
    }
  }
  return found;
}
