// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/formats/live.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "report/formats/ranking.h"
#include "report/formats/units.h"

#define HEAD_LINES 3
#define FRAMES_OF_A_WAIT 5
/* The waits get a part in so many of the lines, and more if the functions leave some. */
#define WAITS_PART 3

static void write_head(const struct profile *profile, struct buffer *out)
{
	const struct facts *facts = &profile->facts;
	int complete = jfr_complete_per_mille(&facts->stacks[VIEW_CPU]);
	uint64_t nr_lost = 0;

	for (size_t i = 0; i < facts->losses.count; i++)
		nr_lost += facts->losses.items[i].count;
	buffer_printf(out, "%s\n", catalog_string(profile->catalog, facts->target));
	buffer_printf(out, "Last %s, %s: %.2f CPUs", as_duration(facts->recorded_ns).text,
		      facts->from_perf_events ? "on perf events" : "with the module",
		      (double)profile->totals[VIEW_CPU].weight / MAX(facts->recorded_ns, 1));
	if (complete >= 0)
		buffer_printf(out, ", %s of stacks complete", as_percent(complete, 1000).text);
	if (nr_lost)
		buffer_printf(out, ", %s lost", as_counted(nr_lost, "event").text);
	if (facts->unsampled_ns)
		buffer_printf(out, ", %s not sampled", as_duration(facts->unsampled_ns).text);
	buffer_printf(out, "\n\n");
}

static void write_functions(const struct profile *profile, const struct ranking *functions,
			    size_t count, struct buffer *out)
{
	uint64_t whole = profile->totals[VIEW_CPU].weight;

	for (const struct rank *rank = functions->ranks.items; count--; rank++) {
		const char *module = catalog_function_module(profile->catalog, rank->function);

		buffer_printf(out, "%7s %7s  %s%s%s%s\n",
			      as_percent(rank->amount.weight, whole).text,
			      as_percent(rank->total, whole).text,
			      catalog_function_name(profile->catalog, rank->function),
			      *module ? " (" : "", module, *module ? ")" : "");
	}
}

static void write_place(const struct catalog *catalog, uint32_t id, struct buffer *out)
{
	const struct catalog_stack *stack = catalog_stack(catalog, id);
	uint32_t first = catalog_first_user_frame(catalog, stack);

	if (first == stack->depth)
		first = 0;
	for (uint32_t i = first; i < MIN(stack->depth, first + FRAMES_OF_A_WAIT); i++)
		buffer_printf(out, "%s%s", i > first ? " < " : "",
			      catalog_function_name(catalog, stack->functions[i]));
}

static void write_waits(const struct catalog *catalog, const struct wait_groups *waits,
			size_t count, struct buffer *out)
{
	for (const struct wait_group *group = waits->rows.items; count--; group++) {
		const struct wait_site *site = &group->site;
		char kind[64];

		snprintf(kind, sizeof(kind), "%s%s", catalog_string(catalog, site->label),
			 site->is_idle ? ", idle" : "");
		buffer_printf(out, "%8s%c %6s  %-20s %-15s  ",
			      group->sum.longest_ns ? as_duration(group->sum.longest_ns).text : "-",
			      site->is_ongoing ? '+' : ' ', as_count(group->sum.count).text, kind,
			      group->nr_threads > 1 ?
				      as_counted(group->nr_threads, "thread").text :
				      catalog_string(catalog,
						     catalog_thread(catalog, site->thread)->name));
		write_place(catalog, site->stack, out);
		buffer_printf(out, "\n");
	}
}

static int longest_trouble_first(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;

	if (a->site.is_idle != b->site.is_idle)
		return a->site.is_idle - b->site.is_idle;
	return (a->sum.longest_ns < b->sum.longest_ns) - (a->sum.longest_ns > b->sum.longest_ns);
}

static void write_tables(const struct profile *profile, const struct live_layout *layout,
			 const struct ranking *functions, const struct wait_groups *waits,
			 struct buffer *out)
{
	size_t room = layout->nr_lines - MIN(layout->nr_lines, HEAD_LINES + 3);
	size_t nr_functions =
		MIN(functions->ranks.count, room - MIN(waits->rows.count, room / WAITS_PART));

	while (!layout->by_total && nr_functions &&
	       !functions->ranks.items[nr_functions - 1].amount.weight)
		nr_functions--;
	write_head(profile, out);
	buffer_printf(out, "%s   SELF   TOTAL  FUNCTION%s\n", layout->heading_on,
		      layout->heading_off);
	write_functions(profile, functions, nr_functions, out);
	if (!layout->has_waits) {
		buffer_printf(out, "\nWaits are not recorded.\n");
		return;
	}
	buffer_printf(
		out,
		"\n%s LONGEST   COUNT  KIND                 THREAD           IN (+: still waiting)%s\n",
		layout->heading_on, layout->heading_off);
	write_waits(profile->catalog, waits, MIN(waits->rows.count, room - nr_functions), out);
}

int live_write(const struct profile *profile, const struct live_layout *layout, struct buffer *out)
{
	const struct report report = { .profile = profile };
	struct ranking functions = { 0 };
	struct wait_groups waits = { 0 };
	int err = rank_functions(&report, VIEW_CPU, &functions) ?:
			  group_waits(&profile->wait_totals, profile->catalog, WAITS_BY_STACK,
				      (struct wait_selection){ .with_idle = true }, &waits);

	if (!err) {
		if (layout->by_total)
			ranking_sort(&functions, rank_total);
		if (waits.rows.count)
			qsort(waits.rows.items, waits.rows.count, sizeof(*waits.rows.items),
			      longest_trouble_first);
		write_tables(profile, layout, &functions, &waits, out);
	}
	ranking_free(&functions);
	wait_groups_free(&waits);
	return err ?: out->failed ? -ENOMEM : 0;
}
