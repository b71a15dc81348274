/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inside of a symbol_table, for the readers that fill one. */
#ifndef JFRPROF_SYMBOLS_NAMES_SYMBOL_LIST_H
#define JFRPROF_SYMBOLS_NAMES_SYMBOL_LIST_H

#include "symbols/elf/elf_contents.h"
#include "symbols/names/symbol_table.h"

/* Functions past either limit stay unnamed. */
#define SYMBOL_MAX_FUNCTIONS (4u << 20)
#define SYMBOL_MAX_NAME_BYTES (256u << 20)
/* A name is cut here; a C++ name that reaches this length is not demangled. */
#define SYMBOL_MAX_RAW_NAME 4096
#define SYMBOL_PLT_SUFFIX "@plt"

struct function_symbol {
	uint64_t address;
	uint32_t size;
	uint32_t name : 31;	   /* an offset in names; 0 for none */
	uint32_t has_own_name : 1; /* nothing marks the name as an alias */
};

struct symbol_table {
	ARRAY(struct function_symbol) functions; /* by rising address, once complete */
	/* By rising address: functions whose code is the same as that of one above, and was merged. */
	ARRAY(struct function_symbol) folded;
	ARRAY(char) names;
	ARRAY(Elf64_Phdr) code_segments;
	bool is_perf_map;
	bool is_stripped;
	bool out_of_memory;
};

struct symbol_table *symbol_list_create(void);

/*
 * @name need not end in a NUL, and has no length for a function that has none. Returns the new
 * entry, or NULL if it was left out.
 */
struct function_symbol *symbol_list_add(struct symbol_table *table, uint64_t address, uint64_t size,
					const char *name, size_t name_length);

/* By address, and then in the order in which they were named; the nameless come first. */
void symbol_list_sort(struct symbol_table *table);

/* Gives back spare room. Returns 0, or -ENOMEM having freed @table. */
int symbol_list_finish(struct symbol_table *table, struct symbol_table **result);

#endif
