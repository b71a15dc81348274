// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/stubs.h"

#include "base/macros.h"
#include "symbols/x86_64/frame_shape.h"

#define CONTEXT_START_SIZE 26
#define ENDBR_SIZE 4

/*
 * Each entry is straight-line code that ends in a jump. The one exception is a first entry that
 * starts by pushing from memory: the entry that jumped to it has pushed something already.
 */
void stubs_patch_plt(struct table_builder *builder, const struct code_gap *plt)
{
	size_t size = plt->range.end - plt->range.start;
	struct frame_shape shape = FRAME_SHAPE_AT_ENTRY;
	struct instruction instruction;

	if (size >= 2 && plt->code[0] == 0xff && plt->code[1] == 0x35)
		shape.height += 8;
	for (uint32_t at = 0; at < size;) {
		struct jfrprof_unwind_rule rule = frame_shape_rule(&shape);
		uint32_t start = plt->range.start + at;

		if (!instruction_decode(plt->code + at, size - at, &instruction))
			return;
		at += instruction.length;
		table_builder_patch(builder, (struct code_range){ start, plt->range.start + at },
				    &rule);
		if (instruction.kind == INSTRUCTION_JUMP)
			shape = FRAME_SHAPE_AT_ENTRY;
		else if (frame_shape_apply(&shape, &instruction) != SHAPE_KNOWN)
			return;
	}
}

struct stub {
	uint8_t code[12];
	uint8_t length;
	uint8_t kind;  /* of its rule */
	uint8_t early; /* 1 if its first byte is a return address, which is looked up less one */
};

static const struct stub stubs[] = {
	/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
	{ { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 }, 9, JFRPROF_RULE_SIGNAL, 1 },
	{ { 0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05 }, 7, JFRPROF_RULE_SIGNAL, 1 },
	/* The base of a fiber of Boost.Context: push %rbp; jmp *%rbx; [endbr64;] xor %rdi, %rdi */
	{ { 0x55, 0xff, 0xe3, 0x48, 0x31, 0xff, 0xe8 }, 7, JFRPROF_RULE_END, 0 },
	{ { 0x55, 0xff, 0xe3, 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x31, 0xff }, 10, JFRPROF_RULE_END, 0 },
};

static void patch_each(struct table_builder *builder, const struct code_gap *gap,
		       const struct stub *stub)
{
	const uint8_t *end = gap->code + (gap->range.end - gap->range.start), *at = gap->code;
	const struct jfrprof_unwind_rule rule = { .kind = stub->kind };

	for (; (at = memmem(at, end - at, stub->code, stub->length)); at += stub->length) {
		uint32_t start = gap->range.start + (at - gap->code);

		if (start)
			table_builder_patch(
				builder,
				(struct code_range){ start - stub->early, start + stub->length },
				&rule);
	}
}

void stubs_patch_returns(struct table_builder *builder, const struct code_gap *gap)
{
	for (size_t i = 0; i < ARRAY_SIZE(stubs); i++)
		patch_each(builder, gap, &stubs[i]);
}

void stubs_patch_context_start(struct table_builder *builder, const struct elf_file *file,
			       struct code_range function)
{
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	static const uint8_t pattern[] = { 0x48, 0x89, 0xdc, 0x48, 0x8b,
					   0x3c, 0x24, 0x48, 0x85, 0xff };
	static const struct jfrprof_unwind_rule end = { .kind = JFRPROF_RULE_END };
	uint32_t size = function.end - function.start;
	uint8_t code[ENDBR_SIZE + sizeof(pattern)];

	if (size != CONTEXT_START_SIZE && size != ENDBR_SIZE + CONTEXT_START_SIZE)
		return;
	if (!function.start || !elf_read(file, function.start, code, sizeof(code)) ||
	    memcmp(code + size - CONTEXT_START_SIZE, pattern, sizeof(pattern)) != 0)
		return;
	/* Its first byte is used as a return address. */
	function.start--;
	table_builder_patch(builder, function, &end);
}
