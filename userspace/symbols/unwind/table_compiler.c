// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides which source of rules speaks for each piece of a file's code. */
#include "symbols/unwind/table_compiler.h"

#include <dwarf.h>

#include "base/macros.h"
#include "base/sort.h"
#include "symbols/unwind/cfi_rules.h"
#include "symbols/unwind/code_gaps.h"
#include "symbols/x86_64/abi.h"
#include "symbols/x86_64/go_rules.h"
#include "symbols/x86_64/prologue.h"
#include "symbols/x86_64/stubs.h"

#define MAX_FUNCTIONS (4u << 20)
/* The code of a Go function that moves sp has to be decoded. The runtime has about twenty. */
#define MAX_GO_SWITCHES 1024
/* What gcc's .eh_frame usually takes for a row. */
#define CFI_BYTES_PER_ROW 5

/* Where two describe the same function, the first of these holds. */
enum source {
	SOURCE_GO,
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME
};

struct described_code {
	struct code_range range;
	uint32_t place; /* an index in Go's table, or an offset in a CFI section */
	enum source source;
};

struct compiler {
	struct elf_file *file;
	struct table_builder builder;
	struct go_table go;
	struct cfi_section eh_frame, debug_frame;
	ARRAY(struct described_code) functions;
	uint64_t described_bytes;
	size_t nr_go_switches;
};

static void add_function(struct compiler *compiler, uint64_t address, uint64_t size,
			 enum source source, uint32_t place)
{
	struct described_code *function;
	struct code_range range;

	if (compiler->functions.count == MAX_FUNCTIONS ||
	    !elf_code_range(compiler->file, address, size, &range))
		return;
	function = array_push(&compiler->functions, MEM_UNWIND_TABLES);
	if (function)
		*function = (struct described_code){ range, place, source };
	else
		compiler->builder.out_of_memory = true;
	compiler->described_bytes += size;
}

static void list_cfi(struct compiler *compiler, const struct cfi_section *section,
		     enum source source)
{
	struct cfi_entry entry = { 0 };

	for (size_t offset = 0; cfi_next_entry(section, &offset, &entry);)
		add_function(compiler, entry.address, entry.size, source, entry.offset);
}

static void list_go(struct compiler *compiler)
{
	struct go_function function;

	for (uint64_t i = 0; i < compiler->go.nr_functions; i++) {
		/* C code that Go's linker took in is listed, but without its frame sizes. */
		if (go_table_function(&compiler->go, i, &function) &&
		    cursor_left(&function.sp_changes))
			add_function(compiler, function.address, function.size, SOURCE_GO, i);
	}
}

/* Padding alone leaves a few percent undescribed. */
static bool much_is_undescribed(const struct compiler *compiler)
{
	const Elf64_Shdr *text = elf_section_named(compiler->file, ".text");

	return !text || compiler->described_bytes < text->sh_size - text->sh_size / 8;
}

static struct cfi_section read_debug_frame(const struct compiler *compiler,
					   const struct file_origin *origin)
{
	struct cfi_section section = cfi_read_debug_frame(compiler->file);
	struct elf_file *debug_file;

	if (section.bytes.size || !much_is_undescribed(compiler))
		return section;
	debug_file = debug_file_find(compiler->file, origin);
	if (debug_file)
		section = cfi_read_debug_frame(debug_file);
	elf_file_close(debug_file);
	return section;
}

static uint64_t start_of(const void *code)
{
	return ((const struct described_code *)code)->range.start;
}

/* The sources are listed in their order, which the sort keeps. */
static void list_functions(struct compiler *compiler, const struct file_origin *origin)
{
	compiler->go = go_table_read(compiler->file);
	list_go(compiler);
	compiler->eh_frame = cfi_read_eh_frame(compiler->file);
	list_cfi(compiler, &compiler->eh_frame, SOURCE_EH_FRAME);
	compiler->debug_frame = read_debug_frame(compiler, origin);
	list_cfi(compiler, &compiler->debug_frame, SOURCE_DEBUG_FRAME);
	if (sort_by_key(compiler->functions.items, compiler->functions.count,
			sizeof(struct described_code), start_of, MEM_UNWIND_TABLES))
		compiler->builder.out_of_memory = true;
	if (compiler->functions.count)
		table_builder_expect(&compiler->builder,
				     compiler->eh_frame.bytes.size / CFI_BYTES_PER_ROW);
}

