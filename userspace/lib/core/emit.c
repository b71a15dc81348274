// SPDX-License-Identifier: MIT
#include "lib/core/emit.h"

#include "lib/core/device.h"

bool emit_should_track(const struct session_list *hits)
{
	for (unsigned int i = 0; i < hits->count; i++)
		if (hits->items[i].flags & JFRPROF_SAMPLER_FREES)
			return true;
	return false;
}

bool emit_alloc(const struct sampled_block *block, const struct session_list *hits)
{
	bool is_awaited = false;

	for (unsigned int i = 0; i < hits->count; i++) {
		struct jfrprof_emit_alloc alloc = {
			.size = sizeof(alloc),
			.flags = block->tracked ? 0 : JFRPROF_ALLOC_UNTRACKED,
			.session_id = hits->items[i].session_id,
			.kind = block->kind,
			.block_id = block->id,
			.address = (uintptr_t)block->address,
			.bytes = block->size,
			.interval_bytes = hits->items[i].interval_bytes,
			.skip_below = (uintptr_t)block->caller_stack,
		};

		if (device_call(JFRPROF_IOC_EMIT_ALLOC, &alloc))
			is_awaited |= hits->items[i].flags & JFRPROF_SAMPLER_FREES;
	}
	return is_awaited;
}

void emit_free(uint64_t block_id, uint32_t flags)
{
	struct jfrprof_emit_free release = { .size = sizeof(release),
					     .flags = flags,
					     .block_id = block_id };

	/* Only a jammed doorbell fails, and the kernel then knows that frees go unreported. */
	device_call(JFRPROF_IOC_EMIT_FREE, &release);
}
