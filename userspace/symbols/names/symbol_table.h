/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of a file's functions. */
#ifndef JFRPROF_SYMBOLS_NAMES_SYMBOL_TABLE_H
#define JFRPROF_SYMBOLS_NAMES_SYMBOL_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "symbols/elf/debug_file.h"

/* With its NUL. A longer name is cut, and ends in "..." and a hash of the whole. */
#define SYMBOL_NAME_SIZE 1024

enum symbol_language {
	SYMBOL_C, /* and whatever else has plain names */
	SYMBOL_CPP,
	SYMBOL_RUST,
	SYMBOL_JIT,
};

struct symbol {
	uint64_t start; /* of the function, as nm shows it; of the frame if that is unknown */
	enum symbol_language language;
	bool named; /* false for MODULE+0xSTART */
	/* Demangled, without parameters, never empty. Any bytes: the writer must clean them. */
	char name[SYMBOL_NAME_SIZE];
};

/* Immutable, so any thread may read it, and holds no descriptor. Accounted as MEM_SYMBOLS. */
struct symbol_table;

/* A damaged file gives a table with fewer names. @origin may be NULL. Returns 0 or -ENOMEM. */
int symbol_table_load(struct elf_file *file, const struct file_origin *origin,
		      struct symbol_table **table);

/* Accepts NULL. */
void symbol_table_free(struct symbol_table *table);

/* Pass a table from one process of this program to another. Both return 0 or -errno. */
int symbol_table_send(const struct symbol_table *table, int socket);
int symbol_table_receive(int socket, struct symbol_table **table);

size_t symbol_table_bytes(const struct symbol_table *table);

/* Whether no full symbol table was found, so that a download could add names. */
bool symbol_table_is_stripped(const struct symbol_table *table);

/*
 * Names the frame at file offset @offset, or at that address for a perf map's table. Without a
 * name it is MODULE+0xSTART. @table may be NULL. Does no I/O, but demangles: call it once a frame.
 */
void symbol_table_name(const struct symbol_table *table, uint64_t offset, const char *module,
		       struct symbol *symbol);

/* The same by address, as nm shows it, which also serves a separate debug file. */
void symbol_table_name_address(const struct symbol_table *table, uint64_t address,
			       const char *module, struct symbol *symbol);

/*
 * Sets @address to that of the frame at file offset @offset, and @start to its function's, or to
 * the same if no function covers it. Every address within @size of @start has that start.
 * Returns false outside the file's code.
 */
bool symbol_table_locate(const struct symbol_table *table, uint64_t offset, uint64_t *address,
			 uint64_t *start, uint32_t *size);

#endif
