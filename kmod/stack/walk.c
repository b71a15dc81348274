// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>

#include "arch/x86_64/fast_walk.h"
#include "arch/x86_64/machine.h"
#include "core/compat.h"
#include "stack/code_walk.h"
#include "stack/return_probes.h"
#include "track/user_memory.h"
#include "stack/walk.h"
#include "track/snapshot.h"
#include "track/space.h"
#include "track/table.h"

/* The profiler's own frames, at most. */
#define MAX_SKIPPED_FRAMES 16
/* The bit in walk->trusted for all regions past the 63rd; set only when the mmap lock is busy. */
#define OTHER_REGIONS BIT_ULL(63)
#define NO_PAGE 1UL

/* Reads into walk->word, from any page but the last plain one. */
static noinline bool read_elsewhere(struct jfrprof_walk *walk, unsigned long address)
{
	const unsigned long page = address & PAGE_MASK;
	struct jfrprof_hidden_page *hidden = &walk->hidden;

	if (address - page > PAGE_SIZE - sizeof(u64))
		return jfrprof_read_current_word(&walk->word, address);
	if (page == hidden->address &&
	    jfrprof_hidden_page_read(hidden, &walk->word, address, sizeof(u64)))
		return true;
	if (jfrprof_user_page_readable(address) &&
	    !__get_user(walk->word, (const u64 __user *)address)) {
		walk->readable_page = page;
		walk->readable_words = PAGE_SIZE - sizeof(u64) + 1;
		return true;
	}
	return jfrprof_find_balancer_page(hidden, address) &&
	       jfrprof_hidden_page_read(hidden, &walk->word, address, sizeof(u64));
}

/* Page faults are disabled, so a page that goes away after the check only fails the read. */
static __always_inline int read_word(void *context, u64 address, u64 *value)
{
	struct jfrprof_walk *walk = context;

	if (likely(address - walk->readable_page < walk->readable_words) &&
	    likely(!__get_user(*value, (const u64 __user *)address)))
		return 0;
	if (!read_elsewhere(walk, address))
		return -EFAULT;
	*value = walk->word;
	return 0;
}

/* For an address that the snapshot does not explain: is the snapshot at fault, or the address? */
static enum jfrprof_stack_end explain_miss(struct jfrprof_walk *walk, unsigned long address)
{
	const struct vm_area_struct *vma;

	if (address >= TASK_SIZE_MAX)
		return JFRPROF_STACK_BAD_ADDRESS;
	if (!walk->locked)
		return JFRPROF_STACK_NEEDS_MAPPINGS;
	vma = vma_lookup(current->mm, address);
	return vma && (vma->vm_flags & VM_EXEC) ? JFRPROF_STACK_NEEDS_MAPPINGS :
						  JFRPROF_STACK_BAD_ADDRESS;
}

/* Catches a library that has been unloaded, and whatever has taken its address. */
static noinline enum jfrprof_stack_end check_region(struct jfrprof_walk *walk,
						    const struct jfrprof_region *region,
						    u64 region_bit, unsigned long address)
{
	const struct vm_area_struct *vma;

	if (region == walk->last_checked)
		return JFRPROF_STACK_CONTINUES;
	vma = vma_lookup(current->mm, address);
	if (!vma || !jfrprof_region_matches(walk->session, region, vma))
		return explain_miss(walk, address);
	if (vma->vm_start <= region->start && vma->vm_end >= region->end) {
		walk->trusted |= region_bit & ~OTHER_REGIONS;
		walk->last_checked = region;
	}
	return JFRPROF_STACK_CONTINUES;
}

