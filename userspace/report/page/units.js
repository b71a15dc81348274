// SPDX-License-Identifier: GPL-2.0-or-later
// Numbers as the text report writes them, and the one way in which names enter the page.

// As printf, which takes an exact half to the even neighbour, where toFixed takes it up.
function rounded(value, decimals) {
  const isHalf = (value * 2 ** (decimals + 1)) % 2 === 1;
  const even = (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals;
  return (isHalf ? even : value).toFixed(decimals);
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit < units.length - 1; unit++) value /= step;
  const decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${rounded(value, decimals)} ${units[unit]}`;
}

const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const asCounted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function asDuration(ns) {
  const minutes = Math.floor(ns / 60e9);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${`${minutes % 60}`.padStart(2, "0")} min`;
  return ns ? scaled(ns, 1000, ["ns", "us", "ms", "s"]) : "0 s";
}

const asCount = (count) => count.toLocaleString("en");
const asChange = (change, unit) => `${change > 0 ? "+" : change < 0 ? "-" : ""}${unit(Math.abs(change))}`;
const unitOf = (view) => (view.inBytes ? asBytes : asDuration);
const errorOf = (variance) => Math.floor(2 * Math.sqrt(variance));

// In the time zone in which the report was made, as the text has it.
function asTimeOfDay(profile, ns, decimals = 3) {
  const text = new Date(Math.floor(profile.localStartMs + ns / 1e6)).toISOString();
  return text.slice(11, decimals ? 20 + decimals : 19);
}

// An exact offset, in a form that --from and --to take.
const asOffset = (ns) => `${+(ns / 1e9).toFixed(9)} s`;

function asPercent(part, whole) {
  if (!part || part === whole) return part ? "100%" : "0%";
  const percent = (100 * part) / whole;
  return percent < 0.05 ? "<0.1%" : `${rounded(Math.min(percent, 99.9), 1)}%`;
}

// Strings among the children become text nodes, so no name is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

// Keeps the keyboard's place, if the new children have an element with the same `name`.
function refill(box, ...children) {
  const focused = box.contains(document.activeElement) && document.activeElement;
  box.replaceChildren(...children);
  if (!focused || focused === box) return;
  const twin = [...box.querySelectorAll("[name]")].find((each) => each.name === focused.name);
  (twin ?? byId("flame")).focus({ preventScroll: true });
}

const byId = (id) => document.getElementById(id);
