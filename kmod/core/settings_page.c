// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/spinlock.h>

#include "core/compat.h"
#include "core/settings_page.h"
#include "uapi/jfrprof_emit.h"

static struct jfrprof_settings_page *settings;
static DEFINE_SPINLOCK(generation_lock);

int jfrprof_settings_init(void)
{
	settings = (void *)get_zeroed_page(GFP_KERNEL);
	if (!settings)
		return -ENOMEM;
	settings->generation = 1;
	return 0;
}

void jfrprof_settings_exit(void)
{
	free_page((unsigned long)settings);
}

int jfrprof_settings_map(struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;
	/* Neither mprotect() nor a debugger can then write to it. */
	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(settings));
}

u32 jfrprof_settings_generation(void)
{
	/* Pairs with the release below. */
	return smp_load_acquire(&settings->generation);
}

void jfrprof_settings_changed(void)
{
	spin_lock(&generation_lock);
	/* The change first. Pairs with the acquire above. */
	smp_store_release(&settings->generation, settings->generation + 1 ?: 1);
	spin_unlock(&generation_lock);
}
