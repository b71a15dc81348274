/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sampled pages of one address space, each with the stack that touched it first. */
#ifndef JFRPROF_FEATURES_RESIDENT_TOUCHED_PAGES_H
#define JFRPROF_FEATURES_RESIDENT_TOUCHED_PAGES_H

#include "base/map.h"
#include "resolve/event.h"

/* Holds its thread and stack, which may be written hours later, in any chunk. */
struct touched_page {
	struct jfr_thread *thread;
	struct jfr_stack *stack;
	uint64_t address;
	uint64_t time;
	uint8_t interval_bits;
	uint8_t state;	   /* enum jfrprof_page_state */
	bool is_confirmed; /* a check has found it there; until then only the source says so */
};

struct touched_pages {
	struct map by_address;
	uint64_t space_id;
	unsigned int thinning_bits; /* one page is kept of 2 to this power, and stands for them */
};

#define TOUCHED_PAGES_INIT(id) \
	((struct touched_pages){ .by_address = MAP_INIT(MEM_RESIDENT), .space_id = (id) })

void touched_pages_free(struct touched_pages *pages);

/* Takes a FAULT record. Returns how many of its pages found no memory. */
size_t touched_pages_add(struct touched_pages *pages, const struct event *event);

/* Takes what a check found at @now, and drops the page if it is gone. */
void touched_pages_note(struct touched_pages *pages, uint64_t address,
			enum jfrprof_page_state state, uint64_t now);

/* Drops about half of them, for good, and doubles the weight of the rest. */
void touched_pages_thin(struct touched_pages *pages);

/*
 * For a process that ended before its last pages could be checked. Some may have been given back,
 * so the oldest of those are dropped until the rest fit in what was @resident at its last fault.
 */
void touched_pages_fit(struct touched_pages *pages, const struct jfrprof_resident *resident);

static inline bool touched_page_is_resident(const struct touched_page *page)
{
	return page->state >= JFRPROF_PAGE_ANONYMOUS && page->state <= JFRPROF_PAGE_SHARED;
}

static inline uint64_t touched_page_weight(const struct touched_pages *pages,
					   const struct touched_page *page)
{
	return 1ULL << (page->interval_bits + pages->thinning_bits);
}

/* What the resident @page adds to the variance of its stack's estimate. */
double touched_page_variance(const struct touched_pages *pages, const struct touched_page *page);

#endif
