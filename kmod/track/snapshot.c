// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hugetlb.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "core/compat.h"
#include "core/request.h"
#include "track/mapping_budget.h"
#include "track/moved_text.h"
#include "track/snapshot.h"

/* An interrupt builds a snapshot only within these bounds; they cover what a shell script runs. */
#define ATOMIC_MAX_VMAS 256
#define ATOMIC_MAX_REGIONS 48
#define NR_SPARE_SNAPSHOTS 8

#define MAX_REGIONS 4096

enum code_kind {
	CODE_NONE,
	CODE_ANONYMOUS,
	CODE_VDSO,
	CODE_MOVED,
	CODE_FILE
};

static enum code_kind code_kind(const struct vm_area_struct *vma)
{
	const struct mm_struct *mm = vma->vm_mm;
	const struct file *file = vma->vm_file;

	if (!(vma->vm_flags & VM_EXEC))
		return CODE_NONE;
	if (!file && vma->vm_start == (unsigned long)mm->context.vdso)
		return mm->task_size > U32_MAX ? CODE_VDSO : CODE_ANONYMOUS;
	if (unlikely(!file || is_vm_hugetlb_page((struct vm_area_struct *)vma)) &&
	    jfrprof_moved_text_origin(vma))
		return CODE_MOVED;
	/* A JIT that maps a file twice writes its code there: it is no object file. */
	if (!file || !S_ISREG(file_inode(file)->i_mode) || (vma->vm_flags & VM_SHARED))
		return CODE_ANONYMOUS;
	return CODE_FILE;
}

static u64 file_offset(const struct vm_area_struct *vma)
{
	return vma->vm_file ? (u64)vma->vm_pgoff << PAGE_SHIFT : 0;
}

const struct jfrprof_region *jfrprof_snapshot_find(const struct jfrprof_snapshot *snapshot,
						   unsigned long address)
{
	unsigned int low = 0, high = snapshot->nr_regions;

	while (low < high) {
		unsigned int middle = (low + high) / 2;
		const struct jfrprof_region *region = &snapshot->regions[middle];

		if (address < region->start)
			high = middle;
		else if (address >= region->end)
			low = middle + 1;
		else
			return region;
	}
	return NULL;
}

struct file *jfrprof_region_open_file(const struct jfrprof_region *region, struct mm_struct *mm)
{
	const struct vm_area_struct *vma = vma_lookup(mm, region->start);

	if (vma && region->file->moved.bytes)
		vma = jfrprof_moved_text_origin(vma);
	return vma && vma->vm_file && jfrprof_file_is(region->file, vma->vm_file) ? vma->vm_file :
										    NULL;
}

bool jfrprof_region_matches(const struct jfrprof_session *session,
			    const struct jfrprof_region *region, const struct vm_area_struct *vma)
{
	switch (code_kind(vma)) {
	case CODE_ANONYMOUS:
		return !region->file;
	case CODE_VDSO:
		return jfrprof_file_is_vdso(session, region->file) &&
		       region->start == vma->vm_start;
	case CODE_MOVED:
		return region->file && region->start == vma->vm_start &&
		       region->file->moved.bytes == vma->vm_end - vma->vm_start &&
		       jfrprof_region_open_file(region, vma->vm_mm);
	case CODE_FILE:
		return region->file && jfrprof_file_is(region->file, vma->vm_file) &&
		       region->start - region->offset == vma->vm_start - file_offset(vma);
	default:
		return false;
	}
}

/* exec_vm leaves out code that can be written to, as a JIT's mostly can. */
static bool has_all_writable_code(const struct jfrprof_snapshot *snapshot, struct mm_struct *mm)
{
	const vm_flags_t writable_code = VM_EXEC | VM_WRITE;
	struct vm_area_struct *vma;
	VMA_ITERATOR(iterator, mm, 0);

	for_each_vma(iterator, vma)
		if ((vma->vm_flags & writable_code) == writable_code &&
		    !(jfrprof_snapshot_find(snapshot, vma->vm_start) &&
		      jfrprof_snapshot_find(snapshot, vma->vm_end - 1)))
			return false;
	return true;
}

bool jfrprof_snapshot_is_current(const struct jfrprof_session *session,
				 const struct jfrprof_snapshot *snapshot, bool locked)
{
	unsigned int i;

	if (READ_ONCE(current->mm->exec_vm) != snapshot->exec_pages)
		return false;
	if (!locked || snapshot->nr_regions > ATOMIC_MAX_REGIONS)
		return true;
	for (i = 0; i < snapshot->nr_regions; i++) {
		const struct jfrprof_region *region = &snapshot->regions[i];
		const struct vm_area_struct *vma = vma_lookup(current->mm, region->start);

		if (!vma || !jfrprof_region_matches(session, region, vma))
			return false;
	}
	return snapshot->partial || current->mm->map_count > ATOMIC_MAX_VMAS ||
	       has_all_writable_code(snapshot, current->mm);
}

