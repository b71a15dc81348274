// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives a chunk's constants their catalog ids. Each is decoded once, and its id kept as its memo. */
#include <string.h>

#include "report/load/loader.h"

/* A memo means something else for each type, and a file may put any type in any field. */
static struct jfr_item constant(const struct jfr_item *object, const char *field, const char *type)
{
	struct jfr_item item = jfr_item_field(object, field);

	if (strcmp(jfr_item_type_name(&item), type))
		return (struct jfr_item){ 0 };
	return item;
}

static uint32_t recall(const struct jfr_item *item)
{
	return item->memo ? *item->memo : 0;
}

static uint32_t remember(const struct jfr_item *item, uint32_t id)
{
	if (item->memo)
		*item->memo = id;
	return id;
}

uint32_t load_string(struct profile_loader *loader, const struct jfr_item *event, const char *field)
{
	char text[CATALOG_MAX_NAME];

	return catalog_add_string(loader->catalog,
				  jfr_item_string(event, field, text, sizeof(text)));
}

uint32_t load_thread(struct profile_loader *loader, const struct jfr_item *event, const char *field)
{
	struct jfr_item thread = constant(event, field, "java.lang.Thread"), group;
	struct catalog_thread entry = { 0 };

	if (recall(&thread) || !jfr_item_present(&thread))
		return recall(&thread);
	entry.name = load_string(loader, &thread, "javaName");
	if (!entry.name)
		entry.name = load_string(loader, &thread, "osName");
	entry.tid = jfr_item_integer(&thread, "osThreadId");
	entry.pid = jfr_item_integer(&thread, "processId");
	group = jfr_item_field(&thread, "group");
	if (entry.pid)
		entry.process_name = load_string(loader, &group, "name");
	else
		entry.pid = loader->recording.pid;
	return remember(&thread, catalog_add_thread(loader->catalog, entry));
}

