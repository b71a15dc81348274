// SPDX-License-Identifier: GPL-2.0-or-later
// Draws activity over time, and lets a range of it be selected.

const SVG = "http://www.w3.org/2000/svg";
const DRAG_PIXELS = 3;
const KEY_STEPS = 40;
const AXIS_TICKS = 10;
const PERIODS_PER_BAR = 5;

// A slot's weight divided by its length is the average number of these.
const LANES = [
  { view: "cpu", name: "CPU", peak: (rate) => `up to ${rate.toFixed(1)} CPUs`, always: true },
  { view: "stalls", name: "Stalls", peak: (rate) => `up to ${rate.toFixed(1)} threads` },
  { view: "latency", name: "Scopes", peak: (rate) => `up to ${rate.toFixed(1)} open` },
  { view: "alloc", name: "Allocations", peak: (rate) => `up to ${asBytes(rate * 1e9)}/s` },
];

class Timeline {
  // `range` is { from, to } in nanoseconds after the start, or null for everything.
  constructor(model, onSelect) {
    Object.assign(this, { model, onSelect, range: null, track: byId("track") });
    this.track.addEventListener("pointerdown", (event) => this.#beginDrag(event));
    byId("timeline").addEventListener("keydown", (event) => this.#onKey(event));
    byId("clear-range").addEventListener("click", () => {
      this.#commit(null);
      byId("timeline").focus();
    });
  }

  show(profile, passesThread) {
    this.profile = profile;
    byId("lane-names").replaceChildren();
    byId("lanes").replaceChildren();
    for (const lane of LANES) {
      const view = this.model.views.find((each) => each.name === lane.view);
      if (lane.always || !view.emptiness) this.#drawLane(lane, view, passesThread);
    }
    this.#drawAxis();
    this.#mark(this.range);
  }

  #drawLane(lane, view, passesThread) {
    const { profile } = this;
    // A bar of less than a few periods would show only where the samples happened to fall.
    const least = view.name === "cpu" ? PERIODS_PER_BAR * profile.period : 0;
    const span = Math.max(Math.ceil(least / profile.slotLength), 1);
    const weights = new Array(Math.ceil(profile.slots / span)).fill(0);
    this.model.forEachCell(profile, view, (cell) => {
      if (passesThread(cell.thread)) weights[Math.floor(cell.slot / span)] += cell.weight / span;
    });
    // The first bar also holds whatever part of a wait lay before the recording.
    const peak = Math.max(0, ...weights.slice(1)) || weights[0];
    const heightOf = (weight) => (weight ? Math.min(Math.max(weight / peak, 0.05), 1) : 0);
    const steps = weights.map((weight, bar) => `V${1 - heightOf(weight)}H${(bar + 1) * span}`);
    const svg = document.createElementNS(SVG, "svg");
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    svg.setAttribute("viewBox", `0 0 ${profile.slots} 1`);
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", `M0 1${steps.join("")}V1Z`);
    path.style.fill = `var(--${lane.view})`;
    byId("lanes").append(svg);
    const scale = element("small", {}, peak ? lane.peak(peak / profile.slotLength) : "");
    byId("lane-names").append(element("div", {}, lane.name, scale));
  }

  get #length() {
    return this.profile.slots * this.profile.slotLength;
  }

  #timeOf(slot) {
    return this.profile.offset + slot * this.profile.slotLength;
  }

  #percentAt(time) {
    return Math.min(Math.max((100 * (time - this.profile.offset)) / this.#length, 0), 100);
  }

  #drawAxis() {
    const { offset } = this.profile;
    const least = Math.max(this.#length / AXIS_TICKS, 1e6);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
    const ticks = [];
    for (let time = Math.ceil(offset / step) * step; time < offset + this.#length; time += step) {
      ticks.push(element("span", {}, asOffset(time)));
      ticks.at(-1).style.left = `${this.#percentAt(time)}%`;
    }
    byId("axis").replaceChildren(...ticks);
  }

  #mark(range) {
    const selection = byId("selection");
    selection.hidden = byId("clear-range").hidden = !range;
    byId("range").textContent = range
      ? `From ${asOffset(range.from)} to ${asOffset(range.to)}`
      : "Drag across the timeline to select a time range.";
    if (!range) return;
    selection.style.left = `${this.#percentAt(range.from)}%`;
    selection.style.right = `${100 - this.#percentAt(range.to)}%`;
  }

  #commit(range) {
    this.range = range;
    this.#mark(range);
    this.onSelect();
  }

  #rangeOver(first, last) {
    return { from: this.#timeOf(Math.min(first, last)), to: this.#timeOf(Math.max(first, last) + 1) };
  }

  #slotAt(x) {
    const { left, width } = this.track.getBoundingClientRect();
    const { slots } = this.profile;
    return Math.min(Math.max(Math.floor(((x - left) / width) * slots), 0), slots - 1);
  }

  #beginDrag(start) {
    if (start.button) return;
    const drag = new AbortController();
    const listen = (type, listener) =>
      this.track.addEventListener(type, listener, { signal: drag.signal });
    const rangeTo = ({ clientX }) =>
      Math.abs(clientX - start.clientX) < DRAG_PIXELS
        ? null
        : this.#rangeOver(this.#slotAt(start.clientX), this.#slotAt(clientX));
    this.track.setPointerCapture(start.pointerId);
    listen("pointermove", (event) => this.#mark(rangeTo(event)));
    listen("pointerup", (event) => {
      drag.abort();
      this.#commit(rangeTo(event));
    });
    listen("pointercancel", () => {
      drag.abort();
      this.#mark(this.range);
    });
  }

  #onKey(event) {
    if (event.key === "Escape") this.#commit(null);
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { slots, slotLength, offset } = this.profile;
    const step = Math.ceil(slots / KEY_STEPS);
    let size = step;
    let first = direction > 0 ? 0 : slots - step;
    if (this.range) {
      first = Math.round((this.range.from - offset) / slotLength);
      size = Math.round((this.range.to - this.range.from) / slotLength);
      if (event.shiftKey) size = Math.min(size + direction * step, slots - first);
      else first += direction * step;
    }
    size = Math.min(Math.max(size, 1), slots);
    first = Math.min(Math.max(first, 0), slots - size);
    this.#commit(this.#rangeOver(first, first + size - 1));
  }
}
