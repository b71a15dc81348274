// SPDX-License-Identifier: GPL-2.0-or-later
/* The words at the head of every report: what was recorded, and how far it can be trusted. */
#include "base/macros.h"
#include "report/formats/describe_memory.h"
#include "report/formats/report.h"
#include "report/formats/units.h"

#define MAX_GAP_LINES 6

static void describe_string(const struct profile *profile, const char *label, uint32_t string,
			    struct buffer *lines)
{
	if (string)
		buffer_printf(lines, "%s\t%s\n", label, catalog_string(profile->catalog, string));
}

void describe_recording(const struct profile *profile, struct buffer *lines)
{
	const struct facts *facts = &profile->facts;
	const struct catalog *catalog = profile->catalog;

	buffer_printf(lines, "Recorded\t%s, for %s", as_date(facts->start_ns).text,
		      as_duration(facts->recorded_ns).text);
	if (facts->end_ns - facts->start_ns > facts->recorded_ns + (int64_t)NSEC_PER_SEC)
		buffer_printf(lines, " in all, up to %s", as_date(facts->end_ns).text);
	if (facts->recordings > 1)
		buffer_printf(lines, ", as %s; the last one is described here",
			      as_counted(facts->recordings, "recording").text);
	else if (facts->recorder)
		buffer_printf(lines, ", by %s", catalog_string(catalog, facts->recorder));
	buffer_printf(lines, "%s\n", facts->from_perf_events ? ", on perf events" : "");
	if (facts->clock_went_back)
		buffer_printf(lines,
			      "Clock\twas set back; each event has the time that it showed then\n");
	describe_string(profile, "Target", facts->target, lines);
	if (facts->host)
		buffer_printf(lines, "Host\t%s, kernel %s\n", catalog_string(catalog, facts->host),
			      catalog_string(catalog, facts->kernel));
	for (size_t i = 0; i < facts->label_count; i++)
		buffer_printf(lines, "%s%s=%s%s", i ? ", " : "Labels\t",
			      catalog_string(catalog, facts->labels[i].key),
			      catalog_string(catalog, facts->labels[i].value),
			      i + 1 == facts->label_count ? "\n" : "");
	describe_string(profile, "Filter", facts->filter, lines);
	if (facts->from_ns != facts->start_ns || facts->to_ns != facts->end_ns)
		buffer_printf(lines, "Range\tfrom %s to %s after the start\n",
			      as_duration(facts->from_ns - facts->start_ns).text,
			      as_duration(facts->to_ns - facts->start_ns).text);
}

static void describe_share(const struct jfr_stack_tally *tally, struct buffer *lines)
{
	int per_mille = jfr_complete_per_mille(tally);

	buffer_printf(lines, "%s complete",
		      per_mille < 0 ? "none" : as_percent(per_mille, 1000).text);
}

static void describe_view_stacks(const struct facts *facts, enum view view, struct buffer *lines)
{
	const struct jfr_stack_tally *tally = &facts->stacks[view];
	uint64_t without = tally->count[JFR_VERDICT_NO_USER];

	if (facts->stacks_off[view] && jfr_complete_per_mille(tally) < 0) {
		buffer_printf(lines, "not taken");
		return;
	}
	describe_share(tally, lines);
	if (without)
		buffer_printf(lines, " (apart from %s with no user stack)",
			      as_counted(without, view_table[view].counted).text);
}

/* The wall view has the stacks of two others. */
static bool is_described(enum view each, enum view view)
{
	if (view == VIEW_WALL)
		return each == VIEW_CPU || each == VIEW_STALLS;
	return each == view || (view == VIEW_SUMMARY && each != VIEW_WALL);
}

/* The sum is the figure of "record". It leaves out what is live, which counts a stack many times. */
static void describe_stacks(const struct profile *profile, enum view view, struct buffer *lines)
{
	struct jfr_stack_tally sum = { 0 };
	int shown = 0;

	for (enum view each = 0; each < STACK_VIEW_COUNT; each++) {
		if (!is_described(each, view) || !profile_has(profile, each))
			continue;
		buffer_printf(lines, "%s", shown++ ? ", " : "Stacks\t");
		if (view != each)
			buffer_printf(lines, "%s ", view_table[each].name);
		describe_view_stacks(&profile->facts, each, lines);
		if (!view_table[each].is_snapshot)
			jfr_tally_add(&sum, &profile->facts.stacks[each]);
	}
	if (shown > 1 && jfr_complete_per_mille(&sum) >= 0) {
		buffer_printf(lines, "; in all ");
		describe_share(&sum, lines);
	}
	buffer_printf(lines, "%s", shown ? "\n" : "");
}

