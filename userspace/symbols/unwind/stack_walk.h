/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's stack walk. It does no I/O and allocates nothing. */
#ifndef JFRPROF_SYMBOLS_UNWIND_STACK_WALK_H
#define JFRPROF_SYMBOLS_UNWIND_STACK_WALK_H

#include <stdbool.h>

#include "symbols/unwind/unwind_table.h"

struct stack_walk {
	/* The address space's executable mappings, by rising address. */
	const struct jfrprof_mapping *mappings;
	size_t nr_mappings;
	/*
	 * Returns false if the file's table is still to come. Otherwise sets @table, to NULL if
	 * there will never be one. Not called for JFRPROF_FILE_ANONYMOUS.
	 */
	bool (*find_table)(void *context, uint32_t file_id, const struct unwind_table **table);
	void *context;

	/* Receives the frames, leaf first, spelt as in a struct jfrprof_stack. */
	__u64 *frames;
	size_t max_frames;
	size_t nr_frames;
	uint32_t needed_file_id; /* set with JFRPROF_STACK_NEEDS_TABLE */
};

/* The one of @mappings, sorted by address, that holds @address, or NULL. */
const struct jfrprof_mapping *mapping_at(const struct jfrprof_mapping *mappings, size_t count,
					 uint64_t address);

/*
 * Finds the frames that follow those in the record. The caller has checked that @pending's
 * nr_bytes lie inside the record. Returns why the stack ends. After JFRPROF_STACK_NEEDS_TABLE,
 * call it again once that table is there, or keep the frames so far as a truncated stack.
 * JFRPROF_STACK_BAD_ADDRESS can mean that the mappings are out of date.
 */
enum jfrprof_stack_end stack_walk_finish(struct stack_walk *walk,
					 const struct jfrprof_pending *pending);

/* The same from @regs, for memory that @read supplies. */
enum jfrprof_stack_end stack_walk_from(struct stack_walk *walk, struct jfrprof_registers regs,
				       jfrprof_unwind_read_fn read, void *memory);

#endif
