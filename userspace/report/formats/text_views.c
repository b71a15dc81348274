// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables of the views that are made of stacks. */
#include "base/macros.h"
#include "report/formats/describe_memory.h"
#include "report/formats/text.h"

/* One view while it is printed. */
struct section {
	const struct report *report;
	const struct profile *profile;
	const struct catalog *catalog;
	enum view view;
	uint64_t total;
	FILE *out;
};

/* A table whose rows are ranks. */
struct layout {
	const char *alignment;
	const char *heading;
	void (*add_row)(const struct section *section, const struct rank *rank,
			struct buffer *lines);
};

static int print_ranking(const struct section *section, const struct layout *layout,
			 const struct ranking *ranking)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	size_t count = ranking->ranks.count;

	buffer_printf(&lines, "%s\n", layout->heading);
	for (size_t i = 0; i < text_rows(section->report, count); i++)
		layout->add_row(section, &ranking->ranks.items[i], &lines);
	return text_print_rows(section->report, section->out, layout->alignment, &lines, count);
}

static int print_cells(const struct section *section, enum grouping grouping,
		       const struct layout *layout)
{
	struct ranking ranking = { 0 };
	int err = rank_cells(section->report, section->view, grouping, &ranking);

	/* At the end come leaks that were there at the first report and have been freed since. */
	while (ranking.ranks.count && !ranking.ranks.items[ranking.ranks.count - 1].amount.count &&
	       !ranking.ranks.items[ranking.ranks.count - 1].amount.weight)
		ranking.ranks.count--;
	if (!err)
		err = print_ranking(section, layout, &ranking);
	ranking_free(&ranking);
	return err;
}

/* Two cells: the weight, and its share of the view. */
static void add_weight(const struct section *section, uint64_t weight, struct buffer *lines)
{
	buffer_printf(lines, "%s\t%s\t", as_weight(section->view, weight).text,
		      as_percent(weight, section->total).text);
}

static void add_function_row(const struct section *section, const struct rank *rank,
			     struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	add_weight(section, rank->total, lines);
	text_add_function(section->catalog, rank->function, lines);
	buffer_printf(lines, "\n");
}

static int print_functions(const struct section *section)
{
	static const struct layout selves = { "rrrrl", "SELF\t\tTOTAL\t\tFUNCTION, BY SELF",
					      add_function_row };
	static const struct layout totals = { "rrrrl", "SELF\t\tTOTAL\t\tFUNCTION, BY TOTAL",
					      add_function_row };
	struct ranking ranking = { 0 }, leaves;
	int err = rank_functions(section->report, section->view, &ranking);

	leaves = ranking;
	while (leaves.ranks.count && !leaves.ranks.items[leaves.ranks.count - 1].amount.count)
		leaves.ranks.count--;
	if (!err)
		err = print_ranking(section, &selves, &leaves);
	ranking_sort(&ranking, rank_total);
	if (!err && !text_is_brief(section->report))
		err = print_ranking(section, &totals, &ranking);
	ranking_free(&ranking);
	return err;
}

static void add_thread_row(const struct section *section, const struct rank *rank,
			   struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	text_end_thread_row(section->profile, rank->key.thread, lines);
}

static void add_name_row(const struct section *section, const struct rank *rank,
			 struct buffer *lines)
{
	const struct catalog_thread *thread = catalog_thread(section->catalog, rank->key.thread);

	add_weight(section, rank->amount.weight, lines);
	buffer_printf(lines, "%s\t", as_count(rank->amount.count).text);
	if (rank->amount.count == 1)
		buffer_printf(lines, "%u",
			      section->report->by == RANK_BY_THREAD ? thread->tid : thread->pid);
	buffer_printf(lines, "\t%s\n",
		      rank->key.label ? catalog_string(section->catalog, rank->key.label) :
					"[unnamed]");
}

/* Prints nothing unless there are @least rows or processes. */
static int print_names(const struct section *section, enum ranking_unit unit, size_t least)
{
	static const struct layout threads = { "rrrrl", "TOTAL\t\tTHREADS\tTID\tNAME",
					       add_name_row };
	static const struct layout programs = { "rrrrl", "TOTAL\t\tPROCESSES\tPID\tPROGRAM",
						add_name_row };
	struct ranking ranking = { 0 };
	int err = rank_names(section->report, section->view, unit, &ranking);
	size_t count = ranking.ranks.count;

	if (!err && count && MAX(count, ranking.ranks.items[0].amount.count) >= least)
		err = print_ranking(section, unit == RANK_BY_THREAD ? &threads : &programs,
				    &ranking);
	ranking_free(&ranking);
	return err;
}

static int print_threads(const struct section *section)
{
	static const struct layout layout = { "rrrrl", "TOTAL\t\tPID\tTID\tTHREAD",
					      add_thread_row };
	struct ranking ranking = { 0 };
	int err = rank_threads(section->report, section->view, &ranking);

	if (!err)
		err = print_ranking(section, &layout, &ranking);
	ranking_free(&ranking);
	return err;
}

