// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/records.h"

#include <string.h>

#define LAYOUT(name, about, stack)                                                  \
	{                                                                           \
		sizeof(struct jfrprof_##name##_record), RECORD_ABOUT_##about, stack \
	}

const struct record_layout record_layouts[JFRPROF_NR_RECORD_TYPES] = {
	[JFRPROF_RECORD_THREAD] = LAYOUT(thread, THREAD, false),
	[JFRPROF_RECORD_THREAD_END] = LAYOUT(thread_end, THREAD, false),
	[JFRPROF_RECORD_FILE] = LAYOUT(file, SESSION, false),
	[JFRPROF_RECORD_FILE_END] = LAYOUT(file_end, SESSION, false),
	[JFRPROF_RECORD_MAPPINGS] = LAYOUT(mappings, SPACE, false),
	[JFRPROF_RECORD_SPACE_END] = LAYOUT(space_end, SPACE, false),
	[JFRPROF_RECORD_CPU_SAMPLE] = LAYOUT(cpu_sample, THREAD, true),
	[JFRPROF_RECORD_CPU_LOST] = LAYOUT(cpu_lost, THREAD, false),
	[JFRPROF_RECORD_ALLOC] = LAYOUT(alloc, THREAD, true),
	[JFRPROF_RECORD_FREE] = LAYOUT(free, SPACE, false),
	[JFRPROF_RECORD_HEAP_GAP] = LAYOUT(heap_gap, SPACE, false),
	[JFRPROF_RECORD_HELLO] = LAYOUT(hello, THREAD, false),
	[JFRPROF_RECORD_SCOPE] = LAYOUT(scope, THREAD, true),
	[JFRPROF_RECORD_STALL] = LAYOUT(stall, THREAD, true),
	[JFRPROF_RECORD_FATAL_SIGNAL] = LAYOUT(fatal_signal, THREAD, true),
	[JFRPROF_RECORD_PROCESS_EXIT] = LAYOUT(process_exit, THREAD, false),
};

#define IS_TERMINATED(array) (memchr(array, '\0', sizeof(array)) != NULL)

static bool stack_is_valid(const struct jfrprof_stack *stack, size_t room)
{
	const struct jfrprof_pending *pending;

	if (room < sizeof(*stack) || room < raw_stack_size(stack) ||
	    stack->end == JFRPROF_STACK_CONTINUES || stack->end >= JFRPROF_NR_STACK_ENDS)
		return false;
	if (!raw_stack_is_pending(stack))
		return true;
	room -= raw_stack_size(stack);
	pending = raw_stack_pending(stack);
	return room >= sizeof(*pending) && pending->nr_bytes <= room - sizeof(*pending);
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

static bool fields_are_valid(const struct jfrprof_record *record, size_t room)
{
	const struct jfrprof_thread_record *thread = (const void *)record;
	const struct jfrprof_scope_record *scope = (const void *)record;
	const struct jfrprof_stall_record *stall = (const void *)record;

	switch (record->type) {
	case JFRPROF_RECORD_THREAD:
		return IS_TERMINATED(thread->name) && IS_TERMINATED(thread->process_name);
	case JFRPROF_RECORD_SCOPE:
		return IS_TERMINATED(scope->name);
	case JFRPROF_RECORD_STALL:
		return IS_TERMINATED(stall->waker_name) && IS_TERMINATED(stall->waker_process_name);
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
