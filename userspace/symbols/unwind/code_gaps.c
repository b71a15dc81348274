// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_gaps.h"

#include <stdlib.h>

#include "base/macros.h"
#include "symbols/unwind/code_windows.h"
#include "symbols/x86_64/abi.h"
#include "symbols/x86_64/stubs.h"

/* From the first undescribed code to the end of the last that gets rules. */
#define MAX_SPAN_BYTES (1u << 30)
#define MAX_PLT_BYTES (16u << 20)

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

static void add_plt(struct code_gaps *gaps, struct code_range range)
{
	struct elf_bytes code =
		elf_read_bytes(gaps->file, range.start,
			       MIN(range.end - range.start, MAX_PLT_BYTES - gaps->plt_bytes));
	struct code_gap plt = { { range.start, range.start + code.size }, code.data };

	gaps->plt_bytes += code.size;
	stubs_patch_plt(gaps->builder, &plt);
	elf_bytes_free(&code);
}

static void add_gap(struct code_gaps *gaps, struct code_range range)
{
	uint64_t first = gaps->gaps.count ? gaps->gaps.items[0].start : range.start;
	struct code_range *gap;

	range.end = MIN(range.end, MIN(first + MAX_SPAN_BYTES, gaps->file->size));
	if (range.start >= range.end)
		return;
	gap = array_push(&gaps->gaps, MEM_UNWIND_TABLES);
	if (gap)
		*gap = range;
	else
		gaps->builder->out_of_memory = true;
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
				(area->is_plt ? add_plt : add_gap)(gaps, code);
			range.start = code.end;
		}
		if (area->range.end > range.end)
			break;
	}
}

void code_gaps_finish(struct code_gaps *gaps)
{
	if (gaps->gaps.count)
		code_windows_add_rules(gaps->builder, gaps->file, gaps->gaps.items,
				       gaps->gaps.count);
	array_free(&gaps->gaps, MEM_UNWIND_TABLES);
	array_free(&gaps->areas, MEM_UNWIND_TABLES);
}
