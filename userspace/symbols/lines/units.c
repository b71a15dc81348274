// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/units.h"

#include <stdlib.h>

#include "symbols/lines/line_table.h"
#include "symbols/lines/scopes.h"
#include "symbols/names/demangle.h"
#include "symbols/names/symbol_list.h"

struct unit_reader {
	struct split_search *files;
	struct answer_sender *sender;
	struct spots *wanted; /* has_row marks those that are answered */
	bool damaged;

	/* Of the current unit. */
	struct spots spots;
	struct scopes scopes;
	struct line_table lines;
	struct map file_names; /* a file's number -> its string */
	struct map
		functions; /* where a function is described -> its string << 32 | its first line */
};

static uint32_t file_name(struct unit_reader *reader, uint64_t file)
{
	struct map_slot *slot = map_insert(&reader->file_names, file);
	char path[PATH_MAX];

	if (slot && !slot->value && line_table_path(&reader->lines, file, path))
		slot->value = answer_send_string(reader->sender, path);
	return slot ? slot->value : 0;
}

static const char *inherited_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dw.formstring(dw.attr_integrate(die, name, &attribute));
}

static uint64_t describe_function(struct unit_reader *reader, Dwarf_Die *die)
{
	const char *raw = inherited_string(die, DW_AT_linkage_name)		 ?:
				  inherited_string(die, DW_AT_MIPS_linkage_name) ?:
				  inherited_string(die, DW_AT_name);
	char bounded[SYMBOL_MAX_RAW_NAME + 1], name[SYMBOL_NAME_SIZE];
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0;

	snprintf(bounded, sizeof(bounded), "%.*s", SYMBOL_MAX_RAW_NAME, raw ?: "");
	demangle(bounded, name);
	dw.formudata(dw.attr_integrate(die, DW_AT_decl_line, &attribute), &line);
	return (uint64_t)answer_send_string(reader->sender, name) << 32 | (uint32_t)line;
}

/* All the copies of an inlined function refer to one description. */
static void name_frame(struct unit_reader *reader, struct scope *scope, struct source_frame *frame)
{
	Dwarf_Die origin, *described = &scope->die;
	Dwarf_Attribute attribute;
	struct map_slot *slot;

	if (scope->parent &&
	    dw.formref_die(dw.attr(described, DW_AT_abstract_origin, &attribute), &origin))
		described = &origin;
	slot = map_insert(&reader->functions, (uintptr_t)described->addr);
	if (!slot)
		return;
	if (!slot->value)
		slot->value = describe_function(reader, described);
	frame->name = slot->value >> 32;
	frame->start_line = (uint32_t)slot->value;
}

static void answer_spot(struct unit_reader *reader, const struct spot *spot)
{
	struct source_frame frames[SCOPES_MAX_DEPTH + 1], *frame = frames;

	*frame = (struct source_frame){ .file = spot->has_row ? file_name(reader, spot->file) : 0,
					.line = spot->line };
	for (uint32_t number = spot->scope; number;) {
		struct scope *scope = &reader->scopes.list.items[number - 1];

		name_frame(reader, scope, frame);
		number = scope->parent;
		if (!number)
			break;
		/* A function whose name is lost is left out with its callees. Its caller's line holds. */
		frame = frame->name ? frame + 1 : frames;
		*frame = (struct source_frame){
			.file = file_name(reader,
					  libdw_number(&scope->die, DW_AT_call_file, UINT64_MAX)),
			.line = libdw_number(&scope->die, DW_AT_call_line, 0),
		};
	}
	answer_send_frames(reader->sender, spot->index, frames, frame + 1 - frames);
}

static int by_address(const void *left, const void *right)
{
	const struct spot *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Until the unit is read, a wanted spot's scope marks it as taken, since ranges can overlap. */
static void gather_spots(struct unit_reader *reader, Dwarf_Die *unit)
{
	struct spots *spots = &reader->spots;
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	spots->list.count = 0;
	while ((next = dw.ranges(unit, next, &base, &start, &end)) > 0) {
		for_each_spot_in(wanted, reader->wanted, start, end)
		{
			struct spot *spot = wanted->has_row || wanted->scope ?
						    NULL :
						    array_push(&spots->list, MEM_SYMBOLS);

			if (!spot)
				continue;
			*spot = *wanted;
			wanted->scope = 1;
		}
	}
	reader->damaged |= next < 0;
	if (spots->list.count)
		qsort(spots->list.items, spots->list.count, sizeof(struct spot), by_address);
}

/* @split is where the functions are if @unit is only a skeleton. */
static void find_scopes(struct unit_reader *reader, Dwarf_Die *unit, struct split_unit *split)
{
	Dwarf_Addr base = 0;
	uint8_t type = 0;
	uint64_t id;

	dw.cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL);
	if (type == DW_UT_skeleton && split_unit_open(split, reader->files, unit, id)) {
		dw.lowpc(unit, &base);
		unit = &split->die;
	} else if (type == DW_UT_skeleton) {
		answer_send_problem(reader->sender, LINES_NO_SPLIT_FILE);
	}
	reader->scopes.split_base = base;
	scopes_find(&reader->scopes, unit, &reader->spots);
}

static void read_unit(struct unit_reader *reader, Dwarf_Die *unit)
{
	uint64_t lines_offset = libdw_number(unit, DW_AT_stmt_list, UINT64_MAX);
	struct split_unit split = { 0 };

	if (!line_table_open(&reader->lines, reader->files->main, lines_offset,
			     libdw_string(unit, DW_AT_comp_dir)) ||
	    !line_table_run(&reader->lines, &reader->spots))
		reader->damaged = true;
	find_scopes(reader, unit, &split);
	for (size_t i = 0; i < reader->spots.list.count; i++) {
		const struct spot *spot = &reader->spots.list.items[i];
		struct spot *wanted = &reader->wanted->list.items[spot->index];

		wanted->scope = 0;
		wanted->has_row = spot->has_row || spot->scope;
		if (wanted->has_row)
			answer_spot(reader, spot);
	}
	fflush(reader->sender->out);
	split_unit_close(&split);
	line_table_free(&reader->lines);
	map_free(&reader->file_names);
	map_free(&reader->functions);
}

void units_answer(Dwarf *dwarf, struct split_search *files, struct spots *wanted,
		  struct answer_sender *sender)
{
	struct unit_reader reader = {
		.files = files,
		.sender = sender,
		.wanted = wanted,
		.spots.lowest_code = wanted->lowest_code,
		.file_names = MAP_INIT(MEM_SYMBOLS),
		.functions = MAP_INIT(MEM_SYMBOLS),
	};
	Dwarf_CU *each = NULL;
	Dwarf_Die unit;
	uint8_t type;
	int result;

	while (!(result = dw.get_units(dwarf, each, &each, NULL, &type, &unit, NULL))) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		gather_spots(&reader, &unit);
		if (reader.spots.list.count)
			read_unit(&reader, &unit);
	}
	if (result < 0 || reader.damaged || reader.scopes.damaged)
		answer_send_problem(sender, LINES_DAMAGED);
	array_free(&reader.spots.list, MEM_SYMBOLS);
	array_free(&reader.scopes.list, MEM_SYMBOLS);
}
