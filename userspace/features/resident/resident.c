// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows each target's resident memory: its size, which reports of leaks are measured against, and
 * with --resident the stacks that touched it first.
 */
#include "features/resident/resident.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "features/report_schedule.h"
#include "features/resident/process_memory.h"

/* 32 GiB at the usual interval. Past it, the largest process is sampled more coarsely. */
#define MAX_PAGES 32768
/* A process's memory is gone before its end is known, so it is reported as it was last seen. */
#define ROUND_NS (100 * NSEC_PER_MSEC)
#define MAX_ENDED 16
#define ENDED_KEPT_NS (3600 * NSEC_PER_SEC)
/* A periodic report leaves out the processes that have nothing to show and grew by less. */
#define NOTABLE_GROWTH_BYTES (1 << 20)

#define FOLIO_SWITCH "/sys/kernel/mm/transparent_hugepage/hugepages-%ukB/enabled"

struct resident {
	struct recorder *recorder;
	const struct leaks *leaks;
	bool samples_faults;
	uint64_t largest_folio_bytes;
	struct map by_space; /* -> struct process_memory, until its SPACE_END */
	struct process_memory *ended[MAX_ENDED + 1];
	size_t nr_ended;
	size_t pages_left; /* at least this many can be added before they must be counted */
	bool missed_pages;
	int timer; /* or -1 */
	uint64_t next_round_at;
	struct report_schedule schedule;
};

/* Since Linux 6.8, anonymous memory can come in pages of these sizes too. */
static uint64_t find_largest_folio(void)
{
	for (unsigned int kib = 1024; kib >= 16; kib /= 2) {
		char path[sizeof(FOLIO_SWITCH) + 8], choices[64];
		bool is_used;
		FILE *file;

		snprintf(path, sizeof(path), FOLIO_SWITCH, kib);
		file = fopen(path, "re");
		if (!file)
			continue;
		is_used = fgets(choices, sizeof(choices), file) && !strstr(choices, "[never]");
		fclose(file);
		if (is_used)
			return kib * 1024ULL;
	}
	return 0;
}

static void configure(void *state, struct jfrprof_config *config)
{
	const struct resident *resident = state;
	const struct jfr_settings *settings = &recorder_options(resident->recorder)->settings;

	if (!resident->samples_faults)
		return;
	config->resident_interval_bytes = settings->event[JFR_RESIDENT_PAGES].interval_bytes;
	config->largest_folio_bytes = resident->largest_folio_bytes;
}

static void count_missed(struct resident *resident, size_t count)
{
	if (!count)
		return;
	resident->missed_pages = true;
	recorder_count_lost(resident->recorder, JFR_RESIDENT_PAGES, "out of memory", count);
}

static void free_process(struct process_memory *process)
{
	touched_pages_free(&process->pages);
	mem_free(MEM_RESIDENT, process);
}

static struct process_memory *get_process(struct resident *resident, const struct event *event)
{
	struct process_memory *process = map_get(&resident->by_space, event->space_id);

	if (process || !event->space_id)
		return process;
	process = mem_alloc(MEM_RESIDENT, sizeof(*process));
	if (!process || map_put(&resident->by_space, event->space_id, process)) {
		mem_free(MEM_RESIDENT, process);
		return NULL;
	}
	*process = (struct process_memory){ .pid = event->thread->pid,
					    .leaks = resident->leaks,
					    .pages = TOUCHED_PAGES_INIT(event->space_id) };
	memcpy(process->name, event->thread->process_name, sizeof(process->name));
	return process;
}

static void handle_thread(void *state, const struct event *event)
{
	struct process_memory *process = get_process(state, event);

	if (!process)
		return;
	heap_sight_take(&process->heap, event->record);
	/* The child of a vfork() only borrows the space. */
	if (process->pid == event->thread->pid)
		memcpy(process->name, event->thread->process_name, sizeof(process->name));
}

static void handle_alloc(void *state, const struct event *event)
{
	struct resident *resident = state;
	struct process_memory *process = map_get(&resident->by_space, event->space_id);

	if (!process)
		return;
	heap_sight_take(&process->heap, event->record);
	process->live_bytes =
		MAX(process->live_bytes, leaks_live_bytes(resident->leaks, event->space_id));
}

static void weigh_pages(struct touched_pages *pages, size_t *total, struct touched_pages **largest)
{
	*total += pages->by_address.count;
	if (!*largest || pages->by_address.count > (*largest)->by_address.count)
		*largest = pages;
}

/* Leaves a margin, so that a table that stays nearly full is not counted for every fault. */
static void make_room(struct resident *resident)
{
	for (;;) {
		struct touched_pages *largest = NULL;
		size_t total = 0;

		map_for_each(slot, &resident->by_space) weigh_pages(
			&((struct process_memory *)slot->pointer)->pages, &total, &largest);
		for (size_t i = 0; i < resident->nr_ended; i++)
			weigh_pages(&resident->ended[i]->pages, &total, &largest);
		if (total <= MAX_PAGES) {
			resident->pages_left = MAX_PAGES - total + MAX_PAGES / 8;
			return;
		}
		touched_pages_thin(largest);
	}
}

