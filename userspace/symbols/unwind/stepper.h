/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reader's walk knows of a target, and the steps that the module would take too. */
#ifndef JFRPROF_SYMBOLS_UNWIND_STEPPER_H
#define JFRPROF_SYMBOLS_UNWIND_STEPPER_H

#include <stdbool.h>

#include "symbols/names/symbol_table.h"
#include "symbols/unwind/unwind_table.h"
#include "uapi/x86_64/code_reader.h"

struct stack_walk {
	/* The address space's executable mappings, by rising address. */
	const struct jfrprof_mapping *mappings;
	size_t nr_mappings;
	/*
	 * Returns false if the file's table is still to come. Otherwise sets @table, to NULL if
	 * there will never be one. Not called for JFRPROF_FILE_ANONYMOUS.
	 */
	bool (*find_table)(void *context, uint32_t file_id, const struct unwind_table **table);
	/* May be NULL, or return NULL: a stack that a function's bounds would prove is then cut. */
	const struct symbol_table *(*find_symbols)(void *context, uint32_t file_id);
	void *context;

	/* Receives the frames, leaf first, spelt as in a struct jfrprof_stack. */
	__u64 *frames;
	__u64 *pointers; /* NULL, or receives the sp of each frame, and then where the last ends */
	size_t max_frames;
	size_t nr_frames;
	uint32_t needed_file_id; /* set with JFRPROF_STACK_NEEDS_TABLE */
};

/* The target's memory. Both return 0 on success. */
struct target_memory {
	jfrprof_unwind_read_fn read_word;
	int (*read_line)(void *context, struct jfrprof_code_line *line);
	void *context;
};

struct stepper {
	struct stack_walk *walk;
	struct target_memory memory;
	struct jfrprof_code_reader code;
};

/* The one of @mappings, sorted by address, that holds @address, or NULL. */
const struct jfrprof_mapping *mapping_at(const struct jfrprof_mapping *mappings, size_t count,
					 uint64_t address);

void stepper_init(struct stepper *stepper, struct stack_walk *walk, struct target_memory memory);

/* Both return 0 for an address that no frame can stand for. */
uint64_t stepper_frame_at(const struct stepper *stepper, uint64_t address);
uint64_t stepper_frame_of(const struct stepper *stepper, const struct jfrprof_registers *regs);

/* Returns NULL while the table is still to come. */
const struct jfrprof_unwind_rule *stepper_rule(struct stepper *stepper, uint64_t frame);

/* As jfrprof_unwind_step(), and also through generated code that shows where its caller is. */
enum jfrprof_stack_end stepper_step(struct stepper *stepper, const struct jfrprof_unwind_rule *rule,
				    struct jfrprof_registers *regs);

#endif
