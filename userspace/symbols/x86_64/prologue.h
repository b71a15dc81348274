/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the first instructions of a function say about its frame. */
#ifndef JFRPROF_SYMBOLS_X86_64_PROLOGUE_H
#define JFRPROF_SYMBOLS_X86_64_PROLOGUE_H

#include "symbols/elf/elf_contents.h"

/*
 * Assembly such as OpenSSL's bn_gather5 has CFI that says nothing, though it starts by making a
 * frame. Small functions are not checked: there are too many to read.
 */
bool prologue_belies_empty_cfi(const struct elf_file *file, struct code_range range);

#endif
