/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the functions, inlined or not, that cover the wanted addresses of one unit. */
#ifndef JFRPROF_SYMBOLS_LINES_SCOPES_H
#define JFRPROF_SYMBOLS_LINES_SCOPES_H

#include "symbols/lines/libdw.h"
#include "symbols/lines/spots.h"

/* Entries nest no deeper than this, so neither do inlined functions. */
#define SCOPES_MAX_DEPTH 512

struct scope {
	Dwarf_Die die;
	uint32_t parent; /* from 1; 0 for a function that is not inlined */
};

struct scopes {
	ARRAY(struct scope) list;
	uint64_t split_base; /* for a split unit, the address from which its ranges count */
	bool damaged;
};

/* Fills @scopes, and sets each spot's scope. */
void scopes_find(struct scopes *scopes, Dwarf_Die *unit, struct spots *spots);

#endif
