/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes whole records of those that carry only what has changed in a stack. */
#ifndef JFRPROF_SOURCE_STACK_CHANGES_H
#define JFRPROF_SOURCE_STACK_CHANGES_H

#include <stdint.h>

#include "source/records.h"

/* Holds any record with a whole stack. */
#define WHOLE_RECORD_BYTES (2 * JFRPROF_STACK_WINDOW_BYTES)

/* @record need not be valid, but for its size. */
static inline bool record_has_stack_changes(const struct jfrprof_record *record)
{
	const struct jfrprof_stack *stack = record_body(record);
	size_t room = record->size - record->body;

	/* The size comes first, since most records are too small to be pending. */
	return record->size >= record->body + sizeof(*stack) + sizeof(struct jfrprof_pending) &&
	       record->body % 8 == 0 && raw_stack_is_pending(stack) &&
	       record->type < JFRPROF_NR_RECORD_TYPES && record_layouts[record->type].has_stack &&
	       room >= raw_stack_size(stack) + sizeof(struct jfrprof_pending) &&
	       (raw_stack_pending(stack)->flags & JFRPROF_PENDING_CHANGES_ONLY);
}

/*
 * Stores @record's changes in the @window of its ring, and builds the record with its whole stack
 * in @whole. Returns false if @record makes no sense.
 */
bool stack_changes_apply(const struct jfrprof_record *record, uint64_t *window,
			 struct jfrprof_record *whole);

#endif
