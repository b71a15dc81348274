// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>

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
/* The bit in walk->quick.trusted for all regions past the 63rd; set only when the mmap lock is busy. */
#define OTHER_REGIONS BIT_ULL(63)
#define NO_PAGE 1UL
#define EFFORT_PER_RULE 300
#define EFFORT_WHEN_PENDING 30000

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
	if (jfrprof_page_is_plain(&walk->quick.table, address) &&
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
	if (!jfrprof_walk_lock(walk))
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
	/* While someone is changing the mappings, the snapshot is the best there is. */
	if (!jfrprof_walk_lock(walk)) {
		walk->quick.trusted = ~0ULL;
		return JFRPROF_STACK_CONTINUES;
	}
	vma = vma_lookup(current->mm, address);
	if (!vma || !jfrprof_region_matches(walk->session, region, vma))
		return explain_miss(walk, address);
	if (vma->vm_start <= region->start && vma->vm_end >= region->end) {
		walk->quick.trusted |= region_bit & ~OTHER_REGIONS;
		walk->last_checked = region;
	}
	return JFRPROF_STACK_CONTINUES;
}

static noinline enum jfrprof_stack_end
fill_entry(struct jfrprof_walk *walk, struct jfrprof_cached_rule **filled, unsigned long address)
{
	static const struct jfrprof_unwind_rule generated = { .kind = JFRPROF_RULE_GENERATED };
	struct jfrprof_table_row row = { &generated, U32_MAX, U32_MAX };
	u64 frame = JFRPROF_FRAME_ANONYMOUS | address;
	struct jfrprof_cached_rule *entry;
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
	if (!(walk->quick.trusted & region_bit)) {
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
		frame = JFRPROF_FRAME(region->file->id, offset);
		row = jfrprof_table_row(table, offset);
	}
	*filled = entry = jfrprof_rule_cache_make_room(
		walk->cache, &walk->registers, snapshot->serial,
		address - min_t(u64, row.before, address - region->start),
		address + min_t(u64, row.after, region->end - address));
	entry->frame = frame;
	entry->rule = *row.rule;
	entry->stride = jfrprof_stride_of(&entry->rule);
	entry->serial = snapshot->serial;
	entry->region = region;
	entry->region_bit = region_bit;
	return JFRPROF_STACK_CONTINUES;
}

/* Out of line, so that the loop has every machine register. */
static noinline u64 *walk_quickly(struct jfrprof_walk *walk,
				  const struct jfrprof_cached_rule *entry, u64 *frame)
{
	return jfrprof_quick_walk(&walk->quick, entry, &walk->registers, frame, false);
}

static noinline u64 *walk_quickly_with_pointers(struct jfrprof_walk *walk,
						const struct jfrprof_cached_rule *entry, u64 *frame)
{
	walk->quick.pointers_from_frames = walk->pointers - walk->frames;
	return jfrprof_quick_walk(&walk->quick, entry, &walk->registers, frame, true);
}

/* Inside the instruction that was running, which a return address is one past. */
static u64 address_of_frame(const struct jfrprof_registers *registers)
{
	return registers->ip - 1 + (registers->flags & JFRPROF_REGS_EXACT_IP);
}

/* For a frame whose rule is not cached, or not yet trusted. A uretprobe's ip is put right on the way. */
static noinline enum jfrprof_stack_end look_up_rule(struct jfrprof_walk *walk,
						    struct jfrprof_cached_rule **entry)
{
	struct jfrprof_registers *registers = &walk->registers;

	walk->slow_effort += EFFORT_PER_RULE;
	while (!*entry && jfrprof_restore_probed_ip(current, registers))
		*entry = jfrprof_rule_cache_find(walk->cache, registers, walk->quick.serial);
	if (!*entry)
		return fill_entry(walk, entry, address_of_frame(registers));
	if (walk->quick.trusted & (*entry)->region_bit)
		return JFRPROF_STACK_CONTINUES;
	return check_region(walk, (*entry)->region, (*entry)->region_bit,
			    address_of_frame(registers));
}

static __always_inline enum jfrprof_stack_end find_rule(struct jfrprof_walk *walk,
							struct jfrprof_cached_rule **entry)
{
	enum jfrprof_stack_end end;

	*entry = jfrprof_rule_cache_find(walk->cache, &walk->registers, walk->quick.serial);
	if (likely(*entry && (walk->quick.trusted & (*entry)->region_bit)))
		return JFRPROF_STACK_CONTINUES;
	/* Passed in the walk: a local whose address is taken would cost a stack canary. */
	walk->entry = *entry;
	end = look_up_rule(walk, &walk->entry);
	*entry = walk->entry;
	return end;
}

