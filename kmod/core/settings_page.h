/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one page that every emitter can watch. */
#ifndef JFRPROF_KMOD_CORE_SETTINGS_PAGE_H
#define JFRPROF_KMOD_CORE_SETTINGS_PAGE_H

#include <linux/mm_types.h>

int jfrprof_settings_init(void);
void jfrprof_settings_exit(void);
int jfrprof_settings_map(struct vm_area_struct *vma);
/* Read the generation before the settings that it stands for. */
u32 jfrprof_settings_generation(void);
/* Call it after a change has reached every CPU. Context: a task. */
void jfrprof_settings_changed(void);

#endif
