// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define PAGE_BYTES JFRPROF_MIN_RESIDENT_INTERVAL
/* From this many on, one more makes no difference but keeps out of step with a program's loops. */
#define LEAST_ODD_PERIOD 64
#define SAME_FAULT_NS NSEC_PER_MSEC
/* A record comes before its fault is handled, which may have to wait for a disk. */
#define FAULT_PATIENCE_NS (2 * NSEC_PER_SEC)

/* Bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_SWAPPED (1ULL << 62)
#define PAGE_IS_OF_FILE (1ULL << 61)
#define PAGE_IS_EXCLUSIVE (1ULL << 56)

struct sampled_page {
	uint64_t time_ns, ip; /* of its fault */
	bool was_exclusive; /* so it is not the page of zeros, even if a fork has shared it since */
};

struct sampled_space {
	pid_t pid;
	struct jfrprof_resident resident, at_start;
	struct map pages; /* by address; owned */
};

struct pagemap_request {
	pid_t pid, tid;
	uint64_t addresses[];
};

void faults_configure(struct faults *faults, uint64_t interval_bytes)
{
	uint64_t period = interval_bytes / PAGE_BYTES;

	faults->interval_bits = __builtin_ctzll(interval_bytes);
	faults->events->faults_per_stack = period + (period >= LEAST_ODD_PERIOD);
}

static void free_space(struct sampled_space *space)
{
	map_for_each(slot, &space->pages) mem_free(MEM_RESIDENT, slot->pointer);
	map_free(&space->pages);
	mem_free(MEM_RESIDENT, space);
}

void faults_free(struct faults *faults)
{
	map_for_each(slot, &faults->by_space) free_space(slot->pointer);
	map_free(&faults->by_space);
}

/* The leader may have ended before the others, and then has no memory. */
static struct perf_thread *live_thread_of(const struct perf_process *process)
{
	struct perf_thread *thread = process ? LIST_FIRST(&process->threads) : NULL;

	while (thread && thread->ended_ns)
		thread = LIST_NEXT(thread, sibling_link);
	return thread;
}

static uint64_t kib_field(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	return line ? strtoull(line + strlen(key), NULL, 10) << 10 : 0;
}

static bool read_resident(struct faults *faults, const struct perf_thread *thread,
			  struct jfrprof_resident *resident)
{
	pid_t pid = thread->process->pid;
	const char *text = proc_read(&faults->tasks->errands, OBSTACLE_EXEC_LOCK(pid),
				     "/proc/%d/task/%d/status", pid, thread->tid);

	if (!text || !strstr(text, "\nRssAnon:"))
		return false;
	*resident = (struct jfrprof_resident){ kib_field(text, "\nRssAnon:"),
					       kib_field(text, "\nRssFile:"),
					       kib_field(text, "\nRssShmem:") };
	return true;
}

static struct sampled_space *space_of(struct faults *faults, const struct perf_thread *thread)
{
	const struct perf_process *process = thread->process;
	struct sampled_space *space = map_get(&faults->by_space, process->space_id);

	if (space)
		return space;
	space = mem_alloc(MEM_RESIDENT, sizeof(*space));
	if (!space || map_put(&faults->by_space, process->space_id, space)) {
		mem_free(MEM_RESIDENT, space);
		return NULL;
	}
	*space = (struct sampled_space){ .pid = process->pid, .pages = MAP_INIT(MEM_RESIDENT) };
	read_resident(faults, thread, &space->resident);
	if (!process->began_empty)
		space->at_start = space->resident;
	return space;
}

static void forget_page(struct sampled_space *space, uint64_t address)
{
	mem_free(MEM_RESIDENT, map_get(&space->pages, address));
	map_remove(&space->pages, address);
}

static void take_bare_fault(struct faults *faults, const struct perf_thread *thread,
			    const struct sample *sample)
{
	struct sampled_space *space = map_get(&faults->by_space, thread->process->space_id);
	uint64_t address = sample->address & -PAGE_BYTES;
	const struct sampled_page *page = space ? map_get(&space->pages, address) : NULL;

	/* The sampled fault itself comes this way too, just before or after. */
	if (page && (page->ip != sample->ip ||
		     faults->tasks->output.time_ns > page->time_ns + SAME_FAULT_NS))
		forget_page(space, address);
}

static bool take_sampled_fault(struct faults *faults, struct perf_thread *thread,
			       const struct sample *sample)
{
	struct jfrprof_fault_record *record = faults->event_room;
	struct sampled_space *space = space_of(faults, thread);
	uint64_t address = sample->address & -PAGE_BYTES;
	struct sampled_page *page = space ? mem_alloc(MEM_RESIDENT, sizeof(*page)) : NULL;

	if (!page)
		return false;
	forget_page(space, address);
	if (map_put(&space->pages, address, page)) {
		mem_free(MEM_RESIDENT, page);
		return false;
	}
	*page = (struct sampled_page){ .time_ns = faults->tasks->output.time_ns, .ip = sample->ip };
	*record = (struct jfrprof_fault_record){ .address = address,
						 .nr_pages = 1,
						 .interval_bits = faults->interval_bits,
						 .resident = space->resident,
						 .at_start = space->at_start };
	sample_write(faults->tasks, thread, sample, faults->event_room, JFRPROF_RECORD_FAULT,
		     sizeof(*record));
	return true;
}