/* Ends a row with "label: ", if it has a label, and its stack. */
static void add_site(const struct section *section, const struct rank *rank, const char *indent,
		     struct buffer *lines)
{
	if (rank->key.label)
		buffer_printf(lines, "%s: ", catalog_string(section->catalog, rank->key.label));
	text_add_stack(section->report, rank->key.stack, indent, lines);
}

static bool has_errors(const struct section *section)
{
	return view_has_errors(section->profile, section->view);
}

/* As add_weight(), with a third cell in a view that has errors. */
static void add_estimate(const struct section *section, const struct rank *rank,
			 struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	if (has_errors(section))
		buffer_printf(lines, "%s\t", as_bytes(estimate_error(rank->amount.variance)).text);
}

/* For a @layout whose rows start with add_estimate(), and which leaves out those cells. */
static int print_estimates(const struct section *section, enum grouping grouping,
			   const struct layout *layout)
{
	char alignment[16], heading[128];

	snprintf(alignment, sizeof(alignment), "rr%s%s", has_errors(section) ? "r" : "",
		 layout->alignment);
	snprintf(heading, sizeof(heading), "BYTES\t\t%s%s", has_errors(section) ? "ERROR\t" : "",
		 layout->heading);
	return print_cells(section, grouping,
			   &(struct layout){ alignment, heading, layout->add_row });
}

static void add_allocation_row(const struct section *section, const struct rank *rank,
			       struct buffer *lines)
{
	add_estimate(section, rank, lines);
	buffer_printf(lines, "%s\t", as_count(rank->amount.count).text);
	add_site(section, rank, has_errors(section) ? "\t\t\t\t  " : "\t\t\t  ", lines);
}

static void add_live_row(const struct section *section, const struct rank *rank,
			 struct buffer *lines)
{
	add_estimate(section, rank, lines);
	buffer_printf(lines, "%s\t%s\t%s\t", as_count(rank->amount.count).text,
		      as_duration(rank->amount.longest).text,
		      !view_has_growth(section->profile, section->view) ?
			      "-" :
			      as_change(section->view, rank->amount.growth).text);
	add_site(section, rank, has_errors(section) ? "\t\t\t\t\t\t  " : "\t\t\t\t\t  ", lines);
}

static void add_wait_figures(const struct section *section, const struct rank *rank,
			     struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	buffer_printf(lines, "%s\t%s\t", as_count(rank->amount.count).text,
		      as_duration(rank->amount.longest).text);
}

static void add_scope_row(const struct section *section, const struct rank *rank,
			  struct buffer *lines)
{
	add_wait_figures(section, rank, lines);
	add_site(section, rank, "\t\t\t\t  ", lines);
}

static void add_activity_row(const struct section *section, const struct rank *rank,
			     struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	buffer_printf(lines, "%s\n", catalog_string(section->catalog, rank->key.label));
}

static void add_wall_row(const struct section *section, const struct rank *rank,
			 struct buffer *lines)
{
	add_weight(section, rank->amount.weight, lines);
	add_site(section, rank, "\t\t  ", lines);
}

static int print_cpu(const struct section *section)
{
	const struct facts *facts = &section->profile->facts;
	int err;

	fprintf(section->out, "CPU time: %s",
		as_counted(section->profile->totals[VIEW_CPU].count, "sample").text);
	fprintf(section->out, " of %s", as_duration(facts->shortest_period_ns).text);
	if (facts->longest_period_ns != facts->shortest_period_ns)
		fprintf(section->out, " to %s", as_duration(facts->longest_period_ns).text);
	fprintf(section->out, ", %s in all\n", as_duration(section->total).text);
	err = print_functions(section) ?: print_names(section, RANK_BY_PROCESS, 2);
	return err || text_is_brief(section->report) ? err : print_threads(section);
}

static int print_allocations(const struct section *section)
{
	static const struct layout sites = { "rl", "SAMPLES\tSTACK", add_allocation_row };

	fprintf(section->out, "Allocations: %s, estimated from %s\n",
		as_estimate(section->total, section->profile->totals[VIEW_ALLOC].variance).text,
		as_counted(section->profile->totals[VIEW_ALLOC].count, "sample").text);
	if (text_is_brief(section->report))
		return print_estimates(section, BY_STACK, &sites);
	return print_functions(section)	      ?:
		       print_threads(section) ?:
						print_estimates(section, BY_STACK, &sites);
}

/* Ends the first line of a view of what is live. */
static void print_growth(const struct section *section)
{
	const struct memory_findings *memory = &section->profile->memory;

	fprintf(section->out, "; growth %s over the last %s%s\n",
		as_change(section->view, section->profile->totals[section->view].growth).text,
		as_duration(memory->growth_span_ns).text,
		memory->growth_since_dump ? ", since the first dump" : "");
}