static void hold_file(struct jfrprof_session *session, const struct jfrprof_region *region,
		      struct mm_struct *mm, u64 now_ns)
{
	struct file *mapped;

	if (!region->file || rcu_access_pointer(region->file->table))
		return;
	mapped = jfrprof_region_open_file(region, mm);
	if (mapped)
		jfrprof_file_hold(session, region->file, mapped, now_ns);
}

static void hold_files(struct jfrprof_session *session, const struct jfrprof_snapshot *snapshot,
		       struct mm_struct *mm)
{
	const u64 now_ns = ktime_get_ns();
	unsigned int i;

	for (i = 0; i < snapshot->nr_regions; i++)
		hold_file(session, &snapshot->regions[i], mm, now_ns);
}

bool jfrprof_snapshot_is_held_whole(const struct jfrprof_snapshot *snapshot)
{
	return snapshot->nr_regions <= ATOMIC_MAX_REGIONS;
}

void jfrprof_snapshot_hold_for_walk(struct jfrprof_session *session,
				    const struct jfrprof_snapshot *snapshot, unsigned long address)
{
	const struct jfrprof_region *region;

	if (jfrprof_snapshot_is_held_whole(snapshot)) {
		hold_files(session, snapshot, current->mm);
		return;
	}
	region = jfrprof_snapshot_find(snapshot, address);
	if (region)
		hold_file(session, region, current->mm, ktime_get_ns());
}

static size_t snapshot_size(unsigned int capacity)
{
	return sizeof(struct jfrprof_snapshot) + capacity * sizeof(struct jfrprof_region);
}

/* Files come only with snapshots, so this bounds them too. @account is NULL for a spare. */
static bool within_budget(struct jfrprof_session *session, const atomic_long_t *account,
			  unsigned int capacity)
{
	return jfrprof_snapshot_fits_budget(
		atomic_long_read(&session->memory.usage.bytes[JFRPROF_MEMORY_MAPPINGS]),
		account ? atomic_long_read(account) : 0, snapshot_size(capacity));
}

static void charge_snapshot(struct jfrprof_snapshot *snapshot, atomic_long_t *account)
{
	snapshot->account = account;
	atomic_long_add(snapshot_size(snapshot->capacity), account);
}

static struct jfrprof_snapshot *alloc_snapshot(struct jfrprof_session *session,
					       unsigned int capacity)
{
	struct jfrprof_snapshot *snapshot = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_MAPPINGS,
							  snapshot_size(capacity), GFP_KERNEL);

	if (snapshot)
		snapshot->capacity = capacity;
	return snapshot;
}

static void free_snapshot(struct jfrprof_session *session, struct jfrprof_snapshot *snapshot)
{
	unsigned int i;

	for (i = 0; i < snapshot->nr_regions; i++)
		if (snapshot->regions[i].file)
			jfrprof_file_put(session, snapshot->regions[i].file);
	if (snapshot->account)
		atomic_long_sub(snapshot_size(snapshot->capacity), snapshot->account);
	jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, snapshot,
		     snapshot_size(snapshot->capacity));
}

static void retire_snapshot(struct jfrprof_session *session, struct jfrprof_snapshot *snapshot)
{
	llist_add(&snapshot->dead, &session->snapshots.dead);
	/* The last close frees the list itself, and must leave no irq_work behind. */
	if (!jfrprof_requests_closed(session))
		jfrprof_request(session, JFRPROF_REQUEST_REAP);
}

void jfrprof_snapshot_install(struct jfrprof_session *session, struct jfrprof_snapshot __rcu **slot,
			      struct jfrprof_snapshot *snapshot)
{
	struct jfrprof_snapshot *old = rcu_dereference_sched(*slot);

	lockdep_assert_held(&session->lock);
	if (snapshot && !snapshot->references++)
		snapshot->serial = ++session->snapshots.last_serial;
	rcu_assign_pointer(*slot, snapshot);
	if (old && !--old->references)
		retire_snapshot(session, old);
}

/* A MAPPINGS record is written whole, so it must be small beside a ring. */
static unsigned int max_regions(const struct jfrprof_session *session)
{
	return min_t(u32, MAX_REGIONS, session->ring_bytes / 4 / sizeof(struct jfrprof_mapping));
}