static char *with_dots(char *class_name)
{
	for (char *slash = class_name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return class_name;
}

static const char *primitive_name(char code)
{
	static const char codes[] = "ZBCSIJFD";
	static const char *const names[] = { "boolean", "byte", "char",	 "short",
					     "int",	"long", "float", "double" };
	const char *found = code ? strchr(codes, code) : NULL;

	return found ? names[found - codes] : "?";
}

uint32_t load_class_name(struct profile_loader *loader, const struct jfr_item *event,
			 const char *field)
{
	struct jfr_item class = jfr_item_field(event, field);
	char name[256], spelt[3 * sizeof(name)], *end;
	size_t dimensions;

	with_dots(jfr_item_string(&class, "name", name, sizeof(name)));
	dimensions = strspn(name, "[");
	if (!dimensions)
		return catalog_add_string(loader->catalog, name);
	/* "[[I" is int[][], and "[Ljava.lang.String;" is java.lang.String[]. */
	name[strcspn(name, ";")] = '\0';
	end = stpcpy(spelt, name[dimensions] == 'L' ? name + dimensions + 1 :
						      primitive_name(name[dimensions]));
	while (dimensions--)
		end = stpcpy(end, "[]");
	return catalog_add_string(loader->catalog, spelt);
}

int load_module(void *context, const struct jfr_item *event)
{
	struct jfr_item class = constant(event, "module", "java.lang.Class");
	struct profile_loader *loader = context;
	struct catalog_module module;

	if (loader->merges_builds)
		return 0;
	module.name = load_string(loader, &class, "name");
	module.path = load_string(loader, event, "path");
	module.build_id = load_string(loader, event, "buildId");
	remember(&class, catalog_add_module(loader->catalog, module));
	return 0;
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static uint32_t load_java_function(struct profile_loader *loader, const struct jfr_item *method)
{
	struct jfr_item class = constant(method, "type", "java.lang.Class");
	struct catalog_function function = { .origin = ORIGIN_PROGRAM };
	char name[CATALOG_MAX_NAME];
	size_t length = strlen(with_dots(jfr_item_string(&class, "name", name, sizeof(name) / 2)));

	if (starts_with(name, "java.") || starts_with(name, "javax.") ||
	    starts_with(name, "jdk.") || starts_with(name, "sun."))
		function.origin = ORIGIN_LIBRARY;
	name[length++] = '.';
	jfr_item_string(method, "name", name + length, sizeof(name) - length);
	function.name = catalog_add_string(loader->catalog, name);
	return catalog_add_function(loader->catalog, function);
}

static enum code_origin native_origin(const char *frame_type, const char *module)
{
	const char *suffix = strstr(module, ".so");

	if (!strcmp(frame_type, "Kernel"))
		return ORIGIN_KERNEL;
	if (!strcmp(frame_type, "JIT compiled"))
		return ORIGIN_JIT;
	if ((suffix && (!suffix[3] || strchr(". ", suffix[3]))) || strstr(module, "vdso"))
		return ORIGIN_LIBRARY;
	return ORIGIN_PROGRAM;
}

/* Two builds seldom share a file name: app-old and app-new, libz.so.1.2.13 and libz.so.1.3. */
static void drop_version(char *module, enum code_origin origin)
{
	char *suffix = strstr(module, ".so.");

	if (origin == ORIGIN_PROGRAM)
		*module = '\0';
	else if (suffix)
		suffix[strlen(".so")] = '\0';
}

static uint32_t load_native_function(struct profile_loader *loader, const struct jfr_item *frame,
				     const struct jfr_item *method)
{
	struct jfr_item class = constant(method, "type", "java.lang.Class");
	struct catalog_function function = { .name = load_string(loader, method, "name") };
	char frame_type[32], module[CATALOG_MAX_NAME];

	if (!function.name)
		function.name = catalog_add_string(loader->catalog, "[unknown]");
	jfr_item_string(frame, "type", frame_type, sizeof(frame_type));
	jfr_item_string(&class, "name", module, sizeof(module));
	function.origin = native_origin(frame_type, module);
	function.module = recall(&class);
	if (loader->merges_builds)
		drop_version(module, function.origin);
	if (!function.module)
		function.module = catalog_add_module(
			loader->catalog,
			(struct catalog_module){ catalog_add_string(loader->catalog, module), 0,
						 0 });
	return catalog_add_function(loader->catalog, function);
}

/*
 * The frame type cannot tell, since a JDK calls its JNI methods native too. We and async-profiler
 * give native code a descriptor that no Java method has: one that returns a nameless class.
 */
static bool is_java(const struct jfr_item *method)
{
	char descriptor[16];

	jfr_item_string(method, "descriptor", descriptor, sizeof(descriptor));
	return *descriptor && !strstr(descriptor, ")L;");
}

static uint32_t load_function(struct profile_loader *loader, const struct jfr_item *frame)
{
	struct jfr_item method = constant(frame, "method", "jdk.types.Method");

	if (recall(&method))
		return recall(&method);
	return remember(&method, is_java(&method) ? load_java_function(loader, &method) :
						    load_native_function(loader, frame, &method));
}

static uint32_t placeholder_function(struct catalog *catalog)
{
	struct catalog_function function = { .name = catalog_add_string(catalog, "[no stack]"),
					     .origin = ORIGIN_NONE };

	return catalog_add_function(catalog, function);
}

static uint32_t stack_of(struct profile_loader *loader, const struct jfr_item *event,
			 bool absent_is_cut)
{
	struct jfr_item trace = constant(event, "stackTrace", "jdk.types.StackTrace"), frame;
	struct catalog_stack *stack = loader->scratch;
	struct jfr_item_array frames;

	if (recall(&trace))
		return recall(&trace);
	frames = jfr_item_array(&trace, "frames");
	stack->depth = 0;
	while (stack->depth < LOADER_MAX_DEPTH && jfr_item_array_next(&frames, &frame))
		stack->functions[stack->depth++] = load_function(loader, &frame);
	stack->truncated = frames.left || jfr_item_integer(&trace, "truncated") ||
			   (absent_is_cut && !jfr_item_present(&trace));
	if (!stack->depth)
		stack->functions[stack->depth++] = placeholder_function(loader->catalog);
	return remember(&trace, catalog_add_stack(loader->catalog, stack));
}

uint32_t load_stack(struct profile_loader *loader, const struct jfr_item *event)
{
	return stack_of(loader, event, false);
}

uint32_t load_counted_stack(struct profile_loader *loader, const struct jfr_item *event,
			    enum view view)
{
	struct facts *facts = facts_of(loader);
	uint32_t stack =
		stack_of(loader, event, loader->stackless_is_cut && !facts->stacks_off[view]);

	if (!loader->catalog->failed)
		facts->stacks[view].count[catalog_stack_verdict(loader->catalog, stack)]++;
	return stack;
}
