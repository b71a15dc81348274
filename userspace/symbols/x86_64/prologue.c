// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/prologue.h"

#include "symbols/x86_64/instruction.h"

#define MIN_CHECKED_FUNCTION_BYTES 192
#define PROLOGUE_BYTES 16

bool prologue_belies_empty_cfi(const struct elf_file *file, struct code_range range)
{
	struct instruction instruction;
	uint8_t code[PROLOGUE_BYTES];

	if (range.end - range.start < MIN_CHECKED_FUNCTION_BYTES ||
	    !elf_read(file, range.start, code, sizeof(code)))
		return false;
	for (size_t at = 0; instruction_decode(code + at, sizeof(code) - at, &instruction);) {
		if (instruction.kind == INSTRUCTION_PUSH ||
		    instruction.kind == INSTRUCTION_ADD_TO_SP)
			return true;
		at += instruction.length;
	}
	return false;
}