struct code_count {
	unsigned int files, anonymous;
};

static struct code_count count_code(struct mm_struct *mm)
{
	struct code_count count = {};
	struct vm_area_struct *vma;
	VMA_ITERATOR(iterator, mm, 0);

	for_each_vma(iterator, vma) {
		enum code_kind kind = code_kind(vma);

		count.anonymous += kind == CODE_ANONYMOUS;
		count.files += kind != CODE_NONE && kind != CODE_ANONYMOUS;
	}
	return count;
}

static bool fits_in_a_frame(struct vm_area_struct *vma, enum code_kind kind)
{
	const unsigned long max_pages = 1UL << (JFRPROF_FRAME_OFFSET_BITS - PAGE_SHIFT);
	const unsigned long first = kind == CODE_FILE ? vma->vm_pgoff : 0;

	return first < max_pages && vma_pages(vma) <= max_pages - first;
}

/* Without @spares interrupts are off, and @vma is the current task's. */
static struct jfrprof_file *get_code_file(struct jfrprof_session *session,
					  const struct vm_area_struct *vma, enum code_kind kind,
					  struct list_head *spares)
{
	struct jfrprof_moved_text moved = {};
	const struct vm_area_struct *origin = vma;

	if (kind == CODE_MOVED) {
		origin = jfrprof_moved_text_origin(vma);
		jfrprof_moved_text_describe(&moved, vma, origin, spares);
	}
	return jfrprof_file_get(session, origin->vm_file, &moved, spares);
}

/*
 * Takes up to @anonymous_room mappings without a file, so that a JIT's cannot crowd out the
 * libraries. Fails with EAGAIN when the spare files run out. Context: holds the mmap lock.
 */
static int fill_snapshot(struct jfrprof_session *session, struct jfrprof_snapshot *snapshot,
			 struct mm_struct *mm, unsigned int anonymous_room,
			 struct list_head *spares)
{
	struct vm_area_struct *vma;
	VMA_ITERATOR(iterator, mm, 0);

	snapshot->exec_pages = mm->exec_vm;
	for_each_vma(iterator, vma) {
		enum code_kind kind = code_kind(vma);
		struct jfrprof_file *file = NULL;

		if (kind == CODE_NONE)
			continue;
		if (snapshot->nr_regions == snapshot->capacity ||
		    (kind == CODE_ANONYMOUS && !anonymous_room) ||
		    ((kind == CODE_FILE || kind == CODE_MOVED) && !fits_in_a_frame(vma, kind))) {
			snapshot->partial = true;
			continue;
		}
		if (kind == CODE_ANONYMOUS)
			anonymous_room--;
		else
			file = get_code_file(session, vma, kind, spares);
		if (IS_ERR(file))
			return PTR_ERR(file);
		snapshot->has_generated_code |= !file;
		if (file && !READ_ONCE(file->account) &&
		    !cmpxchg(&file->account, NULL, snapshot->account))
			atomic_long_add(sizeof(*file), snapshot->account);
		snapshot->regions[snapshot->nr_regions++] =
			(struct jfrprof_region){ vma->vm_start, vma->vm_end,
						 kind == CODE_FILE ? file_offset(vma) : 0, file };
	}
	return 0;
}

/* Under the mmap lock still, so that snapshots are installed in the order of what they show. */
static void install_or_retire(struct jfrprof_session *session, struct jfrprof_snapshot __rcu **slot,
			      struct jfrprof_snapshot *snapshot, int err)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&session->lock, flags);
	if (err)
		retire_snapshot(session, snapshot);
	else
		jfrprof_snapshot_install(session, slot, snapshot);
	raw_spin_unlock_irqrestore(&session->lock, flags);
	if (!err)
		jfrprof_count(session, SNAPSHOTS, 1);
}

static struct jfrprof_snapshot *take_spare(struct jfrprof_session *session)
{
	struct jfrprof_snapshot *snapshot;

	raw_spin_lock(&session->lock);
	snapshot = list_first_entry_or_null(&session->snapshots.spares, typeof(*snapshot), spare);
	if (snapshot) {
		list_del(&snapshot->spare);
		session->snapshots.nr_spares--;
	}
	raw_spin_unlock(&session->lock);
	jfrprof_request(session, JFRPROF_REQUEST_REFRESH);
	return snapshot;
}

