// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/kernel_names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list has no sizes. An address that is further than this from a module's name is not its. */
#define LONGEST_MODULE_FUNCTION 16384
#define HIDDEN_LINES_TO_GIVE_UP 16

static uint32_t add_text(struct kernel_names *names, const char *text)
{
	uint32_t offset = names->text.size;

	buffer_append(&names->text, text, strlen(text) + 1);
	return offset;
}

static int by_address(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

/* @rest is "NAME\n" or "NAME\t[MODULE]\n". */
static bool add_function(struct kernel_names *names, uint64_t address, char *rest)
{
	const char *name = strsep(&rest, "\t\n");
	const char *module = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
	struct kernel_function *function;

	if (!strncmp(name, "__pfx_", strlen("__pfx_")))
		return true;
	function = array_push(&names->functions, MEM_RECORDER);
	if (!function)
		return false;
	function->address = address;
	if (!strcmp(name, "_etext") || !strcmp(name, "_einittext"))
		return true;
	function->name = add_text(names, name);
	if (module && names->functions.count > 1 && !names->text.failed &&
	    !strcmp(module, (char *)names->text.data + function[-1].module))
		function->module = function[-1].module;
	else if (module)
		function->module = add_text(names, module);
	return !names->text.failed;
}

bool kernel_names_load(struct kernel_names *names)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	unsigned int nr_hidden = 0;
	bool has_room = true;
	char line[1024];

	*names = (struct kernel_names){ .text = BUFFER_INIT(MEM_RECORDER) };
	if (!file)
		return false;
	add_text(names, "");
	while (has_room && nr_hidden < HIDDEN_LINES_TO_GIVE_UP && fgets(line, sizeof(line), file)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (strlen(rest) < sizeof(" t ") || !strchr("tTwW", rest[1]))
			continue;
		if (address)
			has_room = add_function(names, address, rest + strlen(" t "));
		else
			nr_hidden++;
	}
	fclose(file);
	if (!has_room || !names->functions.count) {
		kernel_names_free(names);
		return false;
	}
	qsort(names->functions.items, names->functions.count, sizeof(struct kernel_function),
	      by_address);
	return true;
}

void kernel_names_free(struct kernel_names *names)
{
	array_free(&names->functions, MEM_RECORDER);
	buffer_free(&names->text);
}

int kernel_names_find(const struct kernel_names *names, struct jfrprof_kernel_symbol *symbol)
{
	size_t low = 0, high = names->functions.count;
	const char *text = (const char *)names->text.data;
	const struct kernel_function *function;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (names->functions.items[middle].address > symbol->address)
			high = middle;
		else
			low = middle + 1;
	}
	function = low ? &names->functions.items[low - 1] : NULL;
	if (!function || !function->name ||
	    (function->module && symbol->address - function->address > LONGEST_MODULE_FUNCTION))
		return -ENOENT;
	snprintf(symbol->out_name, sizeof(symbol->out_name), "%s", text + function->name);
	snprintf(symbol->out_module, sizeof(symbol->out_module), "%s", text + function->module);
	return 0;
}
