// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/stack_loader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/macros.h"
#include "report/load/python_plumbing.h"

/* Some of the loader's functions. */
struct function_run {
	size_t first;
	uint32_t count;
};

/* CPU samples share a stack, and differ in its leaf's offset. */
struct chunk_stack {
	struct recorded_frame leaf;
	struct function_run callers;
	bool has_leaf, truncated;
	uint32_t id; /* with the leaf as it is; 0 until that is asked for */
};

struct frame_key {
	struct recorded_frame frame;
	uint32_t detail;
};

int stack_loader_init(struct stack_loader *loader, struct catalog *catalog,
		      const struct frame_options *options, bool merges_builds)
{
	*loader = (struct stack_loader){
		.catalog = catalog,
		.options = *options,
		.merges_builds = merges_builds,
		.scratch = mem_alloc(MEM_REPORT, sizeof(*loader->scratch) +
							 LOADER_MAX_DEPTH * sizeof(uint32_t)),
		.code.places = options->places ?: &loader->own_places,
		.frames = INTERN_INIT(MEM_REPORT),
		.variants = MAP_INIT(MEM_REPORT),
	};
	places_init(&loader->own_places);
	return loader->scratch ? 0 : -ENOMEM;
}

int stack_loader_begin_chunk(struct stack_loader *loader, struct jfr_parser *parser)
{
	intern_free(&loader->frames);
	map_free(&loader->variants);
	loader->runs.count = loader->stacks.count = loader->functions.count = 0;
	return chunk_code_begin(&loader->code, parser);
}

int stack_loader_take_gaps(struct stack_loader *loader, struct symbol_gaps *gaps)
{
	return places_take_gaps(loader->code.places, loader->options.by_line, loader->catalog,
				gaps);
}

