// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers a file's functions from every place that knows of them, and keeps one for each. */
#include "symbols/names/symbol_list.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/go_functions.h"
#include "symbols/python/built_ins.h"
#include "symbols/unwind/cfi.h"
#include "symbols/x86_64/abi.h"
#include "symbols/x86_64/instruction.h"
#include "symbols/x86_64/plt_names.h"

#define MAX_FOLDED 16
#define MAX_MEASURED_FUNCTIONS 256
#define MAX_MEASURED_BYTES 2048

static bool is_function(const struct elf_file *file, const Elf64_Sym *symbol)
{
	unsigned int type = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF ||
	    (symbol->st_shndx >= SHN_LORESERVE && symbol->st_shndx != SHN_XINDEX))
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* Assembly often leaves the type out; its local labels are not functions, though. */
	return type == STT_NOTYPE && symbol->st_shndx < MIN(file->sections.count, SHN_LORESERVE) &&
	       (symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL) &&
	       (file->sections.items[symbol->st_shndx].sh_flags & SHF_EXECINSTR) &&
	       symbol->st_value - file->sections.items[symbol->st_shndx].sh_addr <
		       file->sections.items[symbol->st_shndx].sh_size;
}

static bool is_mangled(const char *name)
{
	return !strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2);
}

/*
 * ELF does not say whether two names are of one function, or of two that were folded into one for
 * having the same code. In C, an alias is usually weak, or has a reserved name or an old version.
 */
static bool is_own_name(const Elf64_Sym *symbol, const char *name, bool has_version)
{
	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || has_version)
		return false;
	return is_mangled(name) || (name[0] != '_' && ELF64_ST_BIND(symbol->st_info) != STB_WEAK);
}

static void add_symbols(struct symbol_table *table, const struct elf_file *file,
			const struct elf_symbols *symbols)
{
	for (size_t i = 0, scanned = 0; i < symbols->count && scanned < SYMBOL_MAX_NAME_BYTES;
	     i++) {
		Elf64_Sym symbol = elf_symbols_get(symbols, i);
		const char *name = elf_bytes_string(&symbols->strings, symbol.st_name), *version;
		struct function_symbol *function;
		size_t length;

		if (!is_function(file, &symbol))
			continue;
		length = strnlen(name, SYMBOL_MAX_RAW_NAME);
		scanned += length;
		version = memchr(name, '@', length);
		if (version)
			length = version - name;
		/* mold marks its stubs with NAME$plt, and gives them no size. */
		if (!length || (memchr(name, '$', length) && memmem(name, length, "$plt", 4)))
			continue;
		/* Go's linker marks the start of all code so, at the first function's address. */
		if (!symbol.st_size && !strcmp(name, "runtime.text"))
			continue;
		function = symbol_list_add(table, symbol.st_value, symbol.st_size, name, length);
		if (function)
			function->has_own_name = is_own_name(&symbol, name, version);
	}
}

/* Returns whether @file, which may be NULL, has a full symbol table. */
static bool add_full_table(struct symbol_table *table, const struct elf_file *file)
{
	struct elf_symbols symbols;

	if (!file)
		return false;
	symbols = elf_symbols_read(file, SHT_SYMTAB);
	add_symbols(table, file, &symbols);
	elf_symbols_free(&symbols);
	return symbols.count;
}

static bool add_table_and_close(struct symbol_table *table, struct elf_file *file)
{
	bool found = add_full_table(table, file);

	elf_file_close(file);
	return found;
}

static void add_built_in(void *table, uint64_t address, const char *python_name)
{
	char name[SYMBOL_NAME_SIZE];

	snprintf(name, sizeof(name), "<built-in %s>", python_name);
	symbol_list_add(table, address, 0, name, strlen(name));
}

