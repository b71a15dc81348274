// SPDX-License-Identifier: GPL-2.0-or-later
// Unpacks what html.c embeds: deflated, in base64, a JSON text and then a run of unsigned varints.
//
// In the JSON, names are indexes into `strings`, and times are nanoseconds after the start.
// The varints are the stacks, and then for the profile and any baseline the cells of each view.

// As page_cells.c writes them. A cell is in one slot of the timeline, unless it is BY_THREAD.
const CELL_COLUMNS = ["stack", "thread", "label", "site", "slot", "role", "carried", "count", "weight",
  "longest", "extra", "deviation"];
const [JOINT, BY_THREAD, BY_SLOT, BY_THREAD_AND_SLOT] = [0, 1, 2, 3]; // enum cell_role

class Varints {
  constructor(bytes, at) {
    Object.assign(this, { bytes, at });
  }

  next() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  // One that is all zeros is left out.
  column(length) {
    if (!this.next()) return new Uint8Array(length);
    const values = new Float64Array(length);
    for (let i = 0; i < length; i++) values[i] = this.next();
    return values;
  }
}

// Root first. Each stack starts with some frames of the one before.
function readStacks(varints) {
  const stacks = [];
  let ids = [];
  for (let left = varints.next(); left; left--) {
    const [id, truncated] = [varints.next(), varints.next()];
    ids = ids.slice(0, varints.next());
    for (let more = varints.next(); more; more--) ids.push(varints.next());
    stacks[id] = { ids, truncated };
  }
  return stacks;
}

function readCells(varints) {
  const cells = { length: varints.next() };
  for (const name of CELL_COLUMNS) cells[name] = varints.column(cells.length);
  cells.isSplit = cells.role.includes(BY_THREAD);
  return cells;
}

async function unpack(base64) {
  const packed = await fetch(`data:application/zlib;base64,${base64}`);
  const stream = packed.body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(0);
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const varints = new Varints(bytes, end + 1);
  data.stacks = readStacks(varints);
  for (const profile of [data.profile, data.baseline].filter(Boolean)) {
    profile.cells = new Map(data.views.map((view) => [view, readCells(varints)]));
  }
  return data;
}
