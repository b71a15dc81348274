// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_gaps.h"

#include <stdlib.h>

#include "base/macros.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/x86_64/abi.h"
#include "symbols/x86_64/stubs.h"

#define MAX_GAPS 65536
#define MAX_NAME_BYTES 512
/* Nearly every file has up to this much, and needs no symbols to have it followed. */
#define START_UP_CODE_BYTES 4096

static void add_area(struct code_gaps *gaps, uint64_t address, uint64_t size, bool is_plt)
{
	struct code_range range;
	struct code_area *area;

	if (!elf_code_range(gaps->file, address, size, &range))
		return;
	area = array_push(&gaps->areas, MEM_UNWIND_TABLES);
	if (area)
		*area = (struct code_area){ range, is_plt };
	else
		gaps->builder->out_of_memory = true;
}

static int compare_areas(const void *left, const void *right)
{
	const struct code_area *a = left, *b = right;

	return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

void code_gaps_init(struct code_gaps *gaps, const struct elf_file *file,
		    struct table_builder *builder)
{
	*gaps = (struct code_gaps){ .file = file, .builder = builder };
	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];
		const char *name = elf_section_name(file, section);

		if (section->sh_flags & SHF_EXECINSTR)
			add_area(gaps, section->sh_addr, section->sh_size,
				 !strncmp(name, ".plt", 4) || !strcmp(name, ".iplt"));
	}
	for (size_t i = 0; !file->sections.count && i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD)
			add_area(gaps, segment->p_vaddr, segment->p_filesz, false);
	}
	if (gaps->areas.count)
		qsort(gaps->areas.items, gaps->areas.count, sizeof(struct code_area),
		      compare_areas);
}

/*
 * Reading the padding between all functions would mean reading the whole file. The gap before a
 * thread's outermost function is an exception: glibc's clone() is there.
 */
static bool looks_like_padding(const struct code_gaps *gaps, struct code_range range)
{
	uint32_t size = range.end - range.start, alignment = range.end & -range.end;

	return size < MIN(alignment, ABI_FUNCTION_ALIGNMENT) &&
	       table_builder_rule_at(gaps->builder, range.end).kind != JFRPROF_RULE_END;
}

static void read_gap(struct code_gaps *gaps, struct code_range range, bool is_plt)
{
	size_t size = MIN(range.end - range.start, CODE_GAPS_MAX_BYTES - gaps->bytes);
	struct code_gap gap = { .range = { range.start, range.start + size } }, *kept = NULL;

	if (gaps->gaps.count == MAX_GAPS)
		return;
	gap.code = elf_read_bytes(gaps->file, range.start, size).data;
	if (!gap.code)
		return;
	gaps->bytes += size;
	if (is_plt) {
		stubs_patch_plt(gaps->builder, &gap);
	} else {
		stubs_patch_signal_returns(gaps->builder, &gap);
		kept = array_push(&gaps->gaps, MEM_UNWIND_TABLES);
	}
	if (kept)
		*kept = gap;
	else
		mem_free(MEM_SYMBOLS, (void *)gap.code);
}

void code_gaps_add(struct code_gaps *gaps, struct code_range range)
{
	for (; gaps->next_area < gaps->areas.count; gaps->next_area++) {
		const struct code_area *area = &gaps->areas.items[gaps->next_area];
		struct code_range code = { MAX(range.start, area->range.start),
					   MIN(range.end, area->range.end) };

		if (code.start < code.end) {
			/* .init and .fini are small too, but they are whole areas. */
			if (code.start == area->range.start || !looks_like_padding(gaps, code))
				read_gap(gaps, code, area->is_plt);
			range.start = code.end;
		}
		if (area->range.end > range.end)
			break;
	}
}

/* The part of a function that gcc moves out of line has a symbol, but is jumped to. */
static bool is_called(const struct elf_symbols *symbols, const Elf64_Sym *symbol)
{
	const char *name = elf_bytes_string(&symbols->strings, symbol->st_name);

	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
	       !memmem(name, strnlen(name, MAX_NAME_BYTES), ".cold", 5);
}

static void list_functions(const struct code_gaps *gaps, struct code_entries *entries)
{
	const struct elf_file *file = gaps->file;
	struct elf_symbols symbols = elf_symbols_read(
		file, elf_section_of_type(file, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM);

	for (size_t i = 0; i < symbols.count; i++) {
		Elf64_Sym symbol = elf_symbols_get(&symbols, i);
		struct code_range range;

		if (is_called(&symbols, &symbol) &&
		    elf_code_range(file, symbol.st_value, 1, &range) &&
		    table_builder_rule_at(gaps->builder, range.start).kind == JFRPROF_RULE_NONE)
			map_insert(&entries->functions, range.start);
	}
	elf_symbols_free(&symbols);
}

void code_gaps_finish(struct code_gaps *gaps)
{
	struct code_entries entries = { .functions = MAP_INIT(MEM_UNWIND_TABLES) };
	struct code_range entry;

	if (elf_code_range(gaps->file, gaps->file->header.e_entry, 1, &entry))
		entries.process = entry.start;
	if (gaps->bytes > START_UP_CODE_BYTES)
		list_functions(gaps, &entries);
	if (gaps->gaps.count)
		code_flow_add_rules(gaps->builder, gaps->gaps.items, gaps->gaps.count, &entries);
	map_free(&entries.functions);
	for (size_t i = 0; i < gaps->gaps.count; i++)
		mem_free(MEM_SYMBOLS, (void *)gaps->gaps.items[i].code);
	array_free(&gaps->gaps, MEM_UNWIND_TABLES);
	array_free(&gaps->areas, MEM_UNWIND_TABLES);
}