/* Takes the frame of walk->registers, whose rule is @entry, and steps to its caller. */
static noinline enum jfrprof_stack_end step_plainly(struct jfrprof_walk *walk,
						    const struct jfrprof_cached_rule *entry)
{
	const u64 sp = walk->registers.gpr[JFRPROF_REG_SP];
	enum jfrprof_stack_end end;

	if (walk->skip_below && (sp >= walk->skip_below || ++walk->nr_skipped > MAX_SKIPPED_FRAMES))
		walk->skip_below = 0;
	if (walk->pointers)
		walk->pointers[walk->nr_frames] = sp;
	if (!walk->skip_below)
		walk->frames[walk->nr_frames++] = entry->frame;
	end = jfrprof_unwind_step(&entry->rule, &walk->registers, read_word, walk);
	return !end && walk->nr_frames == walk->max_frames ? JFRPROF_STACK_DEPTH_LIMIT : end;
}

static noinline enum jfrprof_stack_end walk_plainly(struct jfrprof_walk *walk)
{
	struct jfrprof_cached_rule *entry;
	enum jfrprof_stack_end end;

	do
		end = find_rule(walk, &entry) ?: step_plainly(walk, entry);
	while (!end);
	return end;
}

/* Returns how many frames there are then. */
static __always_inline unsigned int take_common_frames(struct jfrprof_walk *walk,
						       const struct jfrprof_cached_rule *entry)
{
	const u64 sp = walk->registers.gpr[JFRPROF_REG_SP];
	u64 *frame = walk->frames + walk->nr_frames;

	if (unlikely(entry->stride == JFRPROF_STRIDE_NONE || walk->skip_below ||
		     sp >= JFRPROF_STRIDE_BY_BP))
		return walk->nr_frames;
	if (jfrprof_page_table_number(sp) != walk->quick.table.number)
		jfrprof_page_table_find(&walk->quick.table, sp);
	return (unlikely(walk->pointers) ? walk_quickly_with_pointers(walk, entry, frame) :
					   walk_quickly(walk, entry, frame)) -
	       walk->frames;
}

static __always_inline enum jfrprof_stack_end take_outermost(struct jfrprof_walk *walk)
{
	if (unlikely(walk->pointers))
		walk->pointers[walk->nr_frames] = walk->quick.sp;
	walk->registers.gpr[JFRPROF_REG_SP] = walk->quick.sp;
	walk->frames[walk->nr_frames++] = walk->quick.entry->frame;
	return JFRPROF_STACK_COMPLETE;
}

/*
 * Goes on from walk->registers. Quick steps forget registers, which can stop a walk but not mislead
 * it. So a walk that stops short is repeated plainly, from the first of them.
 */
static noinline enum jfrprof_stack_end walk_by_rules(struct jfrprof_walk *walk)
{
	unsigned int nr_exact = UINT_MAX, nr_before;
	struct jfrprof_cached_rule *entry;
	enum jfrprof_stack_end end;

	while (!(end = find_rule(walk, &entry))) {
		nr_before = walk->nr_frames;
		walk->nr_frames = take_common_frames(walk, entry);
		if (unlikely(walk->nr_frames == nr_before)) {
			end = step_plainly(walk, entry);
			if (end)
				break;
			continue;
		}
		if (likely(walk->quick.entry && walk->quick.entry->rule.kind == JFRPROF_RULE_END))
			return take_outermost(walk);
		if (nr_exact == UINT_MAX) {
			nr_exact = nr_before;
			walk->before_quick = walk->registers;
		}
		jfrprof_quick_walk_hand_over(&walk->quick, &walk->registers);
	}
	if (end == JFRPROF_STACK_COMPLETE || end == JFRPROF_STACK_DEPTH_LIMIT ||
	    nr_exact == UINT_MAX)
		return end;
	walk->nr_frames = nr_exact;
	walk->registers = walk->before_quick;
	return walk_plainly(walk);
}

#ifdef JFRPROF_CHECK_WALKS
/* Only in the tests' debug build, and only on request: a target may change its stack under a walk. */
static bool check_walks;
static unsigned long nr_checked_walks;
module_param(check_walks, bool, 0600);
module_param(nr_checked_walks, ulong, 0600);

