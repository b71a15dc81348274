// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/plt_names.h"

#include "base/map.h"

#define STUB_SIZE 16
#define JUMP_SIZE 6
#define MAX_TARGET_NAME 1000

/* From the address of each slot of the GOT to the symbol that is bound into it. */
static void read_slots(const struct elf_file *file, struct map *symbol_of_slot)
{
	struct elf_bytes bytes = elf_read_section(file, elf_section_named(file, ".rela.plt"));
	const Elf64_Rela *relocations = (const void *)bytes.data;

	for (size_t i = 0; i < bytes.size / sizeof(*relocations); i++) {
		struct map_slot *slot;

		if (ELF64_R_TYPE(relocations[i].r_info) != R_X86_64_JUMP_SLOT)
			continue;
		slot = map_insert(symbol_of_slot, relocations[i].r_offset);
		if (slot)
			slot->value = ELF64_R_SYM(relocations[i].r_info);
	}
	elf_bytes_free(&bytes);
}

/* Every linker's stub has a `jmp *slot(%rip)` somewhere in it. */
static const struct map_slot *slot_of_stub(const struct elf_bytes *stubs, size_t stub,
					   const struct map *symbol_of_slot)
{
	for (size_t at = stub; at + JUMP_SIZE <= stub + STUB_SIZE; at++) {
		struct cursor code = elf_bytes_at(stubs, at);
		const struct map_slot *slot;

		if (!cursor_accept(&code, 0xff) || !cursor_accept(&code, 0x25))
			continue;
		slot = map_find(symbol_of_slot,
				stubs->address + at + JUMP_SIZE + cursor_signed(&code, 4));
		if (slot)
			return slot;
	}
	return NULL;
}

void plt_for_each_stub(const struct elf_file *file, const struct elf_symbols *dynamic,
		       plt_stub_fn *visit, void *context)
{
	const Elf64_Shdr *section = elf_section_named(file, ".plt.sec");
	struct map symbol_of_slot = MAP_INIT(MEM_SYMBOLS);
	struct elf_bytes stubs;

	if (file->is_32_bit)
		return;
	stubs = elf_read_section(file, section ? section : elf_section_named(file, ".plt"));
	read_slots(file, &symbol_of_slot);
	for (size_t stub = 0; stub + STUB_SIZE <= stubs.size; stub += STUB_SIZE) {
		const struct map_slot *slot = slot_of_stub(&stubs, stub, &symbol_of_slot);
		const char *target;

		if (!slot || slot->value >= dynamic->count)
			continue;
		target = elf_bytes_string(&dynamic->strings,
					  elf_symbols_get(dynamic, slot->value).st_name);
		visit(context, stubs.address + stub, target);
	}
	map_free(&symbol_of_slot);
	elf_bytes_free(&stubs);
}

static void add_name(void *table, uint64_t address, const char *target)
{
	char name[MAX_TARGET_NAME + sizeof(SYMBOL_PLT_SUFFIX)];

	strcpy(mempcpy(name, target, strnlen(target, MAX_TARGET_NAME)), SYMBOL_PLT_SUFFIX);
	symbol_list_add(table, address, STUB_SIZE, name, strlen(name));
}

void plt_add_names(struct symbol_table *table, const struct elf_file *file,
		   const struct elf_symbols *dynamic)
{
	plt_for_each_stub(file, dynamic, add_name, table);
}
