/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_PYTHON_BUILT_INS_H
#define JFRPROF_SYMBOLS_PYTHON_BUILT_INS_H

#include "symbols/elf/elf_contents.h"

typedef void built_in_fn(void *context, uint64_t address, const char *name);

/* A stripped CPython still has the names by which Python code calls its C functions. */
void python_for_each_built_in(const struct elf_file *file, built_in_fn *visit, void *context);

#endif