void faults_take_sample(struct faults *faults, const struct perf_event *event,
			struct perf_thread *thread, const struct perf_event_header *record)
{
	bool is_bare = event->role == ROLE_FAULTS;
	struct sample sample;

	if (!thread->process->space_id || !tasks_accept_family(thread, event->family))
		return;
	if (!sample_parse(record, SAMPLE_FAULT | (is_bare ? 0 : SAMPLE_STACK), &sample))
		faults->source->nr_unreadable++;
	else if (is_bare)
		take_bare_fault(faults, thread, &sample);
	else if (!take_sampled_fault(faults, thread, &sample))
		faults->source->status.out_counters[JFRPROF_COUNT_FAULTS_LOST]++;
}

static struct perf_thread *thread_in(const struct faults *faults, const struct sampled_space *space,
				     uint64_t space_id)
{
	const struct perf_process *process = map_get(&faults->tasks->processes, space->pid);

	return process && process->space_id == space_id ? live_thread_of(process) : NULL;
}

static bool free_if_gone(struct map_slot *slot, void *faults)
{
	if (thread_in(faults, slot->pointer, slot->key))
		return false;
	free_space(slot->pointer);
	return true;
}

void faults_follow_processes(struct faults *faults)
{
	faults->followed_until_id = faults->tasks->last_id;
	map_remove_if(&faults->by_space, free_if_gone, faults);
	map_for_each(slot, &faults->tasks->processes)
	{
		const struct perf_process *process = slot->pointer;
		struct perf_thread *thread = process->space_id ? live_thread_of(process) : NULL;

		if (thread && space_of(faults, thread) && !process->space_was_named)
			tasks_announce(faults->tasks, thread);
	}
}

/* Stops early if the memory is gone. */
static void read_pagemap(const struct buffer *asked, struct buffer *answer)
{
	const struct pagemap_request *request = (const void *)asked->data;
	size_t count = (asked->size - sizeof(*request)) / sizeof(request->addresses[0]);
	uint64_t entry;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/pagemap", request->pid, request->tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	for (size_t i = 0;
	     i < count && pread(fd, &entry, sizeof(entry),
				request->addresses[i] / PAGE_BYTES * sizeof(entry)) > 0;
	     i++)
		buffer_append(answer, &entry, sizeof(entry));
	close(fd);
}

static enum jfrprof_page_state state_of(const struct faults *faults, struct sampled_space *space,
					uint64_t address, uint64_t entry)
{
	struct sampled_page *page = map_get(&space->pages, address);

	if (!page)
		return JFRPROF_PAGE_ABSENT;
	if (!(entry & PAGE_IS_OF_FILE)) {
		page->was_exclusive |= (entry & PAGE_IS_PRESENT) && (entry & PAGE_IS_EXCLUSIVE);
		if (page->was_exclusive && (entry & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED)))
			return entry & PAGE_IS_PRESENT ? JFRPROF_PAGE_ANONYMOUS :
							 JFRPROF_PAGE_SWAPPED;
	}
	if (page->was_exclusive ||
	    faults->source->status.out_now_ns > page->time_ns + FAULT_PATIENCE_NS)
		forget_page(space, address);
	return JFRPROF_PAGE_ABSENT;
}

static void check_states(struct faults *faults, struct sampled_space *space,
			 const struct perf_thread *thread,
			 const struct jfrprof_check_pages *request)
{
	struct buffer *asked =
		errand_begin(&faults->tasks->errands, OBSTACLE_MMAP_LOCK(space->pid));
	const uint64_t *addresses = (const uint64_t *)(uintptr_t)request->addresses;
	uint8_t *states = (uint8_t *)(uintptr_t)request->states;
	const struct buffer *answer;

	memset(states, JFRPROF_PAGE_UNKNOWN, request->nr_pages);
	if (!asked)
		return;
	buffer_append(asked, &(struct pagemap_request){ space->pid, thread->tid },
		      sizeof(struct pagemap_request));
	buffer_append(asked, addresses, request->nr_pages * sizeof(*addresses));
	answer = errand_finish(&faults->tasks->errands, read_pagemap);
	for (size_t i = 0; answer && i < answer->size / sizeof(uint64_t); i++)
		states[i] =
			state_of(faults, space, addresses[i], ((const uint64_t *)answer->data)[i]);
}

int faults_check_pages(struct faults *faults, struct jfrprof_check_pages *request)
{
	struct sampled_space *space = map_get(&faults->by_space, request->space_id);
	const struct perf_thread *thread =
		space ? thread_in(faults, space, request->space_id) : NULL;

	if (!thread)
		return space || request->space_id <= faults->followed_until_id ? -ESRCH : -EAGAIN;
	if (request->nr_pages)
		check_states(faults, space, thread, request);
	/* Last: a thread gives its memory up before that is torn down, so the states were good. */
	if (!read_resident(faults, thread, &space->resident))
		return -EAGAIN;
	request->out_resident = space->resident;
	request->out_at_start = space->at_start;
	return 0;
}
