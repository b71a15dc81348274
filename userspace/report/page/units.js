// SPDX-License-Identifier: GPL-2.0-or-later
// Numbers as the text report writes them, and the one way in which names enter the page.

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit < units.length - 1; unit++) value /= step;
  const decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

const asBytes = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const asCounted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function asDuration(ns) {
  const minutes = Math.floor(ns / 60e9);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${`${minutes % 60}`.padStart(2, "0")} min`;
  return ns ? scaled(ns, 1000, ["ns", "us", "ms", "s"]) : "0 s";
}

// An exact offset, in a form that --from and --to take.
const asOffset = (ns) => `${+(ns / 1e9).toFixed(3)} s`;

function asPercent(part, whole) {
  if (!part || part === whole) return part ? "100%" : "0%";
  const percent = (100 * part) / whole;
  return percent < 0.05 ? "<0.1%" : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

// Strings among the children become text nodes, so no name is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const byId = (id) => document.getElementById(id);
