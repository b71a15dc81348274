/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing an event about the current thread, with its stack. */
#ifndef JFRPROF_KMOD_STACK_EVENT_WITH_STACK_H
#define JFRPROF_KMOD_STACK_EVENT_WITH_STACK_H

#include "core/ring_writer.h"
#include "track/thread.h"

enum jfrprof_kernel_part {
	JFRPROF_KERNEL_PART_NONE,
	JFRPROF_KERNEL_PART_IRQ_REGS,	 /* from a timer */
	JFRPROF_KERNEL_PART_INTERRUPTED, /* from an irq_work, which has no get_irq_regs() */
};

struct jfrprof_event_kind {
	enum jfrprof_record_type type;
	u16 size; /* of the record's struct, which starts as struct jfrprof_event does */
	enum jfrprof_fill fill;
	enum jfrprof_kernel_part kernel_part;
	enum jfrprof_counter lost;
};

/*
 * Writes @record for cpu->running, after whatever defines its ids, or counts @weight as lost and
 * returns false. @now is when the work on it began, and becomes when it ended.
 * Context: interrupts off, and not under the scheduler's locks.
 */
bool jfrprof_event_write(struct jfrprof_cpu *cpu, const struct jfrprof_event_kind *kind,
			 const void *record, u64 skip_below, u64 weight, u64 *now);

/* The same for a CPU sample, with its kind compiled in. Counts it, and returns when it ended. */
u64 jfrprof_sample_write(struct jfrprof_cpu *cpu, u64 period_ns, u32 periods, u64 now);

static inline bool jfrprof_wants_stack(const struct jfrprof_session *session,
				       enum jfrprof_record_type type)
{
	return !(READ_ONCE(session->config.stackless_types) & BIT(type));
}

#endif
