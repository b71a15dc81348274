// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The doorbell's page is never mapped for a ring: the handler does the instruction's work and
 * steps over it, so threads ring at once and nothing has to be armed again. The handler runs under
 * the mapping's lock or the mmap lock, so it takes no fault of its own, and the walk only tries
 * the mmap lock, as it does everywhere.
 */
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "arch/x86_64/doorbell.h"
#include "core/compat.h"
#include "core/listener.h"
#include "events/doorbell.h"
#include "events/library_calls.h"
#include "uapi/jfrprof_emit.h"

enum {
	SETTINGS_PAGE,
	DOORBELL_PAGE,
	NR_PAGES
};

static bool is_jammed(const struct jfrprof_listener *listener)
{
	return atomic_read(&listener->traits) & JFRPROF_THREAD_JAMMED;
}

static long answer_ring(struct jfrprof_listener *listener, const struct jfrprof_doorbell_call *call)
{
	long result;

	if (call->command == JFRPROF_DOORBELL_CLOCK)
		return jfrprof_caller_clock_ns();
	pagefault_disable();
	result = jfrprof_library_call(call->command, call->argument);
	pagefault_enable();
	/* A jam just now may have been too early to cover this block. Pairs with jam(). */
	smp_mb();
	if (is_jammed(listener))
		jfrprof_emit_jam();
	return result;
}

/* A read that is no ring can only be finished by mapping a page, after which no ring faults. */
static void jam(struct jfrprof_listener *listener)
{
	/* A full barrier before the report. Pairs with the one in answer_ring(). */
	atomic_fetch_or(JFRPROF_THREAD_JAMMED, &listener->traits);
	jfrprof_emit_jam();
	jfrprof_listener_notify(listener);
}

static vm_fault_t handle_fault(struct vm_fault *vmf)
{
	struct jfrprof_listener *listener = vmf->vma->vm_private_data;
	struct jfrprof_doorbell_call call;

	if (vmf->pgoff == DOORBELL_PAGE) {
		/* The kernel or a device is reading. A system call then fails with EFAULT. */
		if ((vmf->flags & (FAULT_FLAG_USER | FAULT_FLAG_REMOTE)) != FAULT_FLAG_USER)
			return VM_FAULT_SIGBUS;
		if (!is_jammed(listener) && jfrprof_doorbell_read(vmf->address, &call)) {
			jfrprof_doorbell_finish(answer_ring(listener, &call));
			return VM_FAULT_NOPAGE;
		}
		jam(listener);
	}
	vmf->page = jfrprof_listener_get_page(listener);
	return vmf->page ? 0 : VM_FAULT_OOM;
}

/* Without this hook the kernel would take the mmap lock, and a ring would wait for each mmap(). */
static vm_fault_t map_no_neighbours(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}

/* A fork has copied the mapping into another address space, or it has been split or moved. */
static void open_copy(struct vm_area_struct *vma)
{
	vma->vm_private_data = jfrprof_listener_get(vma->vm_mm, vma->vm_private_data);
}

static void close_mapping(struct vm_area_struct *vma)
{
	jfrprof_listener_put(vma->vm_private_data);
}

static const struct vm_operations_struct operations = {
	.open = open_copy,
	.close = close_mapping,
	.fault = handle_fault,
	.map_pages = map_no_neighbours,
};

int jfrprof_doorbell_map(struct vm_area_struct *vma)
{
	if (vma_pages(vma) != NR_PAGES)
		return -EINVAL;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;
	/* Nothing can write to it, so fork() copies no page table entry and a child faults afresh. */
	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	/* VM_IO turns away debuggers, process_vm_readv() and mlock() before they fault. */
	vm_flags_set(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	/* Programs that parse their own maps would take the real offset for a negative number. */
	vma->vm_pgoff = SETTINGS_PAGE;
	vma->vm_private_data = jfrprof_listener_get(vma->vm_mm, NULL);
	vma->vm_ops = &operations;
	return 0;
}
