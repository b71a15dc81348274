/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of a CPython code object. They are the target's, and may hold anything. */
#ifndef JFRPROF_SYMBOLS_PYTHON_CODE_OBJECT_H
#define JFRPROF_SYMBOLS_PYTHON_CODE_OBJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PYTHON_INSTRUCTION_BYTES 2

/*
 * Spells characters of @width bytes as UTF-8 in @text, which has room for 2 * @size + 1 bytes.
 * Returns false if they make no name.
 */
bool python_string_decode(const uint8_t *characters, size_t size, unsigned int width, char *text);

/* By co_linetable. 0 for an instruction that has no line, or that the table does not reach. */
uint32_t python_line_of(const uint8_t *table, size_t size, uint32_t first_line,
			uint32_t instruction);

#endif
