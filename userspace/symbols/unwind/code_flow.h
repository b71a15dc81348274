/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rules for code that nothing describes, found by following its instructions. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_FLOW_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_FLOW_H

#include "symbols/unwind/table_builder.h"

struct code_gap {
	struct code_range range;
	const uint8_t *code;
};

/* File offsets at which execution is known to start. */
struct code_entries {
	uint32_t process;     /* or 0 */
	struct map functions; /* a set */
};

/* Patches in a rule for each instruction whose frame can be proved. @gaps rise and do not overlap. */
void code_flow_add_rules(struct table_builder *builder, const struct code_gap *gaps, size_t nr_gaps,
			 const struct code_entries *entries);

#endif
