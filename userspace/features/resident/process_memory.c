// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/resident/process_memory.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PAGES_PER_CALL 512
/* A check takes about a thousandth of this for each page, which is then its share of a CPU. */
#define REST_PER_PAGE_NS (100 * NSEC_PER_USEC)

static void see(struct process_memory *process, const struct jfrprof_resident *resident,
		const struct jfrprof_resident *at_start, uint64_t time)
{
	/* A record may have waited for its stack while later checks were made. */
	if (time < process->seen_at)
		return;
	process->awaits_check |= memcmp(&process->resident, resident, sizeof(*resident)) != 0;
	process->resident = *resident;
	process->at_start = *at_start;
	process->seen_at = time;
	process->live_bytes = leaks_live_bytes(process->leaks, process->pages.space_id);
}

size_t process_memory_take_fault(struct process_memory *process, const struct event *event)
{
	const struct jfrprof_fault_record *fault = (const void *)event->record;

	see(process, &fault->resident, &fault->at_start, fault->header.time_ns);
	process->faulted_at = fault->header.time_ns;
	process->awaits_check = true;
	return touched_pages_add(&process->pages, event);
}

/* At most PAGES_PER_CALL. Returns 0 or -errno. */
static int check_some(struct process_memory *process, struct recorder *recorder,
		      const uint64_t *addresses, size_t count, uint32_t flags)
{
	uint8_t states[PAGES_PER_CALL] = { 0 };
	struct jfrprof_check_pages request = {
		.size = sizeof(request),
		.flags = flags,
		.space_id = process->pages.space_id,
		.addresses = (uintptr_t)addresses,
		.states = (uintptr_t)states,
		.nr_pages = count,
	};
	uint64_t now = recorder_now(recorder);
	int err = recorder_check_pages(recorder, &request);

	if (err == -ESRCH)
		process->ending = PROCESS_EXITED;
	if (err)
		return err;
	see(process, &request.out_resident, &request.out_at_start, now);
	for (size_t i = 0; i < count; i++) {
		process->awaits_check |= states[i] == JFRPROF_PAGE_UNKNOWN;
		touched_pages_note(&process->pages, addresses[i], states[i], now);
	}
	return 0;
}

static void add_up(struct process_memory *process)
{
	process->sampled_bytes = 0;
	map_for_each(slot, &process->pages.by_address)
	{
		const struct touched_page *page = slot->pointer;

		process->awaits_check |= !page->is_confirmed;
		if (touched_page_is_resident(page))
			process->sampled_bytes += touched_page_weight(&process->pages, page);
	}
}

static void check_pages(struct process_memory *process, struct recorder *recorder, uint32_t flags)
{
	uint64_t *addresses =
		mem_calloc(MEM_RESIDENT, process->pages.by_address.count + 1, sizeof(*addresses));
	size_t count = 0;

	if (!addresses)
		return;
	map_for_each(slot, &process->pages.by_address) addresses[count++] = slot->key;
	process->awaits_check = false;
	process->next_check_at = recorder_now(recorder) + count * REST_PER_PAGE_NS;
	for (size_t done = 0; done < count; done += PAGES_PER_CALL)
		if (check_some(process, recorder, addresses + done,
			       MIN(count - done, PAGES_PER_CALL), flags))
			break;
	mem_free(MEM_RESIDENT, addresses);
	add_up(process);
}

void process_memory_check(struct process_memory *process, struct recorder *recorder,
			  bool for_report)
{
	if (process->ending || check_some(process, recorder, NULL, 0, 0))
		return;
	if (for_report)
		check_pages(process, recorder, JFRPROF_CHECK_INSIST);
	else if (process->awaits_check && recorder_now(recorder) >= process->next_check_at)
		check_pages(process, recorder, 0);
}

static const char *ending_of(const struct process_memory *process)
{
	static const char *const words[] = { "", JFR_ENDING_EXITED, JFR_ENDING_OUT_OF_MEMORY };

	return words[process->ending];
}

