/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a CFI program has said so far about a frame, and the rule that follows from it. */
#ifndef JFRPROF_SYMBOLS_X86_64_CFI_FRAME_H
#define JFRPROF_SYMBOLS_X86_64_CFI_FRAME_H

#include "symbols/elf/cursor.h"
#include "uapi/jfrprof_unwind.h"

/* The general registers, then the return address. */
#define CFI_RETURN_COLUMN JFRPROF_NR_REGS
#define CFI_NR_COLUMNS (JFRPROF_NR_REGS + 1)

enum cfi_place {
	CFI_UNCHANGED,
	CFI_UNDEFINED,
	CFI_AT_CFA,	 /* saved at CFA + value */
	CFI_AT_BP,	 /* saved at bp + value */
	CFI_IN_REGISTER, /* held by the register `value` */
	CFI_IS_CFA,	 /* equal to CFA + value */
	CFI_ELSEWHERE,
};

struct cfi_column {
	enum cfi_place place;
	int32_t value;
};

struct cfi_frame {
	/* Register and offset outlive an expression: assembly switches back by naming only one. */
	uint64_t cfa_register;
	int64_t cfa_offset;
	bool cfa_is_expression;
	struct jfrprof_unwind_rule cfa_expression;
	uint32_t changed; /* a bit for each column that is not CFI_UNCHANGED */
	struct cfi_column columns[CFI_NR_COLUMNS];
	/* Most instructions change one field of an ordinary rule, so that rule is kept up to date. */
	struct jfrprof_unwind_rule rule;
	bool rule_is_current;
};

/* Both recognise the few shapes that compilers and linkers write. */
struct jfrprof_unwind_rule cfi_cfa_expression(struct cursor expression);
struct cfi_column cfi_column_expression(struct cursor expression);

/* @reg is below CFI_NR_COLUMNS. */
void cfi_frame_set_column(struct cfi_frame *frame, unsigned int reg, struct cfi_column column);

static inline void cfi_frame_set_offset(struct cfi_frame *frame, int64_t offset)
{
	frame->cfa_offset = offset;
	frame->rule.offset = (int32_t)offset;
	if (offset != frame->rule.offset)
		frame->rule_is_current = false;
}

/* Sets @frame->rule. Needed only while rule_is_current is false. */
void cfi_frame_update_rule(struct cfi_frame *frame, bool is_signal_frame);

#endif
