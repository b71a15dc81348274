// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives a chunk's constants their catalog ids. Each is decoded once, and its id kept as its memo. */
#include <string.h>

#include "report/load/loader.h"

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
	struct jfr_item thread = constant_of(event, field, "java.lang.Thread"), group;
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
						      java_primitive_name(name[dimensions]));
	while (dimensions--)
		end = stpcpy(end, "[]");
	return catalog_add_string(loader->catalog, spelt);
}

static uint32_t as_shown(struct profile_loader *loader, uint32_t stack)
{
	struct map_slot *known;

	if (!loader->filter->hides_kernel || loader->catalog->failed)
		return stack;
	known = map_insert(&loader->user_stacks, stack);
	loader->catalog->failed |= !known;
	if (known && !known->value)
		known->value = catalog_add_without_kernel(loader->catalog, stack);
	return known ? known->value : 0;
}

uint32_t load_whole_stack(struct profile_loader *loader, const struct jfr_item *event)
{
	return stack_loader_get(&loader->stacks, event, false);
}

uint32_t load_stack(struct profile_loader *loader, const struct jfr_item *event)
{
	return as_shown(loader, load_whole_stack(loader, event));
}

uint32_t load_exact_stack(struct profile_loader *loader, const struct jfr_item *event)
{
	return as_shown(loader, stack_loader_get_exact(&loader->stacks, event));
}

uint32_t load_counted_stack(struct profile_loader *loader, const struct jfr_item *event,
			    enum view view)
{
	struct facts *facts = facts_of(loader);
	uint32_t stack = stack_loader_get(&loader->stacks, event,
					  loader->stackless_is_cut && !facts->stacks_off[view]);

	if (!loader->catalog->failed)
		facts->stacks[view].count[catalog_stack_verdict(loader->catalog, stack)]++;
	return as_shown(loader, stack);
}
