// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_windows.h"

#include "base/macros.h"
#include "symbols/unwind/code_names.h"
#include "symbols/unwind/code_sweep.h"
#include "symbols/x86_64/stubs.h"

#define WINDOW_BYTES (4u << 20)
#define MAX_GAPS_IN_WINDOW 65536
/* A function that a window's end cuts is whole in the next window, unless it is longer than this. */
#define OVERLAP_BYTES (128u << 10)
/* The work is in proportion to the code, and at most some twenty seconds'. */
#define STEPS_PER_BYTE 16
#define MIN_STEPS (1u << 20)
#define MAX_STEPS (1u << 28)
/* Nearly every file has up to this much, and needs no symbols to have it followed. */
#define START_UP_CODE_BYTES 4096

struct windows {
	const struct elf_file *file;
	struct table_builder *builder;
	struct code_search search;
	size_t next_gap;
	uint32_t next_offset;
	/* The window at hand. */
	ARRAY(struct code_gap) gaps;
	uint8_t *code;
	size_t room;
};

/* The next code that this round has to follow; empty at the round's end. */
static struct code_range next_range(struct windows *windows)
{
	for (; windows->next_gap < windows->search.nr_undescribed; windows->next_gap++) {
		struct code_range range = windows->search.undescribed[windows->next_gap];

		range.start = MAX(range.start, windows->next_offset);
		if (windows->search.is_second_round && range.start < range.end)
			range = table_builder_next_hole(windows->builder, range);
		if (range.start < range.end)
			return range;
	}
	return (struct code_range){ 0 };
}

/* Returns whether the window ends within a gap. */
static bool read_window(struct windows *windows)
{
	size_t used = 0;

	windows->gaps.count = 0;
	while (windows->gaps.count < MAX_GAPS_IN_WINDOW) {
		struct code_range range = next_range(windows);
		size_t size = MIN(range.end - range.start, windows->room - used);
		struct code_gap gap = { { range.start, range.start + size }, windows->code + used };
		bool is_cut = gap.range.end < range.end;

		if (!size || (is_cut && size <= 2 * OVERLAP_BYTES))
			break;
		windows->next_offset = gap.range.end;
		if (!elf_read(windows->file, range.start, windows->code + used, size))
			continue;
		if (array_reserve(&windows->gaps, windows->gaps.count + 1, MEM_UNWIND_TABLES)) {
			windows->builder->out_of_memory = true;
			break;
		}
		windows->gaps.items[windows->gaps.count++] = gap;
		used += size;
		if (is_cut)
			return true;
	}
	return false;
}

/* Where the window after one that ends at @end starts: if possible, at a function's start. */
static uint32_t find_seam(struct code_marks *marks, uint32_t end)
{
	struct code_place place;

	for (uint32_t at = end - OVERLAP_BYTES; at > end - 2 * OVERLAP_BYTES; at--) {
		const struct frame_shape *shape =
			code_marks_find(marks, at, &place) ? code_marks_shape(marks, &place) : NULL;

		if (shape && frame_shape_is_empty(shape))
			return at;
	}
	return end - OVERLAP_BYTES;
}

/* Padding is never run, so the rule before it may as well go on, which saves two rows. */
static bool is_padding(struct windows *windows, const uint8_t *code, size_t size, size_t left)
{
	struct instruction_cache *cache = windows->search.instructions;
	struct instruction instruction;

	for (size_t at = 0; at < size; at += instruction.length) {
		if (!instruction_cache_find(cache, code + at, left - at, &instruction) &&
		    !instruction_cache_add(cache, code + at, left - at, &instruction))
			return false;
		if (instruction.kind != INSTRUCTION_PADDING && instruction.kind != INSTRUCTION_TRAP)
			return false;
	}
	return true;
}

static void add_rule(struct windows *windows, struct code_range range,
		     const struct jfrprof_unwind_rule *rule)
{
	if (!windows->search.is_second_round)
		table_builder_infer(windows->builder, range.start, rule);
	else if (rule->kind != JFRPROF_RULE_NONE)
		table_builder_patch(windows->builder, range, rule);
}

