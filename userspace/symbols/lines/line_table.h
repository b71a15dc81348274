/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One unit's part of .debug_line, in DWARF 2 to 5. */
#ifndef JFRPROF_SYMBOLS_LINES_LINE_TABLE_H
#define JFRPROF_SYMBOLS_LINES_LINE_TABLE_H

#include <limits.h>

#include "symbols/lines/debug_sections.h"
#include "symbols/lines/spots.h"

struct line_file {
	const char *name; /* NULL if it cannot be read */
	uint64_t directory;
};

struct line_table {
	ARRAY(struct line_file) directories;
	ARRAY(struct line_file) files; /* by the numbers that rows and functions use */
	const char *unit_directory;

	struct cursor program;
	const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
	uint8_t instruction_bytes, line_range, first_special;
	int8_t line_base;
};

/* @unit_directory may be NULL. Returns false if the header is damaged. Free @table either way. */
bool line_table_open(struct line_table *table, const struct debug_sections *sections,
		     uint64_t offset, const char *unit_directory);
void line_table_free(struct line_table *table);

/* Gives the spots their rows. Returns false if the program is damaged. */
bool line_table_run(const struct line_table *table, struct spots *spots);

/* Returns false if there is no such file. */
bool line_table_path(const struct line_table *table, uint64_t file, char path[PATH_MAX]);

#endif
