/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sums of the events that agree in their view, stack, thread and so on. */
#ifndef JFRPROF_REPORT_MODEL_CELLS_H
#define JFRPROF_REPORT_MODEL_CELLS_H

#include "base/intern.h"

/* A profile with too many cells for its timeline has some of them three times, each less exact. */
enum cell_role {
	CELL_JOINT,
	CELL_BY_THREAD,		 /* and stack; its slot is 0 */
	CELL_BY_SLOT,		 /* and stack; its thread is 0 */
	CELL_BY_THREAD_AND_SLOT, /* its stack is 0 */
};

/* Hashed as bytes. */
struct cell_key {
	uint32_t stack;
	uint32_t thread; /* for cpu and alloc, 0 unless the profile keeps threads */
	uint32_t label;	 /* string: a scope's name, a stall's state or an allocation's class */
	uint32_t waker;	 /* string: the thread that ended a stall */
	uint8_t view;
	uint8_t open; /* a stall that had not ended */

	/* The rest are 0 unless the profile keeps a timeline. */
	uint16_t slot;
	uint32_t site;	     /* of a wait, in the profile's wait totals */
	uint16_t role;	     /* enum cell_role */
	uint16_t is_carried; /* its waits began in an earlier slot, and are counted there too */
};

struct amount {
	uint64_t count;	  /* CPU periods, allocation samples, live blocks, scopes or stalls */
	uint64_t weight;  /* ns or bytes */
	uint64_t longest; /* a duration, or the age of a leak or of resident pages */
	double variance;  /* of a weight in bytes; see estimate_error() */
	union {
		uint64_t growth;   /* of either, in bytes; two's complement */
		uint64_t objects;  /* that allocation samples stand for */
		uint64_t runnable; /* the part of a stall spent waiting for a CPU */
	};
};

struct cell {
	struct cell_key key;
	struct amount amount;
};

struct cells {
	struct intern keys;
	ARRAY(struct amount) amounts; /* by key id - 1 */
};

#define CELLS_INIT ((struct cells){ .keys = INTERN_INIT(MEM_REPORT) })

/* Returns 0 or -ENOMEM. */
int cells_add(struct cells *cells, const struct cell *cell);
struct cell cells_at(const struct cells *cells, size_t index);
void cells_free(struct cells *cells);

void amount_add(struct amount *sum, const struct amount *amount);

#endif