static void add_rules(struct windows *windows, struct code_marks *marks, struct code_range range)
{
	static const struct jfrprof_unwind_rule no_rule;
	struct jfrprof_unwind_rule rule = no_rule;
	struct code_range run = { range.start, range.start };
	struct code_place place;

	while (run.end < range.end && code_marks_find(marks, run.end, &place)) {
		const struct frame_shape *shape = code_marks_shape(marks, &place);
		struct jfrprof_unwind_rule next = shape ? frame_shape_rule(shape) : no_rule;
		size_t length = MIN(code_place_run_length(&place), range.end - run.end);

		if (memcmp(&next, &rule, sizeof(rule)) != 0 &&
		    (shape || !is_padding(windows, place.code, length, place.left))) {
			add_rule(windows, run, &rule);
			rule = next;
			run.start = run.end;
		}
		run.end += length;
	}
	add_rule(windows, run, &rule);
	add_rule(windows, (struct code_range){ run.end, run.end }, &no_rule);
}

static bool follow_window(struct windows *windows)
{
	bool is_cut = read_window(windows);
	struct code_marks marks;

	if (!windows->gaps.count)
		return false;
	if (code_marks_init(&marks, windows->gaps.items, windows->gaps.count) ||
	    code_sweep(&windows->search, &marks)) {
		windows->builder->out_of_memory = true;
	} else {
		if (is_cut)
			windows->next_offset = find_seam(&marks, windows->next_offset);
		for (size_t i = 0; i < windows->gaps.count; i++) {
			struct code_gap gap = windows->gaps.items[i];

			gap.range.end = MIN(gap.range.end, windows->next_offset);
			add_rules(windows, &marks, gap.range);
			if (!windows->search.is_second_round)
				stubs_patch_returns(windows->builder, &gap);
		}
	}
	code_marks_free(&marks);
	return true;
}

static void follow_round(struct windows *windows)
{
	windows->next_gap = 0;
	windows->next_offset = 0;
	while (windows->search.steps_left && !windows->builder->out_of_memory &&
	       follow_window(windows))
		;
}

static void follow_all(struct windows *windows, size_t bytes)
{
	struct code_range entry;

	if (elf_code_range(windows->file, windows->file->header.e_entry, 1, &entry))
		windows->search.process_entry = entry.start;
	if (bytes > START_UP_CODE_BYTES)
		code_names_read(&windows->search, windows->file);
	windows->search.steps_left = MIN(MIN_STEPS + STEPS_PER_BYTE * bytes, MAX_STEPS);
	follow_round(windows);
	if (bytes <= WINDOW_BYTES && !windows->search.deferred.count)
		return;
	windows->search.is_second_round = true;
	follow_round(windows);
}

void code_windows_add_rules(struct table_builder *builder, const struct elf_file *file,
			    const struct code_range *gaps, size_t nr_gaps)
{
	struct windows windows = {
		.file = file,
		.builder = builder,
		.search.builder = builder,
		.search.undescribed = gaps,
		.search.nr_undescribed = nr_gaps,
		.search.fatal_callees = MAP_INIT(MEM_UNWIND_TABLES),
		.search.never_return = MAP_INIT(MEM_UNWIND_TABLES),
	};
	struct code_range all = { gaps[0].start, gaps[nr_gaps - 1].end };
	size_t bytes = 0;

	for (size_t i = 0; i < nr_gaps; i++)
		bytes += gaps[i].end - gaps[i].start;
	windows.room = MIN(bytes, WINDOW_BYTES);
	windows.code = mem_alloc(MEM_UNWIND_TABLES, windows.room);
	windows.search.instructions = instruction_cache_create(bytes);
	if (code_targets_init(&windows.search.targets, all) || !windows.code ||
	    !windows.search.instructions)
		builder->out_of_memory = true;
	else
		follow_all(&windows, bytes);
	code_targets_free(&windows.search.targets);
	map_free(&windows.search.fatal_callees);
	map_free(&windows.search.never_return);
	instruction_cache_free(windows.search.instructions);
	array_free(&windows.search.deferred, MEM_UNWIND_TABLES);
	array_free(&windows.gaps, MEM_UNWIND_TABLES);
	mem_free(MEM_UNWIND_TABLES, windows.code);
}
