// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/cfi_rules.h"

#include <dwarf.h>

#include "base/macros.h"

#define MAX_REMEMBERED 8
#define PRIMARY_OPCODE 0xc0

struct machine {
	struct table_builder *builder;
	const struct cfi_section *section;
	const struct cfi_entry *entry;
	struct code_range range;
	uint64_t position; /* from the start of the function, and never past its end */
	struct cfi_frame frame;
	const struct cfi_frame *initial;
	unsigned int nr_remembered;
	struct cfi_frame remembered[MAX_REMEMBERED];
};

static void set_column(struct machine *machine, uint64_t reg, struct cfi_column column)
{
	if (reg < CFI_NR_COLUMNS)
		cfi_frame_set_column(&machine->frame, reg, column);
}

static void set_place(struct machine *machine, uint64_t reg, enum cfi_place place, int64_t value)
{
	if (value != (int32_t)value)
		place = CFI_ELSEWHERE;
	set_column(machine, reg, (struct cfi_column){ place, (int32_t)value });
}

static void restore_column(struct machine *machine, uint64_t reg)
{
	if (reg < CFI_NR_COLUMNS)
		set_column(machine, reg, machine->initial->columns[reg]);
}

static int64_t factored(const struct machine *machine, uint64_t value)
{
	return (int64_t)(value * machine->entry->common.data_alignment);
}

/* Writes the row for the code that is passed over. */
static inline void advance(struct machine *machine, uint64_t distance)
{
	uint64_t left = machine->entry->size - machine->position;
	struct cfi_frame *frame = &machine->frame;

	if (!distance || !left)
		return;
	if (unlikely(!frame->rule_is_current))
		cfi_frame_update_rule(frame, machine->entry->common.is_signal_frame);
	table_builder_row(machine->builder, machine->range.start + machine->position, &frame->rule);
	machine->position += distance < left ? distance : left;
}

static inline void advance_by(struct machine *machine, uint64_t steps)
{
	advance(machine, steps * machine->entry->common.code_alignment);
}

static void advance_to(struct machine *machine, struct cursor *program)
{
	uint64_t here = machine->entry->address + machine->position;
	uint64_t there = cfi_read_address(&machine->section->bytes, program,
					  machine->entry->common.address_encoding);

	if (there < here)
		cursor_fail(program);
	else
		advance(machine, there - here);
}

static struct cursor read_block(struct cursor *program)
{
	return cursor_take(program, cursor_uleb(program));
}

/* The instructions whose first operand is a register that they place. */
static void run_column(struct machine *machine, uint8_t opcode, struct cursor *program)
{
	uint64_t reg = cursor_uleb(program);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_place(machine, reg, CFI_AT_CFA,
			  factored(machine, cursor_leb(program, opcode != DW_CFA_offset_extended)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		set_place(machine, reg, CFI_AT_CFA, factored(machine, -cursor_uleb(program)));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_place(machine, reg, CFI_IS_CFA,
			  factored(machine, cursor_leb(program, opcode != DW_CFA_val_offset)));
		break;
	case DW_CFA_restore_extended:
		restore_column(machine, reg);
		break;
	case DW_CFA_undefined:
		set_place(machine, reg, CFI_UNDEFINED, 0);
		break;
	case DW_CFA_same_value:
		set_place(machine, reg, CFI_UNCHANGED, 0);
		break;
	case DW_CFA_register:
		set_place(machine, reg, CFI_IN_REGISTER, (int64_t)cursor_uleb(program));
		break;
	case DW_CFA_expression:
		set_column(machine, reg, cfi_column_expression(read_block(program)));
		break;
	case DW_CFA_val_expression:
		read_block(program);
		set_place(machine, reg, CFI_ELSEWHERE, 0);
		break;
	default:
		cursor_fail(program);
	}
}

/* Returns false for an instruction that is not about the CFA. */
static bool run_cfa(struct machine *machine, uint8_t opcode, struct cursor *program)
{
	struct cfi_frame *frame = &machine->frame;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		frame->cfa_register = cursor_uleb(program);
		frame->cfa_is_expression = false;
		frame->rule_is_current = false;
		if (opcode == DW_CFA_def_cfa)
			frame->cfa_offset = (int64_t)cursor_uleb(program);
		else if (opcode == DW_CFA_def_cfa_sf)
			frame->cfa_offset = factored(machine, cursor_sleb(program));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		cfi_frame_set_offset(frame, factored(machine, cursor_sleb(program)));
		return true;
	case DW_CFA_def_cfa_expression:
		frame->cfa_expression = cfi_cfa_expression(read_block(program));
		frame->cfa_is_expression = true;
		frame->rule_is_current = false;
		return true;
	default:
		return false;
	}
}