static void add_elf_names(struct symbol_table *table, struct elf_file *file,
			  const struct file_origin *origin)
{
	struct elf_symbols dynamic;

	table->is_stripped = !add_full_table(table, file) &&
			     !add_table_and_close(table, debug_file_find(file, origin));
	if (table->is_stripped)
		add_table_and_close(table, debug_file_embedded(file));
	dynamic = elf_symbols_read(file, SHT_DYNSYM);
	if (table->is_stripped) {
		add_symbols(table, file, &dynamic);
		python_for_each_built_in(file, add_built_in, table);
	}
	plt_add_names(table, file, &dynamic);
	elf_symbols_free(&dynamic);
}

static void add_go_names(struct symbol_table *table, const struct elf_file *file)
{
	struct go_table go = go_table_read(file);
	struct go_function function;

	for (size_t i = 0, scanned = 0; i < go.nr_functions && scanned < SYMBOL_MAX_NAME_BYTES;
	     i++) {
		size_t length;

		if (!go_table_function(&go, i, &function))
			continue;
		length = strnlen(function.name, SYMBOL_MAX_RAW_NAME);
		scanned += length;
		/* Frames point at the byte before a signal trampoline. */
		if (!strncmp(function.name, "runtime.sigreturn", strlen("runtime.sigreturn"))) {
			function.address--;
			function.size++;
		}
		symbol_list_add(table, function.address, function.size, function.name, length);
	}
	elf_bytes_free(&go.bytes);
}

/* Frames point at the byte before glibc's signal trampoline, which only its FDE covers. */
static void add_frame_ranges(struct symbol_table *table, struct cfi_section section)
{
	static const char name[] = "__restore_rt";
	struct cfi_entry entry = { 0 };

	for (size_t offset = 0; cfi_next_entry(&section, &offset, &entry);) {
		bool is_trampoline =
			entry.common.is_signal_frame && entry.size == ABI_SIGNAL_RETURN_BYTES;

		if (entry.size)
			symbol_list_add(table, entry.address, entry.size, name,
					is_trampoline ? strlen(name) : 0);
	}
	elf_bytes_free(&section.bytes);
}

/* Of a function's aliases, people know the plainest: malloc, not __libc_malloc. */
static bool is_plainer(const char *name, const char *other)
{
	if (!name[0] || !other[0])
		return name[0];
	for (; *name == '_' && *other == '_'; name++)
		other++;
	if (*name == '_' || *other == '_')
		return *other == '_';
	return strlen(name) < strlen(other);
}

/* A symbol's own size holds; one without takes that of the FDE at its address. */
static void merge_alias(const struct symbol_table *table, struct function_symbol *kept,
			const struct function_symbol *alias)
{
	if (alias->size)
		kept->size = kept->name ? MAX(kept->size, alias->size) : alias->size;
	if (is_plainer(table->names.items + alias->name, table->names.items + kept->name)) {
		kept->name = alias->name;
		kept->has_own_name = alias->has_own_name;
	}
}

/* Allocators make operator new and operator delete aliases of their own functions. */
static bool is_allocation_operator(const char *name)
{
	return !strncmp(name, "_Zn", 3) || !strncmp(name, "_Zdl", 4) || !strncmp(name, "_Zda", 4);
}

/* An alias is often the name with something added, as in je_malloc or preadv64v2. */
static bool extends(const char *longer, const char *name)
{
	size_t length = strlen(name), longer_length = strlen(longer), same = 0;

	while (name[same] && name[same] == longer[same])
		same++;
	return longer_length >= length &&
	       (strstr(longer, name) ||
		!strcmp(name + same, longer + longer_length - length + same));
}

/* Where some of a C function's names are plainly aliases, the rest are taken to be too. */
static bool has_alias(const struct symbol_table *table, const char *name,
		      const struct function_symbol *others, size_t count)
{
	for (size_t i = 0; i < count && !is_mangled(name); i++) {
		const char *other = table->names.items + others[i].name;

		/* gcc adds names such as NAME.localalias to any function. */
		if (other != name && !strchr(other, '.') &&
		    (extends(other, name) || is_allocation_operator(other)))
			return true;
	}
	return false;
}

