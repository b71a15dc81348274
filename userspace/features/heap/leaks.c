// SPDX-License-Identifier: GPL-2.0-or-later
/* The leak profiler: keeps the sampled blocks that are not freed, and reports them. */
#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "features/heap/heap.h"
#include "features/heap/live_table.h"
#include "features/report_schedule.h"
#include "uapi/jfrprof_emit.h"

#define LIVE_CAPACITY 16384

struct leaks {
	struct recorder *recorder;
	struct live_table table;
	uint64_t first_sample_at;
	bool missed_blocks;
	struct map unknown_stacks; /* stack -> struct unknown_stack */
	struct report_schedule schedule;
};

/* A stack that has had a block freed unseen, so that none of its blocks is known to be live. */
struct unknown_stack {
	struct jfr_thread *thread; /* both held */
	struct jfr_stack *stack;
	uint64_t nr_unseen_frees;
};

/* Holds its thread and stack, which may be written hours later, in any chunk. */
struct sample {
	struct live_block block;
	struct jfr_thread *thread;
	struct jfr_stack *stack;
	uint64_t time;
	uint64_t address;
	uint64_t size;
	uint64_t heap_usage;
	uint32_t kind;
	uint32_t time_slice; /* of the report being written */
};

static void configure(void *state, struct jfrprof_config *config)
{
	const struct leaks *leaks = state;
	const struct jfr_settings *settings = &recorder_options(leaks->recorder)->settings;

	config->flags |= JFRPROF_CONFIG_FREES | JFRPROF_CONFIG_LATE_FREES;
	config->alloc_interval_bytes = settings->event[JFR_ALLOCATION_SAMPLE].interval_bytes;
}

static void release_sample(struct live_block *block)
{
	struct sample *sample = container_of(block, struct sample, block);

	jfr_release(sample->thread);
	jfr_release(sample->stack);
	mem_free(MEM_LEAKS, sample);
}

static void count_missed(struct leaks *leaks, const char *reason, uint64_t count)
{
	leaks->missed_blocks = true;
	recorder_count_lost(leaks->recorder, JFR_LIVE_ALLOCATION, reason, count);
}

static bool is_unknown(const struct leaks *leaks, const struct jfr_stack *stack)
{
	return map_find(&leaks->unknown_stacks, (uintptr_t)stack);
}

static void handle_alloc(void *state, const struct event *event)
{
	const struct jfrprof_alloc_record *alloc = (const void *)event->record;
	uint64_t weight = allocation_weight(alloc);
	struct leaks *leaks = state;
	struct sample *sample;

	if (!weight || is_unknown(leaks, event->stack))
		return;
	if (alloc->flags & JFRPROF_ALLOC_UNTRACKED) {
		count_missed(leaks, "the target could not track the block", 1);
		return;
	}
	sample = mem_alloc(MEM_LEAKS, sizeof(*sample));
	if (!sample) {
		count_missed(leaks, "out of memory", 1);
		return;
	}
	*sample = (struct sample){
		.thread = jfr_hold(event->thread->constant),
		.stack = jfr_hold(event->stack),
		.time = alloc->header.time_ns,
		.address = alloc->address,
		.size = alloc->bytes,
		.heap_usage = live_table_space_bytes(&leaks->table, event->space_id) + weight,
		.kind = alloc->kind,
	};
	if (!leaks->first_sample_at || sample->time < leaks->first_sample_at)
		leaks->first_sample_at = sample->time;
	live_table_add(&leaks->table, &sample->block, event->space_id, alloc->block_id, weight);
}

static void note_unseen_free(struct leaks *leaks, const struct sample *sample)
{
	struct unknown_stack *unknown = map_get(&leaks->unknown_stacks, (uintptr_t)sample->stack);

	if (unknown) {
		unknown->nr_unseen_frees++;
		return;
	}
	unknown = mem_alloc(MEM_LEAKS, sizeof(*unknown));
	if (!unknown || map_put(&leaks->unknown_stacks, (uintptr_t)sample->stack, unknown)) {
		mem_free(MEM_LEAKS, unknown);
		count_missed(leaks, "out of memory", 1);
		return;
	}
	*unknown = (struct unknown_stack){ jfr_hold(sample->thread), jfr_hold(sample->stack), 1 };
}

static void handle_free(void *state, const struct event *event)
{
	const struct jfrprof_free_record *freed = (const void *)event->record;
	struct leaks *leaks = state;

	if (added_field(freed, flags) & JFRPROF_FREE_UNSEEN) {
		struct live_block *block =
			live_table_find(&leaks->table, freed->space_id, freed->block_id);

		if (block)
			note_unseen_free(leaks, container_of(block, struct sample, block));
	}
	live_table_remove(&leaks->table, freed->space_id, freed->block_id);
}