static noinline enum jfrprof_stack_end
fill_entry(struct jfrprof_walk *walk, struct jfrprof_cached_rule *entry, unsigned long address)
{
	const struct jfrprof_snapshot *snapshot = walk->snapshot;
	const struct jfrprof_region *region = jfrprof_snapshot_find(snapshot, address);
	struct jfrprof_table *table;
	enum jfrprof_stack_end end;
	u64 region_bit, offset;

	/* Another snapshot of the same mappings would leave the same ones out. */
	if (!region && snapshot->partial && snapshot->exec_pages == READ_ONCE(current->mm->exec_vm))
		return JFRPROF_STACK_NO_RULE;
	if (!region)
		return explain_miss(walk, address);
	region_bit = BIT_ULL(min_t(size_t, region - snapshot->regions, ilog2(OTHER_REGIONS)));
	if (!(walk->trusted & region_bit)) {
		end = check_region(walk, region, region_bit, address);
		if (end)
			return end;
	}
	if (region->file) {
		table = rcu_dereference_sched(region->file->table);
		if (!table)
			return JFRPROF_STACK_NEEDS_TABLE;
		if (READ_ONCE(table->last_used) != jiffies)
			WRITE_ONCE(table->last_used, jiffies);
		offset = address - region->start + region->offset;
		entry->frame = JFRPROF_FRAME(region->file->id, offset);
		entry->rule = jfrprof_table_rule(table, offset);
	} else {
		entry->frame = JFRPROF_FRAME_ANONYMOUS | address;
		entry->rule = (struct jfrprof_unwind_rule){ .kind = JFRPROF_RULE_GENERATED };
	}
	entry->address = address;
	entry->serial = snapshot->serial;
	entry->region = region;
	entry->region_bit = region_bit;
	return JFRPROF_STACK_CONTINUES;
}

static noinline u64 *take_frames_and_pointers(struct jfrprof_walk *walk, u64 *frame,
					      const u64 *last)
{
	u64 *pointer = walk->pointers + (frame - walk->frames);

	if (!walk->skip_below && walk->readable_words)
		frame = jfrprof_fast_walk(&walk->registers, walk->cache, walk->snapshot->serial,
					  walk->trusted, walk->readable_page, frame, last, pointer);
	walk->pointers[frame - walk->frames] = walk->registers.gpr[JFRPROF_REG_SP];
	return frame;
}

/* Out of line, so that the compiler has every machine register for the loop. */
static noinline u64 *take_common_frames(struct jfrprof_walk *walk, u64 *frame, const u64 *last)
{
	if (walk->skip_below || !walk->readable_words)
		return frame;
	return jfrprof_fast_walk(&walk->registers, walk->cache, walk->snapshot->serial,
				 walk->trusted, walk->readable_page, frame, last, NULL);
}

/* Inside the instruction that was running, which a return address is one past. */
static u64 address_of_frame(const struct jfrprof_registers *registers)
{
	return registers->ip - 1 + (registers->flags & JFRPROF_REGS_EXACT_IP);
}

/* Goes on from walk->registers. */
static enum jfrprof_stack_end walk_by_rules(struct jfrprof_walk *walk)
{
	struct jfrprof_registers *registers = &walk->registers;
	u64 *frame = walk->frames + walk->nr_frames, *frames_end = walk->frames + walk->max_frames;
	const u64 serial = walk->snapshot->serial;
	enum jfrprof_stack_end end;

	do {
		struct jfrprof_cached_rule *entry;
		u64 address;

		frame = unlikely(walk->pointers) ?
				take_frames_and_pointers(walk, frame, frames_end - 1) :
				take_common_frames(walk, frame, frames_end - 1);
		address = address_of_frame(registers);
		entry = jfrprof_rule_cache_entry(walk->cache, address);

		if (unlikely(entry->address != address || entry->serial != serial)) {
			if (jfrprof_restore_probed_ip(current, registers)) {
				end = JFRPROF_STACK_CONTINUES;
				continue;
			}
			end = fill_entry(walk, entry, address);
			if (end)
				break;
		} else if (unlikely(!(walk->trusted & entry->region_bit))) {
			end = check_region(walk, entry->region, entry->region_bit, address);
			if (end)
				break;
		}
		if (likely(!walk->skip_below)) {
			*frame++ = entry->frame;
		} else if (registers->gpr[JFRPROF_REG_SP] >= walk->skip_below ||
			   ++walk->nr_skipped > MAX_SKIPPED_FRAMES) {
			walk->skip_below = 0;
			*frame++ = entry->frame;
		}
		end = jfrprof_unwind_step(&entry->rule, registers, read_word, walk);
		if (unlikely(frame == frames_end) && !end)
			end = JFRPROF_STACK_DEPTH_LIMIT;
	} while (!end);
	walk->nr_frames = frame - walk->frames;
	return end;
}

