// SPDX-License-Identifier: GPL-2.0-or-later
#include <asm/irq_regs.h>

#include "arch/x86_64/user_words.h"

/* For uapi/jfrprof_runtime.h. */
#define JFRPROF_COPY_WORDS jfrprof_copy_words

#include "arch/x86_64/machine.h"
#include "stack/event_with_stack.h"
#include "stack/pending.h"
#include "stack/runtime_walk.h"
#include "stack/walk.h"
#include "track/snapshot_report.h"
#include "track/space.h"

/* A stack as it waits in the CPU's buffers for room in the ring. */
struct capture {
	struct jfrprof_buffers *buffers;
	struct jfrprof_walk walk;
	struct jfrprof_runtime runtime; /* set with walk.pointers */
	unsigned int nr_kernel;
	enum jfrprof_stack_end end;
	bool leaf_only;
};

static bool is_pending(enum jfrprof_stack_end end)
{
	return end == JFRPROF_STACK_NEEDS_TABLE || end == JFRPROF_STACK_NEEDS_MAPPINGS;
}

static __always_inline unsigned int take_kernel_frames(struct jfrprof_cpu *cpu,
						       enum jfrprof_kernel_part part, u64 *frames)
{
	struct pt_regs *regs;

	if (!part || !jfrprof_session_has(cpu->session, JFRPROF_CONFIG_KERNEL_FRAMES))
		return 0;
	if (part == JFRPROF_KERNEL_PART_INTERRUPTED)
		return jfrprof_kernel_frames_interrupted(frames);
	regs = get_irq_regs();
	return regs && !user_mode(regs) ? jfrprof_kernel_frames_from(regs, frames) : 0;
}

/* A walk that brings the space's first snapshot may find an interpreter in it. */
static noinline bool may_be_interpreted(struct capture *capture)
{
	capture->runtime = jfrprof_runtime_of(capture->walk.session, capture->walk.space);
	return capture->runtime.layout || !jfrprof_snapshot_of(capture->walk.space);
}

static noinline void add_interpreted_frames(struct jfrprof_cpu *cpu, struct capture *capture,
					    enum jfrprof_fill fill)
{
	struct jfrprof_walk *walk = &capture->walk;
	const bool pending = is_pending(capture->end);
	const struct jfrprof_runtime_walk runtime_walk = {
		.session = cpu->session,
		.thread = cpu->running,
		.runtime = capture->runtime.layout ? capture->runtime :
						     jfrprof_runtime_of(cpu->session, walk->space),
		.buffers = capture->buffers->runtime,
		.space_id = walk->space->id,
		.thread_pointer = jfrprof_thread_pointer(current),
		.mm = NULL,
		.fill = fill,
		.spent_effort = walk->slow_effort,
	};
	u64 *groups = walk->frames + walk->max_frames;
	struct jfrprof_placing placing = {
		.native = walk->frames,
		.pointers = walk->pointers,
		.nr_native = walk->nr_frames,
		.groups = groups,
		.frames = capture->buffers->frames + capture->nr_kernel,
		.max_frames = walk->max_frames,
	};
	const unsigned int taken = pending ? walk->nr_frames + 1 : 0;

	if (runtime_walk.runtime.layout && taken <= walk->max_frames)
		placing.nr_group_words =
			jfrprof_walk_runtime(&runtime_walk, groups, walk->max_frames - taken);
	walk->pointers[walk->nr_frames] = walk->registers.gpr[JFRPROF_REG_SP];
	capture->end = jfrprof_place_groups(&placing, capture->end, pending);
	walk->nr_frames = placing.nr_frames;
}

static __always_inline enum jfrprof_stack_end take_user_frames(struct jfrprof_cpu *cpu,
							       struct capture *capture)
{
	struct jfrprof_walk *walk = &capture->walk;
	enum jfrprof_user_mode mode;
	enum jfrprof_stack_end end;

