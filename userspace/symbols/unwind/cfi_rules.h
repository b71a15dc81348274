/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the program of an FDE into rows. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CFI_RULES_H
#define JFRPROF_SYMBOLS_UNWIND_CFI_RULES_H

#include "symbols/unwind/cfi.h"
#include "symbols/unwind/table_builder.h"
#include "symbols/x86_64/cfi_frame.h"

/* The frame that a CIE's program leaves, kept for the CIE's next FDE. Zero it at first. */
struct cfi_start {
	size_t common_offset_plus_one;
	struct cfi_frame frame;
};

/* @range is where @entry's code lies. From a fault in the program on, the code has no rule. */
void cfi_add_rows(struct table_builder *builder, const struct cfi_section *section,
		  const struct cfi_entry *entry, struct code_range range, struct cfi_start *start);

#endif