static noinline enum jfrprof_stack_end walk_on_by_code(struct jfrprof_walk *walk,
						       enum jfrprof_stack_end end)
{
	struct jfrprof_code_walk code_walk;

	jfrprof_code_walk_init(&code_walk, walk, read_word);
	while (!(end = jfrprof_code_walk_step(&code_walk, end)))
		end = walk_by_rules(walk);
	return end;
}

static __always_inline enum jfrprof_stack_end walk_frames(struct jfrprof_walk *walk)
{
	const enum jfrprof_stack_end end = walk_by_rules(walk);

	return likely(end == JFRPROF_STACK_COMPLETE) ? end : walk_on_by_code(walk, end);
}

static enum jfrprof_stack_end walk_with_snapshot(struct jfrprof_walk *walk)
{
	struct jfrprof_walk_cache *cache = walk->cache;
	enum jfrprof_stack_end end;
	unsigned int version;

	walk->snapshot = jfrprof_snapshot_of(walk->space);
	walk->last_checked = NULL;
	if (!walk->snapshot)
		return JFRPROF_STACK_NEEDS_MAPPINGS;
	/* While someone is changing the mappings, the snapshot is the best there is. */
	walk->trusted = walk->locked ? 0 : ~0ULL;
	if (!walk->locked || !jfrprof_mm_version(current->mm, &version))
		return walk_frames(walk);

	if (cache->mm_version == version && cache->serial == walk->snapshot->serial &&
	    cache->space_id == walk->space->id)
		walk->trusted = cache->trusted;
	end = walk_frames(walk);
	cache->trusted = walk->trusted;
	cache->mm_version = version;
	cache->serial = walk->snapshot->serial;
	cache->space_id = walk->space->id;
	return end;
}

enum jfrprof_stack_end jfrprof_walk_user_stack(struct jfrprof_walk *walk)
{
	enum jfrprof_stack_end end;

	walk->nr_frames = 0;
	walk->nr_skipped = 0;
	walk->readable_page = 0;
	walk->readable_words = 0;
	walk->hidden.address = NO_PAGE;
	walk->locked = mmap_read_trylock(current->mm);
	pagefault_disable();
	end = walk_with_snapshot(walk);
	/* The reader goes on with the snapshot alone, through mappings that no walk has checked. */
	if (unlikely(end == JFRPROF_STACK_NEEDS_TABLE) &&
	    !jfrprof_snapshot_is_current(walk->session, walk->snapshot, walk->locked))
		end = JFRPROF_STACK_NEEDS_MAPPINGS;
	/* The frames so far were checked against the live mappings, so they stand. */
	if (unlikely(end == JFRPROF_STACK_NEEDS_MAPPINGS) && walk->locked &&
	    jfrprof_snapshot_rebuild_atomic(walk->session, walk->space->mm, walk->space->account,
					    &walk->space->snapshot))
		end = walk_with_snapshot(walk);
	if (unlikely(end == JFRPROF_STACK_NEEDS_TABLE) && walk->locked)
		jfrprof_snapshot_hold_for_walk(walk->session, walk->snapshot,
					       address_of_frame(&walk->registers));
	if (unlikely(end == JFRPROF_STACK_NEEDS_MAPPINGS || end == JFRPROF_STACK_NEEDS_TABLE))
		jfrprof_unwind_settle(&walk->registers, read_word, walk);
	pagefault_enable();
	if (walk->locked)
		mmap_read_unlock(current->mm);
	return end;
}
