// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/channel.h"
#include "symbols/names/symbol_list.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/sort.h"
#include "symbols/names/demangle.h"

/* Assembly can put several symbols inside another; this many are looked past. */
#define MAX_NESTED 8

/* Applies @step to every array of @table, so that none is freed but not sent, or the reverse. */
#define for_each_array(table, step, ...)                   \
	do {                                               \
		step((table)->functions, __VA_ARGS__);     \
		step((table)->folded, __VA_ARGS__);        \
		step((table)->names, __VA_ARGS__);         \
		step((table)->code_segments, __VA_ARGS__); \
	} while (0)

#define free_array(array, category) array_free(&(array), category)

struct symbol_table *symbol_list_create(void)
{
	struct symbol_table *table = mem_calloc(MEM_SYMBOLS, 1, sizeof(*table));

	if (table && !array_push(&table->names, MEM_SYMBOLS)) {
		mem_free(MEM_SYMBOLS, table);
		return NULL;
	}
	return table;
}

static uint32_t add_name(struct symbol_table *table, const char *name, size_t length)
{
	size_t offset = table->names.count;

	if (!length || offset + length >= SYMBOL_MAX_NAME_BYTES)
		return 0;
	if (array_reserve(&table->names, offset + length + 1, MEM_SYMBOLS)) {
		table->out_of_memory = true;
		return 0;
	}
	memcpy(table->names.items + offset, name, length);
	table->names.items[offset + length] = 0;
	table->names.count += length + 1;
	return offset;
}

struct function_symbol *symbol_list_add(struct symbol_table *table, uint64_t address, uint64_t size,
					const char *name, size_t name_length)
{
	struct function_symbol *function;

	if (table->functions.count == SYMBOL_MAX_FUNCTIONS || size > UINT32_MAX ||
	    address + size < address)
		return NULL;
	function = array_push(&table->functions, MEM_SYMBOLS);
	if (!function) {
		table->out_of_memory = true;
		return NULL;
	}
	function->address = address;
	function->size = size;
	function->name = add_name(table, name, MIN(name_length, SYMBOL_MAX_RAW_NAME));
	return function;
}

static uint64_t has_name(const void *function)
{
	return ((const struct function_symbol *)function)->name != 0;
}

static uint64_t address_of(const void *function)
{
	return ((const struct function_symbol *)function)->address;
}

void symbol_list_sort(struct symbol_table *table)
{
	struct function_symbol *functions = table->functions.items;
	size_t count = table->functions.count;

	if (sort_by_key(functions, count, sizeof(*functions), has_name, MEM_SYMBOLS) ||
	    sort_by_key(functions, count, sizeof(*functions), address_of, MEM_SYMBOLS))
		table->out_of_memory = true;
}

static void *shrink(void *items, size_t size)
{
	void *smaller = size ? mem_realloc(MEM_SYMBOLS, items, size) : NULL;

	return smaller ? smaller : items;
}

int symbol_list_finish(struct symbol_table *table, struct symbol_table **result)
{
	if (table->out_of_memory) {
		symbol_table_free(table);
		return -ENOMEM;
	}
	table->functions.items = shrink(table->functions.items,
					table->functions.count * sizeof(struct function_symbol));
	table->names.items = shrink(table->names.items, table->names.count);
	*result = table;
	return 0;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	for_each_array(table, free_array, MEM_SYMBOLS);
	mem_free(MEM_SYMBOLS, table);
}

#define send_array(array, socket, err) \
	(err = err ?: channel_send(socket, (array).items, (array).count * sizeof(*(array).items)))

int symbol_table_send(const struct symbol_table *table, int socket)
{
	int err = channel_send(socket, table, sizeof(*table));

	for_each_array(table, send_array, socket, err);
	return err;
}

/* Gives an array that came with the sender's pointer its own items. Does nothing after an @err. */
static void *receive_items(int socket, size_t count, size_t item_size, int *err)
{
	void *items = *err || !count ? NULL : mem_calloc(MEM_SYMBOLS, count, item_size);

	if (!*err && count)
		*err = items ? channel_receive(socket, items, count * item_size) : -ENOMEM;
	return items;
}

#define receive_array(array, socket, err)  \
	((array).capacity = (array).count, \
	 (array).items = receive_items(socket, (array).count, sizeof(*(array).items), err))

int symbol_table_receive(int socket, struct symbol_table **result)
{
	struct symbol_table *table = mem_calloc(MEM_SYMBOLS, 1, sizeof(*table));
	int err;

	if (!table)
		return -ENOMEM;
	err = channel_receive(socket, table, sizeof(*table));
	for_each_array(table, receive_array, socket, &err);
	if (err)
		symbol_table_free(table);
	else
		*result = table;
	return err;
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
	return sizeof(*table) +
	       (table->functions.count + table->folded.capacity) * sizeof(struct function_symbol) +
	       table->names.count + table->code_segments.capacity * sizeof(Elf64_Phdr);
}

