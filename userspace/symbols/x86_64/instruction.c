// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/instruction.h"

#include <Zydis/Decoder.h>

#include "uapi/jfrprof_ring.h"

static uint8_t dwarf_number(ZydisRegister reg)
{
	/* The first eight differ from the order of their encodings. */
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return INSTRUCTION_NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static uint8_t register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operand->reg.value) :
							      INSTRUCTION_NO_REGISTER;
}

static uint16_t written_registers(const ZydisDecodedOperand *operands, unsigned int count)
{
	uint16_t written = 0;

	for (unsigned int i = 0; i < count; i++) {
		if ((operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    register_of(&operands[i]) != INSTRUCTION_NO_REGISTER)
			written |= 1U << register_of(&operands[i]);
	}
	return written;
}

/* mov and lea, where they copy sp or bp with a constant added. */
static enum instruction_kind classify_copy(const ZydisDecodedOperand *to, ZydisRegister from)
{
	if (is_register(to, ZYDIS_REGISTER_RSP) && from == ZYDIS_REGISTER_RSP)
		return INSTRUCTION_ADD_TO_SP;
	if (is_register(to, ZYDIS_REGISTER_RSP) && from == ZYDIS_REGISTER_RBP)
		return INSTRUCTION_SP_FROM_BP;
	if (is_register(to, ZYDIS_REGISTER_RBP) && from == ZYDIS_REGISTER_RSP)
		return INSTRUCTION_BP_FROM_SP;
	if ((is_register(to, ZYDIS_REGISTER_R10) || is_register(to, ZYDIS_REGISTER_R13)) &&
	    from == ZYDIS_REGISTER_RSP)
		return INSTRUCTION_COPY_SP;
	return INSTRUCTION_PLAIN;
}

static enum instruction_kind classify_arithmetic(ZydisMnemonic mnemonic,
						 const ZydisDecodedOperand *to,
						 const ZydisDecodedOperand *from)
{
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(to) == 0)
			return INSTRUCTION_SET_AX;
		if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		    is_register(to, ZYDIS_REGISTER_RSP))
			return INSTRUCTION_ADD_TO_SP;
	} else if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		return classify_copy(to, from->reg.value);
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE) {
		if (from->mem.base == ZYDIS_REGISTER_RIP && register_of(to) != JFRPROF_REG_SP)
			return INSTRUCTION_ADDRESS;
		return classify_copy(to, from->mem.base);
	} else if (mnemonic == ZYDIS_MNEMONIC_XOR && register_of(to) == JFRPROF_REG_BP &&
		   register_of(from) == JFRPROF_REG_BP) {
		return INSTRUCTION_CLEAR_BP;
	}
	return INSTRUCTION_PLAIN;
}

static enum instruction_kind classify(const ZydisDecodedInstruction *decoded,
				      const ZydisDecodedOperand *operands)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return INSTRUCTION_PADDING;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return decoded->operand_width == 64 ? INSTRUCTION_PUSH : INSTRUCTION_SET_SP;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return decoded->operand_width == 64 && !is_register(operands, ZYDIS_REGISTER_RSP) ?
			       INSTRUCTION_POP :
			       INSTRUCTION_SET_SP;
	case ZYDIS_MNEMONIC_LEAVE:
		return INSTRUCTION_LEAVE;
	case ZYDIS_MNEMONIC_SYSCALL:
		return INSTRUCTION_SYSCALL;
	case ZYDIS_MNEMONIC_CALL:
		return INSTRUCTION_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return INSTRUCTION_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return INSTRUCTION_RETURN;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return INSTRUCTION_TRAP;
	default:
		if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR)
			return INSTRUCTION_BRANCH;
		if (decoded->operand_count_visible != 2)
			return INSTRUCTION_PLAIN;
		return classify_arithmetic(decoded->mnemonic, &operands[0], &operands[1]);
	}
}

/* Data among the code soon decodes to one of these. */
static bool is_implausible(const ZydisDecodedInstruction *decoded, const uint8_t *code)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_HLT)
		return false;
	return (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
	       decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
	       decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       decoded->meta.category == ZYDIS_CATEGORY_IO ||
	       decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP || (!code[0] && !code[1]);
}

static struct instruction_layout layout_of(const ZydisDecodedInstruction *decoded)
{
	struct instruction_layout layout = {
		.head_size = decoded->length,
		.is_negated = decoded->mnemonic == ZYDIS_MNEMONIC_SUB,
	};

	if (decoded->raw.imm[0].size) {
		layout.head_size = layout.amount_offset = decoded->raw.imm[0].offset;
		layout.amount_size = decoded->raw.imm[0].size / 8;
	}
	if (decoded->raw.disp.size)
		layout.head_size = decoded->raw.disp.offset;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA) {
		layout.amount_offset = decoded->raw.disp.offset;
		layout.amount_size = decoded->raw.disp.size / 8;
	}
	return layout;
}

static uint8_t source_of_sp(const ZydisDecodedInstruction *decoded,
			    const ZydisDecodedOperand *operands)
{
	if (decoded->mnemonic != ZYDIS_MNEMONIC_LEA || operands[1].mem.index != ZYDIS_REGISTER_NONE)
		return JFRPROF_REG_SP;
	return dwarf_number(operands[1].mem.base);
}

bool instruction_dissect(const uint8_t *code, size_t size, struct instruction *instruction,
			 struct instruction_layout *layout)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)) ||
	    is_implausible(&decoded, code))
		return false;
	*instruction = (struct instruction){
		.length = decoded.length,
		.reg = decoded.operand_count_visible ? register_of(operands) :
						       INSTRUCTION_NO_REGISTER,
		.is_relative = decoded.raw.imm[0].is_relative,
		.written = written_registers(operands, decoded.operand_count),
	};
	if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL && operands->type == ZYDIS_OPERAND_TYPE_MEMORY)
		instruction->reg = dwarf_number(operands->mem.base);
	*layout = layout_of(&decoded);
	instruction->kind = classify(&decoded, operands);
	instruction->is_relative |= instruction->kind == INSTRUCTION_ADDRESS;
	if (instruction->kind == INSTRUCTION_PLAIN && (instruction->written >> JFRPROF_REG_SP & 1))
		instruction->kind = INSTRUCTION_SET_SP;
	if (instruction->kind == INSTRUCTION_SET_SP)
		instruction->reg = source_of_sp(&decoded, operands);
	if (instruction->kind != INSTRUCTION_PLAIN)
		instruction->amount = instruction_amount(code, *layout);
	return true;
}

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction)
{
	struct instruction_layout layout;

	return instruction_dissect(code, size, instruction, &layout);
}

size_t instruction_run_length(const uint8_t *code, size_t size)
{
	struct instruction instruction;
	size_t furthest = 0;

	for (size_t at = 0; at < size && instruction_decode(code + at, size - at, &instruction);) {
		at += instruction.length;
		if (instruction.kind == INSTRUCTION_BRANCH && at + instruction.amount < size &&
		    at + instruction.amount > furthest)
			furthest = at + instruction.amount;
		if (at > furthest && (instruction.kind == INSTRUCTION_RETURN ||
				      instruction.kind == INSTRUCTION_JUMP))
			return at;
	}
	return 0;
}
