// SPDX-License-Identifier: GPL-2.0-or-later
#include "stack/code_copy.h"
#include "stack/pending.h"
#include "stack/return_probes.h"
#include "track/user_memory.h"

/* Stack bytes that are no larger than the rest of a record need not yield to other records. */
#define SMALL_COPY_BYTES 512

static unsigned long copy_stack(u64 *to, unsigned long from, unsigned long length)
{
	unsigned long useful = jfrprof_copy_from_current(to, from, length);

	jfrprof_restore_probed_copy(current, to, from, useful);
	return useful;
}

/* Widens @pending's range to whole groups, and cuts off the pages at its end that are missing. */
static void copy_to_window(struct jfrprof_stack_window *window, struct jfrprof_pending *pending)
{
	const unsigned long start = round_down(pending->address, JFRPROF_STACK_GROUP_BYTES);
	unsigned long length, done, part;

	length = round_up(pending->address - start + pending->nr_bytes, JFRPROF_STACK_GROUP_BYTES);
	if (length > JFRPROF_STACK_WINDOW_BYTES) {
		length = JFRPROF_STACK_WINDOW_BYTES;
		pending->flags |= JFRPROF_PENDING_BYTES_CAPPED;
	}
	pending->address = start;
	pending->nr_bytes = 0;
	for (done = 0; done < length; done += part) {
		part = min(length - done, PAGE_SIZE - offset_in_page(start + done));
		if (copy_stack(window->incoming, start + done, part))
			pending->nr_bytes = done + part;
		jfrprof_window_store(window, window->incoming, start + done, part);
	}
}

static struct jfrprof_pending describe(const struct jfrprof_walk *walk, bool leaf_only)
{
	struct jfrprof_pending pending = { .registers = walk->registers,
					   .skip_below = walk->skip_below,
					   .flags = JFRPROF_PENDING_LEAF_ONLY };
	struct jfrprof_stack_extent extent;

	if (leaf_only)
		return pending;
	extent = jfrprof_stack_extent(current, current->mm, walk->registers.gpr[JFRPROF_REG_SP],
				      walk->session->stack_copy_bytes);
	pending.address = extent.start;
	pending.nr_bytes = extent.length;
	pending.flags = extent.capped ? JFRPROF_PENDING_BYTES_CAPPED : 0;
	return pending;
}

/* Allocations and scopes come in bursts, from a library call whose code says nothing. */
static u32 code_room(const struct jfrprof_walk *walk, enum jfrprof_fill fill)
{
	if (fill == JFRPROF_FILL_EMITTED && !(walk->snapshot && walk->snapshot->has_generated_code))
		return 0;
	return jfrprof_code_copy_room(walk->session, walk->snapshot);
}

void *jfrprof_reserve_with_pending(struct jfrprof_cpu *cpu, struct jfrprof_stack_window *window,
				   const struct jfrprof_walk *walk, bool leaf_only, u32 *size,
				   enum jfrprof_fill fill)
{
	struct jfrprof_pending pending = describe(walk, leaf_only);
	const u32 fixed = *size + sizeof(pending);
	u32 copy_size = pending.nr_bytes, code_size = leaf_only ? 0 : code_room(walk, fill);
	void *room = NULL;

	if (window && pending.nr_bytes) {
		copy_to_window(window, &pending);
		copy_size = jfrprof_window_changes_size(window, pending.address, pending.nr_bytes);
	}
	if (code_size)
		room = jfrprof_record_reserve(cpu, fixed + copy_size + code_size,
					      JFRPROF_FILL_STACK_BYTES);
	if (!room) {
		code_size = 0;
		room = jfrprof_record_reserve(
			cpu, fixed + copy_size,
			copy_size > SMALL_COPY_BYTES ? JFRPROF_FILL_STACK_BYTES : fill);
	}
	if (!room && copy_size) {
		pending.flags |= JFRPROF_PENDING_BYTES_DROPPED;
		pending.nr_bytes = 0;
		copy_size = 0;
		room = jfrprof_record_reserve(cpu, fixed, fill);
	}
	if (!room)
		return NULL;
	if (window && copy_size) {
		pending.flags |= JFRPROF_PENDING_CHANGES_ONLY;
		jfrprof_window_send(window, room + fixed, pending.address, pending.nr_bytes);
	} else {
		copy_size = copy_stack(room + fixed, pending.address, pending.nr_bytes);
		pending.nr_bytes = copy_size;
	}
	if (code_size) {
		pending.flags |= JFRPROF_PENDING_HAS_CODE;
		code_size =
			jfrprof_copy_code(&pending, room + fixed, window, room + fixed + copy_size,
					  code_size, walk->snapshot, NULL);
	}
	memcpy(room + *size, &pending, sizeof(pending));
	*size = fixed + copy_size + code_size;
	return room;
}