static void handle_fault(void *state, const struct event *event)
{
	struct resident *resident = state;
	struct process_memory *process = get_process(resident, event);
	size_t before = process ? process->pages.by_address.count : 0, added;

	if (!process) {
		count_missed(resident, 1);
		return;
	}
	count_missed(resident, process_memory_take_fault(process, event));
	added = process->pages.by_address.count - before;
	if (added > resident->pages_left)
		make_room(resident);
	else
		resident->pages_left -= added;
}

static void forget_ended(struct resident *resident,
			 bool (*is_stale)(const struct process_memory *, uint64_t))
{
	size_t kept = 0;

	for (size_t i = 0; i < resident->nr_ended; i++) {
		if (is_stale(resident->ended[i], recorder_now(resident->recorder)))
			free_process(resident->ended[i]);
		else
			resident->ended[kept++] = resident->ended[i];
	}
	resident->nr_ended = kept;
}

static bool ended_long_ago(const struct process_memory *process, uint64_t now)
{
	return now > process->seen_at + ENDED_KEPT_NS;
}

static bool is_victim_in_a_dump(const struct process_memory *process, uint64_t now)
{
	(void)now;
	return process->ending == PROCESS_OUT_OF_MEMORY && process->was_dumped;
}

/* A service that is killed again and again must not add up to several times its limit. */
static void handle_exit(void *state, const struct event *event)
{
	const struct jfrprof_process_exit_record *record = (const void *)event->record;
	struct resident *resident = state;
	struct process_memory *process = map_get(&resident->by_space, event->space_id);

	if (!process || !(record->flags & JFRPROF_EXIT_OOM_KILLED))
		return;
	process->ending = PROCESS_OUT_OF_MEMORY;
	forget_ended(resident, is_victim_in_a_dump);
}

static bool matters_less(const struct process_memory *a, const struct process_memory *b)
{
	if (a->ending != b->ending)
		return a->ending < b->ending;
	if (a->ending == PROCESS_OUT_OF_MEMORY)
		return a->seen_at < b->seen_at;
	return a->resident.anonymous_bytes < b->resident.anonymous_bytes;
}

static void keep_ended(struct resident *resident, struct process_memory *process)
{
	struct process_memory **least = resident->ended;

	process->ending = process->ending ?: PROCESS_EXITED;
	resident->ended[resident->nr_ended++] = process;
	if (resident->nr_ended <= MAX_ENDED)
		return;
	for (size_t i = 1; i < resident->nr_ended; i++)
		if (matters_less(resident->ended[i], *least))
			least = &resident->ended[i];
	free_process(*least);
	*least = resident->ended[--resident->nr_ended];
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct resident *resident = state;
	struct process_memory *process = map_get(&resident->by_space, end->space_id);

	if (!process)
		return;
	map_remove(&resident->by_space, end->space_id);
	if (end->flags & JFRPROF_SPACE_ENDED_BY_EXEC)
		free_process(process);
	else
		keep_ended(resident, process);
}

/* Returns whether any process still runs. */
static bool check_all(struct resident *resident, bool for_report)
{
	bool any_runs = false;

	map_for_each(slot, &resident->by_space)
	{
		struct process_memory *process = slot->pointer;

		process_memory_check(process, resident->recorder, for_report);
		any_runs |= !process->ending;
	}
	return any_runs;
}

static void write_totals(const struct resident *resident, bool report, bool periodic)
{
	const __aligned_u64 *counters = recorder_status(resident->recorder)->out_counters;
	struct jfr_resident_memory totals = {
		.time = recorder_now(resident->recorder),
		.incomplete = resident->missed_pages || counters[JFRPROF_COUNT_FAULTS_LOST],
		.report = report,
		.periodic = periodic,
	};

	if (!resident->samples_faults)
		return;
	map_for_each(slot, &resident->by_space)
	{
		const struct process_memory *process = slot->pointer;

		if (process->ending)
			continue;
		totals.anonymous += process->resident.anonymous_bytes;
		totals.file += process->resident.file_bytes;
		totals.shared += process->resident.shared_bytes;
		totals.sampled += process->sampled_bytes;
	}
	jfr_write_event(recorder_writer(resident->recorder), JFR_RESIDENT_MEMORY, &totals);
}

static bool is_notable(const struct process_memory *process)
{
	return process->ending || process->pages.by_address.count ||
	       !heap_unmeasured_reason(&process->heap) ||
	       process->resident.anonymous_bytes >=
		       process->at_start.anonymous_bytes + NOTABLE_GROWTH_BYTES;
}

