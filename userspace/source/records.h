/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks the records that come out of a ring, and finds their variable parts. */
#ifndef JFRPROF_SOURCE_RECORDS_H
#define JFRPROF_SOURCE_RECORDS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/crash_signals.h"
#include "uapi/jfrprof_ring.h"

/* Flags that only a source other than the module sets: of PROCESS_EXIT, and of a pending stack. */
#define EXIT_STATUS_IS_UNKNOWN (1U << 31)
#define PENDING_STACK_IS_UNREAD (1U << 31)

/* What a type of record is about. The id of either follows the header. */
enum record_subject {
	RECORD_ABOUT_SESSION,
	RECORD_ABOUT_THREAD,
	RECORD_ABOUT_SPACE,
};

struct record_layout {
	unsigned short min_body; /* as first released: check body before reading a later field */
	unsigned char subject;
	bool has_stack;
};

extern const struct record_layout record_layouts[JFRPROF_NR_RECORD_TYPES];

/*
 * Whether everything that @record's own fields describe lies within its size. Its type must be
 * a known one. The functions below are for records that passed.
 */
bool record_is_valid(const struct jfrprof_record *record);

static inline const void *record_body(const struct jfrprof_record *record)
{
	return (const char *)record + record->body;
}

static inline __u64 record_subject_id(const struct jfrprof_record *record)
{
	return ((const struct jfrprof_event *)record)->thread_id;
}

static inline size_t raw_stack_size(const struct jfrprof_stack *stack)
{
	return sizeof(*stack) + (stack->nr_kernel + stack->nr_user) * sizeof(stack->frames[0]);
}

/* The stack of any record that is a valid CPU sample with a complete stack and no more; else NULL. */
static inline const struct jfrprof_stack *
record_complete_sample(const struct jfrprof_record *record)
{
	const size_t body = sizeof(struct jfrprof_cpu_sample_record);
	const struct jfrprof_stack *stack = (const void *)((const char *)record + body);

	return record->type == JFRPROF_RECORD_CPU_SAMPLE && record->body == body &&
			       record->size > body + sizeof(*stack) &&
			       stack->end == JFRPROF_STACK_COMPLETE &&
			       record->size == body + raw_stack_size(stack) ?
		       stack :
		       NULL;
}

static inline bool raw_stack_is_pending(const struct jfrprof_stack *stack)
{
	return stack->end == JFRPROF_STACK_NEEDS_TABLE ||
	       stack->end == JFRPROF_STACK_NEEDS_MAPPINGS;
}

/* A newer module may cut a stack for a reason that this reader has no name for. */
static inline bool raw_stack_end_is_unknown(const struct jfrprof_stack *stack)
{
	return stack->end >= JFRPROF_NR_STACK_ENDS;
}

static inline const struct jfrprof_pending *raw_stack_pending(const struct jfrprof_stack *stack)
{
	return (const void *)((const char *)stack + raw_stack_size(stack));
}

#endif
