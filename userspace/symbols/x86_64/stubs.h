/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rules for the fixed pieces of code that linkers and C libraries write without any CFI. */
#ifndef JFRPROF_SYMBOLS_X86_64_STUBS_H
#define JFRPROF_SYMBOLS_X86_64_STUBS_H

#include "symbols/unwind/table_builder.h"

/* @plt is a run of whole PLT entries. */
void stubs_patch_plt(struct table_builder *builder, const struct code_gap *plt);

/* Looks in @gap for the code that signal handlers and the first functions of fibers return to. */
void stubs_patch_returns(struct table_builder *builder, const struct code_gap *gap);

/* glibc's __start_context has CFI, but none that says that the stack ends there. */
void stubs_patch_context_start(struct table_builder *builder, const struct elf_file *file,
			       struct code_range function);

#endif
