// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/cells.h"

#include <errno.h>

#include "base/macros.h"

void amount_add(struct amount *sum, const struct amount *amount)
{
	sum->count += amount->count;
	sum->weight += amount->weight;
	sum->longest = MAX(sum->longest, amount->longest);
	sum->variance += amount->variance;
	sum->growth += amount->growth;
}

int cells_add(struct cells *cells, const struct cell *cell)
{
	bool is_new;
	uint32_t id = intern_add(&cells->keys, &cell->key, sizeof(cell->key), &is_new);

	if (!id || (is_new && !array_push(&cells->amounts, MEM_REPORT)))
		return -ENOMEM;
	amount_add(&cells->amounts.items[id - 1], &cell->amount);
	return 0;
}

struct cell cells_at(const struct cells *cells, size_t index)
{
	const struct cell_key *key = intern_key(&cells->keys, index + 1);

	return (struct cell){ *key, cells->amounts.items[index] };
}

void cells_free(struct cells *cells)
{
	intern_free(&cells->keys);
	array_free(&cells->amounts, MEM_REPORT);
}
