// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw's own search takes one address at a time, from the top, and finds no inlined functions
 * whose descriptions are in another unit, as after LTO. This walks a unit once for all.
 */
#include "symbols/lines/scopes.h"

struct walk {
	struct scopes *scopes;
	struct spots *spots;
	size_t spots_left; /* without a function */
	bool looks_everywhere;
};

/*
 * Gives @scope the spots that @die covers: for a function those that have none yet, and for an
 * inlined one those of the function in which it is. Returns how many.
 */
static size_t claim_spots(struct walk *walk, Dwarf_Die *die, uint32_t function, uint32_t scope)
{
	Dwarf_Addr base = 0, start, end;
	ptrdiff_t next = 0;
	size_t claimed = 0;

	while ((next = dw.ranges(die, next, &base, &start, &end)) > 0) {
		/* libdw has no skeleton to take a split unit's base from. 1 follows a lone range. */
		uint64_t shift = next != 1 && !base ? walk->scopes->split_base : 0;

		for_each_spot_in(spot, walk->spots, start + shift, end + shift)
		{
			/* The scopes of one function are numbered from its own on. */
			if (function ? spot->scope < function : spot->scope != 0)
				continue;
			spot->scope = scope;
			claimed++;
		}
	}
	walk->scopes->damaged |= next < 0;
	return claimed;
}

static uint32_t push_scope(struct scopes *scopes, Dwarf_Die *die, uint32_t parent)
{
	struct scope *scope = array_push(&scopes->list, MEM_SYMBOLS);

	scopes->damaged |= !scope;
	if (scope)
		*scope = (struct scope){ *die, parent };
	return scope ? scopes->list.count : 0;
}

static bool first_child(struct walk *walk, Dwarf_Die *die, Dwarf_Die *child, unsigned int depth)
{
	int result = depth < SCOPES_MAX_DEPTH ? dw.child(die, child) : -1;

	walk->scopes->damaged |= result < 0;
	return !result;
}

static bool next_sibling(struct walk *walk, Dwarf_Die *die)
{
	int result = dw.siblingof(die, die);

	walk->scopes->damaged |= result < 0;
	return !result;
}

/* Compilers let an inlined function reach outside its caller's ranges, so none is skipped. */
static size_t find_inlined(struct walk *walk, Dwarf_Die *die, uint32_t function, uint32_t parent,
			   unsigned int depth)
{
	struct scopes *scopes = walk->scopes;
	size_t claimed = 0;
	Dwarf_Die child;

	for (bool more = first_child(walk, die, &child, depth); more;
	     more = next_sibling(walk, &child)) {
		int tag = dw.tag(&child);
		uint32_t scope;
		size_t within;

		if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		    tag == DW_TAG_catch_block)
			claimed += find_inlined(walk, &child, function, parent, depth + 1);
		if (tag != DW_TAG_inlined_subroutine ||
		    !(scope = push_scope(scopes, &child, parent)))
			continue;
		within = claim_spots(walk, &child, function, scope);
		within += find_inlined(walk, &child, function, scope, depth + 1);
		if (!within)
			scopes->list.count = scope - 1;
		claimed += within;
	}
	return claimed;
}

static void try_function(struct walk *walk, Dwarf_Die *die, unsigned int depth)
{
	uint32_t scope = push_scope(walk->scopes, die, 0);
	size_t claimed = scope ? claim_spots(walk, die, 0, scope) : 0;

	walk->spots_left -= claimed;
	if (claimed)
		find_inlined(walk, die, scope, scope, depth);
	else if (scope)
		walk->scopes->list.count--;
}

static void find_functions(struct walk *walk, Dwarf_Die *die, unsigned int depth)
{
	Dwarf_Die child;

	for (bool more = first_child(walk, die, &child, depth); more && walk->spots_left;
	     more = next_sibling(walk, &child)) {
		int tag = dw.tag(&child);

		if (tag == DW_TAG_subprogram)
			try_function(walk, &child, depth + 1);
		if (tag == DW_TAG_namespace || tag == DW_TAG_module || walk->looks_everywhere)
			find_functions(walk, &child, depth + 1);
	}
}

void scopes_find(struct scopes *scopes, Dwarf_Die *unit, struct spots *spots)
{
	struct walk walk = { .scopes = scopes, .spots = spots, .spots_left = spots->list.count };

	scopes->list.count = 0;
	find_functions(&walk, unit, 0);
	/* Few functions are described inside a type or another function, and most of a unit is types. */
	walk.looks_everywhere = true;
	if (walk.spots_left)
		find_functions(&walk, unit, 0);
}
