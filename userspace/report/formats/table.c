// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/formats/table.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

#define MAX_COLUMNS 8
#define GAP 2

struct table_cell {
	const char *text;
	int size;
	size_t column;
	bool ends_line;
};

/* Its text is NULL after the last line. */
static struct table_cell read_cell(const char *text, size_t column)
{
	int size = strcspn(text, "\t\n");

	return (struct table_cell){ text[size] ? text : NULL, size, column, text[size] != '\t' };
}

static struct table_cell cell_after(const struct table_cell *cell)
{
	return read_cell(cell->text + cell->size + 1, cell->ends_line ? 0 : cell->column + 1);
}

/* In code points. Columns that may hold names in a wide script come last. */
static int width_of(const struct table_cell *cell)
{
	int width = 0;

	for (int i = 0; i < cell->size; i++)
		width += (cell->text[i] & 0xc0) != 0x80;
	return width;
}

static void print_lines(FILE *out, const char *alignment, const char *text)
{
	size_t last_column = strlen(alignment) - 1;
	int widths[MAX_COLUMNS] = { 0 };
	struct table_cell cell;

	for (cell = read_cell(text, 0); cell.text; cell = cell_after(&cell))
		if (!cell.ends_line || cell.column == last_column)
			widths[cell.column] = MAX(widths[cell.column], width_of(&cell));
	for (cell = read_cell(text, 0); cell.text; cell = cell_after(&cell)) {
		bool runs_on = cell.ends_line && cell.column < last_column;
		int padding = runs_on ? 0 : widths[cell.column] - width_of(&cell);
		bool to_right = alignment[cell.column] == 'r';

		if (cell.size || !cell.ends_line)
			fprintf(out, "%*s%.*s", GAP + (to_right ? padding : 0), "", cell.size,
				cell.text);
		if (cell.ends_line)
			fputc('\n', out);
		else if (!to_right)
			fprintf(out, "%*s", padding, "");
	}
}

int table_print(FILE *out, const char *alignment, struct buffer *lines)
{
	int err = buffer_append(lines, "", 1) || lines->failed ? -ENOMEM : 0;

	if (!err)
		print_lines(out, alignment, (const char *)lines->data);
	buffer_free(lines);
	return err;
}
