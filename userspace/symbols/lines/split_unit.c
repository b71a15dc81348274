// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw's own search would open whatever path a file names, and in Debian 12 knows no packages.
 * So it is given a split unit as a file of its own, with the skeleton's addresses added.
 */
#include "symbols/lines/split_unit.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

/* Columns of a package's index. The last one is DWARF 5's only. */
#define COLUMN_INFO 1
#define COLUMN_ABBREV 3
#define COLUMN_STR_OFFSETS 6
#define COLUMN_RNGLISTS 8
#define MAX_COLUMNS 16

struct attempt {
	struct split_unit *unit;
	struct split_search *search;
	Dwarf_Die *skeleton;
	uint64_t id;
};

static struct section_bytes slice(struct section_bytes whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole.size)
		return (struct section_bytes){ 0 };
	return (struct section_bytes){ whole.data + offset,
				       size < whole.size - offset ? size : whole.size - offset };
}

static bool begin_unit(struct attempt *attempt, struct debug_sections sections)
{
	const struct debug_sections *main = attempt->search->main;
	struct split_unit *unit = attempt->unit;
	Dwarf_Die *skeleton = attempt->skeleton;
	Dwarf_CU *each = NULL;
	uint8_t type;
	uint64_t id;

	sections.of[DEBUG_ADDR] =
		slice(main->of[DEBUG_ADDR],
		      libdw_number(skeleton, DW_AT_addr_base,
				   libdw_number(skeleton, DW_AT_GNU_addr_base, 0)),
		      UINT64_MAX);
	sections.of[DEBUG_RANGES] =
		slice(main->of[DEBUG_RANGES], libdw_number(skeleton, DW_AT_GNU_ranges_base, 0),
		      UINT64_MAX);
	unit->dwarf = libdw_begin(&sections);
	while (unit->dwarf &&
	       !dw.get_units(unit->dwarf, each, &each, NULL, &type, &unit->die, NULL))
		if (type == DW_UT_split_compile &&
		    !dw.cu_info(each, NULL, NULL, NULL, NULL, &id, NULL, NULL) && id == attempt->id)
			return true;
	split_unit_close(unit);
	return false;
}

/* The row of the unit @id in an index whose hash table @index is at, from 1; or 0. */
static uint32_t find_row(struct cursor index, uint32_t nr_slots, uint64_t id)
{
	struct cursor ids = cursor_take(&index, 8 * (uint64_t)nr_slots);
	uint32_t mask = nr_slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;

	for (uint32_t tries = 0; tries < nr_slots && !ids.failed;
	     tries++, slot = (slot + step) & mask) {
		struct cursor stored_id = ids, stored_row = index;
		uint32_t row;

		cursor_skip(&stored_id, 8 * (uint64_t)slot);
		cursor_skip(&stored_row, 4 * (uint64_t)slot);
		row = cursor_u32(&stored_row);
		if (!row || cursor_unsigned(&stored_id, 8) == id)
			return row;
	}
	return 0;
}

static bool try_package(struct attempt *attempt, const struct debug_sections *package)
{
	struct cursor index = debug_section_at(package, DEBUG_CU_INDEX, 0), offsets, sizes;
	uint32_t version = cursor_u32(&index), nr_columns = cursor_u32(&index);
	uint64_t nr_rows = cursor_u32(&index), nr_slots = cursor_u32(&index);
	uint64_t row = find_row(index, nr_slots, attempt->id);
	struct debug_sections sections = { .is_split = true };

	if (!row || nr_columns > MAX_COLUMNS)
		return false;
	cursor_skip(&index, 12 * nr_slots);
	offsets = sizes = index;
	cursor_skip(&offsets, 4 * row * nr_columns);
	cursor_skip(&sizes, 4 * (nr_rows + row) * nr_columns);
	sections.of[DEBUG_STR] = package->of[DEBUG_STR];
	for (uint32_t i = 0; i < nr_columns; i++) {
		uint32_t column = cursor_u32(&index);
		uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
		int which = column == COLUMN_INFO		      ? DEBUG_INFO :
			    column == COLUMN_ABBREV		      ? DEBUG_ABBREV :
			    column == COLUMN_STR_OFFSETS	      ? DEBUG_STR_OFFSETS :
			    column == COLUMN_RNGLISTS && version >= 5 ? DEBUG_RNGLISTS :
									-1;

		if (which >= 0)
			sections.of[which] = slice(package->of[which], offset, size);
	}
	return begin_unit(attempt, sections);
}

