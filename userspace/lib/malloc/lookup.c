// SPDX-License-Identifier: MIT
#include "lib/malloc/lookup.h"

#include <link.h>
#include <stddef.h>
#include <stdint.h>

struct object {
	uintptr_t base;
	const ElfW(Dyn) * dynamic;
	const ElfW(Sym) * symbols;
	const char *strings;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

struct search {
	const char *name;
	bool past_this_library;
	struct definition found;
};

/* The loader adds the base to a dynamic section's addresses only where it can write to them. */
static const void *dynamic_address(const struct object *object, const ElfW(Dyn) * entry)
{
	uintptr_t address = entry->d_un.d_ptr;

	return (const void *)(address < object->base ? object->base + address : address);
}

static struct object read_object(const struct dl_phdr_info *info)
{
	struct object object = { .base = info->dlpi_addr };

	for (size_t i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			object.dynamic = (const void *)(object.base + info->dlpi_phdr[i].p_vaddr);
	for (const ElfW(Dyn) *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			object.symbols = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_STRTAB)
			object.strings = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_GNU_HASH)
			object.gnu_hash = dynamic_address(&object, entry);
		else if (entry->d_tag == DT_HASH)
			object.sysv_hash = dynamic_address(&object, entry);
	}
	return object;
}

/* Without strcmp(), which a sanitizer may have replaced and not set up yet. */
static bool defines(const struct object *object, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &object->symbols[index];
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
	const uint32_t *buckets = table + 4 + nr_bloom_words * (sizeof(ElfW(Addr)) / 4);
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

static void *function_address(const struct object *object, uint32_t index)
{
	const ElfW(Sym) *symbol = &object->symbols[index];
	void *address = (void *)(object->base + symbol->st_value);

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))address)();
	return address;
}

static int search_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct object object = read_object(info);
	struct search *search = context;
	uint32_t index = find_symbol(&object, search->name);

	(void)size;
	if (object.dynamic == _DYNAMIC) {
		search->past_this_library = true;
	} else if (index && !search->past_this_library) {
		search->found.overridden = true;
	} else if (index) {
		search->found.address = function_address(&object, index);
		search->found.object_path = info->dlpi_name;
		search->found.object_defines_malloc = find_symbol(&object, "malloc");
		return 1;
	}
	search->found.object_index++;
	return 0;
}

struct definition lookup_next(const char *name)
{
	struct search search = { .name = name };

	dl_iterate_phdr(search_object, &search);
	return search.found;
}

unsigned int lookup_count_objects(void)
{
	/* A search that fails passes every object. */
	return lookup_next("no such symbol").object_index;
}
