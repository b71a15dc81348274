// SPDX-License-Identifier: GPL-2.0-or-later
// Draws activity, memory and threads over time, and lets a range or a wait be chosen.

const SVG = "http://www.w3.org/2000/svg";
const DRAG_PIXELS = 3;
const KEY_STEPS = 40;
const AXIS_TICKS = 10;
const TICK_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
  1800, 3600, 7200, 21600, 43200, 86400];
const PERIODS_PER_BAR = 5;

// A slot's weight divided by its length is the average number of these.
const LANES = [
  { view: "cpu", name: "CPU", mean: (rate) => `${rate.toFixed(2)} CPUs`, always: true },
  { view: "stalls", name: "Stalls", mean: (rate) => `${rate.toFixed(2)} threads` },
  { view: "latency", name: "Scopes", mean: (rate) => `${rate.toFixed(2)} open` },
  { view: "alloc", name: "Allocations", mean: (rate) => `${asBytes(Math.round(rate * 1e9))}/s` },
];

function shape(width, ...paths) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [outline, colour] of paths) {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("d", outline);
    path.style.fill = colour;
  }
  return svg;
}

class Timeline {
  // A range is { from, to } in nanoseconds after the start; it lacks an end that is the profile's own.
  constructor(model, state) {
    Object.assign(this, { model, state, track: byId("track"), threadLanes: new ThreadLanes(model, state) });
    this.track.addEventListener("pointerdown", (event) => this.#beginDrag(event));
    byId("timeline").addEventListener("keydown", (event) => this.#onKey(event));
    byId("clear-range").addEventListener("click", () => {
      this.#commit(null);
      byId("timeline").focus();
    });
  }

  // Draws again only what the choice of threads changes.
  show(profile, filter) {
    const { threads, idle, lanes } = this.state.now;
    const drawnFor = JSON.stringify([profile === this.model.profile, threads, idle, lanes]);
    Object.assign(this, { profile, range: filter.range });
    if (drawnFor !== this.drawnFor) this.#draw(filter);
    this.drawnFor = drawnFor;
    this.#mark(this.range);
    this.#markWait();
  }

  #draw(filter) {
    const { profile } = this;
    const rates = LANES.filter((lane) => lane.always || !this.model.viewNamed(lane.view).emptiness);
    const lanes = [
      ...rates.map((lane) => this.#rateLane(lane, filter)),
      ...profile.memory.map((series) => this.#memoryLane(series)),
      ...this.threadLanes.make(profile, filter),
    ];
    refill(byId("lane-names"), ...lanes.map(({ name }) => name));
    byId("lanes").replaceChildren(...lanes.map(({ picture }) => picture));
    this.#drawIncidents();
    this.#drawAxis();
  }

  #rateLane(lane, filter) {
    const { profile } = this;
    // A bar of less than a few periods would show only where the samples happened to fall.
    const least = lane.view === "cpu" ? PERIODS_PER_BAR * profile.period : 0;
    const span = Math.max(Math.ceil(least / profile.slotLength), 1);
    const weights = new Array(Math.ceil(profile.slots / span)).fill(0);
    this.model.forEachOverTime(profile, this.model.viewNamed(lane.view), filter, (slot, weight) => {
      weights[Math.floor(slot / span)] += weight / span;
    });
    const peak = Math.max(0, ...weights);
    // The tallest bar is partly the luck of the samples, so the label has the mean.
    const rate = (span * weights.reduce((sum, weight) => sum + weight, 0)) / this.#length;
    const heightOf = (weight) => (weight ? Math.max(weight / peak, 0.05) : 0);
    const steps = weights.map((weight, bar) => `V${1 - heightOf(weight)}H${(bar + 1) * span}`);
    return {
      name: element("div", {}, lane.name, element("small", {}, peak ? `mean ${lane.mean(rate)}` : "")),
      picture: shape(profile.slots, [`M0 1${steps.join("")}V1Z`, `var(--${lane.view})`]),
    };
  }

  #memoryLane({ name, points }) {
    const peak = Math.max(1, ...points.map(([, bytes]) => bytes));
    const corners = points.map(([time, bytes]) => `L${this.#percentAt(time)} ${1 - bytes / peak}`);
    return {
      name: element("div", {}, name, element("small", {}, `up to ${asBytes(peak)}`)),
      picture: shape(100, [`M${this.#percentAt(points[0][0])} 1${corners.join("")}V1Z`, "var(--memory)"]),
    };
  }

  #drawIncidents() {
    const marks = this.profile.cards.flatMap((card, index) => {
      if (!card.isIncident) return [];
      const title = `${asTimeOfDay(this.profile, card.start)} ${card.title}`;
      const href = `#card=${index}`;
      const onclick = (event) => {
        event.preventDefault();
        this.state.set({ card: index });
        byId("trouble").scrollIntoView({ block: "nearest" });
      };
      const mark = element("a", { className: card.isGrave ? "grave" : "", title, href, onclick, tabIndex: -1 });
      mark.style.left = `${this.#percentAt(card.start)}%`;
      return [mark];
    });
    byId("marks").replaceChildren(...marks);
  }

