// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/cfi_frame.h"

#include <dwarf.h>

/* Where the interrupted sp lies in the kernel's ucontext. */
#define UCONTEXT_SP 160

static const struct jfrprof_unwind_rule no_rule;

static bool fits_16(int64_t value)
{
	return value == (int16_t)value;
}

static bool fits_32(int64_t value)
{
	return value == (int32_t)value;
}

/* DW_OP_bregN OFFSET, for a column that we know. */
static bool accept_register(struct cursor *cursor, uint8_t *reg, int32_t *offset)
{
	struct cursor ahead = *cursor;
	uint8_t number = cursor_u8(&ahead) - DW_OP_breg0;
	int64_t value = cursor_sleb(&ahead);

	if (ahead.failed || number >= CFI_NR_COLUMNS || !fits_32(value))
		return false;
	*cursor = ahead;
	*reg = number;
	*offset = (int32_t)value;
	return true;
}

/* What follows sp + offset in: sp + offset + (((ip & 15) >= N) << 3) */
static bool accept_plt(struct cursor *cursor, struct jfrprof_unwind_rule *rule)
{
	if (!cursor_accept(cursor, DW_OP_lit15) || !cursor_accept(cursor, DW_OP_and))
		return false;
	rule->kind = JFRPROF_RULE_PLT;
	rule->addend = (int16_t)(cursor_u8(cursor) - DW_OP_lit0);
	return rule->addend >= 0 && rule->addend < 16 && cursor_accept(cursor, DW_OP_ge) &&
	       cursor_accept(cursor, DW_OP_lit3) && cursor_accept(cursor, DW_OP_shl) &&
	       cursor_accept(cursor, DW_OP_plus);
}

static bool accept_addend(struct cursor *cursor, int64_t *addend)
{
	*addend = 0;
	if (cursor_accept(cursor, DW_OP_plus_uconst)) {
		*addend = (int64_t)cursor_uleb(cursor);
	} else if (cursor_accept(cursor, DW_OP_consts)) {
		*addend = cursor_sleb(cursor);
		if (!cursor_accept(cursor, DW_OP_plus))
			return false;
	}
	return fits_16(*addend);
}

/* What follows base + offset in: *(base + offset [+ index * 8]) [+ addend] */
static bool accept_load(struct cursor *cursor, struct jfrprof_unwind_rule *rule, bool has_index)
{
	int64_t addend;

	if (has_index && !(cursor_accept(cursor, DW_OP_lit8) && cursor_accept(cursor, DW_OP_mul) &&
			   cursor_accept(cursor, DW_OP_plus)))
		return false;
	if (!cursor_accept(cursor, DW_OP_deref) || !accept_addend(cursor, &addend))
		return false;
	rule->kind = has_index ? JFRPROF_RULE_LOADED_INDEXED : JFRPROF_RULE_LOADED;
	rule->addend = (int16_t)addend;
	return true;
}

struct jfrprof_unwind_rule cfi_cfa_expression(struct cursor expression)
{
	struct jfrprof_unwind_rule rule = { .kind = JFRPROF_RULE_REGISTER };
	int32_t second_offset = 0;
	uint8_t second;
	bool known;

	if (!accept_register(&expression, &rule.base, &rule.offset))
		return no_rule;
	if (!cursor_left(&expression))
		return rule;
	if (!accept_register(&expression, &second, &second_offset)) {
		known = accept_load(&expression, &rule, false);
	} else if (second == CFI_RETURN_COLUMN) {
		known = accept_plt(&expression, &rule);
	} else {
		rule.operand = second;
		known = accept_load(&expression, &rule, true);
	}
	if (!known || second_offset || expression.failed || cursor_left(&expression))
		return no_rule;
	return rule;
}

struct cfi_column cfi_column_expression(struct cursor expression)
{
	int32_t offset;
	uint8_t reg;

	if (accept_register(&expression, &reg, &offset) && reg == JFRPROF_REG_BP &&
	    !cursor_left(&expression))
		return (struct cfi_column){ CFI_AT_BP, offset };
	return (struct cfi_column){ CFI_ELSEWHERE, 0 };
}

static struct jfrprof_unwind_rule cfa_rule(const struct cfi_frame *frame)
{
	if (frame->cfa_is_expression)
		return frame->cfa_expression;
	if (frame->cfa_register >= JFRPROF_NR_REGS || !fits_32(frame->cfa_offset))
		return no_rule;
	return (struct jfrprof_unwind_rule){
		.kind = JFRPROF_RULE_REGISTER,
		.base = frame->cfa_register,
		.offset = (int32_t)frame->cfa_offset,
	};
}

