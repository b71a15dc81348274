/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of the places at which functions start, in a sixteenth of the code's size. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_TARGETS_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_TARGETS_H

#include "base/map.h"
#include "symbols/elf/elf_contents.h"

#define TARGET_CALLED 0x10
#define TARGET_NAMED 0x20 /* by a symbol */
#define TARGET_RETURNS 0x40

struct code_targets {
	struct code_range range; /* nothing is kept about other code */
	uint8_t *cells;		 /* one for each 16 bytes, which holds their first target */
	struct map others;	 /* from an offset to its facts */
};

/* Returns 0 or -ENOMEM; free @targets in either case. */
int code_targets_init(struct code_targets *targets, struct code_range range);
void code_targets_free(struct code_targets *targets);

/* @facts are TARGET_ bits. They may be forgotten if very many functions are very small. */
void code_targets_add(struct code_targets *targets, uint32_t offset, unsigned int facts);
unsigned int code_targets_get(const struct code_targets *targets, uint32_t offset);

/* The first offset in @range that has one of @facts, or the end of @range. */
uint32_t code_targets_next(const struct code_targets *targets, struct code_range range,
			   unsigned int facts);

#endif
