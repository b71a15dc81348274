// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/go_functions.h"

#include "base/macros.h"
#include "symbols/x86_64/abi.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define FLAG_TOP_FRAME 0x1
#define FLAG_SP_WRITE 0x2
/* Where the address of Go's first function is: in the table's header, and in runtime.moduledata. */
#define HEADER_TEXT_OFFSET 24
#define MODULE_TEXT_OFFSET 176

static bool read_header(struct go_table *table, size_t start)
{
	struct cursor header = elf_bytes_at(&table->bytes, start);
	size_t size = cursor_left(&header);
	uint32_t magic = cursor_u32(&header);
	uint64_t count, names, pc_values, functions;

	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) ||
	    cursor_u32(&header) != ABI_GO_TABLE_SIZES)
		return false;
	count = cursor_unsigned(&header, 8);
	cursor_skip(&header, 8); /* the number of source files */
	table->text_address = cursor_unsigned(&header, 8);
	names = cursor_unsigned(&header, 8);
	cursor_skip(&header, 16); /* compilation units and source files */
	pc_values = cursor_unsigned(&header, 8);
	functions = cursor_unsigned(&header, 8);
	if (header.failed || names >= pc_values || pc_values >= functions || functions >= size ||
	    count >= (size - functions) / 8)
		return false;
	table->nr_functions = count;
	table->names = start + names;
	table->pc_values = start + pc_values;
	table->functions = start + functions;
	table->has_start_lines = magic == MAGIC_GO_1_20;
	return true;
}

/* A C linker merges the table into .data.rel.ro when it makes position-independent code. */
static const Elf64_Shdr *find_section(const struct elf_file *file)
{
	static const char *const names[] = { ".gopclntab", ".data.rel.ro.gopclntab" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf64_Shdr *section = elf_section_named(file, names[i]);

		if (section)
			return section;
	}
	return elf_section_named(file, ".go.buildinfo") ? elf_section_named(file, ".data.rel.ro") :
							  NULL;
}

/* What a relocation puts at @address, less the load address; 0 if none does. */
static uint64_t relocated_pointer(const struct elf_file *file, uint64_t address)
{
	struct elf_bytes bytes = elf_read_section(file, elf_section_of_type(file, SHT_RELA));
	const Elf64_Rela *relocations = (const void *)bytes.data;
	uint64_t pointer = 0;

	for (size_t i = 0; i < bytes.size / sizeof(*relocations) && !pointer; i++) {
		if (relocations[i].r_offset == address &&
		    ELF64_R_TYPE(relocations[i].r_info) == ABI_RELATIVE_RELOCATION)
			pointer = relocations[i].r_addend;
	}
	elf_bytes_free(&bytes);
	return pointer;
}

/* Go 1.26 took it out of the header, and gave moduledata a section by which to find it. */
static uint64_t find_text(const struct elf_file *file, uint64_t header_address)
{
	const Elf64_Shdr *module = elf_section_named(file, ".go.module");
	uint64_t text = 0;

	if (!module)
		return relocated_pointer(file, header_address + HEADER_TEXT_OFFSET);
	if (elf_read(file, module->sh_offset + MODULE_TEXT_OFFSET, &text, sizeof(text)) && text)
		return text;
	return relocated_pointer(file, module->sh_addr + MODULE_TEXT_OFFSET);
}

struct go_table go_table_read(const struct elf_file *file)
{
	struct go_table table = { .bytes = elf_read_section(file, find_section(file)) };
	size_t start = 0;

	while (start < table.bytes.size && !read_header(&table, start))
		start += 8;
	if (table.nr_functions && !table.text_address)
		table.text_address = find_text(file, table.bytes.address + start);
	if (!table.text_address)
		table.nr_functions = 0;
	return table;
}

bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function)
{
	struct cursor entry = elf_bytes_at(&table->bytes, table->functions + 8 * index);
	uint32_t start = cursor_u32(&entry), details_offset = cursor_u32(&entry);
	uint32_t end = cursor_u32(&entry), sp_changes;
	struct cursor details = elf_bytes_at(&table->bytes, table->functions + details_offset);
	uint8_t flags;

	if (cursor_u32(&details) != start || end <= start)
		return false;
	function->address = table->text_address + start;
	function->size = end - start;
	function->name = elf_bytes_string(&table->bytes, table->names + cursor_u32(&details));
	cursor_skip(&details, 8); /* the arguments' size and deferreturn */
	sp_changes = cursor_u32(&details);
	cursor_skip(&details, table->has_start_lines ? 21 : 17); /* source positions and funcID */
	flags = cursor_u8(&details);
	function->is_outermost = flags & FLAG_TOP_FRAME;
	function->writes_sp = flags & FLAG_SP_WRITE;
	function->sp_changes = elf_bytes_at(
		&table->bytes, sp_changes ? table->pc_values + sp_changes : table->bytes.size);
	return !details.failed;
}