static __attribute__((noinline)) void run_rare(struct machine *machine, uint8_t opcode,
					       struct cursor *program)
{
	switch (opcode) {
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		break;
	case DW_CFA_set_loc:
		advance_to(machine, program);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance_by(machine, cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_remember_state:
		if (machine->nr_remembered == MAX_REMEMBERED)
			cursor_fail(program);
		else
			machine->remembered[machine->nr_remembered++] = machine->frame;
		break;
	case DW_CFA_restore_state:
		if (!machine->nr_remembered)
			cursor_fail(program);
		else
			machine->frame = machine->remembered[--machine->nr_remembered];
		break;
	default:
		if (!run_cfa(machine, opcode, program))
			run_column(machine, opcode, program);
	}
}

static bool run(struct machine *machine, struct cursor program)
{
	while (cursor_left(&program)) {
		uint8_t opcode = *program.at++, operand = opcode & ~PRIMARY_OPCODE;

		if (opcode == DW_CFA_def_cfa_offset) {
			cfi_frame_set_offset(&machine->frame, (int64_t)cursor_uleb(&program));
		} else if ((opcode & PRIMARY_OPCODE) == DW_CFA_advance_loc) {
			advance_by(machine, operand);
		} else if ((opcode & PRIMARY_OPCODE) == DW_CFA_offset) {
			set_place(machine, operand, CFI_AT_CFA,
				  factored(machine, cursor_uleb(&program)));
		} else if ((opcode & PRIMARY_OPCODE) == DW_CFA_restore) {
			restore_column(machine, operand);
		} else if (opcode != DW_CFA_nop) {
			/* A copy, so that @program can stay in registers. */
			struct cursor rest = program;

			run_rare(machine, opcode, &rest);
			program = rest;
		}
	}
	return !program.failed;
}

/* Returns false if the CIE is of no use. */
static bool run_common(struct machine *machine, struct cfi_start *start)
{
	static const struct cfi_frame blank = { .cfa_register = UINT64_MAX };
	const struct cfi_common *common = &machine->entry->common;

	if (start->common_offset_plus_one == common->offset_plus_one) {
		machine->frame = start->frame;
		return true;
	}
	machine->frame = blank;
	machine->initial = &blank;
	if (common->return_register != CFI_RETURN_COLUMN || !run(machine, common->program))
		return false;
	cfi_frame_update_rule(&machine->frame, common->is_signal_frame);
	start->frame = machine->frame;
	/* A program that did more than describe a frame must be run each time. */
	start->common_offset_plus_one =
		machine->position || machine->nr_remembered ? 0 : common->offset_plus_one;
	return true;
}

void cfi_add_rows(struct table_builder *builder, const struct cfi_section *section,
		  const struct cfi_entry *entry, struct code_range range, struct cfi_start *start)
{
	/* Set field by field: clearing the remembered frames would be much of the work. */
	struct machine machine;

	machine.builder = builder;
	machine.section = section;
	machine.entry = entry;
	machine.range = range;
	machine.position = 0;
	machine.nr_remembered = 0;
	if (run_common(&machine, start)) {
		machine.initial = &start->frame;
		if (run(&machine, entry->program))
			advance(&machine, entry->size);
	}
	table_builder_end(builder, range.start + machine.position);
}
