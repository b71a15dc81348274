/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Remembers what the decoder said, which takes it ten times as long as a look-up. Most
 * instructions differ from an earlier one only in their constants.
 */
#ifndef JFRPROF_SYMBOLS_X86_64_INSTRUCTION_CACHE_H
#define JFRPROF_SYMBOLS_X86_64_INSTRUCTION_CACHE_H

#include "symbols/x86_64/instruction.h"

struct instruction_cache;

/* Sized for @code_bytes of code. NULL when out of memory. */
struct instruction_cache *instruction_cache_create(size_t code_bytes);
void instruction_cache_free(struct instruction_cache *cache);

/* Returns false unless an instruction like the one at @code has been added. */
bool instruction_cache_find(const struct instruction_cache *cache, const uint8_t *code, size_t size,
			    struct instruction *instruction);

/* Does what instruction_decode() does, and remembers the result. */
bool instruction_cache_add(struct instruction_cache *cache, const uint8_t *code, size_t size,
			   struct instruction *instruction);

#endif
