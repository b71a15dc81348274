// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * No tracepoint follows a fault, and a perf counter that does costs several times as much. So a
 * record names the watched pages that the fault may bring, and the reader checks them afterwards.
 */
#include <linux/sizes.h>

#include "arch/x86_64/faults.h"
#include "arch/x86_64/machine.h"
#include "events/faults.h"
#include "stack/event_with_stack.h"
#include "track/resident.h"
#include "track/space.h"

/* The kernel's fault_around_bytes: a read of a file maps what is cached of this much. */
#define FAULT_AROUND_BYTES SZ_64K

#define FAULT_KIND(part)                                                                   \
	{                                                                                  \
		.type = JFRPROF_RECORD_FAULT, .size = sizeof(struct jfrprof_fault_record), \
		.fill = JFRPROF_FILL_EMITTED, .kernel_part = part,                         \
		.lost = JFRPROF_COUNT_FAULTS_LOST,                                         \
	}

static const struct jfrprof_event_kind user_fault_kind = FAULT_KIND(JFRPROF_KERNEL_PART_NONE);
static const struct jfrprof_event_kind kernel_fault_kind =
	FAULT_KIND(JFRPROF_KERNEL_PART_INTERRUPTED);

/* The addresses that a fault may make resident. */
struct reach {
	unsigned long start, end;
	bool copies_file_page; /* it makes an anonymous page of one that may be there already */
};

static struct reach aligned_reach(unsigned long address, unsigned long size)
{
	return (struct reach){ ALIGN_DOWN(address, size), ALIGN_DOWN(address, size) + size };
}

static struct reach reach_in(const struct jfrprof_faults *faults, struct vm_area_struct *vma,
			     unsigned long address, bool is_write)
{
	const struct reach huge = aligned_reach(address, PMD_SIZE), none = {};
	struct reach reach = aligned_reach(address, READ_ONCE(faults->reach_bytes[is_write]));

	if (!vma || (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_HUGETLB)) ||
	    !(vma->vm_flags & (is_write ? VM_WRITE : VM_ACCESS_FLAGS)))
		return none;
	if (address < vma->vm_start)
		return vma->vm_flags & VM_GROWSDOWN ? aligned_reach(address, PAGE_SIZE) : none;
	if (IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && !(vma->vm_flags & VM_NOHUGEPAGE) &&
	    huge.start >= vma->vm_start && huge.end <= vma->vm_end &&
	    !jfrprof_in_small_page_table(current->mm, address))
		return huge;
	/* A read of untouched memory maps the page of zeros, which is nobody's. */
	if (vma_is_anonymous(vma) && !is_write)
		return none;
	if (!vma_is_anonymous(vma) && is_write && !(vma->vm_flags & VM_SHARED)) {
		reach = aligned_reach(address, PAGE_SIZE);
		reach.copies_file_page = true;
	}
	reach.start = max(reach.start, vma->vm_start);
	reach.end = min(reach.end, vma->vm_end);
	return reach;
}

/* While the mappings are being changed, take the most that any could give. */
static struct reach reach_of(const struct jfrprof_faults *faults, unsigned long address,
			     bool is_write)
{
	struct mm_struct *mm = current->mm;
	struct reach reach;

	if (mmap_read_trylock(mm)) {
		reach = reach_in(faults, find_vma(mm, address), address, is_write);
		mmap_read_unlock(mm);
		return reach;
	}
	if (!jfrprof_in_small_page_table(mm, address))
		return aligned_reach(address, PMD_SIZE);
	return aligned_reach(address, READ_ONCE(faults->reach_bytes[is_write]));
}

static bool may_bring(const struct reach *reach, unsigned long page)
{
	enum jfrprof_page_state state;

	if (page < reach->start || page >= reach->end)
		return false;
	state = jfrprof_page_state(current->mm, page);
	return state == JFRPROF_PAGE_ABSENT ||
	       (reach->copies_file_page &&
		(state == JFRPROF_PAGE_FILE || state == JFRPROF_PAGE_SHARED));
}

/* Puts the run from the first watched page that the fault may bring to the last in @record. */
static bool find_pages(const struct reach *reach, u64 space_id, struct jfrprof_fault_record *record)
{
	const u32 bits = record->interval_bits;
	unsigned long first = reach->start >> bits, last = (reach->end - 1) >> bits;

	if (!reach->end)
		return false;
	while (!may_bring(reach, jfrprof_watched_page(space_id, first << bits, bits)))
		if (first++ == last)
			return false;
	while (last > first &&
	       !may_bring(reach, jfrprof_watched_page(space_id, last << bits, bits)))
		last--;
	record->address = jfrprof_watched_page(space_id, first << bits, bits);
	record->nr_pages = last - first + 1;
	return true;
}

