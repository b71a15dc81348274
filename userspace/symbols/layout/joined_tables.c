// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/layout/joined_tables.h"

#include <errno.h>

#include "base/macros.h"
#include "symbols/names/symbol_list.h"
#include "symbols/unwind/table_builder.h"
#include "symbols/unwind/table_compiler.h"

/* Keeps the images' addresses apart: a nameless function of the second is MODULE+0x1000xxxxx. */
#define IMAGE_ADDRESS_BITS 32

static bool is_ordinary(const struct code_layout *layout)
{
	return layout->count == 1 && !layout->images[0].start && !layout->images[0].shift;
}

static int add_rules(struct table_builder *builder, const struct elf_file *file,
		     const struct code_image *place, const struct file_origin *origin)
{
	struct unwind_table *table;
	struct elf_file *image;
	int err = elf_file_open_part(file, place->start, &image);

	if (err)
		return err;
	err = unwind_table_compile(image, origin, &table);
	elf_file_close(image);
	if (err)
		return err;
	for (size_t row = 0; row < table->nr_rows; row++) {
		int64_t start;

		if (__builtin_add_overflow(table->starts[row], place->shift, &start) ||
		    start > UINT32_MAX)
			break;
		/* Of the rows before a moved text's start, the last replaces the others. */
		table_builder_row(builder, MAX(start, 0), &table->rules[table->rule_of_row[row]]);
	}
	unwind_table_free(table);
	return 0;
}

int joined_table_compile(struct elf_file *file, const struct code_layout *layout,
			 const struct file_origin *origin, struct unwind_table **table)
{
	static const struct jfrprof_unwind_rule generated = { .kind = JFRPROF_RULE_GENERATED };
	struct table_builder builder;

	if (is_ordinary(layout))
		return unwind_table_compile(file, origin, table);
	table_builder_init(&builder);
	if (!layout->count)
		table_builder_row(&builder, 0, &generated);
	for (size_t i = 0; i < layout->count && !builder.out_of_memory; i++)
		builder.out_of_memory |= add_rules(&builder, file, &layout->images[i], origin) != 0;
	return table_builder_finish(&builder, table);
}

static struct function_symbol *copy_function(struct symbol_table *joined,
					     const struct symbol_table *part,
					     const struct function_symbol *function, uint64_t bias)
{
	const char *name = part->names.items + function->name;

	return symbol_list_add(joined, function->address + bias, function->size, name,
			       strlen(name));
}

static void copy_symbols(struct symbol_table *joined, const struct symbol_table *part,
			 int64_t shift, uint64_t bias)
{
	for (size_t i = 0; i < part->functions.count; i++)
		copy_function(joined, part, &part->functions.items[i], bias);
	for (size_t i = 0; i < part->folded.count; i++) {
		struct function_symbol *folded;

		if (!copy_function(joined, part, &part->folded.items[i], bias))
			break;
		folded = array_push(&joined->folded, MEM_SYMBOLS);
		joined->out_of_memory |= !folded;
		if (folded)
			*folded = joined->functions.items[--joined->functions.count];
	}
	for (size_t i = 0; i < part->code_segments.count; i++) {
		Elf64_Phdr *segment = array_push(&joined->code_segments, MEM_SYMBOLS);

		joined->out_of_memory |= !segment;
		if (!segment)
			return;
		*segment = part->code_segments.items[i];
		segment->p_offset += shift;
		segment->p_vaddr += bias;
	}
	joined->is_stripped |= part->is_stripped;
}

static int add_symbols(struct symbol_table *joined, const struct elf_file *file,
		       const struct code_image *place, uint64_t bias,
		       const struct file_origin *origin)
{
	struct symbol_table *part;
	struct elf_file *image;
	int err = elf_file_open_part(file, place->start, &image);

	if (err)
		return err;
	err = symbol_table_load(image, origin, &part);
	elf_file_close(image);
	if (err)
		return err;
	copy_symbols(joined, part, place->shift, bias);
	symbol_table_free(part);
	return 0;
}

int joined_symbols_load(struct elf_file *file, const struct code_layout *layout,
			const struct file_origin *origin, struct symbol_table **symbols)
{
	struct symbol_table *joined;

	if (is_ordinary(layout))
		return symbol_table_load(file, origin, symbols);
	joined = symbol_list_create();
	if (!joined)
		return -ENOMEM;
	for (size_t i = 0; i < layout->count && !joined->out_of_memory; i++)
		joined->out_of_memory |=
			add_symbols(joined, file, &layout->images[i],
				    (uint64_t)i << IMAGE_ADDRESS_BITS, origin) != 0;
	symbol_list_sort(joined);
	return symbol_list_finish(joined, symbols);
}