static int print_leaks(const struct section *section)
{
	static const struct layout sites = { "rrrl", "BLOCKS\tOLDEST\tGROWTH\tSTACK",
					     add_live_row };
	const struct amount *total = &section->profile->totals[VIEW_LEAKS];

	if (section->profile->memory.leaks_unweighted) {
		fprintf(section->out, "Leaks: %s, %s in all\n",
			as_counted(total->count, "old object").text, as_bytes(total->weight).text);
	} else {
		fprintf(section->out, "Leaks: %s not freed, in about %s",
			as_estimate(total->weight, total->variance).text,
			as_counted(total->count, "block").text);
		print_growth(section);
	}
	return print_estimates(section, BY_STACK, &sites);
}

static void add_kind_row(const struct section *section, const struct rank *rank,
			 struct buffer *lines)
{
	add_estimate(section, rank, lines);
	buffer_printf(lines, "%s\t%s\n", as_change(VIEW_RESIDENT, rank->amount.growth).text,
		      catalog_string(section->catalog, rank->key.label));
}

static int print_resident(const struct section *section)
{
	static const struct layout kinds = { "rl", "GROWTH\tPAGES", add_kind_row };
	static const struct layout sites = { "rrrl", "SAMPLES\tOLDEST\tGROWTH\tFIRST TOUCHED BY",
					     add_live_row };
	const struct amount *total = &section->profile->totals[VIEW_RESIDENT];
	int err = 0;

	fprintf(section->out, "Resident: %s first touched during the recording",
		as_estimate(total->weight, total->variance).text);
	print_growth(section);
	if (!text_is_brief(section->report))
		err = print_estimates(section, BY_LABEL, &kinds) ?:
			      text_print_processes(section->report, section->out);
	return err ?: print_estimates(section, BY_STACK, &sites);
}

static int print_scope_names(const struct section *section)
{
	const struct profile *profile = section->profile;
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	struct ranking names = { 0 };
	int err = rank_cells(section->report, VIEW_LATENCY, BY_LABEL, &names);

	buffer_printf(&lines, "COUNT\tMEDIAN\tP99\tMAX\tTOTAL\tNAME\n");
	for (size_t i = 0; i < text_rows(section->report, names.ranks.count); i++) {
		const struct rank *rank = &names.ranks.items[i];
		struct distribution *durations = profile_scope_times(profile, rank->key.label);

		buffer_printf(&lines, "%s\t%s\t%s\t%s\t%s\t%s\n", as_count(durations->count).text,
			      as_duration(distribution_percentile(durations, 50)).text,
			      as_duration(distribution_percentile(durations, 99)).text,
			      as_duration(durations->max).text,
			      as_duration(rank->amount.weight).text,
			      catalog_string(section->catalog, rank->key.label));
	}
	lines.failed |= err != 0;
	err = text_print_rows(section->report, section->out, "rrrrrl", &lines, names.ranks.count);
	ranking_free(&names);
	return err;
}

static int print_latency(const struct section *section)
{
	static const struct layout sites = { "rrrrl", "TOTAL\t\tCOUNT\tMAX\tSTACK", add_scope_row };
	int err;

	fprintf(section->out, "Latency: %s\n",
		as_counted(section->profile->totals[VIEW_LATENCY].count, "scope").text);
	err = print_scope_names(section);
	return err || text_is_brief(section->report) ? err : print_cells(section, BY_STACK, &sites);
}

static int print_stalls(const struct section *section)
{
	return text_print_stalls(section->report, section->out);
}

static int print_wall(const struct section *section)
{
	static const struct layout activities = { "rrl", "TOTAL\t\tRUNNING, OR WAITING FOR",
						  add_activity_row };
	static const struct layout sites = { "rrl", "TOTAL\t\tSTACK", add_wall_row };
	int err;

	fprintf(section->out, "Wall time: %s of all threads together\n",
		as_duration(section->total).text);
	err = print_cells(section, BY_LABEL, &activities) ?: print_threads(section);
	return err ?: print_cells(section, BY_STACK, &sites);
}

int text_print_view(const struct report *report, enum view view, FILE *out)
{
	static int (*const printers[STACK_VIEW_COUNT])(const struct section *section) = {
		[VIEW_CPU] = print_cpu,		  [VIEW_ALLOC] = print_allocations,
		[VIEW_LEAKS] = print_leaks,	  [VIEW_LATENCY] = print_latency,
		[VIEW_STALLS] = print_stalls,	  [VIEW_WALL] = print_wall,
		[VIEW_RESIDENT] = print_resident,
	};
	const struct section section = {
		.report = report,
		.profile = report->profile,
		.catalog = report->profile->catalog,
		.view = view,
		.total = shown_total(report, report->profile, view),
		.out = out,
	};

	if (report->by < RANK_BY_THREAD)
		return printers[view](&section);
	fprintf(out, "%s: %s\n", view_table[view].title, as_weight(view, section.total).text);
	return print_names(&section, report->by, 1);
}
