// SPDX-License-Identifier: GPL-2.0-or-later
/* The leak profiler: keeps the sampled blocks that are not freed, and reports them at each dump. */
#include <stdlib.h>

#include "base/macros.h"
#include "features/heap/heap.h"
#include "features/heap/live_table.h"
#include "uapi/jfrprof_emit.h"

#define LIVE_CAPACITY 16384
/* A stack's blocks are summed within each of this many parts of the run, so that growth shows. */
#define TIME_SLICES 32

struct leaks {
	struct recorder *recorder;
	struct live_table table;
	uint64_t first_sample_at;
	bool missed_blocks;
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

	config->flags |= JFRPROF_CONFIG_FREES;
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

static void handle_alloc(void *state, const struct event *event)
{
	const struct jfrprof_alloc_record *alloc = (const void *)event->record;
	uint64_t weight = allocation_weight(alloc);
	struct leaks *leaks = state;
	struct sample *sample;

	if (!weight)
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

static void handle_free(void *state, const struct event *event)
{
	const struct jfrprof_free_record *freed = (const void *)event->record;
	struct leaks *leaks = state;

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

static void write_total(const struct leaks *leaks, uint64_t now, bool report)
{
	const struct live_table *table = &leaks->table;

	jfr_write(recorder_writer(leaks->recorder), live_heap, .time = now,
		  .bytes = table->running_bytes + table->exited_bytes,
		  .exited_bytes = table->exited_bytes, .incomplete = is_incomplete(leaks),
		  .report = report);
}

static void write_old_objects(const struct leaks *leaks, uint64_t now)
{
	now = jfr_writer_date(recorder_writer(leaks->recorder), now);
	for (struct span_node *node = leaks->table.old_objects.oldest; node; node = node->younger) {
		const struct sample *sample = container_of(node, struct sample, block.span);
		struct jfr_old_object object = { sample->address, allocation_class(sample->kind) };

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
	double blocks = 0;
	size_t length;

	for (length = 0; length < count && !compare_groups(samples, samples + length); length++) {
		const struct sample *sample = samples[length];

		event.weight += sample->block.weighted.key;
		blocks += (double)sample->block.weighted.key / sample->size;
		event.allocation_time = MIN(event.allocation_time, sample->time);
	}
	event.blocks = MIN(blocks + 0.5, (double)(1ULL << 62));
	jfr_write_event(recorder_writer(leaks->recorder), JFR_LIVE_ALLOCATION, &event);
	return length;
}

static void write_live_blocks(struct leaks *leaks, const struct reservoir *blocks, uint64_t now)
{
	uint64_t slice_ns = (now - leaks->first_sample_at) / TIME_SLICES + 1;
	size_t count = reservoir_count(blocks);
	struct sample **samples;

	if (!count)
		return;
	samples = mem_calloc(MEM_LEAKS, count, sizeof(*samples));
	if (!samples) {
		count_missed(leaks, "out of memory", count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		samples[i] = container_of(reservoir_at(blocks, i), struct sample, block.weighted);
		samples[i]->time_slice = (samples[i]->time - leaks->first_sample_at) / slice_ns;
	}
	qsort(samples, count, sizeof(*samples), compare_groups);
	for (size_t done = 0; done < count;)
		done += write_group(leaks, samples + done, count - done, now);
	mem_free(MEM_LEAKS, samples);
}

static void tick(void *state)
{
	const struct leaks *leaks = state;

	if (recorder_is_due(leaks->recorder, JFR_LIVE_HEAP))
		write_total(leaks, recorder_now(leaks->recorder), false);
}

static void before_dump(void *state, bool last)
{
	struct leaks *leaks = state;
	uint64_t now = recorder_now(leaks->recorder);

	write_old_objects(leaks, now);
	write_live_blocks(leaks, &leaks->table.running, now);
	write_live_blocks(leaks, &leaks->table.exited, now);
	write_total(leaks, now, true);
	if (last && is_incomplete(leaks))
		recorder_warn(
			leaks->recorder,
			"leak figures are too low: some blocks or frees could not be recorded; lengthen --alloc or raise ring_pages");
}

static void destroy(void *state)
{
	struct leaks *leaks = state;

	live_table_free(&leaks->table);
	mem_free(MEM_LEAKS, leaks);
}

int leaks_install(struct recorder *recorder, struct error *error)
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
		live_table_init(&leaks->table, &config);
	}
	if (!leaks || recorder_add_feature(recorder, &feature, leaks))
		return refuse(error, "cannot track leaks: out of memory");
	return 0;
}
