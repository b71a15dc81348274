/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives rules to any amount of undescribed code, with only a window of it in memory at a time. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_WINDOWS_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_WINDOWS_H

#include "symbols/unwind/table_builder.h"

/* @gaps rise and do not overlap, and there is at least one. */
void code_windows_add_rules(struct table_builder *builder, const struct elf_file *file,
			    const struct code_range *gaps, size_t nr_gaps);

#endif