/* Returns the slot of a register that the step can restore, which is then not lost. */
static inline int16_t keep_saved(const struct cfi_frame *frame, unsigned int reg,
				 struct jfrprof_unwind_rule *rule)
{
	const struct cfi_column *column = &frame->columns[reg];
	bool from_bp = rule->flags & JFRPROF_RULE_SAVED_FROM_BP;
	int64_t slot = column->value + (from_bp ? 0LL : 8LL);

	if (column->place != (from_bp ? CFI_AT_BP : CFI_AT_CFA) || !fits_16(slot))
		return 0;
	if (slot || (from_bp && reg == JFRPROF_REG_BP))
		rule->lost &= ~JFRPROF_REG_KNOWN(reg);
	return (int16_t)slot;
}

static bool add_return_address(const struct cfi_column *column, struct jfrprof_unwind_rule *rule)
{
	if (column->place == CFI_IN_REGISTER && rule->kind == JFRPROF_RULE_REGISTER &&
	    (uint32_t)column->value < JFRPROF_NR_REGS) {
		rule->kind = JFRPROF_RULE_RETURN_IN_REGISTER;
		rule->operand = column->value;
		return true;
	}
	return column->place == CFI_AT_CFA && column->value == -8;
}

static struct jfrprof_unwind_rule frame_rule(const struct cfi_frame *frame, bool is_signal_frame)
{
	const struct cfi_column *sp = &frame->columns[JFRPROF_REG_SP];
	const struct cfi_column *bp = &frame->columns[JFRPROF_REG_BP];
	struct jfrprof_unwind_rule rule = cfa_rule(frame);

	if (frame->columns[CFI_RETURN_COLUMN].place == CFI_UNDEFINED)
		return (struct jfrprof_unwind_rule){ .kind = JFRPROF_RULE_END };
	if (is_signal_frame && rule.kind == JFRPROF_RULE_LOADED && rule.base == JFRPROF_REG_SP &&
	    rule.offset == UCONTEXT_SP)
		return (struct jfrprof_unwind_rule){ .kind = JFRPROF_RULE_SIGNAL };
	/* longjmp() and its like give the caller an sp that is not the CFA. */
	if (sp->place != CFI_UNCHANGED && (sp->place != CFI_IS_CFA || sp->value))
		return no_rule;
	if (!rule.kind || !add_return_address(&frame->columns[CFI_RETURN_COLUMN], &rule))
		return no_rule;

	rule.lost = frame->changed & ~JFRPROF_REG_KNOWN(JFRPROF_REG_SP);
	if (bp->place == CFI_AT_BP && fits_16(bp->value))
		rule.flags |= JFRPROF_RULE_SAVED_FROM_BP;
	if (is_signal_frame)
		rule.flags |= JFRPROF_RULE_INTERRUPTS;
	rule.bp_slot = keep_saved(frame, JFRPROF_REG_BP, &rule);
	rule.bx_slot = keep_saved(frame, JFRPROF_REG_BX, &rule);
	if (rule.kind == JFRPROF_RULE_REGISTER && rule.base == JFRPROF_REG_SP && !rule.flags)
		rule.kind = JFRPROF_RULE_SP;
	return rule;
}

void cfi_frame_update_rule(struct cfi_frame *frame, bool is_signal_frame)
{
	frame->rule = frame_rule(frame, is_signal_frame);
	frame->rule_is_current =
		!frame->cfa_is_expression && !frame->rule.flags &&
		(frame->rule.kind == JFRPROF_RULE_SP || frame->rule.kind == JFRPROF_RULE_REGISTER);
}

void cfi_frame_set_column(struct cfi_frame *frame, unsigned int reg, struct cfi_column column)
{
	struct jfrprof_unwind_rule *rule = &frame->rule;

	frame->columns[reg] = column;
	if (column.place == CFI_UNCHANGED) {
		frame->changed &= ~(1U << reg);
		rule->lost &= ~JFRPROF_REG_KNOWN(reg);
	} else {
		frame->changed |= 1U << reg;
		rule->lost |= JFRPROF_REG_KNOWN(reg);
	}
	if (reg == JFRPROF_REG_SP || reg == CFI_RETURN_COLUMN || column.place == CFI_AT_BP)
		frame->rule_is_current = false;
	else if (reg == JFRPROF_REG_BP)
		rule->bp_slot = keep_saved(frame, JFRPROF_REG_BP, rule);
	else if (reg == JFRPROF_REG_BX)
		rule->bx_slot = keep_saved(frame, JFRPROF_REG_BX, rule);
}
