// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's stacks and cells, as varints in columns, which compress far better than rows. */
#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "report/page/page_data.h"

#define CELL_COLUMNS 12

static void put_varint(uint64_t number, FILE *out)
{
	for (; number >= 0x80; number >>= 7)
		putc_unlocked((uint8_t)number | 0x80, out);
	putc_unlocked((int)number, out);
}

/* How many frames at the root end are the same. */
static uint32_t shared_frames(const struct catalog_stack *a, const struct catalog_stack *b)
{
	uint32_t shared = 0;

	while (shared < MIN(a->depth, b->depth) &&
	       a->functions[a->depth - 1 - shared] == b->functions[b->depth - 1 - shared])
		shared++;
	return shared;
}

static int compare_from_root(const void *left, const void *right, void *catalog)
{
	const struct catalog_stack *a = catalog_stack(catalog, *(const uint32_t *)left);
	const struct catalog_stack *b = catalog_stack(catalog, *(const uint32_t *)right);
	uint32_t shared = shared_frames(a, b);

	if (shared == a->depth || shared == b->depth)
		return (a->depth > b->depth) - (a->depth < b->depth);
	return a->functions[a->depth - 1 - shared] < b->functions[b->depth - 1 - shared] ? -1 : 1;
}

/* Sorted, most of each stack repeats the one before and can be left out. */
int page_write_stacks(const struct catalog *catalog, FILE *out)
{
	uint32_t count = intern_count(&catalog->stacks);
	uint32_t *ids = mem_calloc(MEM_REPORT, count + 1, sizeof(*ids));

	if (!ids)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		ids[i] = i + 1;
	qsort_r(ids, count, sizeof(*ids), compare_from_root, (void *)catalog);
	put_varint(count, out);
	for (uint32_t i = 0; i < count; i++) {
		const struct catalog_stack *stack = catalog_stack(catalog, ids[i]);
		uint32_t shared = i ? shared_frames(stack, catalog_stack(catalog, ids[i - 1])) : 0;

		put_varint(ids[i], out);
		put_varint(stack->truncated, out);
		put_varint(shared, out);
		put_varint(stack->depth - shared, out);
		for (uint32_t frame = stack->depth - shared; frame--;)
			put_varint(stack->functions[frame], out);
	}
	mem_free(MEM_REPORT, ids);
	return 0;
}

static uint64_t column_of(const struct cell *cell, int column)
{
	const struct cell_key *key = &cell->key;
	const struct amount *amount = &cell->amount;
	bool in_bytes = view_table[key->view].in_bytes;
	const uint64_t values[CELL_COLUMNS] = {
		key->stack,
		key->thread,
		key->label,
		key->site,
		key->slot,
		key->role,
		key->is_carried,
		amount->count,
		amount->weight,
		amount->longest,
		amount->growth << 1 ^ -(amount->growth >> 63),
		in_bytes && amount->variance ? estimate_error(amount->variance) / 2 : 0,
	};

	return values[column];
}

static void write_view(const struct profile *profile, enum view view, FILE *out)
{
	bool is_used[CELL_COLUMNS] = { false };
	size_t count = 0, all = profile_cell_count(profile);

	for (size_t i = 0; i < all; i++) {
		struct cell cell = profile_cell(profile, i);

		for (int column = 0; cell.key.view == view && column < CELL_COLUMNS; column++)
			is_used[column] = is_used[column] || column_of(&cell, column);
		count += cell.key.view == view;
	}
	put_varint(count, out);
	for (int column = 0; column < CELL_COLUMNS; column++) {
		put_varint(is_used[column], out);
		for (size_t i = 0; is_used[column] && i < all; i++) {
			struct cell cell = profile_cell(profile, i);

			if (cell.key.view == view)
				put_varint(column_of(&cell, column), out);
		}
	}
}

/* A view that is not to be shown, as when only one side of a comparison has it, gets no cells. */
void page_write_cells(const struct report *report, const struct profile *profile, FILE *out)
{
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		write_view(profile, describe_emptiness(report, view) ? VIEW_COUNT : view, out);
}