/* Leaves @sections empty unless it returns true. */
static bool load_split_file(const char *path, bool is_package, struct debug_sections *sections)
{
	struct elf_file *file = debug_sources_open(path);
	bool loaded = file && !elf_section_named(file, ".debug_cu_index") == !is_package &&
		      debug_sections_present(file, true) &&
		      !debug_sections_load(sections, file, true);

	if (!loaded)
		debug_sections_free(sections);
	elf_file_close(file);
	return loaded;
}

static void add_package(struct split_search *search, const char *path)
{
	struct debug_sections *package = array_push(&search->packages, MEM_SYMBOLS);

	if (package && !load_split_file(path, true, package))
		search->packages.count--;
}

static void find_packages(struct split_search *search)
{
	char path[PATH_MAX];

	search->has_packages = true;
	for (size_t i = 0; i < search->sources->list.count; i++)
		if (search->sources->list.items[i].kind == SOURCE_SPLIT)
			add_package(search, search->sources->list.items[i].path);
	for (size_t i = 0; i < search->nr_paths; i++)
		if (snprintf(path, sizeof(path), "%s.dwp", search->paths[i]) < PATH_MAX)
			add_package(search, path);
}

static __attribute__((format(printf, 2, 3))) bool try_file(struct attempt *attempt,
							   const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return length < PATH_MAX && load_split_file(path, false, &attempt->unit->own) &&
	       begin_unit(attempt, attempt->unit->own);
}

static bool try_files(struct attempt *attempt, const char *name, const char *directory)
{
	const struct split_search *search = attempt->search;

	for (size_t i = 0; i < search->sources->list.count; i++) {
		const struct debug_source *source = &search->sources->list.items[i];

		if (source->kind == SOURCE_SPLIT &&
		    !strcmp(basename(source->path), basename(name)) &&
		    try_file(attempt, "%s", source->path))
			return true;
	}
	for (size_t i = 0; i < search->nr_paths; i++) {
		const char *path = search->paths[i];

		if (try_file(attempt, "%.*s%s", (int)(basename(path) - path), path, basename(name)))
			return true;
	}
	return try_file(attempt, "%s/%s", name[0] == '/' ? "" : directory ?: ".", name);
}

bool split_unit_open(struct split_unit *unit, struct split_search *search, Dwarf_Die *skeleton,
		     uint64_t id)
{
	struct attempt attempt = { unit, search, skeleton, id };
	const char *name = libdw_string(skeleton, DW_AT_dwo_name) ?:
				   libdw_string(skeleton, DW_AT_GNU_dwo_name);

	*unit = (struct split_unit){ 0 };
	if (!search->has_packages)
		find_packages(search);
	for (size_t i = 0; i < search->packages.count; i++)
		if (try_package(&attempt, &search->packages.items[i]))
			return true;
	return name && try_files(&attempt, name, libdw_string(skeleton, DW_AT_comp_dir));
}

void split_unit_close(struct split_unit *unit)
{
	libdw_end(unit->dwarf);
	unit->dwarf = NULL;
	debug_sections_free(&unit->own);
}

void split_search_free(struct split_search *search)
{
	for (size_t i = 0; i < search->packages.count; i++)
		debug_sections_free(&search->packages.items[i]);
	array_free(&search->packages, MEM_SYMBOLS);
}
