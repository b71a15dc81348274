/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what -gsplit-dwarf took out of a unit, in a .dwo file or in a .dwp package of them. */
#ifndef JFRPROF_SYMBOLS_LINES_SPLIT_UNIT_H
#define JFRPROF_SYMBOLS_LINES_SPLIT_UNIT_H

#include "symbols/lines/debug_sources.h"
#include "symbols/lines/libdw.h"

struct split_search {
	const struct debug_sources *sources;
	const struct debug_sections *main;
	const char *const *paths; /* of the program and of its debug file */
	size_t nr_paths;
	ARRAY(struct debug_sections) packages;
	bool has_packages; /* they have been looked for */
};

struct split_unit {
	Dwarf_Die die;
	Dwarf *dwarf;
	struct debug_sections own; /* empty for a unit in a package */
};

/* Accepts only a unit with the @id of @skeleton. Close @unit either way. */
bool split_unit_open(struct split_unit *unit, struct split_search *search, Dwarf_Die *skeleton,
		     uint64_t id);
void split_unit_close(struct split_unit *unit);

void split_search_free(struct split_search *search);

#endif
