/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* Splits an instruction into its fields. The kernel exports no decoder, and cannot link Zydis. */
#ifndef _UAPI_JFRPROF_X86_64_DECODER_H
#define _UAPI_JFRPROF_X86_64_DECODER_H

#include "code_reader.h"

#define JFRPROF_MAX_INSTRUCTION_LENGTH 15
#define JFRPROF_OPCODE_TWO_BYTE 0x0f00 /* with the second byte in its low bits */
#define JFRPROF_OPCODE_VECTOR 0xffff   /* every longer one; none of them moves sp */
#define JFRPROF_NO_REGISTER 0xff
/* Registers as instructions number them. */
#define JFRPROF_ENCODED_SP 4
#define JFRPROF_ENCODED_BP 5

struct jfrprof_instruction {
	__u64 next; /* the address after it */
	__u16 opcode;
	__u8 rex;
	__u8 extension; /* the three middle bits of the ModRM byte */
	/* Each is JFRPROF_NO_REGISTER if the instruction has no such operand. */
	__u8 reg, rm;
	__u8 base, index; /* of the memory operand */
	__s32 displacement;
	__s32 immediate;
};

/*
 * What follows each opcode: m is a ModRM byte, and M and Z one with an immediate of 8 or of 16 to
 * 32 bits; f and F have those only as `test`. 1, 2 and 4 are immediates of so many bytes, z and v
 * of the operand's size up to 32 or 64 bits, and a is an address. p is a prefix, r a REX, V a VEX
 * or EVEX, and e an escape. An x is invalid or traps: no code runs on after it.
 */
static inline char jfrprof_opcode_form(int opcode, int is_two_byte)
{
	/* clang-format off */
	static const char forms[] =
		"mmmm1zxxmmmm1zxe" "mmmm1zxxmmmm1zxx" "mmmm1zpxmmmm1zpx" "mmmm1zpxmmmm1zpx"
		"rrrrrrrrrrrrrrrr" "................" "xxVmppppzZ1M...." "1111111111111111"
		"MZxMmmmmmmmmmmmm" "..........x....." "aaaa....1z......" "11111111vvvvvvvv"
		"MM2.VVMZx.xxx1xx" "mmmmxxx.mmmmmmmm" "1111111144x1...." "pxppx.fF......mm"

		"mmmmx.xxxxxxxmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x.x.xxxxexexxxxx"
		"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "MMMMmmm.mmmmmmmm"
		"4444444444444444" "mmmmmmmmmmmmmmmm" "xx.mMmxxxxxmMmmm" "mmmmmmmmmxMmmmmm"
		"mmMmMMMm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
	/* clang-format on */

	return opcode < 0 ? 'x' : forms[256 * is_two_byte + opcode];
}

struct jfrprof_decoding {
	struct jfrprof_code_reader *code;
	struct jfrprof_instruction *instruction;
	int has_failed;
};

static inline int jfrprof_take_byte(struct jfrprof_decoding *decoding)
{
	int byte = jfrprof_code_byte(decoding->code, decoding->instruction->next++);

	decoding->has_failed |= byte < 0;
	return byte;
}

/* Of a number with more than 32 bits, only those are kept. */
static inline __s32 jfrprof_take_number(struct jfrprof_decoding *decoding, unsigned int size)
{
	__u64 number = 0;
	unsigned int i;

	for (i = 0; i < size; i++)
		number |= (__u64)(__u8)jfrprof_take_byte(decoding) << 8 * i;
	return size == 1 ? (__s8)number : (__s32)number;
}

static inline void jfrprof_take_operands(struct jfrprof_decoding *decoding)
{
	struct jfrprof_instruction *instruction = decoding->instruction;
	const __u8 modrm = jfrprof_take_byte(decoding), mode = modrm >> 6, rex = instruction->rex;
	__u8 low = modrm & 7;

	instruction->extension = modrm >> 3 & 7;
	instruction->reg = instruction->extension | (rex & 4) << 1;
	if (mode == 3) {
		instruction->rm = low | (rex & 1) << 3;
		return;
	}
	if (low == JFRPROF_ENCODED_SP) {
		const __u8 sib = jfrprof_take_byte(decoding), index = (sib >> 3 & 7) | (rex & 2)
											       << 2;

		if (index != JFRPROF_ENCODED_SP)
			instruction->index = index;
		low = sib & 7;
	}
	if (mode || low != JFRPROF_ENCODED_BP)
		instruction->base = low | (rex & 1) << 3;
	if (mode || low == JFRPROF_ENCODED_BP)
		instruction->displacement = jfrprof_take_number(decoding, mode == 1 ? 1 : 4);
}

