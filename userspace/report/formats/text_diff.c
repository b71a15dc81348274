// SPDX-License-Identifier: GPL-2.0-or-later
/* What grew and what shrank between two profiles, as text. */
#include "base/macros.h"
#include "report/formats/text.h"

static int64_t self_growth(const struct rank *rank)
{
	return rank->amount.weight - rank->baseline_weight;
}

static int64_t self_shrinkage(const struct rank *rank)
{
	return rank->baseline_weight - rank->amount.weight;
}

static int64_t total_growth(const struct rank *rank)
{
	return rank->total - rank->baseline_total;
}

static int64_t total_shrinkage(const struct rank *rank)
{
	return rank->baseline_total - rank->total;
}

struct direction {
	const char *heading;
	int64_t (*score)(const struct rank *rank);
	bool with_callees;
};

/* Waits all end in the scheduler, so their leaf says nothing: they are compared by stack. */
static bool compares_functions(enum view view)
{
	return view == VIEW_CPU || view == VIEW_ALLOC;
}

static void add_figures(enum view view, uint64_t before, uint64_t after, struct buffer *lines)
{
	buffer_printf(lines, "%s\t", as_change(view, after - before).text);
	if (!before || !after)
		buffer_printf(lines, "%s\t", before ? "gone" : "new");
	else
		buffer_printf(lines, "%c%s\t", after < before ? '-' : '+',
			      as_percent(MAX(after, before) - MIN(after, before), before).text);
	buffer_printf(lines, "%s\t%s\t", as_weight(view, before).text, as_weight(view, after).text);
}

static void add_row(const struct report *report, enum view view, const struct rank *rank,
		    bool with_callees, struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;

	if (with_callees)
		add_figures(view, rank->baseline_total, rank->total, lines);
	else
		add_figures(view, rank->baseline_weight, rank->amount.weight, lines);
	if (report->by >= RANK_BY_THREAD) {
		buffer_printf(lines, "%s\n", catalog_string(catalog, rank->key.label));
		return;
	}
	if (compares_functions(view)) {
		text_add_function(catalog, rank->function, lines);
		buffer_printf(lines, "\n");
		return;
	}
	if (rank->key.label)
		buffer_printf(lines, "%s%s: ", catalog_string(catalog, rank->key.label),
			      rank->key.open ? ", ongoing" : "");
	text_add_stack(report, rank->key.stack, "\t\t\t\t  ", lines);
}

static int print_direction(const struct report *report, enum view view, struct ranking *ranking,
			   const struct direction *direction, FILE *out)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	size_t count = 0;

	ranking_sort(ranking, direction->score);
	while (count < ranking->ranks.count && direction->score(&ranking->ranks.items[count]) > 0)
		count++;
	if (!count)
		return 0;
	buffer_printf(&lines, "CHANGE\t\tBEFORE\tAFTER\t%s\n", direction->heading);
	for (size_t i = 0; i < text_rows(report, count); i++)
		add_row(report, view, &ranking->ranks.items[i], direction->with_callees, &lines);
	return text_print_rows(report, out, "rrrrl", &lines, count);
}

int text_print_diff(const struct report *report, enum view view, FILE *out)
{
	static const struct direction directions[] = {
		{ "GREW", self_growth, false },
		{ "SHRANK", self_shrinkage, false },
		{ "GREW, WITH CALLEES", total_growth, true },
		{ "SHRANK, WITH CALLEES", total_shrinkage, true },
	};
	uint64_t before = report->baseline->totals[view].weight;
	uint64_t after = report->profile->totals[view].weight;
	struct ranking ranking = { 0 };
	int err = report->by >= RANK_BY_THREAD ? rank_names(report, view, report->by, &ranking) :
		  compares_functions(view)     ? rank_functions(report, view, &ranking) :
						 rank_cells(report, view, BY_STACK, &ranking);

	fprintf(out, "%s: %s before, %s after (%s)\n", view_table[view].title,
		as_weight(view, before).text, as_weight(view, after).text,
		as_change(view, after - before).text);
	for (size_t i = 0; i < ARRAY_SIZE(directions) && !err; i++)
		if (!directions[i].with_callees || !text_is_brief(report))
			err = print_direction(report, view, &ranking, &directions[i], out);
	ranking_free(&ranking);
	return err;
}
