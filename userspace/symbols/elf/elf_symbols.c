// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/elf_symbols.h"

#include "base/macros.h"

#define MAX_DYNAMIC_BYTES 65536

struct dynamic_tags {
	uint64_t symbols, strings, strings_size, hash, gnu_hash;
};

static struct dynamic_tags read_dynamic_tags(const struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_segment_of_type(file, PT_DYNAMIC);
	struct dynamic_tags tags = { 0 };
	struct elf_bytes bytes;
	struct cursor cursor;
	uint64_t tag;

	if (!segment || file->is_32_bit)
		return tags;
	bytes = elf_read_bytes(file, segment->p_offset, MIN(segment->p_filesz, MAX_DYNAMIC_BYTES));
	cursor = elf_bytes_at(&bytes, 0);
	while ((tag = cursor_unsigned(&cursor, 8)) != DT_NULL) {
		uint64_t value = cursor_unsigned(&cursor, 8);

		if (tag == DT_SYMTAB)
			tags.symbols = value;
		else if (tag == DT_STRTAB)
			tags.strings = value;
		else if (tag == DT_STRSZ)
			tags.strings_size = value;
		else if (tag == DT_HASH)
			tags.hash = value;
		else if (tag == DT_GNU_HASH)
			tags.gnu_hash = value;
	}
	elf_bytes_free(&bytes);
	return tags;
}

/* The last symbol is the end of the chain that starts highest. */
static uint64_t count_by_gnu_hash(struct cursor hash)
{
	uint32_t nr_buckets = cursor_u32(&hash), first = cursor_u32(&hash);
	uint64_t filter_words = cursor_u32(&hash), last = 0;

	cursor_skip(&hash, 4 + 8 * filter_words);
	for (uint32_t i = 0; i < nr_buckets && !hash.failed; i++) {
		uint32_t start = cursor_u32(&hash);

		last = MAX(last, start);
	}
	if (last < first)
		return 0;
	cursor_skip(&hash, 4 * (last - first));
	while (!(cursor_u32(&hash) & 1) && !hash.failed)
		last++;
	return hash.failed ? 0 : last + 1;
}

/* Only the hash tables tell how many symbols there are. */
static uint64_t count_dynamic(const struct elf_file *file, const struct dynamic_tags *tags)
{
	struct elf_bytes bytes;
	struct cursor hash;
	uint64_t count;

	if (tags->hash) {
		bytes = elf_read_address(file, tags->hash, 8);
		hash = elf_bytes_at(&bytes, 4);
		count = cursor_u32(&hash);
	} else {
		/* It takes a few bytes for each symbol, which is less than their names do. */
		bytes = elf_read_address(file, tags->gnu_hash, 4096 + 4 * tags->strings_size);
		count = count_by_gnu_hash(elf_bytes_at(&bytes, 0));
	}
	elf_bytes_free(&bytes);
	return count;
}

static void read_dynamic(const struct elf_file *file, struct elf_symbols *symbols)
{
	struct dynamic_tags tags = read_dynamic_tags(file);

	if (!tags.symbols || !tags.strings || (!tags.hash && !tags.gnu_hash))
		return;
	symbols->entries = elf_read_address(file, tags.symbols,
					    count_dynamic(file, &tags) * sizeof(Elf64_Sym));
	symbols->strings = elf_read_address(file, tags.strings, tags.strings_size);
}

struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type)
{
	const Elf64_Shdr *section = elf_section_of_type(file, type);
	struct elf_symbols symbols = { .is_32_bit = file->is_32_bit };

	if (section && section->sh_link < file->sections.count) {
		symbols.entries = elf_read_section(file, section);
		symbols.strings = elf_read_section(file, &file->sections.items[section->sh_link]);
	} else if (type == SHT_DYNSYM) {
		read_dynamic(file, &symbols);
	}
	if (symbols.strings.size)
		symbols.count = symbols.entries.size /
				(file->is_32_bit ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym));
	return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	elf_bytes_free(&symbols->entries);
	elf_bytes_free(&symbols->strings);
}

Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
	const void *entries = symbols->entries.data;
	const Elf32_Sym *narrow;

	if (!symbols->is_32_bit)
		return ((const Elf64_Sym *)entries)[index];
	narrow = (const Elf32_Sym *)entries + index;
	return (Elf64_Sym){
		.st_name = narrow->st_name,
		.st_info = narrow->st_info,
		.st_shndx = narrow->st_shndx,
		.st_value = narrow->st_value,
		.st_size = narrow->st_size,
	};
}
