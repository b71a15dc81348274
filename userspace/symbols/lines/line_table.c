// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdw sorts all of a unit's rows by address, so those of code that the linker dropped fall among
 * the rows of live code, and give it wrong lines. It also keeps every row for good. Here the rows
 * are matched with the wanted addresses as they pass, one sequence at a time.
 */
#include "symbols/lines/line_table.h"

#include <dwarf.h>
#include <stdio.h>

#define MAX_ENTRIES (1u << 20)

struct header {
	struct cursor bytes;
	const struct debug_sections *sections;
	size_t offset_bytes;
};

/* NULL if it has no end. */
static const char *read_string(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	const uint8_t *end = cursor_left(cursor) ? memchr(start, 0, cursor_left(cursor)) : NULL;

	cursor_skip(cursor, end ? (uint64_t)(end + 1 - start) : UINT64_MAX);
	return end ? (const char *)start : NULL;
}

static const char *read_string_from(struct header *header, enum debug_section section)
{
	struct cursor strings = debug_section_at(
		header->sections, section, cursor_unsigned(&header->bytes, header->offset_bytes));

	return read_string(&strings);
}

/* Reads a value into @text or @number, whichever its form is. */
static void read_value(struct header *header, uint64_t form, const char **text, uint64_t *number)
{
	struct cursor *bytes = &header->bytes;

	switch (form) {
	case DW_FORM_string:
		*text = read_string(bytes);
		break;
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		*text = read_string_from(header, form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR);
		break;
	case DW_FORM_udata:
		*number = cursor_uleb(bytes);
		break;
	case DW_FORM_data1:
	case DW_FORM_data2:
		*number = cursor_unsigned(bytes, form == DW_FORM_data1 ? 1 : 2);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
		*number = cursor_unsigned(bytes, form == DW_FORM_data4 ? 4 : 8);
		break;
	case DW_FORM_data16:
	case DW_FORM_block:
		cursor_skip(bytes, form == DW_FORM_data16 ? 16 : cursor_uleb(bytes));
		break;
	default:
		cursor_fail(bytes);
	}
}

static void add_entry(struct header *header, struct line_table *table, bool is_file,
		      struct line_file entry)
{
	struct line_file *slot = is_file ? array_push(&table->files, MEM_SYMBOLS) :
					   array_push(&table->directories, MEM_SYMBOLS);

	if (slot && table->files.count + table->directories.count <= MAX_ENTRIES)
		*slot = entry;
	else
		cursor_fail(&header->bytes);
}

/* From DWARF 5 on, a list starts with the layout of its entries. */
static void read_described_list(struct header *header, struct line_table *table, bool is_file)
{
	struct cursor *bytes = &header->bytes;
	unsigned int nr_fields = cursor_u8(bytes);
	struct cursor layout = *bytes;

	for (unsigned int i = 0; i < 2 * nr_fields; i++)
		cursor_uleb(bytes);
	for (uint64_t left = cursor_uleb(bytes); left && !bytes->failed; left--) {
		struct line_file entry = { 0 };
		struct cursor fields = layout;

		for (unsigned int i = 0; i < nr_fields; i++) {
			uint64_t content = cursor_uleb(&fields), number = 0;
			const char *text = NULL;

			read_value(header, cursor_uleb(&fields), &text, &number);
			if (content == DW_LNCT_path)
				entry.name = text;
			else if (content == DW_LNCT_directory_index)
				entry.directory = number;
		}
		add_entry(header, table, is_file, entry);
	}
}

/* Before that, numbers start at 1, and directory 0 is the unit's. */
static void read_plain_list(struct header *header, struct line_table *table, bool is_file)
{
	struct cursor *bytes = &header->bytes;
	struct line_file entry = { .name = is_file ? NULL : "" };

	add_entry(header, table, is_file, entry);
	while ((entry.name = read_string(bytes)) && entry.name[0]) {
		if (is_file) {
			entry.directory = cursor_uleb(bytes);
			cursor_uleb(bytes); /* the time */
			cursor_uleb(bytes); /* the size */
		}
		add_entry(header, table, is_file, entry);
	}
}