static void handle_gap(void *state, const struct event *event)
{
	const struct jfrprof_heap_gap_record *gap = (const void *)event->record;
	struct leaks *leaks = state;
	size_t dropped = live_table_space_uncertain(&leaks->table, gap->space_id);

	if (dropped)
		count_missed(leaks, "the block's free may have been lost", dropped);
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct leaks *leaks = state;

	if (end->flags & JFRPROF_SPACE_ENDED_BY_EXEC)
		live_table_space_replaced(&leaks->table, end->space_id);
	else
		live_table_space_exited(&leaks->table, end->space_id);
}

static bool is_incomplete(const struct leaks *leaks)
{
	const __aligned_u64 *counters = recorder_status(leaks->recorder)->out_counters;

	return leaks->missed_blocks || leaks->table.discarded_bytes ||
	       counters[JFRPROF_COUNT_ALLOCS_LOST] || counters[JFRPROF_COUNT_FREES_LOST];
}

static struct sample *sample_at(const struct reservoir *blocks, size_t index)
{
	return container_of(reservoir_at(blocks, index), struct sample, block.weighted);
}

/* The blocks that a stack had when it became unknown stay in the table, and are passed over. */
static uint64_t unknown_bytes(const struct leaks *leaks, const struct reservoir *blocks)
{
	uint64_t bytes = 0;

	for (size_t i = 0; leaks->unknown_stacks.count && i < reservoir_count(blocks); i++)
		if (is_unknown(leaks, sample_at(blocks, i)->stack))
			bytes += reservoir_at(blocks, i)->key;
	return bytes;
}

static void write_total(const struct leaks *leaks, uint64_t now, bool report, bool periodic)
{
	const struct live_table *table = &leaks->table;
	uint64_t running_bytes = table->running_bytes - unknown_bytes(leaks, &table->running);
	uint64_t exited_bytes = table->exited_bytes - unknown_bytes(leaks, &table->exited);

	jfr_write(recorder_writer(leaks->recorder), live_heap, .time = now,
		  .bytes = running_bytes + exited_bytes, .exited_bytes = exited_bytes,
		  .incomplete = is_incomplete(leaks), .report = report, .periodic = periodic);
}

static void write_old_objects(const struct leaks *leaks, uint64_t now)
{
	now = jfr_writer_date(recorder_writer(leaks->recorder), now);
	for (struct span_node *node = leaks->table.old_objects.oldest; node; node = node->younger) {
		const struct sample *sample = container_of(node, struct sample, block.span);
		struct jfr_old_object object = { sample->address, allocation_class(sample->kind) };

		if (is_unknown(leaks, sample->stack))
			continue;
		jfr_write(recorder_writer(leaks->recorder), old_object_sample, .time = now,
			  .thread = sample->thread, .stack = sample->stack,
			  .allocation_time = sample->time, .size = sample->size,
			  .age = now - MIN(sample->time, now), .heap_usage = sample->heap_usage,
			  .object = &object);
	}
}

static int compare_groups(const void *left, const void *right)
{
	const struct sample *a = *(struct sample *const *)left, *b = *(struct sample *const *)right;

	if (a->time_slice != b->time_slice)
		return a->time_slice < b->time_slice ? -1 : 1;
	if (a->stack != b->stack)
		return (uintptr_t)a->stack < (uintptr_t)b->stack ? -1 : 1;
	if (a->thread != b->thread)
		return (uintptr_t)a->thread < (uintptr_t)b->thread ? -1 : 1;
	return 0;
}

/* Writes the group that starts the sorted @samples, and returns its length. */
static size_t write_group(const struct leaks *leaks, struct sample **samples, size_t count,
			  uint64_t now)
{
	struct jfr_live_allocation event = {
		.time = now,
		.thread = samples[0]->thread,
		.stack = samples[0]->stack,
		.allocation_time = samples[0]->time,
		.exited = !samples[0]->block.space,
	};
	double blocks = 0, variance = 0;
	size_t length;

	for (length = 0; length < count && !compare_groups(samples, samples + length); length++) {
		const struct sample *sample = samples[length];
		double weight = sample->block.weighted.key;

		event.weight += sample->block.weighted.key;
		blocks += weight / sample->size;
		/* The block had the chance size / weight of being here. */
		variance += weight * MAX(weight - sample->size, 0);
		event.allocation_time = MIN(event.allocation_time, sample->time);
	}
	event.blocks = MIN(blocks + 0.5, (double)(1ULL << 62));
	event.error = MIN(sqrt(variance), (double)(1ULL << 62));
	jfr_write_event(recorder_writer(leaks->recorder), JFR_LIVE_ALLOCATION, &event);
	return length;
}

