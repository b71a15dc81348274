// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/frames/places.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "symbols/lines/lookup_process.h"

/* The kernel's word on a file that was replaced or removed after it was mapped. */
#define DELETED_MARK " (deleted)"

void places_init(struct places *places)
{
	*places = (struct places){
		.strings = INTERN_INIT(MEM_REPORT),
		.module_keys = INTERN_INIT(MEM_REPORT),
		.builds = MAP_INIT(MEM_REPORT),
	};
}

void places_free(struct places *places)
{
	map_for_each(slot, &places->builds)
	{
		struct build *build = slot->pointer;

		map_free(&build->indexes);
		line_answers_free(&build->answers);
		mem_free(MEM_REPORT, build);
	}
	map_free(&places->builds);
	array_free(&places->modules, MEM_REPORT);
	intern_free(&places->module_keys);
	intern_free(&places->strings);
}

uint32_t places_add_string(struct places *places, const char *text)
{
	uint32_t id = *text ? intern_add(&places->strings, text, strlen(text), NULL) : 0;

	places->failed |= *text && !id;
	return id;
}

static struct build *build_of(struct places *places, uint32_t build_id)
{
	struct build *build = map_get(&places->builds, build_id);

	if (build || !build_id)
		return build;
	build = mem_calloc(MEM_REPORT, 1, sizeof(*build));
	if (!build || map_put(&places->builds, build_id, build)) {
		mem_free(MEM_REPORT, build);
		places->failed = true;
		return NULL;
	}
	build->indexes = MAP_INIT(MEM_REPORT);
	return build;
}

uint32_t places_add_module(struct places *places, struct module_key key)
{
	bool is_new = false;
	uint32_t id = array_reserve(&places->modules, places->modules.count + 1, MEM_REPORT) ?
			      0 :
			      intern_add(&places->module_keys, &key, sizeof(key), &is_new);

	if (is_new)
		places->modules.items[places->modules.count++] =
			(struct code_module){ .key = key, .build = build_of(places, key.build_id) };
	places->failed |= !id;
	return id;
}

void places_want(struct places *places, uint32_t module, uint64_t address, bool is_nameless)
{
	struct build *build = places_module(places, module)->build;
	struct map_slot *slot = build ? map_insert(&build->indexes, address) : NULL;

	places->failed |= build && !slot;
	if (slot)
		slot->value |= is_nameless;
}

