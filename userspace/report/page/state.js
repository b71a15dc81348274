// SPDX-License-Identifier: GPL-2.0-or-later
// All that the reader has chosen. It lives in the URL, and the page is drawn from it alone.

class State {
  // `defaults` gives each member's type: a string, a number, a boolean or a list of strings.
  constructor(defaults, onChange) {
    Object.assign(this, { defaults, onChange });
    this.#read();
    for (const type of ["hashchange", "pageshow"]) {
      addEventListener(type, (event) => {
        if (type === "pageshow" && !event.persisted) return;
        this.#read();
        onChange();
      });
    }
  }

  #read() {
    const given = new URLSearchParams(location.hash.slice(1));
    this.now = {};
    for (const [key, usual] of Object.entries(this.defaults)) {
      const text = given.get(key);
      if (text === null) this.now[key] = usual;
      else if (Array.isArray(usual)) this.now[key] = given.getAll(key);
      else if (typeof usual === "number") this.now[key] = Number.isFinite(+text) ? +text : usual;
      else this.now[key] = typeof usual === "boolean" ? text === "true" : text;
    }
  }

  linkTo(changes) {
    const query = new URLSearchParams();
    for (const [key, value] of Object.entries({ ...this.now, ...changes })) {
      if (`${value}` === `${this.defaults[key]}`) continue;
      for (const each of [value].flat()) query.append(key, each);
    }
    return `#${query}`;
  }

  // Typing and stepping `replace`, so that Back undoes them at once.
  set(changes, { replace = false } = {}) {
    const link = this.linkTo(changes);
    if (link === (location.hash || "#")) return;
    history[replace ? "replaceState" : "pushState"](null, "", link);
    this.#read();
    this.onChange();
  }
}
