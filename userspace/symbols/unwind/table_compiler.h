/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a file's unwind table. */
#ifndef JFRPROF_SYMBOLS_UNWIND_TABLE_COMPILER_H
#define JFRPROF_SYMBOLS_UNWIND_TABLE_COMPILER_H

#include "symbols/elf/debug_file.h"
#include "symbols/unwind/unwind_table.h"

/*
 * Every file gets a table: what is damaged or past a limit has no rule, and a file that is not
 * ELF is walked by frame pointer. @origin may be NULL. Returns 0 or -ENOMEM.
 */
int unwind_table_compile(struct elf_file *file, const struct file_origin *origin,
			 struct unwind_table **table);

#endif