/* Takes the rest of a VEX or EVEX prefix that began with @first, and the opcode. */
static inline char jfrprof_take_vector_opcode(struct jfrprof_decoding *decoding, int first)
{
	const __u8 second = jfrprof_take_byte(decoding);
	const int is_short = first == 0xc5, map = is_short ? 1 : second & 7;
	int opcode;

	decoding->instruction->rex = (__u8)~second >> 5 & (is_short ? 4 : 7);
	decoding->instruction->opcode = JFRPROF_OPCODE_VECTOR;
	jfrprof_take_number(decoding, is_short ? 0 : first == 0xc4 ? 1 : 2);
	opcode = jfrprof_take_byte(decoding);
	return map == 1 ? jfrprof_opcode_form(opcode, 1) : map == 3 ? 'M' : 'm';
}

/* Takes the opcode that began with the escape byte. */
static inline char jfrprof_take_long_opcode(struct jfrprof_decoding *decoding)
{
	const int second = jfrprof_take_byte(decoding);
	const char form = jfrprof_opcode_form(second, 1);

	decoding->instruction->opcode = JFRPROF_OPCODE_TWO_BYTE | (__u8)second;
	if (form != 'e')
		return form;
	decoding->instruction->opcode = JFRPROF_OPCODE_VECTOR;
	jfrprof_take_byte(decoding);
	return second == 0x3a ? 'M' : 'm';
}

static inline unsigned int jfrprof_immediate_size(const struct jfrprof_instruction *instruction,
						  char form, int is_narrow)
{
	const int is_wide = instruction->rex & 8, is_test = instruction->extension < 2;
	const unsigned int up_to_32_bits = is_narrow && !is_wide ? 2 : 4;

	switch (form) {
	case '1':
	case '2':
	case '4':
		return form - '0';
	case 'M':
		return 1;
	case 'z':
	case 'Z':
		return up_to_32_bits;
	case 'v':
		return is_wide ? 8 : up_to_32_bits;
	case 'a':
		return 8;
	case 'f':
		return is_test;
	case 'F':
		return is_test ? up_to_32_bits : 0;
	default:
		return 0;
	}
}

/* Returns whether there is an instruction at @address, after which code can run on. */
static inline int jfrprof_decode(struct jfrprof_code_reader *code, __u64 address,
				 struct jfrprof_instruction *instruction)
{
	const __u8 none = JFRPROF_NO_REGISTER;
	struct jfrprof_decoding decoding = { code, instruction, 0 };
	int byte, is_narrow = 0;
	char form;

	*instruction = (struct jfrprof_instruction){
		.next = address, .reg = none, .rm = none, .base = none, .index = none
	};
	do {
		byte = jfrprof_take_byte(&decoding);
		form = jfrprof_opcode_form(byte, 0);
		is_narrow |= byte == 0x66;
		if (form == 'p' || form == 'r')
			instruction->rex = form == 'r' ? byte : 0;
		if (instruction->next - address > JFRPROF_MAX_INSTRUCTION_LENGTH)
			return 0;
	} while (form == 'p' || form == 'r');
	instruction->opcode = byte;
	if (form == 'e')
		form = jfrprof_take_long_opcode(&decoding);
	else if (form == 'V')
		form = jfrprof_take_vector_opcode(&decoding, byte);
	if (form == 'm' || form == 'M' || form == 'Z' || form == 'f' || form == 'F')
		jfrprof_take_operands(&decoding);
	instruction->immediate = jfrprof_take_number(
		&decoding, jfrprof_immediate_size(instruction, form, is_narrow));
	return form != 'x' && !decoding.has_failed;
}

enum jfrprof_call_kind {
	JFRPROF_CALL_NONE,
	JFRPROF_CALL_UNREADABLE, /* a forked child has no page of a file until it runs there */
	JFRPROF_CALL_DIRECT,
	JFRPROF_CALL_INDIRECT,
};

/* What kind of call ends at @address. Sets @target for a direct one. */
static inline enum jfrprof_call_kind jfrprof_call_before(struct jfrprof_code_reader *code,
							 __u64 address, __u64 *target)
{
	const unsigned int direct_length = 5, longest = 7; /* without prefixes */
	struct jfrprof_instruction call;
	unsigned int length;

	if (jfrprof_code_byte(code, address - direct_length) == 0xe8 &&
	    jfrprof_decode(code, address - direct_length, &call)) {
		*target = address + call.immediate;
		if (code->kind_at(code->context, *target))
			return JFRPROF_CALL_DIRECT;
	}
	for (length = 2; length <= longest; length++) {
		const int first = jfrprof_code_byte(code, address - length);

		if (first < 0)
			return JFRPROF_CALL_UNREADABLE;
		if (first == 0xff && jfrprof_decode(code, address - length, &call) &&
		    call.extension == 2 && call.next == address)
			return JFRPROF_CALL_INDIRECT;
	}
	return JFRPROF_CALL_NONE;
}

#endif