struct sliced_page {
	const struct touched_page *page;
	uint64_t time_slice;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_groups(const void *left, const void *right)
{
	const struct sliced_page *a = left, *b = right;

	return COMPARE(a->time_slice, b->time_slice)				       ?:
		       COMPARE((uintptr_t)a->page->stack, (uintptr_t)b->page->stack)   ?:
		       COMPARE((uintptr_t)a->page->thread, (uintptr_t)b->page->thread) ?:
		       COMPARE(a->page->state, b->page->state);
}

/* Writes the group that starts the sorted @pages, and returns its length. */
static size_t write_group(const struct process_memory *process, struct recorder *recorder,
			  const struct sliced_page *pages, size_t count)
{
	static const char *const kinds[] = {
		[JFRPROF_PAGE_ANONYMOUS] = JFR_PAGES_ANONYMOUS,
		[JFRPROF_PAGE_FILE] = JFR_PAGES_FILE,
		[JFRPROF_PAGE_SHARED] = JFR_PAGES_SHARED,
	};
	struct jfr_resident_pages event = {
		.time = recorder_now(recorder),
		.thread = pages->page->thread,
		.stack = pages->page->stack,
		.kind = kinds[pages->page->state],
		.touch_time = pages->page->time,
		.ending = ending_of(process),
	};
	double variance = 0;

	for (; event.samples < count && !compare_groups(pages, pages + event.samples);
	     event.samples++) {
		const struct touched_page *page = pages[event.samples].page;

		event.weight += touched_page_weight(&process->pages, page);
		event.touch_time = MIN(event.touch_time, page->time);
		variance += touched_page_variance(&process->pages, page);
	}
	event.error = sqrt(variance);
	jfr_write_event(recorder_writer(recorder), JFR_RESIDENT_PAGES, &event);
	return event.samples;
}

static size_t write_pages(const struct process_memory *process, struct recorder *recorder,
			  unsigned int time_slices)
{
	const struct map *by_address = &process->pages.by_address;
	struct sliced_page *pages = mem_calloc(MEM_RESIDENT, by_address->count + 1, sizeof(*pages));
	uint64_t oldest = UINT64_MAX, newest = 0;
	size_t count = 0;

	if (!pages)
		return by_address->count;
	map_for_each(slot, by_address)
	{
		const struct touched_page *page = slot->pointer;

		if (!touched_page_is_resident(page))
			continue;
		pages[count++].page = page;
		oldest = MIN(oldest, page->time);
		newest = MAX(newest, page->time);
	}
	for (size_t i = 0; i < count; i++)
		pages[i].time_slice =
			(pages[i].page->time - oldest) / ((newest - oldest) / time_slices + 1);
	qsort(pages, count, sizeof(*pages), compare_groups);
	for (size_t done = 0; done < count;)
		done += write_group(process, recorder, pages + done, count - done);
	mem_free(MEM_RESIDENT, pages);
	return 0;
}

size_t process_memory_write(struct process_memory *process, struct recorder *recorder,
			    unsigned int time_slices)
{
	const char *unmeasured = samples_heap(recorder) ? heap_unmeasured_reason(&process->heap) :
							  "allocations were not recorded";

	if (!process->seen_at)
		return 0;
	if (process->ending)
		touched_pages_fit(&process->pages, &process->resident);
	jfr_write(recorder_writer(recorder), process_memory, .time = recorder_now(recorder),
		  .pid = process->pid, .name = process->name, .ending = ending_of(process),
		  .seen_time = process->seen_at, .anonymous = process->resident.anonymous_bytes,
		  .file = process->resident.file_bytes, .shared = process->resident.shared_bytes,
		  .anonymous_at_start = process->at_start.anonymous_bytes,
		  .file_at_start = process->at_start.file_bytes,
		  .shared_at_start = process->at_start.shared_bytes, .unmeasured = unmeasured ?: "",
		  .live_bytes = process->live_bytes);
	return write_pages(process, recorder, time_slices);
}
