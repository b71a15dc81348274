/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Real files of this machine, as images that a test may alter. Every helper asserts success. */
#ifndef JFRPROF_TESTS_SYMBOLS_FILES_H
#define JFRPROF_TESTS_SYMBOLS_FILES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "symbols/elf/elf_contents.h"
#include "symbols/names/symbol_table.h"
#include "symbols/unwind/table_compiler.h"

#define LIBRARY(name) "/lib/x86_64-linux-gnu/" name

struct image {
	uint8_t *data; /* free() it */
	size_t size;
};

struct image image_read(const char *path);

/* Points into @image. */
Elf64_Shdr *image_section(struct image image, const char *name);
Elf64_Phdr *image_segment(struct image image, uint32_t type);

struct unwind_table *image_table(struct image image);
struct symbol_table *image_symbols(struct image image);

#endif