static void describe_tallies(const struct catalog *catalog, const struct tallies *tallies,
			     const char *format, struct buffer *lines)
{
	for (size_t i = 0; i < tallies->count; i++) {
		const struct tally *tally = &tallies->items[i];

		buffer_printf(lines, "%s", i ? ", " : "");
		buffer_printf(lines, format, as_count(tally->count).text,
			      tally->name ? catalog_string(catalog, tally->name) : "other");
	}
}

static void describe_ending(const struct facts *facts, struct buffer *lines)
{
	if (facts->is_growing)
		buffer_printf(lines, "Unfinished\tstill being recorded\n");
	if (!facts->broken_off)
		return;
	buffer_printf(lines, "Unfinished\tbreaks off");
	if (facts->broken_off > 1)
		buffer_printf(lines, " %s, last", as_counted(facts->broken_off, "time").text);
	buffer_printf(
		lines,
		" at %s: the recorder died, or the rest was not saved. Missing are the events since its last flush",
		as_duration(MAX(facts->broken_off_ns - facts->start_ns, 0)).text);
	if (facts->backlog)
		buffer_printf(lines, ", and %s still waiting for stacks",
			      as_counted(facts->backlog, "record").text);
	buffer_printf(lines, "\n");
}

static void describe_damage(const struct facts *facts, struct buffer *lines)
{
	if (facts->damaged_bytes)
		buffer_printf(lines, "Damage\t%s of the input could not be read\n",
			      as_bytes(facts->damaged_bytes).text);
	if (facts->repeated_events)
		buffer_printf(lines, "Overlap\t%s came more than once, and counted once\n",
			      as_counted(facts->repeated_events, "event").text);
}

/* A JVM writes a hundred types without stacks, so only the summary has room for those. */
static void describe_unread(const struct profile *profile, bool with_stacks, struct buffer *lines)
{
	const struct facts *facts = &profile->facts;
	int shown = 0;

	for (size_t i = 0; i < facts->unread_count; i++) {
		const struct unread_type *type = &facts->unread[i];

		if (type->has_stack != with_stacks)
			continue;
		buffer_printf(lines, "%s%s",
			      shown++	  ? ", " :
			      with_stacks ? "Not read\t" :
					    "Not read\twithout stacks: ",
			      catalog_string(profile->catalog, type->name));
		if (with_stacks)
			buffer_printf(lines, " (%s)", as_counted(type->events, "event").text);
	}
	buffer_printf(lines, "%s", shown ? "\n" : "");
}

static void describe_short_waits(const struct profile *profile, enum view view,
				 struct buffer *lines)
{
	const struct wait_sum *sums = profile->wait_totals.short_waits;
	uint64_t ns = sums[false].ns + sums[true].ns;

	if (view == VIEW_STALLS && ns)
		buffer_printf(lines,
			      "Short waits\t%s under the threshold, which --view wall includes\n",
			      as_duration(ns).text);
	if (view != VIEW_WALL || !profile_has(profile, VIEW_WALL))
		return;
	if (!profile->facts.enabled[VIEW_WALL])
		buffer_printf(lines, "Not measured\twaits under the threshold\n");
	if (!profile->facts.enabled[VIEW_CPU])
		buffer_printf(lines, "Not measured\tCPU time\n");
}

