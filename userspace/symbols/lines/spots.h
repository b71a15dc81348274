/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The addresses that are wanted from one compilation unit, and what is found for each. */
#ifndef JFRPROF_SYMBOLS_LINES_SPOTS_H
#define JFRPROF_SYMBOLS_LINES_SPOTS_H

#include "base/buffer.h"

struct spot {
	uint64_t address;
	uint32_t index; /* among all the addresses of the file */
	uint32_t scope; /* the innermost function, from 1; 0 for none */
	uint32_t file, line;
	bool has_row; /* in the line table */
};

struct spots {
	ARRAY(struct spot) list; /* by rising address */
	/* Linkers leave the code that they dropped in the debug information, at or near address 0. */
	uint64_t lowest_code;
};

/* The index of the first that is at or above @address. */
static inline size_t spots_from(const struct spots *spots, uint64_t address)
{
	size_t low = 0, high = spots->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spots->list.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#define for_each_spot_in(each, spots, start, end)                                       \
	for (struct spot *each = (spots)->list.items + spots_from(spots, start);        \
	     (start) >= (spots)->lowest_code &&                                         \
	     each < (spots)->list.items + (spots)->list.count && each->address < (end); \
	     each++)

#endif