/* What has exited holds no memory, and is shown only where nothing else is left to show. */
static void write_process(struct resident *resident, struct process_memory *process, bool any_runs,
			  bool periodic)
{
	if ((process->ending == PROCESS_EXITED && any_runs) || (periodic && !is_notable(process)))
		return;
	process->was_dumped |= process->ending && !periodic;
	count_missed(resident,
		     process_memory_write(process, resident->recorder,
					  periodic ? PERIODIC_TIME_SLICES : DUMP_TIME_SLICES));
}

static void write_report(struct resident *resident, bool periodic)
{
	bool any_runs = check_all(resident, true);

	forget_ended(resident, ended_long_ago);
	map_for_each(slot, &resident->by_space)
		write_process(resident, slot->pointer, any_runs, periodic);
	for (size_t i = 0; i < resident->nr_ended; i++)
		write_process(resident, resident->ended[i], any_runs, periodic);
	write_totals(resident, true, periodic);
	report_schedule_restart(&resident->schedule, resident->recorder);
}

static void timer_ready(void *recorder, int fd, short revents)
{
	uint64_t expiries;

	(void)revents;
	if (read(fd, &expiries, sizeof(expiries)) < 0 && errno != EAGAIN)
		recorder_unwatch(recorder, fd);
}

static bool has_many_targets(const struct resident *resident)
{
	enum target_kind kind = recorder_options(resident->recorder)->target.kind;

	return kind == TARGET_CGROUP || kind == TARGET_ALL;
}

static void started(void *state)
{
	const struct itimerspec period = { { 0, ROUND_NS }, { 0, ROUND_NS } };
	struct resident *resident = state;

	if (has_many_targets(resident) && !resident->samples_faults)
		return;
	resident->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (resident->timer >= 0 && !timerfd_settime(resident->timer, 0, &period, NULL))
		recorder_watch(resident->recorder, resident->timer, POLLIN, timer_ready,
			       resident->recorder);
}

/* Of a cgroup or a machine, the processes that have had no sampled fault of late wait for a tick. */
static void drained(void *state)
{
	struct resident *resident = state;
	uint64_t now = recorder_now(resident->recorder);
	bool takes_all = !has_many_targets(resident);

	if (now < resident->next_round_at)
		return;
	/* Less a quarter, so that a wake-up that comes a little early is not passed over. */
	resident->next_round_at = now + ROUND_NS - ROUND_NS / 4;
	map_for_each(slot, &resident->by_space)
	{
		struct process_memory *process = slot->pointer;

		if (takes_all || now < process->faulted_at + TICK_NS)
			process_memory_check(process, resident->recorder, false);
	}
}

static void tick(void *state)
{
	struct resident *resident = state;

	if (report_schedule_is_due(&resident->schedule, resident->recorder)) {
		write_report(resident, true);
		return;
	}
	check_all(resident, false);
	if (recorder_is_due(resident->recorder, JFR_RESIDENT_MEMORY))
		write_totals(resident, false, false);
}

static void before_dump(void *state, bool last)
{
	struct resident *resident = state;

	write_report(resident, false);
	if (last && recorder_status(resident->recorder)->out_counters[JFRPROF_COUNT_FAULTS_LOST])
		recorder_warn(
			resident->recorder,
			strcmp(recorder_source_name(resident->recorder), "perf") ?
				"resident figures may be too low: some page faults could not be recorded; lengthen --resident or raise ring_pages" :
				"resident figures may be off: some page faults could not be recorded; lengthen --resident or raise 'ulimit -l'");
}

static void destroy(void *state)
{
	struct resident *resident = state;

	if (resident->timer >= 0)
		close(resident->timer);
	map_for_each(slot, &resident->by_space) free_process(slot->pointer);
	map_free(&resident->by_space);
	while (resident->nr_ended)
		free_process(resident->ended[--resident->nr_ended]);
	mem_free(MEM_RESIDENT, resident);
}

int resident_install(struct recorder *recorder, const struct leaks *leaks, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_THREAD] = handle_thread,
		.handle[JFRPROF_RECORD_ALLOC] = handle_alloc,
		.handle[JFRPROF_RECORD_FAULT] = handle_fault,
		.handle[JFRPROF_RECORD_PROCESS_EXIT] = handle_exit,
		.handle[JFRPROF_RECORD_SPACE_END] = handle_space_end,
		.configure = configure,
		.started = started,
		.drained = drained,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	bool samples_faults = jfr_settings_wants(settings, JFR_RESIDENT_PAGES);
	struct resident *resident;

	if (!samples_faults && !leaks)
		return 0;
	resident = mem_alloc(MEM_RESIDENT, sizeof(*resident));
	if (resident)
		*resident = (struct resident){
			.recorder = recorder,
			.leaks = leaks,
			.samples_faults = samples_faults,
			.largest_folio_bytes = samples_faults ? find_largest_folio() : 0,
			.by_space = MAP_INIT(MEM_RESIDENT),
			.timer = -1,
		};
	if (!resident || recorder_add_feature(recorder, &feature, resident))
		return refuse(error, "cannot follow resident memory: out of memory");
	return 0;
}
