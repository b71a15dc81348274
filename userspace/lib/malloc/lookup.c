// SPDX-License-Identifier: MIT
#include "lib/malloc/lookup.h"

#include <link.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/core/c_library.h"
#include "lib/malloc/object.h"

/* Found at start-up, before dlopen() can have added an object that may be unloaded. */
static const struct link_map *_Atomic last_permanent;

struct search {
	const char *name;
	struct definition found;
};

static void *function_address(const struct object *object, const Elf64_Sym *symbol)
{
	void *address = (void *)(object->base + symbol->st_value);

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))address)();
	return address;
}

/* Returns whether the search ends at this object. */
static bool take_definition(const struct link_map *map, struct search *search)
{
	struct object object = object_read(map->l_addr, map->l_ld);
	const Elf64_Sym *symbol = object_find(&object, search->name);

	if (!symbol)
		return false;
	search->found.address = function_address(&object, symbol);
	search->found.object_path = map->l_name;
	search->found.object_defines_malloc = object_find(&object, "malloc");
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

struct definition lookup_last(const char *name)
{
	const struct link_map *last = find_last_permanent();
	struct search search = { .name = name };

	while (last && !take_definition(last, &search))
		last = last->l_prev;
	return search.found;
}

bool lookup_in_program(const char *name)
{
	return take_definition(c_library_first_object(), &(struct search){ .name = name });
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
