// SPDX-License-Identifier: MIT
#include "lib/malloc/lookup.h"

#include <link.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/core/c_library.h"

/* Found at start-up, before dlopen() can have added an object that may be unloaded. */
static const struct link_map *_Atomic last_permanent;

struct object {
	uintptr_t base;
	const Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

struct search {
	const char *name;
	struct definition found;
};

/* The loader adds the base to a dynamic section's addresses only where it can write to them. */
static const void *dynamic_address(const struct object *object, const Elf64_Dyn *entry)
{
	uintptr_t address = entry->d_un.d_ptr;

	return (const void *)(address < object->base ? object->base + address : address);
}

static struct object read_object(const struct link_map *map)
{
	struct object object = { .base = map->l_addr };

	for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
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

static void *function_address(const struct object *object, uint32_t index)
{
	const Elf64_Sym *symbol = &object->symbols[index];
	void *address = (void *)(object->base + symbol->st_value);

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))address)();
	return address;
}

/* Returns whether the search ends at this object. */
static bool take_definition(const struct link_map *map, struct search *search)
{
	struct object object = read_object(map);
	uint32_t index = find_symbol(&object, search->name);

	if (!index)
		return false;
	search->found.address = function_address(&object, index);
	search->found.object_path = map->l_name;
	search->found.object_defines_malloc = find_symbol(&object, "malloc");
	return true;
}

static const struct link_map *find_last_permanent(void)
{
	const struct link_map *map = c_library_first_object();

	if (!last_permanent) {
		while (map->l_next)
			map = map->l_next;
		last_permanent = map;
	}
	return last_permanent;
}

struct definition lookup_next(const char *name)
{
	const struct link_map *last = find_last_permanent();
	struct search search = { .name = name }, earlier = { .name = name };
	bool past_this_library = false;

	for (const struct link_map *map = c_library_first_object();; map = map->l_next) {
		if (map->l_ld == _DYNAMIC)
			past_this_library = true;
		else if (!past_this_library)
			search.found.overridden |= take_definition(map, &earlier);
		else if (take_definition(map, &search))
			break;
		if (map == last)
			break;
	}
	return search.found;
}

/* Called once, for the sake of the loader's lock. */
static int search_plugins(struct dl_phdr_info *info, size_t size, void *search)
{
	const struct link_map *map = find_last_permanent()->l_next;

	(void)info;
	(void)size;
	while (map && !take_definition(map, search))
		map = map->l_next;
	return 1;
}

struct definition lookup_in_plugins(const char *name)
{
	struct search search = { .name = name, .found.in_plugin = true };

	dl_iterate_phdr(search_plugins, &search);
	return search.found;
}
