/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the shape of the frame in code that nothing describes, by following its instructions. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_FLOW_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_FLOW_H

#include "symbols/unwind/code_marks.h"
#include "symbols/unwind/code_targets.h"
#include "symbols/unwind/table_builder.h"
#include "symbols/x86_64/instruction_cache.h"

struct code_flow;
struct code_path;

/* What lasts while the code of one file is followed, a window at a time. */
struct code_search {
	const struct table_builder *builder;  /* has the rules of the windows so far */
	const struct code_range *undescribed; /* rising, and not overlapping */
	size_t nr_undescribed;
	uint32_t process_entry; /* or 0 */
	bool has_haskell;
	bool is_second_round; /* over the holes that the first has left, with what it deferred */
	struct code_targets targets;
	/* For each callee, a signed sum that is positive if its calls seem to end their functions. */
	struct map fatal_callees;
	struct map never_return; /* a set of callees, as their names tell */
	struct instruction_cache *instructions;
	size_t steps_left;
	/* What could not be settled within its window. */
	ARRAY(struct code_path) deferred;
};

/* As instruction_decode(), for as long as the search has steps left. */
bool code_search_decode(struct code_search *search, const struct code_place *place,
			struct instruction *instruction);

/* Marks the instructions of @window whose frame can be proved. NULL when out of memory. */
struct code_flow *code_flow_create(struct code_search *search, struct code_marks *window);
void code_flow_free(struct code_flow *flow);

/* Follows the code that something is known to lead to. */
void code_flow_follow_leads(struct code_flow *flow);

/* Follows the code at @offset, and returns true, if it bears out that it has @shape. */
bool code_flow_try(struct code_flow *flow, uint32_t offset, struct frame_shape shape);

#endif