static void keep_folded(struct symbol_table *table, const struct function_symbol *kept,
			const struct function_symbol *others, size_t count)
{
	const char *name = table->names.items + kept->name;

	if (!kept->has_own_name || has_alias(table, name, others, count))
		return;
	for (size_t i = 0, found = 0; i < count && found < MAX_FOLDED; i++) {
		const char *other = table->names.items + others[i].name;
		struct function_symbol *folded;

		if (!others[i].has_own_name || others[i].size != kept->size ||
		    !strncmp(other, name, strlen(name)))
			continue;
		folded = array_push(&table->folded, MEM_SYMBOLS);
		if (folded)
			*folded = others[i];
		else
			table->out_of_memory = true;
		found++;
	}
}

/* Leaves one entry for each address, and no FDE that lies within a named function. */
static void merge_functions(struct symbol_table *table)
{
	struct function_symbol *functions = table->functions.items;
	uint64_t named_until = 0;
	size_t kept = 0;

	for (size_t i = 0; i < table->functions.count;) {
		size_t first = i++;
		struct function_symbol function = functions[first];

		while (i < table->functions.count && functions[i].address == function.address)
			merge_alias(table, &function, &functions[i++]);
		if (function.address < named_until && (!function.name || !function.size))
			continue;
		if (i - first > 1)
			keep_folded(table, &function, functions + first, i - first);
		if (function.name)
			named_until = MAX(named_until, function.address + function.size);
		functions[kept++] = function;
	}
	table->functions.count = kept;
}

static uint64_t end_of_section_at(const struct elf_file *file, uint64_t address)
{
	/* Code comes early among the sections, and a file can have thousands of them. */
	for (size_t i = 0; i < MIN(file->sections.count, 64); i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if ((section->sh_flags & SHF_EXECINSTR) &&
		    address - section->sh_addr < section->sh_size)
			return section->sh_addr + section->sh_size;
	}
	return address;
}

/* Only where no function is missing from the list can a symbol be taken to reach the next. */
static void extend_unsized(struct symbol_table *table, const struct elf_file *file)
{
	for (size_t i = 0; i < table->functions.count; i++) {
		struct function_symbol *function = &table->functions.items[i];
		uint64_t end;

		if (function->size)
			continue;
		end = end_of_section_at(file, function->address);
		if (i + 1 < table->functions.count)
			end = MIN(end, function[1].address);
		function->size = MIN(end - function->address, UINT32_MAX);
	}
}

/* musl's assembly, memcpy() among it, has neither sizes nor FDEs. */
static void measure_unsized(struct symbol_table *table, const struct elf_file *file)
{
	unsigned int left = file->is_32_bit ? 0 : MAX_MEASURED_FUNCTIONS;

	for (size_t i = 0; i < table->functions.count && left; i++) {
		struct function_symbol *function = &table->functions.items[i];
		uint64_t room = MAX_MEASURED_BYTES;
		struct elf_bytes code;

		if (function->size)
			continue;
		if (i + 1 < table->functions.count)
			room = MIN(room, function[1].address - function->address);
		code = elf_read_address(file, function->address, room);
		function->size = instruction_run_length(code.data, code.size);
		elf_bytes_free(&code);
		left--;
	}
}

static void add_code_segments(struct symbol_table *table, const struct elf_file *file)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];
		Elf64_Phdr *copy;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		copy = array_push(&table->code_segments, MEM_SYMBOLS);
		if (copy)
			*copy = *segment;
		else
			table->out_of_memory = true;
	}
}

int symbol_table_load(struct elf_file *file, const struct file_origin *origin,
		      struct symbol_table **result)
{
	struct symbol_table *table = symbol_list_create();

	if (!table)
		return -ENOMEM;
	add_code_segments(table, file);
	add_go_names(table, file);
	add_elf_names(table, file, origin);
	add_frame_ranges(table, cfi_read_eh_frame(file));
	if (table->is_stripped)
		add_frame_ranges(table, cfi_read_debug_frame(file));
	symbol_list_sort(table);
	merge_functions(table);
	if (table->is_stripped)
		measure_unsized(table, file);
	else
		extend_unsized(table, file);
	return symbol_list_finish(table, result);
}
