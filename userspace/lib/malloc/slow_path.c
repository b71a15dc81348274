// SPDX-License-Identifier: MIT
/*
 * No state is held while the next allocator runs, since it may throw, never return, or be left by
 * longjmp(). Nothing here changes errno.
 */
#include "lib/malloc/slow_path.h"

#include <stdatomic.h>
#include <stddef.h>

#include "lib/core/emit.h"
#include "lib/malloc/start_up.h"
#include "lib/malloc/tracked.h"

_Static_assert(offsetof(struct thread_state, sampler.countdown) == 0, "see x86_64/entry.S");

__thread struct thread_state thread_state INITIAL_EXEC;

static _Atomic uint64_t last_block_id;

static void count_block(uint64_t size, struct session_list *hits)
{
	start_up();
	hits->count = 0;
	if (thread_state.counting)
		return;
	thread_state.counting = true;
	atomic_signal_fence(memory_order_seq_cst);
	sampler_count(&thread_state.sampler, size, hits);
	atomic_signal_fence(memory_order_seq_cst);
	thread_state.counting = false;
}

static void report_free(struct tracked_slot slot)
{
	if (slot.address)
		emit_free(tracked_remove(slot), 0);
}

/*
 * A block that is still tracked at a new one's address was freed by a call that we do not see.
 * Unless it is newer than @id_before: then the allocator made this very block through us.
 */
static void report_displaced(struct tracked_slot slot, uint64_t id_before)
{
	uint64_t id = slot.address ? tracked_remove(slot) : 0;

	if (id)
		emit_free(id, id <= id_before ? JFRPROF_FREE_UNSEEN : 0);
}

static void report_alloc(struct sampled_block *block, const struct session_list *hits,
			 uint64_t id_before)
{
	report_displaced(tracked_find(block->address), id_before);
	block->id = ++last_block_id;
	block->tracked = emit_should_track(hits) && tracked_add(block->address, block->id);
	/* In a burst, the frees of samples that were dropped would crowd out those that matter. */
	if (!emit_alloc(block, hits) && block->tracked)
		tracked_remove(tracked_find(block->address));
}

void *allocate_slowly(uintptr_t a, uintptr_t b, uintptr_t c, struct function *function)
{
	const uintptr_t arguments[] = { a, b, c };
	struct sampled_block block = {
		.size = arguments[function->size_argument],
		.kind = function->kind,
		.caller_stack = __builtin_dwarf_cfa(),
	};
	uint64_t id_before = last_block_id;
	struct session_list hits;
	void *result;

	if (function == &function_calloc && __builtin_mul_overflow(a, b, &block.size))
		block.size = 0;
	count_block(block.size, &hits);
	block.address = result = function->next(a, b, c);
	if (function == &function_posix_memalign)
		block.address = (int)(intptr_t)result ? NULL : *(void **)a;
	if (hits.count && block.address)
		report_alloc(&block, &hits, id_before);
	return result;
}

/*
 * Only the result tells whether the old block is gone, and by then another thread may own its
 * address. So the address is hidden meanwhile, and the free is reported by id.
 */
void *reallocate_slowly(uintptr_t old, uintptr_t size, uintptr_t c, struct function *function)
{
	struct tracked_slot slot = tracked_find((void *)old);
	struct sampled_block block = {
		.size = size,
		.kind = function->kind,
		.caller_stack = __builtin_dwarf_cfa(),
	};
	uint64_t id_before = last_block_id;
	struct session_list hits;
	void *result;

	count_block(size, &hits);
	tracked_hide(slot);
	block.address = result = function->next(old, size, c);
	if (result || !size)
		report_free(slot);
	else
		tracked_show(slot);
	if (hits.count && result)
		report_alloc(&block, &hits, id_before);
	return result;
}

void forget_block(const void *block)
{
	report_free(tracked_find(block));
}

void *release_slowly(uintptr_t block, uintptr_t b, uintptr_t c, struct function *function)
{
	forget_block((void *)block);
	return function->next(block, b, c);
}
