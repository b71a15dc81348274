// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Go's table gives the size of the frame at every instruction. That is all it takes, but for the
 * runtime's few functions that start a stack, move to another, or are entered without a call.
 */
#include "symbols/x86_64/go_rules.h"

#include "base/macros.h"
#include "symbols/x86_64/instruction.h"
#include "symbols/x86_64/stubs.h"

#define REG_G 14
#define MAX_SWITCH_BYTES 1024
/* Go code saves no register for its caller, but bp is restored and g stays where it is. */
#define LOST_IN_GO                                                                           \
	(uint16_t)(~(JFRPROF_REG_KNOWN(JFRPROF_REG_SP) | JFRPROF_REG_KNOWN(JFRPROF_REG_BP) | \
		     JFRPROF_REG_KNOWN(REG_G)))

static const struct jfrprof_unwind_rule end_rule = { .kind = JFRPROF_RULE_END };

/* The part of a function that runs on another stack than it was called on. */
struct stack_switch {
	struct code_range range;
	struct jfrprof_unwind_rule frameless_rule;
};

static bool is_runtime(const struct go_function *function, const char *name)
{
	return !strncmp(function->name, "runtime.", 8) && !strcmp(function->name + 8, name);
}

/* Go's own tracebacks stop at the signal handler, but it has a caller like any other function. */
static bool starts_a_stack(const struct go_function *function)
{
	return (function->is_outermost && !is_runtime(function, "sigtramp")) ||
	       !strcmp(function->name, "_rt0_amd64");
}

/* systemstack() compares g with m->curg, which shows where in m that field is. */
static struct jfrprof_unwind_rule system_stack_rule(const struct elf_bytes *code)
{
	static const uint8_t compare_with_field[] = { 0x48, 0x3b, 0x83 };
	const uint8_t *at = memmem(code->data, code->size, compare_with_field, 3);
	struct jfrprof_unwind_rule rule = { 0 };
	struct cursor field;

	if (!at)
		return rule;
	field = elf_bytes_at(code, at + sizeof(compare_with_field) - code->data);
	rule.kind = JFRPROF_RULE_GO_SYSTEM_STACK;
	rule.flags = JFRPROF_RULE_SWITCHES_STACK;
	rule.base = REG_G;
	rule.offset = (int32_t)cursor_signed(&field, 4);
	rule.lost = LOST_IN_GO;
	return rule;
}

/* Before Go 1.21 asmcgocall() has no frame, and notes the way back around each `call *%rax`. */
static void patch_c_calls(struct table_builder *builder, const struct elf_bytes *code,
			  struct code_range range)
{
	/* mov %rdi, 48(%rsp) */
	static const uint8_t save_g[] = { 0x48, 0x89, 0x7c, 0x24, 48 };
	static const struct jfrprof_unwind_rule rule = {
		.kind = JFRPROF_RULE_GO_C_CALL,
		.flags = JFRPROF_RULE_SWITCHES_STACK,
		.base = JFRPROF_REG_SP,
		.offset = 40,
		.lost = LOST_IN_GO,
	};
	struct instruction instruction;

	if (!memmem(code->data, code->size, save_g, sizeof(save_g)))
		return;
	for (uint32_t at = 0; instruction_decode(code->data + at, code->size - at, &instruction);) {
		struct code_range call = { range.start + at,
					   range.start + at + instruction.length };

		if (instruction.kind == INSTRUCTION_CALL && instruction.reg == 0)
			table_builder_patch(builder, call, &rule);
		at += instruction.length;
	}
}

/* From just after the first instruction that loads sp, up to the end of the last. */
static struct code_range find_sp_loads(const struct elf_bytes *code, struct code_range range)
{
	struct code_range loads = { 0 };
	struct instruction instruction;

	for (uint32_t at = 0; at < code->size &&
			      instruction_decode(code->data + at, code->size - at, &instruction);) {
		at += instruction.length;
		if (instruction.kind != INSTRUCTION_SET_SP &&
		    instruction.kind != INSTRUCTION_SP_FROM_BP)
			continue;
		if (loads.start)
			loads.end = range.start + at;
		else
			loads = (struct code_range){ range.start + at, range.end };
	}
	return loads.start ? loads : range;
}

