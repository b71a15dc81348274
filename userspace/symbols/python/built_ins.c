// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/built_ins.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_NAME 64
/* Of METH_*: all of them, and those that say how arguments are passed. */
#define METHOD_FLAGS 0x2ff
#define CONVENTION_FLAGS 0x8d

/* PyMethodDef */
struct method {
	uint64_t name, function, flags, doc;
};

/* Only a relocation without a symbol has the whole pointer as its addend. */
static void relocate(const struct elf_file *file, struct elf_bytes *data)
{
	struct elf_bytes bytes = elf_read_section(file, elf_section_named(file, ".rela.dyn"));
	const Elf64_Rela *relocations = (const void *)bytes.data;

	for (size_t i = 0; i < bytes.size / sizeof(*relocations); i++) {
		uint64_t at = relocations[i].r_offset - data->address;

		if (!ELF64_R_SYM(relocations[i].r_info) && at <= data->size - sizeof(uint64_t))
			memcpy(data->data + at, &relocations[i].r_addend, sizeof(uint64_t));
	}
	elf_bytes_free(&bytes);
}

static const char *name_of(const struct elf_file *file, const struct elf_bytes *strings,
			   const struct method *method)
{
	struct code_range range;
	const char *name;
	size_t length;

	if (method->flags & ~METHOD_FLAGS || !(method->flags & CONVENTION_FLAGS) ||
	    !elf_code_range(file, method->function, 1, &range))
		return NULL;
	name = elf_bytes_string(strings, method->name - strings->address);
	length = strnlen(name, MAX_NAME);
	return length && length < MAX_NAME && strspn(name, NAME_CHARACTERS) == length ? name : NULL;
}

void python_for_each_built_in(const struct elf_file *file, built_in_fn *visit, void *context)
{
	struct elf_bytes data, strings;
	struct method method;

	if (file->is_32_bit || !elf_section_named(file, ".PyRuntime"))
		return;
	data = elf_read_section(file, elf_section_named(file, ".data"));
	strings = elf_read_section(file, elf_section_named(file, ".rodata"));
	if (data.size >= sizeof(method))
		relocate(file, &data);
	for (size_t at = 0; at + sizeof(method) <= data.size; at += sizeof(uint64_t)) {
		const char *name;

		memcpy(&method, data.data + at, sizeof(method));
		name = name_of(file, &strings, &method);
		if (name)
			visit(context, method.function, name);
	}
	elf_bytes_free(&strings);
	elf_bytes_free(&data);
}
