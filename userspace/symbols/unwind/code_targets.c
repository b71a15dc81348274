// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_targets.h"

#include <errno.h>

#define CELL_BYTES 16
/* The bits of a cell. */
#define CELL_PLACE (CELL_BYTES - 1)
#define CELL_FACTS (TARGET_CALLED | TARGET_NAMED | TARGET_RETURNS)
#define CELL_HAS_OTHERS 0x80

#define MAX_OTHERS (1u << 18)

int code_targets_init(struct code_targets *targets, struct code_range range)
{
	range.start -= range.start % CELL_BYTES;
	*targets = (struct code_targets){
		.range = range,
		.cells = mem_calloc(MEM_UNWIND_TABLES, (range.end - range.start) / CELL_BYTES + 1,
				    1),
		.others = MAP_INIT(MEM_UNWIND_TABLES),
	};
	return targets->cells ? 0 : -ENOMEM;
}

void code_targets_free(struct code_targets *targets)
{
	mem_free(MEM_UNWIND_TABLES, targets->cells);
	map_free(&targets->others);
}

static uint8_t *cell_at(const struct code_targets *targets, uint32_t offset)
{
	if (offset < targets->range.start || offset >= targets->range.end)
		return NULL;
	return &targets->cells[(offset - targets->range.start) / CELL_BYTES];
}

void code_targets_add(struct code_targets *targets, uint32_t offset, unsigned int facts)
{
	uint8_t *cell = cell_at(targets, offset);
	struct map_slot *other;

	if (!cell)
		return;
	if (!*cell || (*cell & CELL_PLACE) == offset % CELL_BYTES) {
		*cell |= facts | offset % CELL_BYTES;
		return;
	}
	other = targets->others.count < MAX_OTHERS ? map_insert(&targets->others, offset) : NULL;
	if (other) {
		other->value |= facts;
		*cell |= CELL_HAS_OTHERS;
	}
}

unsigned int code_targets_get(const struct code_targets *targets, uint32_t offset)
{
	const uint8_t *cell = cell_at(targets, offset);
	const struct map_slot *other;

	if (!cell || !*cell)
		return 0;
	if ((*cell & CELL_PLACE) == offset % CELL_BYTES)
		return *cell & CELL_FACTS;
	other = *cell & CELL_HAS_OTHERS ? map_find(&targets->others, offset) : NULL;
	return other ? other->value : 0;
}

uint32_t code_targets_next(const struct code_targets *targets, struct code_range range,
			   unsigned int facts)
{
	for (uint64_t offset = range.start; offset < range.end; offset++) {
		const uint8_t *cell = cell_at(targets, offset);

		if (!cell || !*cell)
			offset |= CELL_PLACE;
		else if (code_targets_get(targets, offset) & facts)
			return offset;
	}
	return range.end;
}