  get #length() {
    return this.profile.slots * this.profile.slotLength;
  }

  #percentAt(time) {
    return Math.min(Math.max((100 * (time - this.profile.offset)) / this.#length, 0), 100);
  }

  #drawAxis() {
    const { offset, localStartMs } = this.profile;
    const least = this.#length / AXIS_TICKS / 1e9;
    const seconds = TICK_SECONDS.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400;
    const stepMs = Math.round(seconds * 1000);
    const ticks = [];
    for (let tick = Math.ceil((localStartMs + offset / 1e6) / stepMs); ; tick++) {
      const time = (tick * stepMs - localStartMs) * 1e6;
      if (time >= offset + 0.94 * this.#length) break; // the last would be cut off
      const decimals = Math.max(-Math.floor(Math.log10(seconds)), 0);
      ticks.push(element("span", {}, asTimeOfDay(this.profile, time + 1e5, decimals)));
      ticks.at(-1).style.left = `${this.#percentAt(time)}%`;
    }
    byId("axis").replaceChildren(...ticks);
  }

  #span(box, from, to) {
    box.style.left = `${this.#percentAt(from)}%`;
    box.style.right = `${100 - this.#percentAt(to)}%`;
  }

  #mark(range) {
    const { from, to } = range ?? {};
    const end = (word, time) => (time === undefined ? [] : `${word} ${asOffset(time)} (${asTimeOfDay(this.profile, time)})`);
    const hint = this.profile.waits.length ? ", or click a thread's wait" : "";
    byId("selection").hidden = byId("clear-range").hidden = !range;
    byId("range").textContent = range
      ? [end("From", from), end(from === undefined ? "Up to" : "to", to)].flat().join(" ")
      : `Drag across the timeline to select a time range${hint}.`;
    if (range) this.#span(byId("selection"), from ?? -Infinity, to ?? Infinity);
  }

  #markWait() {
    const wait = this.profile.waits[this.state.now.wait];
    const lane = wait && this.threadLanes.pictureOf(wait.thread);
    const box = byId("chosen-wait");
    box.hidden = !lane;
    if (!lane) return;
    this.#span(box, wait.start, wait.start + wait.length);
    box.style.top = `${lane.getBoundingClientRect().top - this.track.getBoundingClientRect().top}px`;
  }

  #commit(range, options) {
    this.state.set({ from: range?.from ?? -1, to: range?.to ?? -1 }, options);
    this.#mark(this.range);
  }

  #rangeOver(one, other) {
    const { offset, slotLength, slots } = this.profile;
    const [first, end] = [Math.min(one, other), Math.max(one, other) + 1];
    if (!first && end >= slots) return null;
    return { from: first ? offset + first * slotLength : undefined, to: end < slots ? offset + end * slotLength : undefined };
  }

  // Returns whether the click was on a thread's lane.
  #chooseWait({ clientX, clientY }) {
    const { left, width } = this.track.getBoundingClientRect();
    const time = this.profile.offset + ((clientX - left) / width) * this.#length;
    const wait = this.threadLanes.waitAt(clientY, time, (DRAG_PIXELS * this.#length) / width);
    if (wait !== undefined) this.state.set({ wait });
    return wait !== undefined;
  }

  #slotAt(x) {
    const { left, width } = this.track.getBoundingClientRect();
    const { slots } = this.profile;
    return Math.min(Math.max(Math.floor(((x - left) / width) * slots), 0), slots - 1);
  }

  #beginDrag(start) {
    if (start.button || start.target.matches("a")) return;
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
      if (rangeTo(event) || !this.#chooseWait(event)) this.#commit(rangeTo(event));
      else this.#mark(this.range);
    });
    listen("pointercancel", () => {
      drag.abort();
      this.#mark(this.range);
    });
  }

  #onKey(event) {
    if (event.key === "Escape" && this.range) {
      event.stopPropagation();
      this.#commit(null);
    }
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { slots } = this.profile;
    const step = Math.ceil(slots / KEY_STEPS);
    let size = step;
    let first = direction > 0 ? 0 : slots - step;
    if (this.range) {
      const chosen = this.model.slotsOf(this.profile, this.range);
      [first, size] = [chosen.first, chosen.end - chosen.first];
      if (event.shiftKey) size = Math.min(size + direction * step, slots - first);
      else first += direction * step;
    }
    size = Math.min(Math.max(size, 1), slots);
    first = Math.min(Math.max(first, 0), slots - size);
    this.#commit(this.#rangeOver(first, first + size - 1), { replace: !!this.range });
  }
}
