/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one machine instruction does to the stack and to the flow of control. */
#ifndef JFRPROF_SYMBOLS_X86_64_INSTRUCTION_H
#define JFRPROF_SYMBOLS_X86_64_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INSTRUCTION_NO_REGISTER 0xff

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING,
	INSTRUCTION_PUSH,	/* reg */
	INSTRUCTION_POP,	/* reg */
	INSTRUCTION_ADD_TO_SP,	/* sp += amount */
	INSTRUCTION_SP_FROM_BP, /* sp = bp + amount */
	INSTRUCTION_SET_SP,	/* in any other way */
	INSTRUCTION_BP_FROM_SP, /* bp = sp + amount */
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
	uint8_t reg; /* by its DWARF number */
	bool is_relative;
	uint16_t written; /* a bit for each general register */
	int64_t amount;
};

/* Returns false for bytes that are not an instruction of a user program. */
bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction);

/* Up to the first return or jump that no earlier branch leads past; 0 if there is none. */
size_t instruction_run_length(const uint8_t *code, size_t size);

/* A test that is far cheaper than decoding, and never wrong when it says no. */
bool instruction_may_be_indirect_jump(const uint8_t *code, size_t size);

#endif
