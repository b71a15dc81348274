// SPDX-License-Identifier: GPL-2.0-or-later
// The lanes of the busiest threads: when each ran, and what it waited for.

const NO_WAIT_HERE = -2;
// Labels of the wall view. Any other has the last colour.
const ACTIVITY_COLOURS = ["#e8862a", "#d6453d", "#b8599e", "#8a63d2", "#3d86d6", "#2aa8a0", "#3a9d5d", "#a39a2c", "#e07ba0", "#9c7a54", "#5f6f9e", "#86909c"];
const IDLE = "idle";

class ThreadLanes {
  constructor(model, state) {
    Object.assign(this, { model, state, pictures: new Map() });
  }

  // For each thread id, its time in each slot by activity, and the part of that which is not idle.
  #activities(profile, filter) {
    const { model } = this;
    const wall = model.viewNamed("wall");
    const threads = new Map();
    model.forEachOverTime(profile, wall.emptiness ? model.viewNamed("cpu") : wall, filter, (slot, weight, id, site) => {
      if (!threads.has(id)) threads.set(id, { id, busy: 0, times: new Map() });
      const thread = threads.get(id);
      const activity = !site ? "running" : site.idle && !filter.idle ? IDLE : site.label;
      if (!thread.times.has(activity)) thread.times.set(activity, new Map());
      const times = thread.times.get(activity);
      times.set(slot, (times.get(slot) ?? 0) + weight);
      if (!site?.idle) thread.busy += weight;
    });
    return [...threads.values()].sort((a, b) => b.busy - a.busy);
  }

  #colourOf(activity) {
    const place = this.model.activities.indexOf(activity);
    return activity === IDLE ? "var(--label)" : (ACTIVITY_COLOURS[place] ?? ACTIVITY_COLOURS.at(-1));
  }

  // Samples fall where they fall, so a slot may hold more than its length.
  #picture(profile, { times }) {
    const [totals, filled] = [new Float64Array(profile.slots), new Float64Array(profile.slots)];
    for (const bySlot of times.values()) for (const [slot, time] of bySlot) totals[slot] += time;
    const order = [...times.keys()].sort((a, b) => (a === IDLE) - (b === IDLE) || (b === "running") - (a === "running"));
    const paths = order.map((activity) => {
      const bars = [...times.get(activity)].map(([slot, time]) => {
        const height = time / Math.max(totals[slot], profile.slotLength);
        return `M${slot} ${1 - (filled[slot] += height)}h1v${height}h-1Z`;
      });
      return [bars.join(""), this.#colourOf(activity)];
    });
    const picture = shape(profile.slots, ...paths);
    picture.classList.add("thread");
    return picture;
  }

  make(profile, filter) {
    const { model, state } = this;
    const threads = this.#activities(profile, filter);
    const shown = threads.slice(0, Math.max(state.now.lanes, 0));
    const activities = new Set(shown.flatMap(({ times }) => [...times.keys()]));
    const more = button(`More threads (${asCount(threads.length - shown.length)})`,
      () => state.set({ lanes: 4 * state.now.lanes }), { name: "lanes" });
    const keys = [...activities].map((activity) => {
      const key = element("span", { className: "key" }, activity);
      key.style.setProperty("--fill", this.#colourOf(activity));
      return key;
    });
    refill(byId("activities"), ...keys, ...(threads.length > shown.length ? [more] : []));
    this.profile = profile;
    this.pictures = new Map(shown.map((thread) => [thread.id, this.#picture(profile, thread)]));
    return shown.map(({ id }) => {
      const title = model.nameOf(model.threads[id]);
      return { name: element("div", { className: "thread", title }, title), picture: this.pictures.get(id) };
    });
  }

  pictureOf(thread) {
    return this.pictures.get(thread);
  }

  // The index of the wait nearest to `time` in the lane at `y`; undefined if no lane is there.
  waitAt(y, time, slack) {
    const [thread] = [...this.pictures].find(([, picture]) => {
      const { top, bottom } = picture.getBoundingClientRect();
      return y >= top - 1 && y <= bottom + 1;
    }) ?? [];
    if (thread === undefined || !this.profile.waits.length) return undefined;
    let best = { index: NO_WAIT_HERE, distance: slack };
    this.profile.waits.forEach((wait, index) => {
      const distance = Math.max(wait.start - time, time - wait.start - wait.length, 0);
      if (wait.thread === thread && distance < best.distance) best = { index, distance };
    });
    return best.index;
  }
}
