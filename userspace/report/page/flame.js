// SPDX-License-Identifier: GPL-2.0-or-later
// Draws a call tree as a flame graph with its root on top, and moves through it.

const ROW_PIXELS = 19;
const MIN_FRAME_PIXELS = 1.5;
const MIN_NAME_PIXELS = 24;
const MAX_FRAMES = 12000;
const MAX_MATCHES = 1000;

class FlameGraph {
  // `page` supplies model, describe(node), matches(frame), onPoint(node), zoomTo(node) and choose(frame).
  constructor(box, page) {
    Object.assign(this, { box, page, drawn: new Map(), nodeOf: new WeakMap() });
    box.addEventListener("click", (event) => this.#open(this.nodeOf.get(event.target)));
    box.addEventListener("mousemove", (event) => this.#hover(event.target));
    box.addEventListener("mouseleave", () => page.onPoint(this.current));
    box.addEventListener("keydown", (event) => this.#onKey(event));
  }

  // `side` gives the widths.
  show(zoom, side, compares) {
    if (zoom !== this.zoom) this.current = zoom;
    Object.assign(this, { zoom, root: zoom.lineage[0], side, compares });
    this.draw();
  }

  #open(node) {
    if (!node) return;
    this.page.zoomTo(node);
    this.#moveTo(node);
  }

  draw() {
    let places;
    if (!this.zoom[this.side]) {
      this.drawn = new Map();
      this.box.replaceChildren();
      this.box.style.height = "0";
      this.box.removeAttribute("aria-activedescendant");
      this.page.onPoint(this.zoom);
      return;
    }
    for (let pixels = MIN_FRAME_PIXELS; !places; pixels *= 2) places = this.#layOut(pixels);
    const width = this.box.clientWidth;
    const fragment = document.createDocumentFragment();
    this.drawn = new Map();
    for (const place of places) fragment.append(this.#makeFrame(place, width));
    this.box.replaceChildren(fragment);
    this.box.style.height = `${(places.at(-1).node.depth + 1) * ROW_PIXELS}px`;
    this.#point(this.drawn.has(this.current) ? this.current : this.zoom);
  }

  // Row by row, in fractions of the width. Null if frames of `minPixels` would be too many.
  #layOut(minPixels) {
    const minWidth = minPixels / Math.max(this.box.clientWidth, 1);
    const places = this.zoom.lineage.map((node) => ({ node, left: 0, width: 1 }));
    const limit = places.length + MAX_FRAMES;
    for (let i = places.length - 1; i < places.length; i++) {
      let { left } = places[i];
      for (const node of places[i].node.children) {
        const width = node[this.side] / this.zoom[this.side];
        if (!(width >= minWidth)) continue;
        places.push({ node, left, width });
        left += width;
      }
      if (places.length > limit) return minWidth < 0.5 ? null : places;
    }
    return places;
  }

  #makeFrame({ node, left, width }, boxPixels) {
    const name = width * boxPixels >= MIN_NAME_PIXELS ? node.frame.name : "";
    const frame = element("div", { className: `frame ${node.frame.origin}` }, name);
    frame.setAttribute("role", "treeitem");
    frame.setAttribute("aria-level", node.depth + 1);
    frame.style.left = `${100 * left}%`;
    frame.style.width = `${100 * width}%`;
    frame.style.top = `${node.depth * ROW_PIXELS}px`;
    frame.classList.toggle("inlined", this.page.model.isInlined(node));
    frame.classList.toggle("outer", node.depth < this.zoom.depth);
    frame.classList.toggle("match", node.depth > 0 && this.page.matches(node.frame));
    if (this.compares) {
      const change = Math.abs(node.after - node.before) / Math.max(node.after, node.before, 1);
      frame.classList.add(node.after > node.before ? "grew" : "shrank");
      frame.style.setProperty("--change", `${100 * change}%`);
    }
    this.drawn.set(node, frame);
    this.nodeOf.set(frame, node);
    return frame;
  }

  #hover(frame) {
    const node = this.nodeOf.get(frame);
    if (node) frame.title = this.page.describe(node);
    this.page.onPoint(node ?? this.current);
  }

  #point(node) {
    const frame = this.drawn.get(node);
    const previous = this.drawn.get(this.current);
    previous?.classList.remove("current");
    previous?.removeAttribute("id");
    this.current = node;
    frame.id = `frame-${(this.moves = (this.moves ?? 0) + 1)}`;
    frame.classList.add("current");
    frame.setAttribute("aria-label", this.page.describe(node));
    this.box.setAttribute("aria-activedescendant", frame.id);
    this.page.onPoint(node);
  }

  #moveTo(node) {
    if (!this.drawn.has(node)) return;
    this.#point(node);
    this.drawn.get(node).scrollIntoView({ block: "nearest" });
  }

  #beside(step) {
    const row = [...this.drawn.keys()].filter((node) => node.depth === this.current.depth);
    return row[row.indexOf(this.current) + step];
  }

  // The outermost matches of the whole tree, heaviest first, however thin.
  #allMatches() {
    const found = [];
    const pending = [this.root];
    const leadsOn = (node) => node.entries.some((entry) => entry[this.side] && entry.path.some(this.page.matches));
    while (pending.length && found.length < MAX_MATCHES) {
      const node = pending.pop();
      if (node.depth && this.page.matches(node.frame)) found.push(node);
      else pending.push(...node.children.filter(leadsOn).reverse());
    }
    return found.sort((a, b) => b[this.side] - a[this.side]);
  }

  // Zooms only if it must, and then no further than the match needs to be read.
  nextMatch(step) {
    const nodes = this.#allMatches();
    const place = nodes.indexOf(this.current);
    const node = nodes.at(place < 0 ? Math.min(step, 0) : (place + step) % nodes.length);
    this.box.focus({ preventScroll: true });
    if (!node) return;
    if (!this.drawn.has(node)) {
      const pixelsUnder = (outer) => (this.box.clientWidth * node[this.side]) / outer[this.side];
      this.page.zoomTo(node.lineage.find((outer) => pixelsUnder(outer) >= MIN_NAME_PIXELS) ?? node);
    }
    this.#moveTo(node);
  }

  #onKey(event) {
    const action = {
      ArrowUp: () => this.#moveTo(this.current.parent),
      ArrowDown: () => this.#moveTo(this.current.children.find((node) => this.drawn.has(node))),
      ArrowLeft: () => this.#moveTo(this.#beside(-1)),
      ArrowRight: () => this.#moveTo(this.#beside(1)),
      Enter: () => this.#open(this.current),
      " ": () => this.page.choose(this.current.frame),
      Backspace: () => this.#open(this.zoom.parent),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