void stack_loader_free(struct stack_loader *loader)
{
	intern_free(&loader->frames);
	map_free(&loader->variants);
	array_free(&loader->runs, MEM_REPORT);
	array_free(&loader->stacks, MEM_REPORT);
	array_free(&loader->functions, MEM_REPORT);
	chunk_code_free(&loader->code);
	places_free(&loader->own_places);
	mem_free(MEM_REPORT, loader->scratch);
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

const char *java_primitive_name(char code)
{
	static const char codes[] = "ZBCSIJFD";
	static const char *const names[] = { "boolean", "byte", "char",	 "short",
					     "int",	"long", "float", "double" };
	const char *found = code ? strchr(codes, code) : NULL;

	return found ? names[found - codes] : "?";
}

/* "(I[Ljava/lang/String;)V" gives "(int, String[])". */
static uint32_t java_parameters(struct catalog *catalog, const struct jfr_item *method)
{
	char descriptor[256], list[12 * sizeof(descriptor)] = "(", *out = list + 1;
	const char *at = jfr_item_string(method, "descriptor", descriptor, sizeof(descriptor));

	for (at += *at == '('; *at && *at != ')'; at += *at != '\0') {
		size_t dimensions = strspn(at, "[");
		char *start = out = stpcpy(out, out > list + 1 ? ", " : "");

		at += dimensions;
		if (*at != 'L')
			out = stpcpy(out, java_primitive_name(*at));
		else
			for (at++; *at && *at != ';'; at++)
				out = *at == '/' ? start : mempcpy(out, at, 1);
		while (dimensions--)
			out = stpcpy(out, "[]");
	}
	strcpy(out, ")");
	return catalog_add_string(catalog, list);
}

static struct catalog_function java_function(struct catalog *catalog, const struct jfr_item *method)
{
	struct jfr_item class = constant_of(method, "type", "java.lang.Class");
	struct catalog_function function = { .origin = ORIGIN_PROGRAM };
	char name[CATALOG_MAX_NAME];
	size_t length = strlen(jfr_item_string(&class, "name", name, sizeof(name) / 2));

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	if (starts_with(name, "java.") || starts_with(name, "javax.") ||
	    starts_with(name, "jdk.") || starts_with(name, "sun."))
		function.origin = ORIGIN_LIBRARY;
	name[length++] = '.';
	jfr_item_string(method, "name", name + length, sizeof(name) - length);
	function.name = catalog_add_string(catalog, name);
	function.variant = java_parameters(catalog, method);
	return function;
}

static enum code_origin origin_of(enum frame_kind kind, const char *module)
{
	if (kind == FRAME_KERNEL)
		return ORIGIN_KERNEL;
	if (kind == FRAME_INTERPRETED)
		return ORIGIN_PYTHON;
	if (kind == FRAME_JIT)
		return ORIGIN_JIT;
	return module_is_library(module) ? ORIGIN_LIBRARY : ORIGIN_PROGRAM;
}

static uint32_t add_module(struct stack_loader *loader, const struct module_key *key,
			   enum code_origin origin)
{
	const struct places *places = loader->code.places;
	struct catalog *catalog = loader->catalog;
	struct catalog_module module = { 0 };
	char name[CATALOG_MAX_NAME];

	snprintf(name, sizeof(name), "%s", places_string(places, key->name));
	if (loader->merges_builds && (origin == ORIGIN_PROGRAM || origin == ORIGIN_LIBRARY))
		name[module_lasting_length(name)] = '\0';
	module.name = catalog_add_string(catalog, name);
	if (!loader->merges_builds) {
		module.path = catalog_add_string(catalog, places_string(places, key->path));
		module.build_id = catalog_add_string(catalog, places_string(places, key->build_id));
		module.code_address = key->code_address;
		module.code_offset = key->code_offset;
		module.code_size = key->code_size;
	}
	return catalog_add_module(catalog, module);
}

/* With the name that the recording has, unless that is of no use any more. */
static struct catalog_function
recorded_function(struct stack_loader *loader, const struct recorded_frame *frame, bool is_renamed)
{
	const struct chunk_method *method = &loader->code.methods.items[frame->method];
	const struct places *places = loader->code.places;
	struct catalog_function function = { 0 };
	const struct module_key *key;
	char name[CATALOG_MAX_NAME];

	if (!method->module)
		return java_function(loader->catalog, &method->item);
	key = &places_module(places, method->module)->key;
	jfr_item_string(&method->item, "name", name, sizeof(name));
	if (!is_renamed)
		function.name = catalog_add_string(loader->catalog, *name ? name : "[unknown]");
	/* Names have no parameters, so only their places tell overloads apart. */
	if (!is_renamed && method->address && !method->is_nameless && !loader->merges_builds) {
		snprintf(name, sizeof(name), " at 0x%" PRIx64, method->address);
		function.variant = catalog_add_string(loader->catalog, name);
	}
	function.origin = origin_of(frame->kind, places_string(places, key->name));
	function.module = add_module(loader, key, function.origin);
	if (function.origin == ORIGIN_PYTHON) {
		function.file =
			catalog_add_string(loader->catalog, places_string(places, key->path));
		loader->has_python = true;
	}
	return function;
}

static void add_function(struct stack_loader *loader, uint32_t function)
{
	uint32_t *slot = array_push(&loader->functions, MEM_REPORT);

	loader->catalog->failed |= !slot;
	if (slot)
		*slot = function;
}

static struct function_run expand(struct stack_loader *loader, const struct frame_key *key)
{
	uint32_t module = loader->code.methods.items[key->frame.method].module;
	bool is_one_sided = module && places_module(loader->code.places, module)->hides_inlined;
	struct function_run run = { .first = loader->functions.count };
	struct named_frame named[MAX_NAMED_FRAMES];
	size_t count = chunk_code_expand(&loader->code, &key->frame, named);
	struct catalog_function own = recorded_function(loader, &key->frame, named[count - 1].name);

	for (const struct named_frame *each = named; each < named + count; each++) {
		struct catalog_function function = own;

		if (each->is_inlined && (loader->options.no_inline || is_one_sided))
			continue;
		if (each->name)
			function.name = catalog_add_string(loader->catalog, each->name);
		function.is_inlined = each->is_inlined;
		function.variant = each->is_inlined ? 0 : own.variant;
		if (key->detail >= DETAIL_LINE && !is_one_sided) {
			function.file = own.file ?: catalog_add_string(loader->catalog, each->file);
			function.line = each->line;
		}
		if (key->detail == DETAIL_ADDRESS && !loader->merges_builds) {
			function.start_line = each->start_line;
			function.address = each->address;
		}
		add_function(loader, catalog_add_function(loader->catalog, function));
	}
	run.count = loader->functions.count - run.first;
	return run;
}

static struct function_run functions_of(struct stack_loader *loader, struct recorded_frame frame,
					enum frame_detail detail)
{
	struct frame_key key = { frame, detail };
	bool is_new = false;
	uint32_t id;

	/* A JVM has a line in every frame. */
	if (detail == DETAIL_FUNCTION)
		key.frame.line = !!frame.line;
	id = array_reserve(&loader->runs, loader->runs.count + 1, MEM_REPORT) ?
		     0 :
		     intern_add(&loader->frames, &key, sizeof(key), &is_new);
	loader->catalog->failed |= !id;
	if (is_new)
		loader->runs.items[loader->runs.count++] = expand(loader, &key);
	return id ? loader->runs.items[id - 1] : (struct function_run){ 0 };
}

static void append_run(struct stack_loader *loader, struct function_run run)
{
	struct catalog_stack *stack = loader->scratch;
	uint32_t count = MIN(run.count, LOADER_MAX_DEPTH - stack->depth);

	if (count)
		memcpy(stack->functions + stack->depth, loader->functions.items + run.first,
		       count * sizeof(uint32_t));
	stack->depth += count;
	stack->truncated |= count < run.count;
}

static struct chunk_stack read_stack(struct stack_loader *loader, const struct jfr_item *trace,
				     enum frame_detail detail)
{
	struct frame_reader reader = frame_reader_of(trace);
	struct catalog_stack *callers = loader->scratch;
	struct chunk_stack stack = { 0 };
	struct recorded_frame frame;
	struct jfr_item item;

	*callers = (struct catalog_stack){ 0 };
	stack.has_leaf = chunk_code_next_frame(&loader->code, &reader, &stack.leaf, &item);
	while (!callers->truncated && chunk_code_next_frame(&loader->code, &reader, &frame, &item))
		append_run(loader, functions_of(loader, frame, detail));
	stack.truncated =
		callers->truncated || reader.frames.left || jfr_item_integer(trace, "truncated");
	stack.callers.first = loader->functions.count;
	for (uint32_t i = 0; i < callers->depth; i++)
		add_function(loader, callers->functions[i]);
	stack.callers.count = loader->functions.count - stack.callers.first;
	loader->catalog->failed |= loader->code.places->failed;
	return stack;
}

static uint32_t placeholder_function(struct catalog *catalog)
{
	struct catalog_function function = { .name = catalog_add_string(catalog, "[no stack]"),
					     .origin = ORIGIN_NONE };

	return catalog_add_function(catalog, function);
}

static uint32_t add_stack(struct stack_loader *loader, struct chunk_stack from,
			  uint32_t leaf_offset, enum frame_detail detail)
{
	struct catalog_stack *stack = loader->scratch;

	*stack = (struct catalog_stack){ .truncated = from.truncated };
	from.leaf.offset += leaf_offset;
	if (from.has_leaf)
		append_run(loader, functions_of(loader, from.leaf, detail));
	append_run(loader, from.callers);
	if (!stack->depth)
		stack->functions[stack->depth++] = placeholder_function(loader->catalog);
	if (loader->has_python && !loader->catalog->failed)
		hide_python_plumbing(loader->catalog, stack);
	return catalog_add_stack(loader->catalog, stack);
}

static uint32_t get_afresh(struct stack_loader *loader, const struct jfr_item *trace,
			   enum frame_detail detail, bool absent_is_cut)
{
	struct chunk_stack stack = read_stack(loader, trace, detail);

	stack.truncated |= absent_is_cut && !jfr_item_present(trace);
	return add_stack(loader, stack, 0, detail);
}

uint32_t stack_loader_get(struct stack_loader *loader, const struct jfr_item *event,
			  bool absent_is_cut)
{
	struct jfr_item trace = constant_of(event, "stackTrace", "jdk.types.StackTrace");
	uint32_t leaf_offset = chunk_code_leaf_offset(&loader->code, event);
	enum frame_detail detail = loader->options.detail;
	struct chunk_stack *stack;
	struct map_slot *variant;

	if (!trace.memo)
		return get_afresh(loader, &trace, detail, absent_is_cut);
	if (!*trace.memo) {
		stack = array_push(&loader->stacks, MEM_REPORT);
		loader->catalog->failed |= !stack;
		if (!stack)
			return 0;
		*stack = read_stack(loader, &trace, detail);
		*trace.memo = loader->stacks.count;
	}
	stack = &loader->stacks.items[*trace.memo - 1];
	if (!leaf_offset) {
		stack->id = stack->id ?: add_stack(loader, *stack, 0, detail);
		return stack->id;
	}
	variant = map_insert(&loader->variants, (uint64_t)*trace.memo << 32 | leaf_offset);
	loader->catalog->failed |= !variant;
	if (variant && !variant->value)
		variant->value = add_stack(loader, *stack, leaf_offset, detail);
	return variant ? variant->value : 0;
}

uint32_t stack_loader_get_exact(struct stack_loader *loader, const struct jfr_item *event)
{
	struct jfr_item trace = constant_of(event, "stackTrace", "jdk.types.StackTrace");

	return get_afresh(loader, &trace, MAX(loader->options.detail, DETAIL_LINE), false);
}