bool line_table_open(struct line_table *table, const struct debug_sections *sections,
		     uint64_t offset, const char *unit_directory)
{
	struct cursor rest = debug_section_at(sections, DEBUG_LINE, offset), unit;
	struct header header = { .sections = sections, .offset_bytes = 4 };
	uint64_t length = cursor_u32(&rest);
	unsigned int version;

	*table = (struct line_table){ .unit_directory = unit_directory ?: "" };
	if (length == UINT32_MAX) {
		header.offset_bytes = 8;
		length = cursor_unsigned(&rest, 8);
	}
	unit = cursor_take(&rest, length);
	version = cursor_unsigned(&unit, 2);
	cursor_skip(&unit, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */
	header.bytes = cursor_take(&unit, cursor_unsigned(&unit, header.offset_bytes));
	table->instruction_bytes = cursor_u8(&header.bytes);
	cursor_skip(&header.bytes, version >= 4 ? 2 : 1); /* operations per instruction; is_stmt */
	table->line_base = (int8_t)cursor_u8(&header.bytes);
	table->line_range = cursor_u8(&header.bytes);
	table->first_special = cursor_u8(&header.bytes);
	table->operand_counts = header.bytes.at;
	cursor_skip(&header.bytes, table->first_special - 1);
	if (version < 2 || version > 5 || !table->line_range || header.bytes.failed)
		return false;
	for (int is_file = 0; is_file < 2; is_file++)
		(version >= 5 ? read_described_list : read_plain_list)(&header, table, is_file);
	if (!header.bytes.failed)
		table->program = unit;
	return !header.bytes.failed;
}

void line_table_free(struct line_table *table)
{
	array_free(&table->directories, MEM_SYMBOLS);
	array_free(&table->files, MEM_SYMBOLS);
}

struct row {
	uint64_t address;
	uint32_t file, line;
};

struct machine {
	struct row now, last;
	bool in_sequence;
	struct spot *next, *end; /* the first spot that the sequence has not passed */
};

/* The last row reaches up to this one. */
static inline void add_row(struct machine *machine, struct spots *spots)
{
	if (!machine->in_sequence) {
		machine->in_sequence = true;
		machine->next = machine->end;
		if (machine->now.address >= spots->lowest_code)
			machine->next = spots->list.items + spots_from(spots, machine->now.address);
	}
	for (; machine->next < machine->end && machine->next->address < machine->now.address;
	     machine->next++) {
		struct spot *spot = machine->next;

		if (spot->has_row)
			continue;
		spot->has_row = true;
		spot->file = machine->last.file;
		spot->line = machine->last.line;
	}
	machine->last = machine->now;
}

static void run_extended(struct machine *machine, struct cursor *program, struct spots *spots)
{
	struct cursor operands = cursor_take(program, cursor_uleb(program));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence) {
		add_row(machine, spots);
		machine->now = (struct row){ .file = 1, .line = 1 };
		machine->in_sequence = false;
	} else if (opcode == DW_LNE_set_address && cursor_left(&operands) &&
		   cursor_left(&operands) <= sizeof(uint64_t)) {
		machine->now.address = cursor_unsigned(&operands, cursor_left(&operands));
	}
}

bool line_table_run(const struct line_table *table, struct spots *spots)
{
	struct machine machine = { .now = { .file = 1, .line = 1 },
				   .end = spots->list.items + spots->list.count };
	uint64_t step = table->instruction_bytes;
	struct cursor program = table->program;
	struct row *now = &machine.now;

	while (cursor_left(&program)) {
		unsigned int opcode = *program.at++;

		if (opcode >= table->first_special) {
			opcode -= table->first_special;
			now->address += step * (opcode / table->line_range);
			now->line += table->line_base + opcode % table->line_range;
			add_row(&machine, spots);
			continue;
		}
		switch (opcode) {
		case 0:
			run_extended(&machine, &program, spots);
			break;
		case DW_LNS_copy:
			add_row(&machine, spots);
			break;
		case DW_LNS_advance_pc:
			now->address += step * cursor_uleb(&program);
			break;
		case DW_LNS_advance_line:
			now->line += (uint32_t)cursor_sleb(&program);
			break;
		case DW_LNS_set_file:
			now->file = cursor_uleb(&program);
			break;
		case DW_LNS_const_add_pc:
			now->address +=
				step * ((UINT8_MAX - table->first_special) / table->line_range);
			break;
		case DW_LNS_fixed_advance_pc:
			now->address += cursor_unsigned(&program, 2);
			break;
		default:
			for (unsigned int left = table->operand_counts[opcode - 1]; left; left--)
				cursor_uleb(&program);
		}
	}
	return !program.failed;
}

/* Each part is taken within the one before, unless it is absolute. */
static void join(const char *const parts[], size_t count, char path[PATH_MAX])
{
	size_t first = count - 1, length = 0;

	while (first && parts[first][0] != '/')
		first--;
	path[0] = '\0';
	for (size_t i = first; i < count && length < PATH_MAX; i++)
		if (parts[i][0])
			length += snprintf(path + length, PATH_MAX - length, "%s%s",
					   length ? "/" : "", parts[i]);
}

bool line_table_path(const struct line_table *table, uint64_t file, char path[PATH_MAX])
{
	const struct line_file *entry =
		file < table->files.count ? &table->files.items[file] : NULL;
	const char *parts[] = { table->unit_directory, "", entry ? entry->name : NULL };

	if (!parts[2])
		return false;
	if (entry->directory < table->directories.count)
		parts[1] = table->directories.items[entry->directory].name ?: "";
	/* DWARF 5 repeats the unit's directory as the first. */
	if (!entry->directory && parts[1][0])
		parts[0] = "";
	join(parts, 3, path);
	return true;
}
