// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/records.h"

#include <string.h>

#include "uapi/jfrprof_runtime.h"

/* No machine has more pages in a huge one. */
#define MAX_PAGES_OF_A_FAULT 8192

#define LAYOUT(NAME, about, stack) \
	[JFRPROF_RECORD_##NAME] = { JFRPROF_##NAME##_RECORD_SIZE_V1, RECORD_ABOUT_##about, stack }

const struct record_layout record_layouts[JFRPROF_NR_RECORD_TYPES] = {
	LAYOUT(THREAD, THREAD, false),	    LAYOUT(THREAD_END, THREAD, false),
	LAYOUT(FILE, SESSION, false),	    LAYOUT(FILE_END, SESSION, false),
	LAYOUT(MAPPINGS, SPACE, false),	    LAYOUT(SPACE_END, SPACE, false),
	LAYOUT(CPU_SAMPLE, THREAD, true),   LAYOUT(CPU_LOST, THREAD, false),
	LAYOUT(ALLOC, THREAD, true),	    LAYOUT(FREE, SPACE, false),
	LAYOUT(HEAP_GAP, SPACE, false),	    LAYOUT(HELLO, THREAD, false),
	LAYOUT(SCOPE, THREAD, true),	    LAYOUT(STALL, THREAD, true),
	LAYOUT(FATAL_SIGNAL, THREAD, true), LAYOUT(PROCESS_EXIT, THREAD, false),
	LAYOUT(THREAD_STACK, THREAD, true), LAYOUT(HANDLED_SIGNAL, THREAD, true),
	LAYOUT(SHORT_WAIT, THREAD, true),   LAYOUT(WAIT_TOTALS, THREAD, false),
	LAYOUT(WAKEUP, THREAD, true),	    LAYOUT(TITLE, THREAD, false),
	LAYOUT(FAULT, THREAD, true),	    LAYOUT(FUNCTION, SESSION, false),
};

#define IS_TERMINATED(array) (memchr(array, '\0', sizeof(array)) != NULL)

static bool code_is_valid(const struct jfrprof_pending *pending, size_t room)
{
	const struct jfrprof_code_copy *code = (const void *)(pending->bytes + pending->nr_bytes);

	if (!(pending->flags & JFRPROF_PENDING_HAS_CODE))
		return true;
	return room >= sizeof(*code) && !(pending->nr_bytes % 8) &&
	       code->nr_lines <= (room - sizeof(*code)) / sizeof(code->lines[0]);
}

static bool stack_is_valid(const struct jfrprof_stack *stack, size_t room)
{
	const struct jfrprof_pending *pending;

	if (room < sizeof(*stack) || room < raw_stack_size(stack) ||
	    stack->end == JFRPROF_STACK_CONTINUES)
		return false;
	if (!raw_stack_is_pending(stack))
		return true;
	room -= raw_stack_size(stack);
	pending = raw_stack_pending(stack);
	return room >= sizeof(*pending) && pending->nr_bytes <= room - sizeof(*pending) &&
	       code_is_valid(pending, room - sizeof(*pending) - pending->nr_bytes);
}

static bool mappings_are_valid(const struct jfrprof_mappings_record *record, size_t room)
{
	const struct jfrprof_mapping *mappings = record_body(&record->header);

	if (record->nr_mappings > room / sizeof(*mappings))
		return false;
	for (size_t i = 0; i < record->nr_mappings; i++)
		if (mappings[i].start >= mappings[i].end ||
		    (i && mappings[i].start < mappings[i - 1].end))
			return false;
	return true;
}

/* The fields after the released ones came all at once. */
static bool stall_is_valid(const struct jfrprof_stall_record *stall)
{
	if (!IS_TERMINATED(stall->waker_name) || !IS_TERMINATED(stall->waker_process_name))
		return false;
	return stall->header.body == JFRPROF_STALL_RECORD_SIZE_V1 ||
	       (stall->header.body >= JFRPROF_SHORT_WAIT_RECORD_SIZE_V1 &&
		IS_TERMINATED(stall->holder_name) && stall->lane < JFRPROF_WAIT_LANES);
}

static bool fault_is_valid(const struct jfrprof_fault_record *fault)
{
	return fault->interval_bits >= __builtin_ctzll(JFRPROF_MIN_RESIDENT_INTERVAL) &&
	       fault->interval_bits <= __builtin_ctzll(JFRPROF_MAX_RESIDENT_INTERVAL) &&
	       fault->nr_pages <= MAX_PAGES_OF_A_FAULT &&
	       fault->previous_nr_pages <= MAX_PAGES_OF_A_FAULT;
}

static bool function_is_valid(const struct jfrprof_function_record *function, size_t room)
{
	return function->name_bytes <= JFRPROF_MAX_STRING_BYTES &&
	       function->file_bytes <= JFRPROF_MAX_STRING_BYTES &&
	       (size_t)function->name_bytes + function->file_bytes + function->lines_bytes <= room;
}

static bool fields_are_valid(const struct jfrprof_record *record, size_t room)
{
	const struct jfrprof_thread_record *thread = (const void *)record;
	const struct jfrprof_scope_record *scope = (const void *)record;
	const struct jfrprof_title_record *title = (const void *)record;

	switch (record->type) {
	case JFRPROF_RECORD_THREAD:
		return IS_TERMINATED(thread->name) && IS_TERMINATED(thread->process_name);
	case JFRPROF_RECORD_SCOPE:
		return IS_TERMINATED(scope->name);
	case JFRPROF_RECORD_STALL:
	case JFRPROF_RECORD_SHORT_WAIT:
		return stall_is_valid((const void *)record);
	case JFRPROF_RECORD_TITLE:
		return IS_TERMINATED(title->title);
	case JFRPROF_RECORD_FAULT:
		return fault_is_valid((const void *)record);
	case JFRPROF_RECORD_THREAD_STACK:
		return IS_TERMINATED(
			((const struct jfrprof_thread_stack_record *)record)->holder_name);
	case JFRPROF_RECORD_FUNCTION:
		return function_is_valid((const void *)record, room);
	case JFRPROF_RECORD_MAPPINGS:
		return mappings_are_valid((const void *)record, room);
	default:
		return true;
	}
}

bool record_is_valid(const struct jfrprof_record *record)
{
	const struct record_layout *layout = &record_layouts[record->type];
	size_t room = record->size - record->body;

	if (record->body < layout->min_body || record->body > record->size || record->body % 8)
		return false;
	if (layout->has_stack && !stack_is_valid(record_body(record), room))
		return false;
	return record->type == JFRPROF_RECORD_CPU_SAMPLE || fields_are_valid(record, room);
}
