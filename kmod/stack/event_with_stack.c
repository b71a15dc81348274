// SPDX-License-Identifier: GPL-2.0-or-later
#include <asm/irq_regs.h>

#include "arch/x86_64/machine.h"
#include "stack/code_copy.h"
#include "stack/event_with_stack.h"
#include "stack/return_probes.h"
#include "track/user_memory.h"
#include "stack/walk.h"
#include "track/snapshot.h"
#include "track/space.h"

/* A stack as it waits in the CPU's buffers for room in the ring. */
struct capture {
	struct jfrprof_walk walk;
	unsigned int nr_kernel;
	enum jfrprof_stack_end end;
	bool leaf_only;
};

static bool is_pending(enum jfrprof_stack_end end)
{
	return end == JFRPROF_STACK_NEEDS_TABLE || end == JFRPROF_STACK_NEEDS_MAPPINGS;
}

static unsigned int take_kernel_frames(struct jfrprof_cpu *cpu, enum jfrprof_kernel_part part)
{
	if (!part || !jfrprof_session_has(cpu->session, JFRPROF_CONFIG_KERNEL_FRAMES))
		return 0;
	if (part == JFRPROF_KERNEL_PART_IRQ_REGS)
		return jfrprof_kernel_frames_from(get_irq_regs(), cpu->buffers->frames);
	return jfrprof_kernel_frames_interrupted(cpu->buffers->frames);
}

static enum jfrprof_stack_end take_user_frames(struct jfrprof_cpu *cpu, struct capture *capture)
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
	walk->cache = &cpu->buffers->cache;
	walk->frames = cpu->buffers->frames + capture->nr_kernel;
	walk->max_frames = cpu->session->max_depth;
	if (unlikely(capture->leaf_only)) {
		walk->max_frames = 1;
		walk->skip_below = 0;
	}
	end = jfrprof_walk_user_stack(walk);
	if (unlikely(end == JFRPROF_STACK_NEEDS_MAPPINGS))
		jfrprof_space_mark_stale(cpu->session, walk->space);
	return unlikely(capture->leaf_only) && !is_pending(end) ? JFRPROF_STACK_32_BIT : end;
}

static void take_stack(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind,
		       struct capture *capture)
{
	capture->walk.nr_frames = 0;
	capture->walk.snapshot = NULL;
	capture->nr_kernel = 0;
	capture->end = JFRPROF_STACK_NOT_TAKEN;
	if (jfrprof_wants_stack(cpu->session, kind->type)) {
		capture->nr_kernel = take_kernel_frames(cpu, kind->kernel_part);
		capture->end = take_user_frames(cpu, capture);
	}
}

static bool ensure_reported(const struct jfrprof_walk *walk, enum jfrprof_fill fill)
{
	/* MAPPINGS before the event. Pairs with the release in jfrprof_space_report_mappings(). */
	return !walk->snapshot ||
	       likely(smp_load_acquire(&walk->space->reported_serial) == walk->snapshot->serial) ||
	       jfrprof_space_report_mappings(walk->session, walk->space, fill);
}

/* Reserves @*size bytes and fills in the pending part after them, which it adds to @*size. */
static noinline void *reserve_with_pending(struct jfrprof_cpu *cpu, const struct capture *capture,
					   u32 *size, enum jfrprof_fill fill)
{
	const struct jfrprof_registers *registers = &capture->walk.registers;
	const u32 fixed = *size + sizeof(struct jfrprof_pending);
	struct jfrprof_stack_extent extent = {};
	struct jfrprof_pending *pending, header;
	u32 flags = JFRPROF_PENDING_LEAF_ONLY, code_bytes = 0;
	void *room;

	if (!capture->leaf_only) {
		extent = jfrprof_stack_extent(current, current->mm, registers->gpr[JFRPROF_REG_SP],
					      cpu->session->stack_copy_bytes);
		flags = extent.capped ? JFRPROF_PENDING_BYTES_CAPPED : 0;
		code_bytes = jfrprof_code_copy_room(cpu->session, capture->walk.snapshot);
	}
	room = jfrprof_record_reserve(cpu, fixed + extent.length + code_bytes,
				      JFRPROF_FILL_STACK_BYTES);
	if (!room) {
		flags |= extent.length ? JFRPROF_PENDING_BYTES_DROPPED : 0;
		extent.length = 0;
		code_bytes = 0;
		room = jfrprof_record_reserve(cpu, fixed, fill);
		if (!room)
			return NULL;
	}
	pending = room + *size;
	extent.length = jfrprof_copy_from_current(pending->bytes, extent.start, extent.length);
	jfrprof_restore_probed_copy(current, (u64 *)pending->bytes, extent.start, extent.length);
	header = (struct jfrprof_pending){
		.registers = *registers,
		.skip_below = capture->walk.skip_below,
		.address = extent.start,
		.nr_bytes = extent.length,
		.flags = flags | (code_bytes ? JFRPROF_PENDING_HAS_CODE : 0),
	};
	*pending = header;
	if (code_bytes)
		code_bytes = jfrprof_copy_code(&header, pending->bytes, code_bytes,
					       capture->walk.snapshot, NULL);
	*size = fixed + extent.length + code_bytes;
	return room;
}

static void count_stack(struct jfrprof_cpu *cpu, enum jfrprof_stack_end end)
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

/* Returns the record's time, or 0 if there was no room. */
static u64 write_with_stack(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind,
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

	/* A flood must be cheap to refuse, so look for room before the walk. */
	if (!jfrprof_record_reserve(cpu, kind->size + sizeof(*stack), kind->fill) ||
	    !jfrprof_thread_announce(cpu->session, cpu->running, current, definitions))
		return 0;
	capture.walk.skip_below = skip_below;
	take_stack(cpu, kind, &capture);
	if (!ensure_reported(&capture.walk, definitions))
		return 0;

	frame_bytes = (capture.nr_kernel + capture.walk.nr_frames) * sizeof(u64);
	size = kind->size + sizeof(*stack) + frame_bytes;
	event = unlikely(is_pending(capture.end)) ?
			reserve_with_pending(cpu, &capture, &size, kind->fill) :
			jfrprof_record_reserve(cpu, size, kind->fill);
	if (!event)
		return 0;
	memcpy(event, record, kind->size);
	event->thread_id = cpu->running->identity.thread_id;
	stack = (void *)event + kind->size;
	*stack = (struct jfrprof_stack){ capture.nr_kernel, capture.walk.nr_frames, capture.end };
	memcpy(stack->frames, cpu->buffers->frames, frame_bytes);
	time = jfrprof_record_commit(cpu, kind->type, kind->size, size);
	count_stack(cpu, capture.end);
	if (unlikely(is_pending(capture.end)))
		jfrprof_request(cpu->session, JFRPROF_REQUEST_WAKE);
	return time;
}

bool jfrprof_event_write(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind,
			 const void *record, u64 skip_below, u64 weight, u64 *now)
{
	u64 time = write_with_stack(cpu, kind, record, skip_below), cost;

	if (unlikely(!time))
		jfrprof_record_lost(cpu, kind->lost, weight);
	cost = (time ?: ktime_get_ns()) - *now;
	*now += cost;
	cpu->counters[JFRPROF_COUNT_BUSY_NS] += cost;
	if (unlikely(cost > cpu->longest_event_ns))
		WRITE_ONCE(cpu->longest_event_ns, cost);
	return time;
}