static struct stack_switch find_switch(struct table_builder *builder, const struct elf_file *file,
				       const struct go_function *function, struct code_range range)
{
	struct elf_bytes code =
		elf_read_bytes(file, range.start, MIN(function->size, MAX_SWITCH_BYTES));
	struct stack_switch found = { .range = find_sp_loads(&code, range) };

	/* These leave the goroutine for good: what they call is the scheduler's own work. */
	if (is_runtime(function, "mcall") || is_runtime(function, "morestack") ||
	    is_runtime(function, "clone"))
		found.frameless_rule = end_rule;
	else if (is_runtime(function, "systemstack") && code.size)
		found.frameless_rule = system_stack_rule(&code);
	else if (is_runtime(function, "asmcgocall") && code.size)
		patch_c_calls(builder, &code, range);
	elf_bytes_free(&code);
	return found;
}

static struct jfrprof_unwind_rule frame_rule(const struct go_function *function, int32_t size,
					     bool bp_is_saved)
{
	bool interrupts = is_runtime(function, "asyncPreempt") || is_runtime(function, "sigpanic");

	return (struct jfrprof_unwind_rule){
		.kind = interrupts ? JFRPROF_RULE_REGISTER : JFRPROF_RULE_SP,
		.flags = interrupts ? JFRPROF_RULE_INTERRUPTS : 0,
		.base = JFRPROF_REG_SP,
		.offset = size + 8,
		.bp_slot = bp_is_saved ? -8 : 0,
		.lost = LOST_IN_GO,
	};
}

static void add_switched_rows(struct table_builder *builder,
			      const struct stack_switch *stack_switch, struct code_range run,
			      const struct jfrprof_unwind_rule *own_rule)
{
	static const struct jfrprof_unwind_rule by_frame_pointer = {
		.kind = JFRPROF_RULE_REGISTER,
		.flags = JFRPROF_RULE_SWITCHES_STACK,
		.base = JFRPROF_REG_BP,
		.offset = 16,
		.bp_slot = -8,
		.lost = LOST_IN_GO,
	};
	bool has_frame = own_rule->bp_slot && stack_switch->frameless_rule.kind != JFRPROF_RULE_END;
	struct code_range both = { MAX(run.start, stack_switch->range.start),
				   MIN(run.end, stack_switch->range.end) };

	if (both.start >= both.end)
		return;
	table_builder_row(builder, both.start,
			  has_frame ? &by_frame_pointer : &stack_switch->frameless_rule);
	table_builder_row(builder, both.end, own_rule);
}

/* The table is pairs of a change in size, zigzag-coded, and the length of code that it holds for. */
static void add_frame_sizes(struct table_builder *builder, const struct go_function *function,
			    struct code_range range, const struct stack_switch *stack_switch)
{
	struct cursor changes = function->sp_changes;
	uint32_t at = range.start;
	bool had_frame = false;
	int64_t size = -1;

	while (at < range.end) {
		uint32_t change = cursor_uleb(&changes);
		uint64_t length = cursor_uleb(&changes);
		struct code_range run = { at, at + MIN(length, range.end - at) };
		struct jfrprof_unwind_rule rule;

		size += change & 1 ? -(int64_t)(change >> 1) - 1 : change >> 1;
		if (!change || !length || size < 0 || size > INT32_MAX - 8)
			break;
		/* bp is stored by the instruction after the one that makes room. */
		if (size && !had_frame) {
			rule = frame_rule(function, (int32_t)size, false);
			table_builder_row(builder, at++, &rule);
			had_frame = true;
		}
		rule = frame_rule(function, (int32_t)size, size);
		table_builder_row(builder, at, &rule);
		add_switched_rows(builder, stack_switch, run, &rule);
		at = run.end;
	}
	table_builder_end(builder, at);
}

static void patch_signal_return(struct table_builder *builder, const struct elf_file *file,
				struct code_range range)
{
	struct elf_bytes code = elf_read_bytes(file, range.start, MIN(range.end - range.start, 16));
	struct code_gap gap = { { range.start, range.start + code.size }, code.data };

	if (code.size)
		stubs_patch_returns(builder, &gap);
	elf_bytes_free(&code);
}

void go_add_rows(struct table_builder *builder, const struct elf_file *file,
		 const struct go_function *function, struct code_range range)
{
	struct stack_switch stack_switch = { 0 };

	if (starts_a_stack(function)) {
		table_builder_row(builder, range.start, &end_rule);
		table_builder_end(builder, range.end);
		return;
	}
	if (is_runtime(function, "sigreturn") || is_runtime(function, "sigreturn__sigaction"))
		patch_signal_return(builder, file, range);
	if (function->writes_sp)
		stack_switch = find_switch(builder, file, function, range);
	add_frame_sizes(builder, function, range, &stack_switch);
}