	mode = current->mm ? jfrprof_user_registers(current, &walk->registers) : JFRPROF_USER_NONE;
	if (mode == JFRPROF_USER_NONE)
		return JFRPROF_STACK_NO_USER;
	walk->space = rcu_dereference_sched(cpu->running->space);
	/* There was no memory to follow it through an exec. */
	if (unlikely(!walk->space || walk->space->mm != current->mm))
		return JFRPROF_STACK_UNREADABLE;
	capture->leaf_only = mode == JFRPROF_USER_32_BIT;
	walk->session = cpu->session;
	walk->cache = &capture->buffers->cache;
	walk->frames = capture->buffers->frames + capture->nr_kernel;
	walk->max_frames = cpu->session->max_depth;
	if (unlikely(capture->leaf_only)) {
		walk->max_frames = 1;
		walk->skip_below = 0;
	} else if (unlikely(jfrprof_has_runtimes(cpu->session)) && may_be_interpreted(capture)) {
		walk->pointers = capture->buffers->runtime->words;
		walk->frames = walk->pointers + walk->max_frames + 1;
	}
	end = jfrprof_walk_user_stack(walk);
	if (unlikely(end == JFRPROF_STACK_NEEDS_MAPPINGS))
		jfrprof_space_mark_stale(cpu->session, walk->space);
	return unlikely(capture->leaf_only) && !is_pending(end) ? JFRPROF_STACK_32_BIT : end;
}

static __always_inline void
take_stack(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind, struct capture *capture)
{
	capture->walk.nr_frames = 0;
	capture->walk.snapshot = NULL;
	capture->walk.pointers = NULL;
	capture->nr_kernel = 0;
	capture->end = JFRPROF_STACK_NOT_TAKEN;
	if (jfrprof_wants_stack(cpu->session, kind->type)) {
		capture->nr_kernel =
			take_kernel_frames(cpu, kind->kernel_part, capture->buffers->frames);
		capture->end = take_user_frames(cpu, capture);
	}
}

/* Mappings that are too many for an interrupt follow the event, and a pending walk waits for them. */
static noinline bool report_mappings(struct capture *capture, u64 skip_below,
				     enum jfrprof_fill fill)
{
	struct jfrprof_walk *walk = &capture->walk;
	int err = jfrprof_space_report_few_mappings(walk->session, walk->space, fill);

	if (err != -E2BIG)
		return !err;
	if (!jfrprof_snapshot_files_announced(walk->snapshot)) {
		/* The frames name files that the reader lacks, so it takes the whole walk. */
		jfrprof_user_registers(current, &walk->registers);
		walk->nr_frames = 0;
		walk->skip_below = skip_below;
		capture->end = JFRPROF_STACK_NEEDS_MAPPINGS;
	} else if (capture->end == JFRPROF_STACK_NEEDS_TABLE) {
		capture->end = JFRPROF_STACK_NEEDS_MAPPINGS;
	}
	return true;
}

static __always_inline bool ensure_reported(struct capture *capture, u64 skip_below,
					    enum jfrprof_fill fill)
{
	const struct jfrprof_walk *walk = &capture->walk;

	/* MAPPINGS before the event. Pairs with the release in report_snapshot(). */
	return !walk->snapshot ||
	       likely(smp_load_acquire(&walk->space->reported_serial) == walk->snapshot->serial) ||
	       report_mappings(capture, skip_below, fill);
}

static __always_inline void count_stack(struct jfrprof_cpu *cpu, enum jfrprof_stack_end end)
{
	if (likely(end == JFRPROF_STACK_COMPLETE))
		cpu->counters[JFRPROF_COUNT_STACKS_COMPLETE]++;
	else if (is_pending(end))
		cpu->counters[JFRPROF_COUNT_STACKS_PENDING]++;
	else if (end == JFRPROF_STACK_NO_USER)
		cpu->counters[JFRPROF_COUNT_STACKS_NO_USER]++;
	else if (end != JFRPROF_STACK_NOT_TAKEN)
		cpu->counters[JFRPROF_COUNT_STACKS_TRUNCATED]++;
}

/* A sample has two words of them, for which memcpy() costs three times as much. */
static __always_inline void copy_own_fields(void *to, const void *record, u32 size)
{
	u32 at;

	for (at = sizeof(struct jfrprof_event); at < size; at += sizeof(u64))
		*(u64 *)(to + at) = *(const u64 *)(record + at);
}

