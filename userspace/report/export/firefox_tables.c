// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/export/firefox_tables.h"

void firefox_tables_init(struct firefox_tables *tables, struct catalog *catalog)
{
	tables->catalog = catalog;
	tables->strings = tables->modules = tables->functions = tables->nodes =
		INTERN_INIT(MEM_REPORT);
	tables->stacks = MAP_INIT(MEM_REPORT);
}

void firefox_tables_free(struct firefox_tables *tables)
{
	intern_free(&tables->strings);
	intern_free(&tables->modules);
	intern_free(&tables->functions);
	intern_free(&tables->nodes);
	map_free(&tables->stacks);
}

static uint32_t add(struct firefox_tables *tables, struct intern *table, uint32_t first,
		    uint32_t second)
{
	uint32_t key[] = { first, second }, id = intern_add(table, key, sizeof(key), NULL);

	tables->catalog->failed |= !id;
	return id;
}

static const uint32_t *row_of(const struct intern *table, uint32_t id)
{
	return intern_key(table, id);
}

uint32_t firefox_string(struct firefox_tables *tables, uint32_t string)
{
	return add(tables, &tables->strings, string, 0) - 1;
}

static uint32_t add_node(struct firefox_tables *tables, uint32_t caller, uint32_t function)
{
	uint32_t ranked = catalog_ranked_function(tables->catalog, function);

	return add(tables, &tables->nodes, caller, add(tables, &tables->functions, ranked, 0));
}

uint32_t firefox_stack(struct firefox_tables *tables, uint32_t id)
{
	struct catalog *catalog = tables->catalog;
	struct map_slot *known = map_insert(&tables->stacks, id);
	uint32_t node = 0;

	catalog->failed |= !known;
	if (!known || known->value)
		return known ? known->value - 1 : 0;
	if (catalog_stack(catalog, id)->truncated) {
		struct catalog_function cut = {
			.name = catalog_add_string(catalog, CATALOG_CUT_ROOT), .origin = ORIGIN_NONE
		};
		uint32_t root = catalog_add_function(catalog, cut);

		node = root ? add_node(tables, 0, root) : 0;
	}
	for (uint32_t i = catalog_stack(catalog, id)->depth; i--;)
		node = add_node(tables, node, catalog_stack(catalog, id)->functions[i]);
	known->value = node;
	return node - 1;
}

void firefox_write_constant(struct json *json, const char *key, size_t count, const char *value)
{
	json_begin_array(json, key);
	while (count--)
		json_raw(json, NULL, "%s", value);
	json_end_array(json);
}

static void write_nodes(const struct firefox_tables *tables, struct json *json)
{
	uint32_t count = intern_count(&tables->nodes);

	json_begin_object(json, "stackTable");
	json_integer(json, "length", count);
	json_begin_array(json, "prefix");
	for (uint32_t id = 1; id <= count; id++)
		if (row_of(&tables->nodes, id)[0])
			json_integer(json, NULL, row_of(&tables->nodes, id)[0] - 1);
		else
			json_null(json, NULL);
	json_end_array(json);
	json_begin_array(json, "frame");
	for (uint32_t id = 1; id <= count; id++)
		json_integer(json, NULL, row_of(&tables->nodes, id)[1] - 1);
	json_end_array(json);
	json_end_object(json);
}

static const struct catalog_function *function_at(const struct firefox_tables *tables, uint32_t id)
{
	return catalog_function(tables->catalog, row_of(&tables->functions, id)[0]);
}

/* A function has one frame, with its own index. */
static void write_frames(const struct firefox_tables *tables, struct json *json)
{
	uint32_t count = intern_count(&tables->functions);

	json_begin_object(json, "frameTable");
	json_integer(json, "length", count);
	json_begin_array(json, "func");
	for (uint32_t id = 1; id <= count; id++)
		json_integer(json, NULL, id - 1);
	json_end_array(json);
	json_begin_array(json, "category");
	for (uint32_t id = 1; id <= count; id++)
		json_integer(json, NULL, CATEGORY_FIRST_ORIGIN + function_at(tables, id)->origin);
	json_end_array(json);
	firefox_write_constant(json, "subcategory", count, "0");
	firefox_write_constant(json, "address", count, "-1");
	firefox_write_constant(json, "inlineDepth", count, "0");
	firefox_write_constant(json, "innerWindowID", count, "0");
	firefox_write_constant(json, "nativeSymbol", count, "null");
	firefox_write_constant(json, "line", count, "null");
	firefox_write_constant(json, "column", count, "null");
	json_end_object(json);
}

static void write_functions(struct firefox_tables *tables, struct json *json)
{
	uint32_t count = intern_count(&tables->functions);

	json_begin_object(json, "funcTable");
	json_integer(json, "length", count);
	json_begin_array(json, "name");
	for (uint32_t id = 1; id <= count; id++) {
		const struct catalog_function *function = function_at(tables, id);
		bool is_overloaded =
			catalog_is_overloaded(tables->catalog, row_of(&tables->functions, id)[0]);

		json_integer(json, NULL,
			     firefox_string(tables, is_overloaded ? function->long_label :
								    function->label));
	}
	json_end_array(json);
	json_begin_array(json, "resource");
	for (uint32_t id = 1; id <= count; id++) {
		uint32_t module = function_at(tables, id)->module;

		json_integer(json, NULL,
			     module ? (int64_t)add(tables, &tables->modules, module, 0) - 1 : -1);
	}
	json_end_array(json);
	firefox_write_constant(json, "isJS", count, "false");
	firefox_write_constant(json, "relevantForJS", count, "false");
	firefox_write_constant(json, "fileName", count, "null");
	firefox_write_constant(json, "lineNumber", count, "null");
	firefox_write_constant(json, "columnNumber", count, "null");
	json_end_object(json);
}

/* The profile's libraries are the catalog's modules. */
static void write_resources(struct firefox_tables *tables, struct json *json)
{
	uint32_t count = intern_count(&tables->modules);

	json_begin_object(json, "resourceTable");
	json_integer(json, "length", count);
	json_begin_array(json, "lib");
	for (uint32_t id = 1; id <= count; id++)
		json_integer(json, NULL, row_of(&tables->modules, id)[0] - 1);
	json_end_array(json);
	json_begin_array(json, "name");
	for (uint32_t id = 1; id <= count; id++)
		json_integer(json, NULL,
			     firefox_string(tables, catalog_module(tables->catalog,
								   row_of(&tables->modules, id)[0])
							    ->name));
	json_end_array(json);
	firefox_write_constant(json, "host", count, "null");
	firefox_write_constant(json, "type", count, "1" /* a library */);
	json_end_object(json);
}

void firefox_tables_write(struct firefox_tables *tables, struct json *json)
{
	write_nodes(tables, json);
	write_frames(tables, json);
	write_functions(tables, json);
	write_resources(tables, json);
	json_raw(json, "nativeSymbols",
		 "{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]}");
	json_begin_array(json, "stringArray");
	for (uint32_t id = 1; id <= intern_count(&tables->strings); id++)
		json_string(json, NULL,
			    catalog_string(tables->catalog, row_of(&tables->strings, id)[0]));
	json_end_array(json);
}