static int by_address(const void *left, const void *right)
{
	const struct wanted_address *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* The file that is there now may be the same build again. */
static char *path_of(const struct places *places, const struct code_module *module)
{
	char *path = mem_strdup(MEM_REPORT, places_string(places, module->key.path));
	size_t length = path ? strlen(path) : 0, mark = strlen(DELETED_MARK);

	if (length > mark && !strcmp(path + length - mark, DELETED_MARK))
		path[length - mark] = '\0';
	return path;
}

static int look_up(const struct places *places, struct build *build, struct line_request *request)
{
	int err;

	for (size_t i = 0; i < places->modules.count && request->nr_paths < LOOKUP_MAX_PATHS; i++) {
		const struct code_module *module = &places->modules.items[i];
		char *path = module->build == build ? path_of(places, module) : NULL;

		if (path)
			request->paths[request->nr_paths++] = path;
	}
	err = lookup_in_process(request, &build->answers);
	while (request->nr_paths)
		mem_free(MEM_REPORT, (char *)request->paths[--request->nr_paths]);
	return err;
}

static int resolve_build(const struct places *places, struct build *build,
			 struct line_request request)
{
	struct wanted_address *addresses =
		mem_calloc(MEM_REPORT, build->indexes.count + 1, sizeof(*addresses));
	bool any_nameless = false;
	int err = 0;

	if (!addresses)
		return -ENOMEM;
	map_for_each(slot, &build->indexes)
	{
		addresses[request.count++] = (struct wanted_address){ slot->key, slot->value };
		any_nameless |= slot->value;
	}
	qsort(addresses, request.count, sizeof(*addresses), by_address);
	for (size_t i = 0; i < request.count; i++)
		map_find(&build->indexes, addresses[i].address)->value = i;
	request.addresses = addresses;
	if (request.count && (request.wants_lines || any_nameless))
		err = look_up(places, build, &request);
	mem_free(MEM_REPORT, addresses);
	return err;
}

bool module_is_library(const char *name)
{
	const char *suffix = strstr(name, ".so");

	return (suffix && (!suffix[3] || strchr(". ", suffix[3]))) || strstr(name, "vdso");
}

size_t module_lasting_length(const char *name)
{
	const char *suffix = strstr(name, ".so.");

	if (!module_is_library(name))
		return 0;
	return suffix ? suffix - name + strlen(".so") : strlen(name);
}

static bool has_lines(const struct code_module *module, enum side side)
{
	return module->sides[side].has_own_lines ||
	       (module->sides[side].has_offsets && module->build &&
		module->build->answers.frames.count);
}

/* Whether the report would compare @module, as it is in @side, with @other. */
static bool is_counterpart(const struct places *places, const struct code_module *module,
			   enum side side, const struct code_module *other)
{
	const char *name = places_string(places, module->key.name);
	const char *other_name = places_string(places, other->key.name);
	size_t length = module_lasting_length(name);

	if (!other->sides[!side].is_there || !other->key.path)
		return false;
	if (module->sides[!side].is_there || other->sides[side].is_there)
		return module == other;
	return length == module_lasting_length(other_name) && !strncmp(name, other_name, length);
}

/* Inlined functions on one side only would all seem new, and their callers gone. */
static void match_sides(struct places *places)
{
	struct code_module *first = places->modules.items, *end = first + places->modules.count;

	for (struct code_module *module = first; module < end; module++)
		for (int side = 0; side < NR_SIDES; side++)
			for (const struct code_module *other = first;
			     other < end && has_lines(module, side); other++)
				module->hides_inlined |=
					is_counterpart(places, module, side, other) &&
					!has_lines(other, !side);
}

int places_resolve(struct places *places, const struct debug_sources *sources, bool wants_lines)
{
	int err = places->failed ? -ENOMEM : 0;

	map_for_each(slot, &places->builds)
	{
		struct line_request request = { .sources = sources,
						.build_id = places_string(places, slot->key),
						.wants_lines = wants_lines };

		err = err ?: resolve_build(places, slot->pointer, request);
	}
	match_sides(places);
	places->is_resolved = true;
	places->has_lines = wants_lines;
	return err;
}

const struct line_answer *places_find(const struct code_module *module, uint64_t address)
{
	const struct build *build = module->build;
	const struct map_slot *slot =
		build && build->answers.by_address ? map_find(&build->indexes, address) : NULL;

	return slot ? &build->answers.by_address[slot->value] : NULL;
}

bool places_lack_use_for(const struct places *places, const struct debug_source *source)
{
	uint32_t id = intern_find(&places->strings, source->build_id, strlen(source->build_id));

	return source->was_named && source->kind == SOURCE_ELF && !source->is_shared &&
	       !map_find(&places->builds, id);
}

/* Start-up code and stubs have no lines in any program, so a few frames without are no gap. */
static bool find_gap(const struct places *places, const struct code_module *module, bool by_line,
		     struct symbol_gap *gap)
{
	enum lines_problem problem = module->build ? module->build->answers.problem : 0;

	*gap = (struct symbol_gap){ .problem = problem, .frames = module->frames };
	if (places_string(places, module->key.path)[0] != '/' || !module->frames)
		return false;
	gap->lacks_names = module->nameless && (problem || !module->build);
	gap->kind = !module->build ? GAP_NO_BUILD_ID : problem ? GAP_PROBLEM : GAP_NOT_COVERED;
	if (gap->lacks_names)
		return true;
	if (!places->has_lines)
		return false;
	if (module->hides_inlined) {
		gap->kind = GAP_ONE_SIDED;
		return true;
	}
	if (module->without_offset == module->frames) {
		gap->kind = GAP_NO_OFFSETS;
		return by_line;
	}
	return module->lineless > module->frames / 2 || problem > LINES_STRIPPED;
}

static int by_gravity(const void *left, const void *right)
{
	const struct symbol_gap *a = left, *b = right;

	if (a->lacks_names != b->lacks_names)
		return b->lacks_names - a->lacks_names;
	if (a->frames != b->frames)
		return a->frames < b->frames ? 1 : -1;
	return (a->name > b->name) - (a->name < b->name);
}

int places_take_gaps(struct places *places, bool by_line, struct catalog *catalog,
		     struct symbol_gaps *gaps)
{
	for (size_t i = 0; i < places->modules.count && places->is_resolved; i++) {
		struct code_module *module = &places->modules.items[i];
		struct symbol_gap gap, *slot;
		bool is_gap = find_gap(places, module, by_line, &gap);

		module->frames = module->nameless = module->lineless = module->without_offset = 0;
		if (!is_gap)
			continue;
		gap.name = catalog_add_string(catalog, places_string(places, module->key.name));
		gap.build_id =
			catalog_add_string(catalog, places_string(places, module->key.build_id));
		slot = array_push(&gaps->list, MEM_REPORT);
		if (!slot)
			return -ENOMEM;
		*slot = gap;
	}
	if (gaps->list.count)
		qsort(gaps->list.items, gaps->list.count, sizeof(struct symbol_gap), by_gravity);
	return catalog->failed ? -ENOMEM : 0;
}