static void write_live_blocks(struct leaks *leaks, const struct reservoir *blocks, uint64_t now,
			      unsigned int time_slices)
{
	uint64_t slice_ns = (now - leaks->first_sample_at) / time_slices + 1;
	struct sample **samples =
		mem_calloc(MEM_LEAKS, reservoir_count(blocks) + 1, sizeof(*samples));
	size_t count = 0;

	if (!samples) {
		count_missed(leaks, "out of memory", reservoir_count(blocks));
		return;
	}
	for (size_t i = 0; i < reservoir_count(blocks); i++) {
		struct sample *sample = sample_at(blocks, i);

		sample->time_slice = (sample->time - leaks->first_sample_at) / slice_ns;
		if (!is_unknown(leaks, sample->stack))
			samples[count++] = sample;
	}
	qsort(samples, count, sizeof(*samples), compare_groups);
	for (size_t done = 0; done < count;)
		done += write_group(leaks, samples + done, count - done, now);
	mem_free(MEM_LEAKS, samples);
}

static void write_report(struct leaks *leaks, bool periodic)
{
	unsigned int time_slices = periodic ? PERIODIC_TIME_SLICES : DUMP_TIME_SLICES;
	uint64_t now = recorder_now(leaks->recorder);

	/* A report that had neither would say that nothing is live. */
	if (!periodic ||
	    !jfr_settings_wants(&recorder_options(leaks->recorder)->settings, JFR_LIVE_ALLOCATION))
		write_old_objects(leaks, now);
	write_live_blocks(leaks, &leaks->table.running, now, time_slices);
	write_live_blocks(leaks, &leaks->table.exited, now, time_slices);
	map_for_each(slot, &leaks->unknown_stacks)
	{
		const struct unknown_stack *unknown = slot->pointer;

		jfr_write(recorder_writer(leaks->recorder), unseen_free, .time = now,
			  .thread = unknown->thread, .stack = unknown->stack,
			  .count = unknown->nr_unseen_frees);
	}
	write_total(leaks, now, true, periodic);
	report_schedule_restart(&leaks->schedule, leaks->recorder);
}

static void tick(void *state)
{
	struct leaks *leaks = state;

	if (report_schedule_is_due(&leaks->schedule, leaks->recorder))
		write_report(leaks, true);
	else if (recorder_is_due(leaks->recorder, JFR_LIVE_HEAP))
		write_total(leaks, recorder_now(leaks->recorder), false, false);
}

static void before_dump(void *state, bool last)
{
	struct leaks *leaks = state;

	write_report(leaks, false);
	if (last && is_incomplete(leaks))
		recorder_warn(
			leaks->recorder,
			"leak figures are too low: some blocks or frees could not be recorded; lengthen --alloc or raise ring_pages");
}

static void destroy(void *state)
{
	struct leaks *leaks = state;

	live_table_free(&leaks->table);
	map_for_each(slot, &leaks->unknown_stacks)
	{
		struct unknown_stack *unknown = slot->pointer;

		jfr_release(unknown->thread);
		jfr_release(unknown->stack);
		mem_free(MEM_LEAKS, unknown);
	}
	map_free(&leaks->unknown_stacks);
	mem_free(MEM_LEAKS, leaks);
}

uint64_t leaks_live_bytes(const struct leaks *leaks, uint64_t space_id)
{
	return leaks ? live_table_space_bytes(&leaks->table, space_id) : 0;
}

int leaks_install(struct recorder *recorder, struct leaks **result, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_ALLOC] = handle_alloc,
		.handle[JFRPROF_RECORD_FREE] = handle_free,
		.handle[JFRPROF_RECORD_HEAP_GAP] = handle_gap,
		.handle[JFRPROF_RECORD_SPACE_END] = handle_space_end,
		.configure = configure,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	const struct jfr_event_settings *old_objects = &settings->event[JFR_OLD_OBJECT_SAMPLE];
	struct leaks *leaks;

	*result = NULL;
	if (!jfr_settings_wants_leaks(settings))
		return 0;
	leaks = mem_calloc(MEM_LEAKS, 1, sizeof(*leaks));
	if (leaks) {
		struct live_table_config config = {
			.capacity = LIVE_CAPACITY,
			.queue_size = old_objects->enabled ? old_objects->queue_size : 0,
			.seed = (uintptr_t)leaks,
			.release = release_sample,
		};

		leaks->recorder = recorder;
		leaks->unknown_stacks = MAP_INIT(MEM_LEAKS);
		live_table_init(&leaks->table, &config);
	}
	if (!leaks || recorder_add_feature(recorder, &feature, leaks))
		return refuse(error, "cannot track leaks: out of memory");
	*result = leaks;
	return 0;
}