/* Old linkers give a library the start of its code as an entry point, which it is not. */
static uint32_t program_entry(const struct elf_file *file)
{
	struct code_range entry = { 0 };

	if (file->header.e_type == ET_EXEC || elf_segment_of_type(file, PT_INTERP))
		elf_code_range(file, file->header.e_entry, 1, &entry);
	return entry.start;
}

static bool add_go_rows(struct compiler *compiler, const struct described_code *code)
{
	struct go_function function;

	if (!go_table_function(&compiler->go, code->place, &function) ||
	    (function.writes_sp && compiler->nr_go_switches++ >= MAX_GO_SWITCHES))
		return false;
	go_add_rows(&compiler->builder, compiler->file, &function, code->range);
	return true;
}

static bool is_empty(struct cursor program)
{
	while (cursor_accept(&program, DW_CFA_nop))
		;
	return !cursor_left(&program);
}

/* Returns false if the description is of no use. */
static bool add_rows(struct compiler *compiler, const struct described_code *code,
		     struct cfi_entry *entry, struct cfi_start *start)
{
	const struct cfi_section *section =
		code->source == SOURCE_EH_FRAME ? &compiler->eh_frame : &compiler->debug_frame;
	size_t offset = code->place;

	if (code->source == SOURCE_GO)
		return add_go_rows(compiler, code);
	if (!cfi_next_entry(section, &offset, entry))
		return false;
	if (is_empty(entry->program)) {
		if (prologue_belies_empty_cfi(compiler->file, code->range))
			return false;
		stubs_patch_context_start(&compiler->builder, compiler->file, code->range);
	}
	cfi_add_rows(&compiler->builder, section, entry, code->range, start);
	return true;
}

static void compile_functions(struct compiler *compiler)
{
	static const struct jfrprof_unwind_rule end = { .kind = JFRPROF_RULE_END };
	/* Both remember a CIE by its offset, so each section needs its own. */
	struct cfi_entry entries[SOURCE_DEBUG_FRAME + 1] = { 0 };
	struct cfi_start starts[SOURCE_DEBUG_FRAME + 1] = { 0 };
	struct code_gaps gaps;
	uint32_t entry = program_entry(compiler->file), done = 0;

	code_gaps_init(&gaps, compiler->file, &compiler->builder);
	for (size_t i = 0; i < compiler->functions.count; i++) {
		const struct described_code *code = &compiler->functions.items[i];

		if (code->range.start < done || compiler->builder.nr_offered > UNWIND_MAX_ROWS)
			continue;
		if (!add_rows(compiler, code, &entries[code->source], &starts[code->source]))
			continue;
		if (entry && code->range.start == entry)
			table_builder_patch(&compiler->builder, code->range, &end);
		code_gaps_add(&gaps, (struct code_range){ done, code->range.start });
		done = code->range.end;
	}
	code_gaps_add(&gaps, (struct code_range){ done, UINT32_MAX });
	array_free(&compiler->functions, MEM_UNWIND_TABLES);
	elf_bytes_free(&compiler->go.bytes);
	elf_bytes_free(&compiler->eh_frame.bytes);
	elf_bytes_free(&compiler->debug_frame.bytes);
	code_gaps_finish(&gaps);
}

int unwind_table_compile(struct elf_file *file, const struct file_origin *origin,
			 struct unwind_table **table)
{
	static const struct jfrprof_unwind_rule generated = { .kind = JFRPROF_RULE_GENERATED };
	struct compiler compiler = { .file = file };

	table_builder_init(&compiler.builder);
	if (!file->is_elf) {
		table_builder_row(&compiler.builder, 0, &generated);
	} else if (!file->is_32_bit && file->header.e_machine == ABI_ELF_MACHINE) {
		list_functions(&compiler, origin);
		compile_functions(&compiler);
	}
	return table_builder_finish(&compiler.builder, table);
}
