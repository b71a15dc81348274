// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/resident/touched_pages.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/macros.h"

/* A record comes before its fault is handled, which may have to wait for a disk. */
#define FAULT_PATIENCE_NS (2 * NSEC_PER_SEC)

static void free_page(struct touched_page *page)
{
	if (!page)
		return;
	jfr_release(page->thread);
	jfr_release(page->stack);
	mem_free(MEM_RESIDENT, page);
}

static void drop(struct touched_pages *pages, struct touched_page *page)
{
	map_remove(&pages->by_address, page->address);
	free_page(page);
}

void touched_pages_free(struct touched_pages *pages)
{
	map_for_each(slot, &pages->by_address) free_page(slot->pointer);
	map_free(&pages->by_address);
}

/* By address, so that every later fault on a page that is kept is kept too. */
static bool is_kept(const struct touched_pages *pages, uint64_t address)
{
	return !(hash_combine(pages->space_id, address) >> 32 &
		 ((1ULL << pages->thinning_bits) - 1));
}

static uint64_t watched_beside(const struct touched_pages *pages, uint64_t address,
			       unsigned int bits, int64_t spans)
{
	return jfrprof_watched_page(pages->space_id, address + ((uint64_t)spans << bits), bits);
}

/* A source other than the module may sample any page, one at a time. */
static uint64_t page_of_run(const struct touched_pages *pages, uint64_t first, unsigned int bits,
			    uint32_t index)
{
	return index ? watched_beside(pages, first, bits, index) : first;
}

/* The pages of one record came together or not at all. Another thread's later record stands. */
static void note_previous(struct touched_pages *pages, const struct jfrprof_fault_record *fault,
			  const struct jfr_thread *thread)
{
	for (uint32_t i = 0; i < fault->previous_nr_pages; i++) {
		struct touched_page *page =
			map_get(&pages->by_address, page_of_run(pages, fault->previous_address,
								fault->interval_bits, i));

		if (page && page->thread == thread && !page->is_confirmed)
			page->state = fault->previous_state;
	}
}

static bool put(struct touched_pages *pages, const struct event *event, uint64_t address)
{
	const struct jfrprof_fault_record *fault = (const void *)event->record;
	struct touched_page *page = map_get(&pages->by_address, address);

	if (page) {
		jfr_release(page->thread);
		jfr_release(page->stack);
	} else {
		page = mem_alloc(MEM_RESIDENT, sizeof(*page));
		if (!page || map_put(&pages->by_address, address, page)) {
			mem_free(MEM_RESIDENT, page);
			return false;
		}
	}
	*page = (struct touched_page){
		.thread = jfr_hold(event->thread->constant),
		.stack = jfr_hold(event->stack),
		.address = address,
		.time = fault->header.time_ns,
		.interval_bits = fault->interval_bits,
	};
	return true;
}

size_t touched_pages_add(struct touched_pages *pages, const struct event *event)
{
	const struct jfrprof_fault_record *fault = (const void *)event->record;
	size_t missed = 0;

	note_previous(pages, fault, event->thread->constant);
	for (uint32_t i = 0; i < fault->nr_pages; i++) {
		uint64_t address = page_of_run(pages, fault->address, fault->interval_bits, i);

		missed += is_kept(pages, address) && !put(pages, event, address);
	}
	return missed;
}

void touched_pages_note(struct touched_pages *pages, uint64_t address,
			enum jfrprof_page_state state, uint64_t now)
{
	struct touched_page *page = map_get(&pages->by_address, address);

	if (!page || state == JFRPROF_PAGE_UNKNOWN)
		return;
	page->state = state;
	if (state != JFRPROF_PAGE_ABSENT)
		page->is_confirmed = true;
	else if (page->is_confirmed || now > page->time + FAULT_PATIENCE_NS)
		drop(pages, page);
}

static bool drop_if_thinned(struct map_slot *slot, void *pages)
{
	if (is_kept(pages, slot->key))
		return false;
	free_page(slot->pointer);
	return true;
}

void touched_pages_thin(struct touched_pages *pages)
{
	pages->thinning_bits++;
	map_remove_if(&pages->by_address, drop_if_thinned, pages);
}

static int confirmed_then_newest(const void *left, const void *right)
{
	const struct touched_page *a = *(struct touched_page *const *)left;
	const struct touched_page *b = *(struct touched_page *const *)right;

	if (a->is_confirmed != b->is_confirmed)
		return a->is_confirmed ? -1 : 1;
	return (a->time < b->time) - (a->time > b->time);
}

void touched_pages_fit(struct touched_pages *pages, const struct jfrprof_resident *resident)
{
	uint64_t room[] = {
		[JFRPROF_PAGE_ANONYMOUS] = resident->anonymous_bytes,
		[JFRPROF_PAGE_FILE] = resident->file_bytes,
		[JFRPROF_PAGE_SHARED] = resident->shared_bytes,
	};
	struct touched_page **sorted =
		mem_calloc(MEM_RESIDENT, pages->by_address.count + 1, sizeof(*sorted));
	size_t count = 0;

	if (!sorted)
		return;
	map_for_each(slot, &pages->by_address)
	{
		if (touched_page_is_resident(slot->pointer))
			sorted[count++] = slot->pointer;
	}
	qsort(sorted, count, sizeof(*sorted), confirmed_then_newest);
	for (size_t i = 0; i < count; i++) {
		uint64_t *left = &room[sorted[i]->state];

		if (*left || sorted[i]->is_confirmed)
			*left -= MIN(*left, touched_page_weight(pages, sorted[i]));
		else
			drop(pages, sorted[i]);
	}
	mem_free(MEM_RESIDENT, sorted);
}

/*
 * One page is sampled in each span, so a long run of one stack's memory is wrong only at its ends.
 * This is the estimator from successive differences, which for lone pages is that of random ones.
 */
double touched_page_variance(const struct touched_pages *pages, const struct touched_page *page)
{
	double weight = touched_page_weight(pages, page);
	unsigned int ends = 0;

	for (int side = -1; side <= 1; side += 2) {
		const struct touched_page *beside =
			map_get(&pages->by_address,
				watched_beside(pages, page->address, page->interval_bits, side));

		ends += pages->thinning_bits || !beside || beside->stack != page->stack ||
			beside->state != page->state;
	}
	return weight * (weight - JFRPROF_MIN_RESIDENT_INTERVAL) * ends / 2;
}
