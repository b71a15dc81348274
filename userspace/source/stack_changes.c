// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/stack_changes.h"

#include <string.h>

#define GROUP_BYTES JFRPROF_STACK_GROUP_BYTES

bool stack_changes_apply(const struct jfrprof_record *record, uint64_t *window,
			 struct jfrprof_record *whole)
{
	const struct jfrprof_pending *pending = raw_stack_pending(record_body(record));
	const uint64_t *next = (const void *)pending->bytes;
	const uint64_t *end = (const void *)((const char *)record + record->size);
	size_t size = (const char *)next - (const char *)record, rest;
	struct jfrprof_pending *copy;

	if (pending->address % GROUP_BYTES || pending->nr_bytes % GROUP_BYTES ||
	    size + pending->nr_bytes > WHOLE_RECORD_BYTES)
		return false;
	memcpy(whole, record, size);
	copy = (void *)((char *)whole + size - sizeof(*copy));
	copy->flags &= ~JFRPROF_PENDING_CHANGES_ONLY;
	for (size_t at = 0; at < pending->nr_bytes; at += GROUP_BYTES) {
		uint64_t *group = window + (pending->address + at) % JFRPROF_STACK_WINDOW_BYTES / 8;

		if (next == end || __builtin_popcountll(*next) >= end - next)
			return false;
		for (uint64_t changed = *next++; changed; changed &= changed - 1)
			group[__builtin_ctzll(changed)] = *next++;
		memcpy(copy->bytes + at, group, GROUP_BYTES);
	}
	size += pending->nr_bytes;
	rest = (end - next) * sizeof(*next);
	if (size + rest > WHOLE_RECORD_BYTES)
		return false;
	memcpy((char *)whole + size, next, rest);
	whole->size = size + rest;
	return true;
}