static u32 digest_of(const struct jfrprof_walk *walk, enum jfrprof_stack_end end)
{
	const size_t bytes = walk->nr_frames * sizeof(u64);

	return jhash(walk->frames, bytes, jhash(walk->pointers, walk->pointers ? bytes : 0, end));
}

static enum jfrprof_stack_end walk_both_ways(struct jfrprof_walk *walk)
{
	const struct jfrprof_registers registers = walk->registers;
	const unsigned int nr_frames = walk->nr_frames;
	const bool is_checked = READ_ONCE(check_walks) && !walk->skip_below;
	enum jfrprof_stack_end end = walk_by_rules(walk);
	u32 digest;

	/* A table can arrive between the two. */
	if (!is_checked || end == JFRPROF_STACK_NEEDS_TABLE)
		return end;
	digest = digest_of(walk, end);
	walk->registers = registers;
	walk->nr_frames = nr_frames;
	end = walk_plainly(walk);
	WARN_ONCE(digest != digest_of(walk, end), "a quick walk differs from the plain one");
	nr_checked_walks++;
	return end;
}
#define walk_by_rules walk_both_ways
#endif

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

/* Until the mm changes, the regions that one walk has checked need no check in the next. */
static __always_inline enum jfrprof_stack_end walk_with_snapshot(struct jfrprof_walk *walk)
{
	const struct jfrprof_snapshot *snapshot = jfrprof_snapshot_of(walk->space);
	struct jfrprof_walk_cache *cache = walk->cache;
	enum jfrprof_stack_end end;
	unsigned int version;
	bool has_version;

	walk->snapshot = snapshot;
	walk->last_checked = NULL;
	if (unlikely(!snapshot))
		return JFRPROF_STACK_NEEDS_MAPPINGS;
	walk->quick.serial = snapshot->serial;
	has_version = jfrprof_mm_version(current->mm, &version);
	if (has_version &&
	    unlikely(cache->mm_version != version || cache->serial != snapshot->serial ||
		     cache->space_id != walk->space->id)) {
		cache->trusted = 0;
		cache->mm_version = version;
		cache->serial = snapshot->serial;
		cache->space_id = walk->space->id;
	}
	walk->quick.trusted = has_version ? cache->trusted : 0;
	end = walk_frames(walk);
	if (has_version && unlikely(walk->lock == JFRPROF_LOCK_HELD))
		cache->trusted = walk->quick.trusted;
	return end;
}

/* For a walk that lacks a table or mappings. */
static noinline enum jfrprof_stack_end leave_pending(struct jfrprof_walk *walk,
						     enum jfrprof_stack_end end)
{
	const bool is_locked = jfrprof_walk_lock(walk);

	walk->slow_effort += EFFORT_WHEN_PENDING;
	/* The reader goes on with the snapshot alone, through mappings that no walk has checked. */
	if (end == JFRPROF_STACK_NEEDS_TABLE &&
	    !jfrprof_snapshot_is_current(walk->session, walk->snapshot, is_locked))
		end = JFRPROF_STACK_NEEDS_MAPPINGS;
	/* The frames so far were checked against the live mappings, so they stand. */
	if (end == JFRPROF_STACK_NEEDS_MAPPINGS && is_locked &&
	    jfrprof_snapshot_rebuild_atomic(walk->session, walk->space->mm, walk->space->account,
					    &walk->space->snapshot))
		end = walk_with_snapshot(walk);
	if (end == JFRPROF_STACK_NEEDS_TABLE && is_locked)
		jfrprof_snapshot_hold_for_walk(walk->session, walk->snapshot,
					       address_of_frame(&walk->registers));
	if (end == JFRPROF_STACK_NEEDS_MAPPINGS || end == JFRPROF_STACK_NEEDS_TABLE)
		jfrprof_unwind_settle(&walk->registers, read_word, walk);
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
	walk->quick.cache = walk->cache;
	walk->quick.table.number = ULONG_MAX;
	walk->quick.last = walk->frames + walk->max_frames - 1;
	walk->lock = JFRPROF_LOCK_UNTRIED;
	walk->slow_effort = 0;
	pagefault_disable();
	end = walk_with_snapshot(walk);
	if (unlikely(end == JFRPROF_STACK_NEEDS_MAPPINGS || end == JFRPROF_STACK_NEEDS_TABLE))
		end = leave_pending(walk, end);
	pagefault_enable();
	if (walk->lock == JFRPROF_LOCK_HELD)
		mmap_read_unlock(current->mm);
	return end;
}
