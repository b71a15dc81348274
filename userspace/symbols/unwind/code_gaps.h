/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects the code for which a file has no unwind information, and finds rules for it. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_GAPS_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_GAPS_H

#include "symbols/unwind/table_builder.h"

struct code_area {
	struct code_range range;
	bool is_plt;
};

struct code_gaps {
	const struct elf_file *file;
	struct table_builder *builder;
	ARRAY(struct code_area) areas; /* the file's code, rising */
	size_t next_area;
	ARRAY(struct code_range) gaps;
	size_t plt_bytes;
};

void code_gaps_init(struct code_gaps *gaps, const struct elf_file *file,
		    struct table_builder *builder);

/*
 * Nothing describes @range, which need not be code. Call it in rising order, once the rows up to
 * its end are in the builder.
 */
void code_gaps_add(struct code_gaps *gaps, struct code_range range);

/* Adds the rules, and frees @gaps. */
void code_gaps_finish(struct code_gaps *gaps);

#endif
