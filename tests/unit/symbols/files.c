// SPDX-License-Identifier: GPL-2.0-or-later
#include "files.h"

#include <stdio.h>
#include <stdlib.h>

struct image image_read(const char *path)
{
	FILE *stream = fopen(path, "rb");
	struct image image;

	assert_non_null(stream);
	assert_int_equal(fseek(stream, 0, SEEK_END), 0);
	image.size = ftell(stream);
	image.data = malloc(image.size);
	rewind(stream);
	assert_int_equal(fread(image.data, 1, image.size, stream), image.size);
	fclose(stream);
	return image;
}

Elf64_Shdr *image_section(struct image image, const char *name)
{
	const Elf64_Ehdr *header = (const void *)image.data;
	Elf64_Shdr *sections = (void *)(image.data + header->e_shoff);
	const char *names = (const char *)image.data + sections[header->e_shstrndx].sh_offset;

	for (size_t i = 0; i < header->e_shnum; i++) {
		if (!strcmp(names + sections[i].sh_name, name))
			return &sections[i];
	}
	fail_msg("no section %s", name);
	return NULL;
}

Elf64_Phdr *image_segment(struct image image, uint32_t type)
{
	const Elf64_Ehdr *header = (const void *)image.data;
	Elf64_Phdr *segments = (void *)(image.data + header->e_phoff);

	for (size_t i = 0; i < header->e_phnum; i++) {
		if (segments[i].p_type == type)
			return &segments[i];
	}
	fail_msg("no segment of type %#x", type);
	return NULL;
}

struct unwind_table *image_table(struct image image)
{
	struct unwind_table *table;
	struct elf_file *file;

	assert_int_equal(elf_file_open_memory(image.data, image.size, &file), 0);
	assert_int_equal(unwind_table_compile(file, NULL, &table), 0);
	elf_file_close(file);
	/* What the module demands of a table. */
	assert_true(table->nr_rows && table->nr_rules);
	for (uint32_t i = 0; i < table->nr_rules; i++)
		assert_true(jfrprof_unwind_rule_valid(&table->rules[i]));
	for (uint32_t i = 0; i < table->nr_rows; i++) {
		assert_true(table->rule_of_row[i] < table->nr_rules);
		assert_true(!i || table->starts[i - 1] < table->starts[i]);
	}
	return table;
}

struct symbol_table *image_symbols(struct image image)
{
	struct symbol_table *symbols;
	struct elf_file *file;

	assert_int_equal(elf_file_open_memory(image.data, image.size, &file), 0);
	assert_int_equal(symbol_table_load(file, NULL, &symbols), 0);
	elf_file_close(file);
	return symbols;
}
