// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/haskell.h"

#include "symbols/x86_64/abi.h"

#define MIN_SIGHTINGS 8
#define MAX_ARGUMENT_BYTES 256

bool haskell_is_in(const struct code_gap *gap)
{
	/* jmp *-8(%r13), by which a function enters the garbage collector */
	static const uint8_t collect[] = { 0x41, 0xff, 0x65, 0xf8 };
	const uint8_t *end = gap->code + (gap->range.end - gap->range.start), *at = gap->code;

	for (int seen = 0; seen < MIN_SIGHTINGS; seen++, at += sizeof(collect)) {
		at = memmem(at, end - at, collect, sizeof(collect));
		if (!at)
			return false;
	}
	return true;
}

static bool suits_haskell(int64_t argument_bytes, const struct instruction *instruction)
{
	switch (instruction->kind) {
	case INSTRUCTION_ADD_TO_SP:
		return argument_bytes - instruction->amount >= 0 &&
		       argument_bytes - instruction->amount <= MAX_ARGUMENT_BYTES;
	case INSTRUCTION_CALL:
		return (HASKELL_HEIGHT + argument_bytes) % ABI_CALL_ALIGNMENT == 0;
	case INSTRUCTION_JUMP:
	case INSTRUCTION_BRANCH:
		return !argument_bytes;
	default:
		return !(instruction->written & JFRPROF_REG_KNOWN(JFRPROF_REG_SP)) &&
		       instruction->kind != INSTRUCTION_BP_FROM_SP;
	}
}

enum shape_change haskell_apply(struct frame_shape *shape, const struct instruction *instruction)
{
	if (!suits_haskell(shape->height - HASKELL_HEIGHT, instruction))
		return SHAPE_IMPOSSIBLE;
	if (instruction->kind == INSTRUCTION_ADD_TO_SP)
		shape->height -= (int32_t)instruction->amount;
	return SHAPE_KNOWN;
}