void describe_quality(const struct profile *profile, enum view view, struct buffer *lines)
{
	const struct facts *facts = &profile->facts;

	describe_ending(facts, lines);
	describe_stacks(profile, view, lines);
	if (facts->truncations.count) {
		buffer_printf(lines, "Cut short\t");
		describe_tallies(profile->catalog, &facts->truncations, "%s (%s)", lines);
		buffer_printf(lines, " in the whole recording\n");
	}
	buffer_printf(lines, "Lost\t%s",
		      facts->losses.count ? "" :
		      facts->broken_off	  ? "no other events" :
					    "no events");
	describe_tallies(profile->catalog, &facts->losses, "%s %s", lines);
	buffer_printf(lines, "\n");
	if (facts->unsampled_ns && (view == VIEW_CPU || view == VIEW_SUMMARY))
		buffer_printf(lines, "Not sampled\t%s of CPU time in the whole recording: %s\n",
			      as_duration(facts->unsampled_ns).text,
			      catalog_string(profile->catalog, facts->unsampled_reason));
	if (facts->from_perf_events && facts->enabled[VIEW_STALLS] && view != VIEW_CPU)
		buffer_printf(lines,
			      "Not measured\twho ended each wait, and how long a thread that "
			      "was woken then waited for a CPU\n");
	describe_damage(facts, lines);
	describe_short_waits(profile, view, lines);
	if (view != VIEW_MEMORY)
		describe_gaps(&profile->gaps, profile->catalog, MAX_GAP_LINES, lines);
	describe_unread(profile, true, lines);
	if (view == VIEW_SUMMARY)
		describe_unread(profile, false, lines);
	if (facts->period_unknown && (view == VIEW_CPU || view == VIEW_SUMMARY))
		buffer_printf(lines,
			      "Period\tnot recorded: CPU times assume 10 ms, but shares hold\n");
	describe_memory(profile, view, lines);
}

static bool has_data(const struct profile *profile, enum view view)
{
	const struct facts *facts = &profile->facts;

	if (view != VIEW_MEMORY)
		return profile_has(profile, view);
	for (size_t i = 0; i < facts->own_count; i++)
		if (facts->own[i].readings)
			return true;
	return facts->own_total.readings || facts->resident.readings || facts->live_heap.readings;
}

bool was_recorded(const struct profile *profile, enum view view)
{
	const struct facts *facts = &profile->facts;

	if (has_data(profile, view) || facts->filtered_out[view])
		return true;
	return facts->enabled[view == VIEW_WALL ? VIEW_STALLS : view] &&
	       !lacks_some_heaps(profile, view) && !live_report_of(profile, view)->is_missing &&
	       !(view == VIEW_LEAKS && profile->memory.unknown_leaks.count);
}

static const char *describe_missing_side(const struct report *report, enum view view)
{
	if (!was_recorded(report->baseline, view))
		return "Nothing to compare: the earlier recording did not cover this. Record both with the same options.";
	if (!was_recorded(report->profile, view))
		return "Nothing to compare: the later recording did not cover this. Record both with the same options.";
	return NULL;
}

const char *describe_emptiness(const struct report *report, enum view view)
{
	const struct facts *facts = &report->profile->facts;

	if (view == VIEW_INCIDENTS)
		return report->profile->incidents.list.count ? NULL : view_table[view].if_off;
	if (has_data(report->profile, view) ||
	    (report->baseline && has_data(report->baseline, view)))
		return report->baseline ? describe_missing_side(report, view) : NULL;
	if (view == VIEW_WALL && !facts->wall_is_sampled &&
	    (!facts->enabled[VIEW_STALLS] || facts->from_jvm))
		return view_table[view].if_off;
	if (facts->from_perf_events && !facts->enabled[view] && view_table[view].if_no_module)
		return view_table[view].if_no_module;
	if (facts->filtered_out[view])
		return "Nothing passes the filters. Widen or drop --pid, --thread, --focus, --ignore, --from and --to.";
	if (describe_empty_memory(report->profile, view))
		return describe_empty_memory(report->profile, view);
	if (facts->broken_off && (facts->enabled[view] || !facts->recorder))
		return "Nothing of this reached the file before it broke off: the recorder died, or the rest was not saved.";
	if (facts->is_growing && facts->enabled[view])
		return "Nothing of this has reached the file yet: it is still being recorded.";
	if (view == VIEW_CPU && facts->wall_is_sampled)
		return "No CPU samples: this recording sampled wall time. --view wall shows it.";
	if (view == VIEW_CPU && facts->samples_lost)
		return "No CPU samples: those that were taken were lost. The summary says why.";
	return facts->enabled[view] ? view_table[view].if_quiet : view_table[view].if_off;
}
