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
};

/* Both recognise the few shapes that compilers and linkers write. */
struct jfrprof_unwind_rule cfi_cfa_expression(struct cursor expression);
struct cfi_column cfi_column_expression(struct cursor expression);

struct jfrprof_unwind_rule cfi_frame_rule(const struct cfi_frame *frame, bool is_signal_frame);

#endif
