// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/delay.h>
#include <linux/oom.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "arch/x86_64/machine.h"
#include "core/argument.h"
#include "track/resident.h"
#include "track/space.h"

/* Pages for each hold of the mmap lock, during which interrupts are off. */
#define BATCH_SIZE 32
#define MAX_NAPS 32
#define NAP_US 100

/* Returns it with a reference to its memory, or NULL. */
static struct mm_struct *get_memory(struct jfrprof_session *session,
				    struct jfrprof_check_pages *request)
{
	const struct jfrprof_space *space;
	struct mm_struct *mm = NULL;

	rcu_read_lock();
	space = jfrprof_space_with_id(session, request->space_id);
	if (space && mmget_not_zero(space->mm)) {
		mm = space->mm;
		request->out_at_start = space->resident_at_start;
	}
	rcu_read_unlock();
	return mm;
}

/*
 * The mmap lock keeps the page tables of a mapping, but munmap() frees those of a removed one under
 * the read lock. Interrupts are off, so that the target cannot wait for a preempted reader.
 */
static bool try_batch(struct mm_struct *mm, const u64 *addresses, u8 *states, u32 count)
{
	bool locked;
	u32 i;

	local_irq_disable();
	locked = mmap_read_trylock(mm);
	for (i = 0; locked && i < count; i++) {
		struct vm_area_struct *vma = vma_lookup(mm, addresses[i]);

		states[i] = vma && !(vma->vm_flags & VM_HUGETLB) ?
				    jfrprof_page_state(mm, addresses[i]) :
				    JFRPROF_PAGE_ABSENT;
	}
	if (locked)
		mmap_read_unlock(mm);
	local_irq_enable();
	return locked;
}

static int check_all(struct mm_struct *mm, const struct jfrprof_check_pages *request)
{
	const u64 __user *from = u64_to_user_ptr(request->addresses);
	u8 __user *to = u64_to_user_ptr(request->states);
	unsigned int naps = request->flags & JFRPROF_CHECK_INSIST ? MAX_NAPS : 0;
	u32 done, count;

	for (done = 0; done < request->nr_pages; done += count) {
		u8 states[BATCH_SIZE] = { JFRPROF_PAGE_UNKNOWN };
		u64 addresses[BATCH_SIZE];

		count = min_t(u32, request->nr_pages - done, BATCH_SIZE);
		if (copy_from_user(addresses, from + done, count * sizeof(*addresses)))
			return -EFAULT;
		for (; !try_batch(mm, addresses, states, count) && naps; naps--)
			usleep_range(NAP_US, 2 * NAP_US);
		if (copy_to_user(to + done, states, count))
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		/* Only our reference is left, and it holds up the freeing of the memory. */
		if (atomic_read(&mm->mm_users) == 1)
			return -ESRCH;
		cond_resched();
	}
	return 0;
}

int jfrprof_check_pages(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_check_pages request;
	struct mm_struct *mm;
	int err = jfrprof_argument_read(&request, JFRPROF_CHECK_INSIST, argument);

	if (err || request.reserved)
		return err ?: -EINVAL;
	mm = get_memory(session, &request);
	if (!mm)
		return -ESRCH;
	err = check_all(mm, &request);
	request.out_resident = jfrprof_resident_of(mm);
	/* The OOM reaper sets this mark before it takes a victim's pages. */
	if (!err && check_stable_address_space(mm))
		err = -ESRCH;
	/* If the process has exited meanwhile, tearing it down is not the reader's job. */
	mmput_async(mm);
	return err ?: jfrprof_argument_write(&request, argument);
}