/* Returns the record's time, or 0 if there was no room. */
static __always_inline u64 write_with_stack(struct jfrprof_cpu *cpu,
					    struct jfrprof_buffers *buffers,
					    const struct jfrprof_event_kind *kind,
					    const void *record, u64 skip_below)
{
	/* Definitions may use the room kept for them, unless an emitter could cause them at will. */
	enum jfrprof_fill definitions =
		kind->fill < JFRPROF_FILL_SAMPLES ? kind->fill : JFRPROF_FILL_DEFINITIONS;
	struct capture capture __uninitialized;
	struct jfrprof_stack *stack;
	struct jfrprof_event *event;
	u32 frame_bytes, size;
	u64 time;

	/* A flood must be cheap to refuse, so look for room before the walk. Samples cannot flood. */
	if (kind->type != JFRPROF_RECORD_CPU_SAMPLE &&
	    unlikely(!jfrprof_record_surely_has_room(cpu, kind->fill)) &&
	    !jfrprof_record_has_room(cpu, kind->size + sizeof(*stack), kind->fill))
		return 0;
	if (!jfrprof_thread_announce(cpu->session, cpu->running, current, definitions))
		return 0;
	capture.buffers = buffers;
	capture.walk.skip_below = skip_below;
	take_stack(cpu, kind, &capture);
	if (!ensure_reported(&capture, skip_below, definitions))
		return 0;
	if (unlikely(capture.walk.pointers))
		add_interpreted_frames(cpu, &capture, kind->fill);

	frame_bytes = (capture.nr_kernel + capture.walk.nr_frames) * sizeof(u64);
	size = kind->size + sizeof(*stack) + frame_bytes;
	event = unlikely(is_pending(capture.end)) ?
			jfrprof_reserve_with_pending(cpu, buffers->window, &capture.walk,
						     capture.leaf_only, &size, kind->fill) :
			jfrprof_record_reserve(cpu, size, kind->fill);
	if (!event)
		return 0;
	copy_own_fields(event, record, kind->size);
	event->thread_id = cpu->running->identity.thread_id;
	stack = (void *)event + kind->size;
	*stack = (struct jfrprof_stack){ capture.nr_kernel, capture.walk.nr_frames, capture.end };
	jfrprof_copy_words(stack->frames, buffers->frames, frame_bytes / sizeof(u64));
	time = jfrprof_record_commit(cpu, kind->type, kind->size, size);
	count_stack(cpu, capture.end);
	if (unlikely(is_pending(capture.end)))
		jfrprof_request(cpu->session, JFRPROF_REQUEST_WAKE);
	return time;
}

/* CPUs wait here for at most one event of each other CPU that has no buffers of its own. */
static noinline u64 write_with_shared_buffers(struct jfrprof_cpu *cpu,
					      const struct jfrprof_event_kind *kind,
					      const void *record, u64 skip_below)
{
	struct jfrprof_shared *shared = &cpu->session->shared;
	u64 time;

	raw_spin_lock(&shared->walk_lock);
	time = write_with_stack(cpu, shared->buffers, kind, record, skip_below);
	raw_spin_unlock(&shared->walk_lock);
	return time;
}

static __always_inline bool write_event(struct jfrprof_cpu *cpu,
					const struct jfrprof_event_kind *kind, const void *record,
					u64 skip_below, u64 weight, u64 *now)
{
	u64 time, cost;

	if (likely(cpu->buffers))
		time = write_with_stack(cpu, cpu->buffers, kind, record, skip_below);
	else
		time = write_with_shared_buffers(cpu, kind, record, skip_below);
	if (unlikely(!time))
		jfrprof_record_lost(cpu, kind->lost, weight);
	cost = (time ?: ktime_get_ns()) - *now;
	*now += cost;
	jfrprof_record_cost(cpu, cost);
	return time;
}

bool jfrprof_event_write(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind,
			 const void *record, u64 skip_below, u64 weight, u64 *now)
{
	return write_event(cpu, kind, record, skip_below, weight, now);
}

u64 jfrprof_sample_write(struct jfrprof_cpu *cpu, u64 period_ns, u32 periods, u64 now)
{
	static const struct jfrprof_event_kind kind = {
		.type = JFRPROF_RECORD_CPU_SAMPLE,
		.size = sizeof(struct jfrprof_cpu_sample_record),
		.fill = JFRPROF_FILL_SAMPLES,
		.kernel_part = JFRPROF_KERNEL_PART_IRQ_REGS,
		.lost = JFRPROF_COUNT_PERIODS_LOST,
	};
	const struct jfrprof_cpu_sample_record record = { .period_ns = period_ns,
							  .periods = periods };

	if (likely(write_event(cpu, &kind, &record, 0, periods, &now)))
		cpu->counters[JFRPROF_COUNT_SAMPLES]++;
	else
		jfrprof_thread_lose_periods(cpu->running, periods);
	return now;
}
