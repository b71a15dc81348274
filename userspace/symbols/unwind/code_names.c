// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_names.h"

#include "base/macros.h"
#include "symbols/x86_64/plt_names.h"

#define MAX_NAME_BYTES 512
#define MAX_NEVER_RETURNING 4096

struct named_code {
	struct code_search *search;
	const struct elf_file *file;
};

/* std::__throw_length_error() and its like, mangled. */
static bool is_standard_throw(const char *name)
{
	return !strncmp(name, "_ZSt", 4) && strnlen(name, 6) == 6 &&
	       !strncmp(name + 6, "__throw_", 8);
}

/* The C and C++ standards, and the ABIs under them, say so of these. */
static bool never_returns(const char *name)
{
	static const char *const names[] = {
		"_Exit",
		"_Unwind_Resume",
		"_ZSt9terminatev",
		"__assert_fail",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_call_unexpected",
		"__cxa_rethrow",
		"__cxa_throw",
		"__cxa_throw_bad_array_new_length",
		"__longjmp_chk",
		"__stack_chk_fail",
		"_exit",
		"_longjmp",
		"abort",
		"exit",
		"longjmp",
		"pthread_exit",
		"quick_exit",
		"siglongjmp",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(name, names[i]))
			return true;
	}
	return is_standard_throw(name);
}

static void note_if_never_returning(void *context, uint64_t address, const char *name)
{
	const struct named_code *code = context;
	struct code_range range;

	if (never_returns(name) && code->search->never_return.count < MAX_NEVER_RETURNING &&
	    elf_code_range(code->file, address, 1, &range) && range.start)
		map_insert(&code->search->never_return, range.start);
}

/* The part of a function that gcc moves out of line has a symbol, but is jumped to. */
static bool is_called(const Elf64_Sym *symbol, const char *name)
{
	return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
	       !memmem(name, strnlen(name, MAX_NAME_BYTES), ".cold", 5);
}

static void read_functions(struct named_code *code, const struct elf_symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		Elf64_Sym symbol = elf_symbols_get(symbols, i);
		const char *name = elf_bytes_string(&symbols->strings, symbol.st_name);
		struct code_range range;

		if (!is_called(&symbol, name) ||
		    !elf_code_range(code->file, symbol.st_value, 1, &range))
			continue;
		code_targets_add(&code->search->targets, range.start, TARGET_NAMED);
		note_if_never_returning(code, symbol.st_value, name);
	}
}

void code_names_read(struct code_search *search, const struct elf_file *file)
{
	struct elf_symbols symbols = elf_symbols_read(file, SHT_DYNSYM);
	struct named_code code = { search, file };

	plt_for_each_stub(file, &symbols, note_if_never_returning, &code);
	if (elf_section_of_type(file, SHT_SYMTAB)) {
		elf_symbols_free(&symbols);
		symbols = elf_symbols_read(file, SHT_SYMTAB);
	}
	read_functions(&code, &symbols);
	elf_symbols_free(&symbols);
}
