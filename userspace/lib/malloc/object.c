// SPDX-License-Identifier: MIT
#include "lib/malloc/object.h"

#include <stdbool.h>

/* The loader adds the base to a dynamic section's addresses only where it can write to them. */
static const void *dynamic_address(const struct object *object, const Elf64_Dyn *entry)
{
	uintptr_t address = entry->d_un.d_ptr;

	return (const void *)(address < object->base ? object->base + address : address);
}

struct object object_read(uintptr_t base, const Elf64_Dyn *dynamic)
{
	struct object object = { .base = base };
	size_t nr_relative = 0;

	for (const Elf64_Dyn *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			object.symbols = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_STRTAB)
			object.strings = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_GNU_HASH)
			object.gnu_hash = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_HASH)
			object.sysv_hash = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_RELA)
			object.of_data.entries = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_RELASZ)
			object.of_data.count = entry->d_un.d_val / sizeof(Elf64_Rela);
		else if (entry->d_tag == DT_RELACOUNT)
			nr_relative = entry->d_un.d_val;
		else if (entry->d_tag == DT_JMPREL)
			object.of_calls.entries = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_PLTRELSZ)
			object.of_calls.count = entry->d_un.d_val / sizeof(Elf64_Rela);
	}
	if (nr_relative && nr_relative <= object.of_data.count) {
		object.of_data.entries += nr_relative;
		object.of_data.count -= nr_relative;
	}
	return object;
}

/* Without strcmp(), which a sanitizer may have replaced and not set up yet. */
static bool defines(const struct object *object, uint32_t index, const char *name)
{
	const Elf64_Sym *symbol = &object->symbols[index];
	const char *own = object->strings + symbol->st_name;

	while (*own && *own == *name)
		own++, name++;
	return *own == *name && symbol->st_shndx != SHN_UNDEF &&
	       ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

static uint32_t find_by_gnu_hash(const struct object *object, const char *name)
{
	const uint32_t *table = object->gnu_hash;
	uint32_t nr_buckets = table[0], first_hashed = table[1], nr_bloom_words = table[2];
	const uint32_t *buckets = table + 4 + nr_bloom_words * (sizeof(Elf64_Addr) / 4);
	const uint32_t *hashes = buckets + nr_buckets;
	uint32_t hash = 5381, index;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + *letter;
	for (index = nr_buckets ? buckets[hash % nr_buckets] : 0; index; index++) {
		uint32_t entry = hashes[index - first_hashed];

		if ((entry | 1) == (hash | 1) && defines(object, index, name))
			return index;
		if (entry & 1) /* the end of the chain */
			break;
	}
	return 0;
}

/* The index of the symbol, or 0. */
static uint32_t find_symbol(const struct object *object, const char *name)
{
	if (object->gnu_hash)
		return find_by_gnu_hash(object, name);
	/* The old table is too rare to be worth hashing for; its second word counts the symbols. */
	for (uint32_t index = 1; object->sysv_hash && index < object->sysv_hash[1]; index++)
		if (defines(object, index, name))
			return index;
	return 0;
}

const Elf64_Sym *object_find(const struct object *object, const char *name)
{
	uint32_t index = find_symbol(object, name);

	return index ? &object->symbols[index] : NULL;
}
