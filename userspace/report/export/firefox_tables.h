/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One thread's strings, functions and stacks, as the Firefox Profiler's format has them. */
#ifndef JFRPROF_REPORT_EXPORT_FIREFOX_TABLES_H
#define JFRPROF_REPORT_EXPORT_FIREFOX_TABLES_H

#include "base/json.h"
#include "report/model/catalog.h"

/* Indexes into the profile's categories. Those of frames follow, by their origin. */
enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_WAIT,
	CATEGORY_SCOPE,
	CATEGORY_FIRST_ORIGIN,
};

/* A table's index is its id here less one. Failure shows in @catalog. */
struct firefox_tables {
	struct catalog *catalog;
	struct intern strings, modules, functions; /* of the catalog's ids */
	struct intern nodes;			   /* of stacks: the caller's id and a function's */
	struct map stacks;			   /* the catalog's id -> its leaf's node */
};

void firefox_tables_init(struct firefox_tables *tables, struct catalog *catalog);
void firefox_tables_free(struct firefox_tables *tables);

/* Indexes, for the catalog's ids. */
uint32_t firefox_string(struct firefox_tables *tables, uint32_t string);
uint32_t firefox_stack(struct firefox_tables *tables, uint32_t stack);

/* Writes the tables as members of the thread. Call it last. */
void firefox_tables_write(struct firefox_tables *tables, struct json *json);

/* A column of @count rows that all hold the JSON @value. */
void firefox_write_constant(struct json *json, const char *key, size_t count, const char *value);

#endif
