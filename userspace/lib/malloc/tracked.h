/* SPDX-License-Identifier: MIT */
/*
 * The sampled blocks whose free must be reported, by address. There is no lock to be caught by a
 * signal or a fork. None is needed, because only a block's owner adds or removes its address.
 */
#ifndef JFRPROF_LIB_TRACKED_H
#define JFRPROF_LIB_TRACKED_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/malloc/functions.h"

/* free() goes no further than this for most blocks; see FILTER_MULTIPLIER. */
extern _Atomic uint8_t tracked_filter[1U << (32 - FILTER_SHIFT)];

struct tracked_slot {
	const void *address; /* NULL if the block is not tracked */
	const void *_Atomic *cell;
};

/* Makes room for about a million blocks in place of 65,000. Only at start-up. */
void tracked_map_large_tables(void);

/* Returns false when there is no room. */
bool tracked_add(const void *address, uint64_t id);

struct tracked_slot tracked_find(const void *address);

/* Takes a slot that was found, hidden or not, and returns its block's id. */
uint64_t tracked_remove(struct tracked_slot slot);

/* A hidden slot stays taken but is not found. Both do nothing for an untracked block. */
void tracked_hide(struct tracked_slot slot);
void tracked_show(struct tracked_slot slot);

#endif
