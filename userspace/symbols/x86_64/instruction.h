/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one machine instruction does to the stack and to the flow of control. */
#ifndef JFRPROF_SYMBOLS_X86_64_INSTRUCTION_H
#define JFRPROF_SYMBOLS_X86_64_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INSTRUCTION_NO_REGISTER 0xff

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING,
	INSTRUCTION_PUSH,	/* reg */
	INSTRUCTION_POP,	/* reg */
	INSTRUCTION_ADD_TO_SP,	/* sp += amount */
	INSTRUCTION_SP_FROM_BP, /* sp = bp + amount */
	INSTRUCTION_SET_SP,	/* in any other way; sp = reg + amount, if reg is not sp */
	INSTRUCTION_BP_FROM_SP, /* bp = sp + amount */
	INSTRUCTION_COPY_SP,	/* reg = sp + amount, for the two that gcc keeps a CFA in */
	INSTRUCTION_CLEAR_BP,
	INSTRUCTION_LEAVE,
	INSTRUCTION_SET_AX, /* to amount */
	INSTRUCTION_SYSCALL,
	/* The next four lead `amount` bytes past the next instruction, if is_relative. */
	INSTRUCTION_ADDRESS, /* is computed, as of a function whose pointer is taken */
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH,
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP,
};

struct instruction {
	enum instruction_kind kind;
	uint8_t length;
	uint8_t reg; /* by its DWARF number; for a call, what holds the pointer or its address */
	bool is_relative;
	uint16_t written; /* a bit for each general register */
	int64_t amount;
};

/* Where an instruction's constants are. The bytes before them settle everything but its amount. */
struct instruction_layout {
	uint8_t head_size; /* prefixes, opcode and the choice of operands */
	uint8_t amount_offset;
	uint8_t amount_size; /* an amount has 1 or 4 bytes; any other size stands for 0 */
	bool is_negated;
};

/* Returns false for bytes that are not an instruction of a user program. */
bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction);

/* The same, and tells its layout. */
bool instruction_dissect(const uint8_t *code, size_t size, struct instruction *instruction,
			 struct instruction_layout *layout);

/* @code is an instruction that has @layout. */
static inline int64_t instruction_amount(const uint8_t *code, struct instruction_layout layout)
{
	int64_t amount = 0;
	int32_t wide;

	if (layout.amount_size == 1) {
		amount = (int8_t)code[layout.amount_offset];
	} else if (layout.amount_size == sizeof(wide)) {
		memcpy(&wide, code + layout.amount_offset, sizeof(wide));
		amount = wide;
	}
	return layout.is_negated ? -amount : amount;
}

/* Up to the first return or jump that no earlier branch leads past; 0 if there is none. */
size_t instruction_run_length(const uint8_t *code, size_t size);

#endif