static noinline void consider_fault(struct jfrprof_session *session, unsigned long address,
				    unsigned long error_code)
{
	struct jfrprof_fault_record record = { .interval_bits =
						       READ_ONCE(session->faults.interval_bits) };
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_thread *thread = cpu->running;
	struct jfrprof_space *space = rcu_dereference_sched(thread->space);
	struct reach reach;
	u64 now;

	lockdep_assert_irqs_disabled();
	/* During exec the thread has its new memory before it has its new space. */
	if (!space || space->mm != current->mm || !jfrprof_target_still_covers_current(session))
		return;
	reach = reach_of(&session->faults, address, jfrprof_fault_is_write(error_code));
	if (!find_pages(&reach, space->id, &record))
		return;
	now = ktime_get_ns();
	if (thread->last_fault.address) {
		record.previous_address = thread->last_fault.address;
		record.previous_nr_pages = thread->last_fault.nr_pages;
		record.previous_state = jfrprof_page_state(space->mm, record.previous_address);
	}
	record.resident = jfrprof_resident_of(space->mm);
	record.at_start = space->resident_at_start;
	if (jfrprof_event_write(cpu,
				jfrprof_fault_is_from_user(error_code) ? &user_fault_kind :
									 &kernel_fault_kind,
				&record, 0, record.nr_pages, &now)) {
		thread->last_fault.address = record.address;
		thread->last_fault.nr_pages = record.nr_pages;
	}
}

/* Whether the fault surely brings no watched page. This is jfrprof_watched_page() with no shift. */
static __always_inline bool is_plain(const struct jfrprof_session *session,
				     const struct jfrprof_thread *thread, unsigned long address,
				     unsigned long error_code)
{
	const struct jfrprof_faults *faults = &session->faults;
	u64 watched;

	if (!jfrprof_known_to_be_split(&thread->last_fault.huge_table, address))
		return false;
	watched =
		(address & faults->span_mask) * faults->span_factor + thread->last_fault.space_term;
	return (watched ^ address * faults->place_factor) &
	       faults->far_bits[jfrprof_fault_write_index(error_code)];
}

/* This and the next take the arguments of a probe, which can then jump to them at no cost. */
static noinline __noclone void look_closer(struct jfrprof_session *session, unsigned long address,
					   struct pt_regs *regs, unsigned long error_code)
{
	struct jfrprof_thread *thread = this_cpu_read(session->cpus->running);

	if (address >= TASK_SIZE_MAX)
		return;
	thread->last_fault.space_term = thread->identity.space_id * JFRPROF_GOLDEN_RATIO;
	if (!jfrprof_huge_table_find(&thread->last_fault.huge_table, address) ||
	    !is_plain(session, thread, address, error_code))
		consider_fault(session, address, error_code);
}

/* Leaves out the faults that will not be handled, and with them those of our own walks. */
static noinline __noclone void look_closer_if_handled(struct jfrprof_session *session,
						      unsigned long address, struct pt_regs *regs,
						      unsigned long error_code)
{
	if (current->mm && !(current->flags & PF_KTHREAD) && !pagefault_disabled() && in_task() &&
	    jfrprof_fault_had_interrupts_on(regs))
		look_closer(session, address, regs, error_code);
}

/* Every fault on the machine pays for one of these two, so they do nothing but look. */
void jfrprof_on_user_fault(void *data, unsigned long address, struct pt_regs *regs,
			   unsigned long error_code)
{
	struct jfrprof_session *session = data;
	const struct jfrprof_thread *thread = this_cpu_read(session->cpus->running);

	if (thread && unlikely(!is_plain(session, thread, address, error_code)))
		look_closer(session, address, regs, error_code);
}

void jfrprof_on_kernel_fault(void *data, unsigned long address, struct pt_regs *regs,
			     unsigned long error_code)
{
	struct jfrprof_session *session = data;
	const struct jfrprof_thread *thread = this_cpu_read(session->cpus->running);

	/* In exec and exit, a thread runs on without the memory that it had. */
	if (thread && unlikely(thread->last_fault.huge_table.mm != current->mm ||
			       !is_plain(session, thread, address, error_code)))
		look_closer_if_handled(session, address, regs, error_code);
}

int jfrprof_faults_check_config(const struct jfrprof_config *config)
{
	const u64 interval = config->resident_interval_bytes, folio = config->largest_folio_bytes;

	if ((interval & (interval - 1)) || (folio & (folio - 1)) || folio >= PMD_SIZE)
		return -EINVAL;
	if (interval &&
	    (interval < JFRPROF_MIN_RESIDENT_INTERVAL || interval > JFRPROF_MAX_RESIDENT_INTERVAL))
		return -ERANGE;
	return 0;
}

void jfrprof_faults_configure(struct jfrprof_session *session, const struct jfrprof_config *config)
{
	const u64 interval = config->resident_interval_bytes;
	struct jfrprof_faults *faults = &session->faults;
	int bits, is_write;

	/* A probe that has just been removed may still run, and needs an interval. */
	if (!interval)
		return;
	bits = ilog2(interval);
	WRITE_ONCE(faults->interval_bits, bits);
	WRITE_ONCE(faults->span_mask, -interval);
	WRITE_ONCE(faults->span_factor, JFRPROF_GOLDEN_RATIO >> bits);
	WRITE_ONCE(faults->place_factor, BIT_ULL(64 - bits));
	for (is_write = 0; is_write < 2; is_write++) {
		const u64 reach = max_t(u64, is_write ? PAGE_SIZE : FAULT_AROUND_BYTES,
					config->largest_folio_bytes);

		WRITE_ONCE(faults->reach_bytes[is_write], reach);
		WRITE_ONCE(faults->far_bits[is_write * JFRPROF_WRITE_INDEX], -reach << (64 - bits));
	}
}
