// SPDX-License-Identifier: GPL-2.0-or-later
// Draws a call tree as a flame graph with its root on top, and moves through it.

const ROW_PIXELS = 19;
const MIN_FRAME_PIXELS = 1.5;
const MIN_NAME_PIXELS = 24;
const MAX_FRAMES = 12000;

class FlameGraph {
  // `page` supplies describe(node), matches(frame), onPoint(node) and onZoom().
  constructor(box, page) {
    Object.assign(this, { box, page, drawn: new Map(), nodeOf: new WeakMap() });
    box.addEventListener("click", (event) => this.zoomTo(this.nodeOf.get(event.target)));
    box.addEventListener("mousemove", (event) => this.#hover(event.target));
    box.addEventListener("mouseleave", () => page.onPoint(this.current));
    box.addEventListener("keydown", (event) => this.#onKey(event));
  }

  // Keeps as much of the zoom as the new tree has. `side` gives the widths.
  show(root, side, compares) {
    const path = this.zoom ? this.zoom.lineage.slice(1) : [];
    Object.assign(this, { root, side, compares, zoom: root });
    for (const { frame } of path) {
      const next = this.zoom.children.find((child) => child.frame === frame && child[side]);
      if (!next) break;
      this.zoom = next;
    }
    this.zoomTo(this.zoom);
  }

  zoomTo(node) {
    if (!node) return;
    this.zoom = this.current = node;
    this.draw();
    this.page.onZoom();
  }

  draw() {
    let places;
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

  nextMatch(step) {
    const nodes = [...this.drawn.keys()].filter(
      (node) => node === this.current || this.drawn.get(node).classList.contains("match"),
    );
    this.box.focus({ preventScroll: true });
    this.#moveTo(nodes.at((nodes.indexOf(this.current) + step) % nodes.length));
  }

  #onKey(event) {
    const action = {
      ArrowUp: () => this.#moveTo(this.current.parent),
      ArrowDown: () => this.#moveTo(this.current.children.find((node) => this.drawn.has(node))),
      ArrowLeft: () => this.#moveTo(this.#beside(-1)),
      ArrowRight: () => this.#moveTo(this.#beside(1)),
      Enter: () => this.zoomTo(this.current),
      " ": () => this.zoomTo(this.current),
      Backspace: () => this.zoomTo(this.zoom.parent),
      Escape: () => this.zoomTo(this.root),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