bool symbol_table_is_stripped(const struct symbol_table *table)
{
	return table->is_stripped;
}

/* Turns a file offset into an address. Returns false if it is outside the file's code. */
static bool find_address(const struct symbol_table *table, uint64_t *place)
{
	for (size_t i = 0; i < table->code_segments.count; i++) {
		const Elf64_Phdr *segment = &table->code_segments.items[i];

		if (*place - segment->p_offset < segment->p_filesz) {
			*place += segment->p_vaddr - segment->p_offset;
			return true;
		}
	}
	return table->is_perf_map;
}

/* How many of @functions start at or before @address. */
static size_t count_up_to(const struct function_symbol *functions, size_t count, uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct function_symbol *find_function(const struct symbol_table *table,
						   uint64_t address)
{
	const struct function_symbol *functions = table->functions.items;
	size_t low = count_up_to(functions, table->functions.count, address);

	for (size_t back = 1; back <= MIN(low, MAX_NESTED); back++) {
		if (address - functions[low - back].address < functions[low - back].size)
			return &functions[low - back];
	}
	return NULL;
}

/* The demangler would drop a stub's suffix along with the parameters. */
static enum symbol_language spell(const char *raw, char name[SYMBOL_NAME_SIZE])
{
	enum symbol_language language = demangle(raw, name);
	size_t length = strlen(name);

	if (strstr(raw, SYMBOL_PLT_SUFFIX) && !strstr(name, SYMBOL_PLT_SUFFIX))
		snprintf(name + length, SYMBOL_NAME_SIZE - length, SYMBOL_PLT_SUFFIX);
	return language;
}

/* Overloads, and the variants of a constructor, are spelt alike and need no mention. */
static void mention_folded(const struct symbol_table *table, struct symbol *symbol)
{
	const struct function_symbol *folded = table->folded.items;
	size_t at = count_up_to(folded, table->folded.count, symbol->start);
	char other[SYMBOL_NAME_SIZE] = "", name[SYMBOL_NAME_SIZE];
	bool has_more = false;
	size_t length;

	for (; at && folded[at - 1].address == symbol->start && !has_more; at--) {
		demangle(table->names.items + folded[at - 1].name, name);
		if (!strcmp(name, symbol->name) || !strcmp(name, other))
			continue;
		has_more = other[0];
		if (!has_more)
			memcpy(other, name, sizeof(other));
	}
	if (!other[0])
		return;
	length = MIN(strlen(symbol->name), SYMBOL_NAME_SIZE - sizeof(" (or others)"));
	if (has_more || length + strlen(other) + sizeof(" (or )") > SYMBOL_NAME_SIZE)
		strcpy(other, "others");
	snprintf(symbol->name + length, SYMBOL_NAME_SIZE - length, " (or %.1000s)", other);
}

static void name_function(const struct symbol_table *table, const struct function_symbol *function,
			  uint64_t address, const char *module, struct symbol *symbol)
{
	symbol->start = function ? function->address : address;
	symbol->named = function && function->name;
	symbol->language = SYMBOL_C;
	if (symbol->named)
		symbol->language = spell(table->names.items + function->name, symbol->name);
	else
		snprintf(symbol->name, sizeof(symbol->name), "%.255s+0x%" PRIx64, module,
			 symbol->start);
	if (symbol->named)
		mention_folded(table, symbol);
	if (table && table->is_perf_map)
		symbol->language = SYMBOL_JIT;
}

void symbol_table_name_address(const struct symbol_table *table, uint64_t address,
			       const char *module, struct symbol *symbol)
{
	name_function(table, table ? find_function(table, address) : NULL, address, module, symbol);
}

void symbol_table_name(const struct symbol_table *table, uint64_t offset, const char *module,
		       struct symbol *symbol)
{
	if (table && find_address(table, &offset))
		symbol_table_name_address(table, offset, module, symbol);
	else
		name_function(table, NULL, offset, module, symbol);
}

bool symbol_table_locate(const struct symbol_table *table, uint64_t offset, uint64_t *address,
			 uint64_t *start, uint32_t *size)
{
	const struct function_symbol *function;

	*address = offset;
	if (!find_address(table, address))
		return false;
	function = find_function(table, *address);
	*start = function ? function->address : *address;
	*size = function ? function->size : 0;
	if (function && function + 1 < table->functions.items + table->functions.count)
		*size = MIN(*size, function[1].address - *start);
	return true;
}
