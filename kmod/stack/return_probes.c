// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>

#include "stack/return_probes.h"

#ifdef CONFIG_UPROBES
/*
 * The task frees entries of its list before it unlinks them, and we may have interrupted it just
 * there, or be looking from another CPU. So no pointer is trusted: it must lie in the direct map of
 * RAM, it is read without faulting, and the walk is bounded. An entry counts only if it names the
 * very slot that holds a trampoline.
 */
#define peek(to, pointer, field)     \
	(virt_addr_valid(pointer) && \
	 !copy_from_kernel_nofault(to, &(pointer)->field, sizeof(*(to))))

/* The trampoline is the first byte of the [uprobes] mapping. */
static bool may_be_trampoline(u64 address)
{
	return address && PAGE_ALIGNED(address);
}

void jfrprof_restore_probed_copy(const struct task_struct *task, u64 *words, unsigned long address,
				 unsigned long length)
{
	const struct uprobe_task *state = READ_ONCE(task->utask);
	const struct return_instance *entry;
	unsigned long slot, original;
	int depth;

	if (!state || !peek(&entry, state, return_instances))
		return;
	/* Newest first, so an entry that longjmp() has left behind finds its slot restored already. */
	for (depth = 0; entry && depth < MAX_URETPROBE_DEPTH; depth++) {
		if (!peek(&slot, entry, stack) || !peek(&original, entry, orig_ret_vaddr) ||
		    !peek(&entry, entry, next))
			return;
		slot -= address;
		if (slot < length && IS_ALIGNED(slot, sizeof(u64)) && original < TASK_SIZE_MAX &&
		    may_be_trampoline(words[slot / sizeof(u64)]))
			words[slot / sizeof(u64)] = original;
	}
}

bool jfrprof_restore_probed_ip(const struct task_struct *task, struct jfrprof_registers *registers)
{
	const u64 found = registers->ip;

	if ((registers->flags & JFRPROF_REGS_EXACT_IP) || !may_be_trampoline(found))
		return false;
	jfrprof_restore_probed_copy(task, &registers->ip,
				    registers->gpr[JFRPROF_REG_SP] - sizeof(u64), sizeof(u64));
	return registers->ip != found;
}
#endif
