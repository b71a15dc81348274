// SPDX-License-Identifier: GPL-2.0-or-later
// The panels that open on one thing: what went wrong, a wait, and a function.

const CARDS_AT_FIRST = 4;
const NEIGHBOUR_ROWS = 8;
const TOO_LARGE = "This recording is too large for the page to hold its stacks by thread and by time at once. " +
  "Clear one of the two, or make a report with --thread, --from and --to.";

function fullName({ name, module, origin }) {
  const where = new Set([module, origin === "label" ? "" : origin].filter(Boolean));
  return where.size ? `${name} (${[...where].join(", ")})` : name;
}

class Panels {
  constructor(model, state, page) {
    Object.assign(this, { model, state, page });
  }

  show() {
    this.#showTrouble();
    this.#showWait();
    this.#showFunction();
    const { notes } = this.page.view;
    byId("notes").hidden = !notes;
    byId("notes").textContent = notes ?? "";
  }

  // A range that holds the whole of a finding, or leads up to an incident.
  #momentOf({ start, length, view }) {
    const { offset, slotLength, slots } = this.model.profile;
    const slotAt = (time) => Math.min(Math.max(Math.floor((time - offset) / slotLength), 0), slots - 1);
    const first = Math.max(slotAt(start) - (length ? 0 : Math.ceil(slots / 20)), 0);
    const end = slotAt(start + length) + 1;
    const timeOf = (slot) => (slot && slot < slots ? offset + slot * slotLength : -1);
    return { from: timeOf(first), to: timeOf(end), view: view ?? this.state.now.view, zoom: [], threads: "" };
  }

  // The words are those of "report --view incidents" and "explain".
  #showTrouble() {
    const { state, model: { profile } } = this;
    const { cards } = profile;
    const shown = cards.slice(0, state.now.card >= CARDS_AT_FIRST || state.now.allCards ? Infinity : CARDS_AT_FIRST);
    const items = shown.map((card, index) => {
      const isOpen = index === state.now.card;
      const toggle = button(card.title, () => state.set({ card: isOpen ? -1 : index }), { name: `card ${index}`, ariaExpanded: isOpen });
      const href = state.linkTo({ ...this.#momentOf(card), card: index, wait: card.wait ?? -1 });
      const link = element("a", { href, name: `moment ${index}`, title: "Show this moment" }, asTimeOfDay(profile, card.start));
      return element("li", { className: card.isGrave ? "grave" : "" }, link, toggle, isOpen && card.text ? element("pre", {}, card.text) : "");
    });
    const more = button(`${asCount(cards.length - shown.length)} more`, () => state.set({ allCards: true }), { name: "more cards" });
    byId("trouble").hidden = !cards.length;
    refill(byId("cards"), ...items, ...(shown.length < cards.length ? [element("li", {}, more)] : []));
  }

  #closer(changes) {
    return button("Close", () => this.state.set(changes), { className: "close", name: "close" });
  }

  #stackList(heading, stack) {
    const frames = this.model.framesOf(stack, "line").map(fullName).reverse();
    if (this.model.stacks[stack].truncated) frames.push("[truncated]");
    return element("div", {}, element("h3", {}, heading), element("pre", {}, frames.join("\n")));
  }

  #showWait() {
    const { model, state } = this;
    const { profile, threads, strings } = model;
    const wait = profile.waits[state.now.wait];
    const box = byId("wait");
    box.hidden = !wait && state.now.wait !== NO_WAIT_HERE;
    if (!wait) {
      refill(box, this.#closer({ wait: -1 }), element("p", {}, "No single wait is held for that moment: the thread ran, or its waits were short."));
      return;
    }
    const enders = [["held by", wait.holder], ["woken by", wait.waker]].filter(([, id]) => id).map(([how, id]) => `, ${how} ${model.nameOf(threads[id])}`);
    const title = `${asTimeOfDay(profile, wait.start)}: ${model.nameOf(threads[wait.thread])} waited ${asDuration(wait.length)}` +
      ` (${strings[wait.label]}${wait.idle ? ", idle" : ""}${wait.ongoing ? ", ongoing" : ""})${enders.join("")}`;
    const cause = wait.cause ?? `jfrprof explain FILE --at ${asOffset(Math.max(wait.start + Math.floor(wait.length / 2), 0)).replace(" ", "")}` +
      ` --thread ${threads[wait.thread].tid} follows this one. The page holds the causes of only the longest.`;
    refill(box, this.#closer({ wait: -1 }), element("h2", {}, title), element("div", { className: "columns" },
      element("div", {}, element("h3", {}, "Cause"), element("pre", {}, cause)),
      this.#stackList("Stack", wait.stack),
      wait.wakerStack ? this.#stackList("Its waker's stack", wait.wakerStack) : ""));
  }

  #showFunction() {
    const { model, state, page } = this;
    const frame = model.framesById.get(state.now.fn);
    const box = byId("function");
    box.hidden = !frame;
    if (!frame) return refill(box);
    const found = neighboursOf(model, frame, page.zoom.entries);
    const figures = (weight) => page.tables.weightColumns("", () => weight).map(([, textOf]) => textOf());
    const list = (heading, weights, nameOf) => {
      const rows = [...weights].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
      const line = ([each, weight]) => element("tr", {}, ...[...figures(weight), nameOf(each)].map((cell) => element("td", {}, cell)));
      const table = element("div", { className: "neighbours" }, element("table", { ariaLabel: heading }, ...rows.map(line)));
      table.style.maxHeight = `${NEIGHBOUR_ROWS * 20}px`;
      return rows.length ? [element("h3", {}, heading), table] : [];
    };
    const lines = [...found.lines].filter(([line]) => line !== frame || found.lines.size > 1);
    refill(box, this.#closer({ fn: "" }), element("h2", {}, fullName(frame)),
      element("p", {}, `Self ${figures(found.self).join(", ")}; total ${figures(found.total).join(", ")}`),
      ...list("Callers", found.callers, (each) => page.tables.functionButton(each)),
      ...list("Callees", found.callees, (each) => page.tables.functionButton(each)),
      ...list("Lines", lines, (line) => (line === frame ? "unknown" : line.name.slice(line.name.lastIndexOf(" (") + 2, -1))));
  }
}
