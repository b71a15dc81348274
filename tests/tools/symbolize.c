// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * symbolize [--root DIR] [--fetch] FILE [OFFSET...]
 *
 * Prints what the recorder would make of FILE, which is a path within DIR if that is given: a line
 * of figures, then for each hexadecimal file offset the kind of its rule and its name.
 */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "symbols/elf/rooted_path.h"
#include "symbols/names/symbol_table.h"
#include "symbols/unwind/table_compiler.h"

static double cpu_ms(void)
{
	return 1000.0 * (double)clock() / CLOCKS_PER_SEC;
}

static void describe(struct elf_file *file, const struct file_origin *origin, char **offsets)
{
	double start = cpu_ms(), compiled;
	struct symbol_table *symbols;
	struct unwind_table *table;
	struct symbol symbol;

	if (unwind_table_compile(file, origin, &table))
		errx(1, "out of memory");
	compiled = cpu_ms();
	if (symbol_table_load(file, origin, &symbols))
		errx(1, "out of memory");
	printf("build_id=%s rows=%u rules=%u table_bytes=%zu table_ms=%.1f symbol_bytes=%zu "
	       "symbol_ms=%.1f peak_bytes=%zu\n",
	       elf_file_build_id(file), table->nr_rows, table->nr_rules, unwind_table_bytes(table),
	       compiled - start, symbol_table_bytes(symbols), cpu_ms() - compiled,
	       mem_usage_total().peak);
	for (; *offsets; offsets++) {
		uint64_t offset = strtoull(*offsets, NULL, 16);

		symbol_table_name(symbols, offset, basename(origin->path), &symbol);
		printf("%d %s\n", unwind_table_rule(table, offset)->kind, symbol.name);
	}
	symbol_table_free(symbols);
	unwind_table_free(table);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "root", required_argument, NULL, 'r' },
		{ "fetch", no_argument, NULL, 'f' },
		{ 0 },
	};
	struct file_origin origin = { .root_fd = AT_FDCWD };
	struct elf_file *file;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) == 'r' || option == 'f') {
		if (option == 'r')
			origin.root_fd = open(optarg, O_PATH | O_DIRECTORY);
		else
			origin.may_download = true;
	}
	if (option != -1 || optind == argc)
		errx(2, "usage: symbolize [--root DIR] [--fetch] FILE [OFFSET...]");
	origin.path = argv[optind];
	if (elf_file_open(rooted_path_open(origin.root_fd, origin.path), &file))
		errx(1, "cannot open %s", origin.path);
	describe(file, &origin, argv + optind + 1);
	elf_file_close(file);
	return 0;
}