bool jfrprof_snapshot_rebuild_atomic(struct jfrprof_session *session, struct mm_struct *mm,
				     atomic_long_t *account, struct jfrprof_snapshot __rcu **slot)
{
	struct jfrprof_snapshot *snapshot;
	struct code_count count;
	int err;

	if (mm->map_count > ATOMIC_MAX_VMAS || !within_budget(session, account, ATOMIC_MAX_REGIONS))
		return false;
	count = count_code(mm);
	if (count.files + count.anonymous > ATOMIC_MAX_REGIONS)
		return false;
	snapshot = take_spare(session);
	if (!snapshot)
		return false;
	charge_snapshot(snapshot, account);
	err = fill_snapshot(session, snapshot, mm, count.anonymous, NULL);
	install_or_retire(session, slot, snapshot, err);
	return !err;
}

/*
 * The mmap lock is only tried, since a target can hold it for ever, and is not held while
 * allocating, which could keep the target waiting on reclaim.
 */
static int rebuild_live(struct jfrprof_session *session, struct mm_struct *mm,
			atomic_long_t *account, struct jfrprof_snapshot __rcu **slot)
{
	const unsigned int limit = max_regions(session);
	struct jfrprof_snapshot *snapshot;
	struct code_count count;
	unsigned int capacity;
	LIST_HEAD(spares);
	int err;

	if (!mmap_read_trylock(mm))
		return -EBUSY;
	count = count_code(mm);
	mmap_read_unlock(mm);

	/* With some slack for what is mapped meanwhile. */
	capacity = min(count.files + count.anonymous + 8, limit);
	snapshot = within_budget(session, account, capacity) ? alloc_snapshot(session, capacity) :
							       NULL;
	if (!snapshot)
		return -ENOMEM;
	charge_snapshot(snapshot, account);
	err = jfrprof_files_alloc_spares(session, &spares, min(count.files + 8, limit));
	if (!err && !mmap_read_trylock(mm))
		err = -EBUSY;
	if (err) {
		free_snapshot(session, snapshot);
		goto out_free_spares;
	}
	err = fill_snapshot(session, snapshot, mm, capacity - min(count.files, capacity), &spares);
	/* More was mapped meanwhile than the slack allows for: EBUSY has the caller try again. */
	if (err == -EAGAIN || (!err && snapshot->nr_regions == capacity && capacity < limit))
		err = -EBUSY;
	/* Only a pending stack brings the worker here, and that may lead into any of the files. */
	if (!err)
		hold_files(session, snapshot, mm);
	install_or_retire(session, slot, snapshot, err);
	mmap_read_unlock(mm);
out_free_spares:
	jfrprof_files_free_spares(session, &spares);
	return err;
}

int jfrprof_snapshot_rebuild(struct jfrprof_session *session, struct mm_struct *mm,
			     atomic_long_t *account, struct jfrprof_snapshot __rcu **slot)
{
	int err;

	if (!mmget_not_zero(mm))
		return -ESRCH;
	err = rebuild_live(session, mm, account, slot);
	/* If the process has exited meanwhile, tearing it down is not our worker's job. */
	mmput_async(mm);
	return err;
}

void jfrprof_spares_refill(struct jfrprof_session *session)
{
	while (READ_ONCE(session->snapshots.nr_spares) < NR_SPARE_SNAPSHOTS &&
	       within_budget(session, NULL, ATOMIC_MAX_REGIONS)) {
		struct jfrprof_snapshot *snapshot = alloc_snapshot(session, ATOMIC_MAX_REGIONS);

		if (!snapshot)
			break;
		raw_spin_lock_irq(&session->lock);
		list_add(&snapshot->spare, &session->snapshots.spares);
		session->snapshots.nr_spares++;
		raw_spin_unlock_irq(&session->lock);
	}
	jfrprof_files_refill(session, 2 * ATOMIC_MAX_REGIONS);
}

struct llist_node *jfrprof_snapshots_take_dead(struct jfrprof_session *session)
{
	return llist_del_all(&session->snapshots.dead);
}

void jfrprof_snapshots_free(struct jfrprof_session *session, struct llist_node *dead)
{
	struct jfrprof_snapshot *snapshot, *next;

	llist_for_each_entry_safe(snapshot, next, dead, dead) {
		free_snapshot(session, snapshot);
		cond_resched();
	}
}

void jfrprof_snapshots_init(struct jfrprof_session *session)
{
	INIT_LIST_HEAD(&session->snapshots.spares);
}

void jfrprof_snapshots_destroy(struct jfrprof_session *session)
{
	struct jfrprof_snapshot *snapshot, *next;

	jfrprof_snapshots_free(session, jfrprof_snapshots_take_dead(session));
	list_for_each_entry_safe(snapshot, next, &session->snapshots.spares, spare)
		free_snapshot(session, snapshot);
}
