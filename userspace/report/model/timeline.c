// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/timeline.h"

#include "base/macros.h"
#include "report/model/view.h"

#define MAX_SLOTS 400
#define LEAST_JOINT_SLOTS 50
#define LEAST_SLOTS 12
/* A cell takes about four bytes of the page. */
#define MOST_CELLS 1500000

/* Slots last 1, 2 or 5 times a power of ten, so that a selection's ends are round numbers. */
void timeline_init(struct timeline *timeline, int64_t start_ns, int64_t end_ns)
{
	int64_t length = MAX(end_ns - start_ns, 1);
	int64_t slot_ns = NSEC_PER_MSEC;

	for (int step = 0; length / slot_ns >= MAX_SLOTS; step++)
		slot_ns = step % 3 == 1 ? slot_ns / 2 * 5 : slot_ns * 2;
	*timeline = (struct timeline){
		.start_ns = start_ns,
		.slot_ns = slot_ns,
		.slots = (length + slot_ns - 1) / slot_ns,
		.most_cells = MOST_CELLS,
	};
}

uint64_t even_part(uint64_t amount, uint64_t from, uint64_t to, uint64_t whole)
{
	return (uint64_t)(((__uint128_t)amount * to + whole / 2) / whole) -
	       (uint64_t)(((__uint128_t)amount * from + whole / 2) / whole);
}

/* Waits and scopes are few, and a wait's site holds its thread anyway. */
static int add_in_roles(const struct timeline *timeline, struct cells *cells,
			const struct cell *cell)
{
	struct cell parts[] = { *cell, *cell, *cell };

	if (!timeline->is_split || cell->key.role || cell->key.site ||
	    cell->key.view == VIEW_LATENCY)
		return cells_add(cells, cell);
	parts[0].key.role = CELL_BY_THREAD;
	parts[0].key.slot = 0;
	parts[1].key.role = CELL_BY_SLOT;
	parts[1].key.thread = 0;
	parts[2].key.role = CELL_BY_THREAD_AND_SLOT;
	parts[2].key.stack = 0;
	return cells_add(cells, &parts[0])	   ?:
		       cells_add(cells, &parts[1]) ?:
						     cells_add(cells, &parts[2]);
}

/* Trades the timeline's resolution for memory, and for the size of the page. */
static int make_coarser(struct timeline *timeline, struct cells *cells)
{
	bool halves = timeline->is_split || timeline->slots >= 2 * LEAST_JOINT_SLOTS;
	struct cells old = *cells;
	int err = 0;

	*cells = CELLS_INIT;
	timeline->is_split |= !halves;
	if (halves) {
		timeline->slot_ns *= 2;
		timeline->slots = (timeline->slots + 1) / 2;
	}
	for (size_t i = 0; i < old.amounts.count && !err; i++) {
		struct cell cell = cells_at(&old, i);

		/* The first half of the new slot has counted these. */
		if (halves && cell.key.is_carried && cell.key.slot % 2)
			cell.amount.count = 0;
		cell.key.slot >>= halves;
		err = add_in_roles(timeline, cells, &cell);
	}
	cells_free(&old);
	/* The cells by thread do not shrink with the slots. */
	if (timeline->is_split)
		timeline->most_cells = MAX(timeline->most_cells, cells->amounts.count * 3 / 2);
	return err;
}

static uint16_t slot_at(const struct timeline *timeline, int64_t time_ns)
{
	int64_t slot = MAX(time_ns - timeline->start_ns, 0) / timeline->slot_ns;

	return MIN(slot, timeline->slots - 1);
}

static struct cell part_of(const struct cell *event, enum event_shape shape, uint64_t from,
			   uint64_t to, uint64_t length)
{
	const struct amount *whole = &event->amount;
	uint64_t woken = length - MIN(whole->runnable, length);
	struct cell part = *event;

	part.amount.weight = even_part(whole->weight, from, to, length);
	if (shape == MANY_EVENTS) {
		part.amount.count = even_part(whole->count, from, to, length);
		part.amount.runnable = even_part(whole->runnable, from, to, length);
	} else {
		part.key.is_carried = from > 0;
		part.amount.runnable = MAX(to, woken) - MAX(from, woken);
	}
	return part;
}

int timeline_add(struct timeline *timeline, struct cells *cells, const struct cell *event,
		 enum event_shape shape, int64_t start_ns, int64_t end_ns)
{
	uint64_t length = end_ns - start_ns, from = 0;
	uint16_t slot, last;
	int err = 0;

	if (cells->amounts.count >= timeline->most_cells &&
	    (!timeline->is_split || timeline->slots >= 2 * LEAST_SLOTS))
		err = make_coarser(timeline, cells);
	last = slot_at(timeline, end_ns - (length > 0));
	for (slot = slot_at(timeline, start_ns); slot <= last && !err; slot++) {
		int64_t slot_end = timeline->start_ns + (slot + 1) * timeline->slot_ns;
		uint64_t to = slot < last ? (uint64_t)(slot_end - start_ns) : length;
		struct cell part = length ? part_of(event, shape, from, to, length) : *event;

		part.key.slot = slot;
		err = add_in_roles(timeline, cells, &part);
		from = to;
	}
	return err;
}
