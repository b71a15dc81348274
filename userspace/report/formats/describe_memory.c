// SPDX-License-Identifier: GPL-2.0-or-later
/* The words on how far the views of memory can be trusted, and on what they leave unexplained. */
#include "base/macros.h"
#include "report/formats/describe_memory.h"
#include "report/formats/units.h"

/* The recorder goes on while a dump is copied, so any dump may reach a little past its report. */
#define FRESH_REPORT_NS (2 * (int64_t)NSEC_PER_SEC)
#define MAX_LINES 5
#define FRAMES_IN_A_LINE 3
/* A program's start, its stacks and its allocator's spare blocks come to about this. */
#define SLIGHT_GROWTH_BYTES (2 << 20)

bool lacks_some_heaps(const struct profile *profile, enum view view)
{
	return profile->facts.unmeasured.count && (view == VIEW_ALLOC || view == VIEW_LEAKS ||
						   view == VIEW_MEMORY || view == VIEW_SUMMARY);
}

const struct live_report *live_report_of(const struct profile *profile, enum view view)
{
	static const struct live_report none;

	if (view == VIEW_LEAKS)
		return &profile->memory.leaks;
	return view == VIEW_RESIDENT ? &profile->memory.resident : &none;
}

bool view_has_errors(const struct profile *profile, enum view view)
{
	return view_table[view].in_bytes &&
	       !estimate_is_exact(profile->totals[view].weight, profile->totals[view].variance) &&
	       !live_report_of(profile, view)->lacks_errors;
}

bool view_has_growth(const struct profile *profile, enum view view)
{
	return view_table[view].is_snapshot &&
	       !(view == VIEW_LEAKS && profile->memory.leaks_unweighted);
}

static void describe_unmeasured(const struct profile *profile, struct buffer *lines)
{
	const struct tallies *programs = &profile->facts.unmeasured;

	for (size_t i = 0; i < MIN(programs->count, MAX_LINES); i++)
		buffer_printf(lines, "Not measured\tthe heap of %s\n",
			      catalog_string(profile->catalog, programs->items[i].name));
	if (programs->count > MAX_LINES)
		buffer_printf(
			lines,
			"Not measured\tthe heaps of more programs, which the jfrprof.UnmeasuredHeap events name\n");
}

static void describe_report(const struct profile *profile, enum view view, struct buffer *lines)
{
	const struct live_report *report = live_report_of(profile, view);
	const char *label = view == VIEW_LEAKS ? "Leaks" : "Resident";

	if (report->is_incomplete)
		buffer_printf(lines,
			      "%s\tincomplete: records were lost, so the figures may be too low\n",
			      label);
	if (report->is_missing)
		buffer_printf(lines,
			      "%s\tmissing for a recorder that died before its first report\n",
			      label);
	if (report->omits_earlier)
		buffer_printf(
			lines,
			"%s\tonly since the recorder was restarted: what became of the memory before is unknown\n",
			label);
	if (report->age_ns > FRESH_REPORT_NS)
		buffer_printf(
			lines,
			"%s\tas of the last dump or periodic report, %s before the last total\n",
			label, as_duration(report->age_ns).text);
}

static void describe_unknown_leaks(const struct profile *profile, struct buffer *lines)
{
	const struct memory_findings *memory = &profile->memory;

	for (size_t i = 0; i < MIN(memory->unknown_leaks.count, MAX_LINES); i++) {
		const struct catalog_stack *stack =
			catalog_stack(profile->catalog, memory->unknown_leaks.items[i].stack);

		for (uint32_t frame = 0; frame < MIN(stack->depth, FRAMES_IN_A_LINE); frame++)
			buffer_printf(
				lines, "%s%s", frame ? " < " : "Leaks\tunknown for ",
				catalog_function_name(profile->catalog, stack->functions[frame]));
		buffer_printf(lines, ": its blocks are freed in a way that is not seen\n");
	}
	if (memory->unknown_leaks.count > MAX_LINES)
		buffer_printf(lines, "Leaks\tunknown for %s more\n",
			      as_counted(memory->unknown_leaks.count - MAX_LINES, "stack").text);
}

/* What was freed is an estimate too, whose error is not recorded: allow it a quarter. */
static bool leaves_much_unexplained(const struct explained_growth *growth)
{
	return growth_unexplained(growth) >
	       MAX(estimate_error(growth->variance) + growth->freed_at_end / 4,
		   SLIGHT_GROWTH_BYTES);
}

static void describe_growth(const struct explained_growth *growth, enum page_kind kind,
			    const char *explainers, const char *rest, struct buffer *lines)
{
	uint64_t unexplained = growth_unexplained(growth);

	if (!growth->is_known ||
	    (kind != PAGES_ANONYMOUS && !growth->explained && growth->grown < SLIGHT_GROWTH_BYTES))
		return;
	buffer_printf(lines, "Growth\t%s of resident %s memory; %s explain %s",
		      as_change(VIEW_MEMORY, growth->grown).text, page_kind_names[kind], explainers,
		      as_estimate(growth->explained, growth->variance).text);
	if (growth->grown > 0 && growth->explained < (uint64_t)growth->grown)
		buffer_printf(lines, " (%s)", as_percent(growth->explained, growth->grown).text);
	if (growth->freed_at_end)
		buffer_printf(lines, ", %s was freed just before the end",
			      as_bytes(growth->freed_at_end).text);
	if (unexplained)
		buffer_printf(lines, ", and %s is unexplained", as_bytes(unexplained).text);
	if (leaves_much_unexplained(growth))
		buffer_printf(lines, ": %s", rest);
	buffer_printf(lines, "\n");
}

static void describe_endings(const struct profile *profile, struct buffer *lines)
{
	const struct memory_findings *memory = &profile->memory;
	size_t shown = 0;

	for (size_t i = 0; i < memory->processes.count && shown < MAX_LINES; i++) {
		const struct process_size *process = &memory->processes.items[i];

		if (process->ending == MEMORY_IN_USE)
			continue;
		shown++;
		buffer_printf(lines, "Resident\t%s (%u) %s, and is shown as it was at %s\n",
			      catalog_string(profile->catalog, process->name), process->pid,
			      process->ending == MEMORY_EXITED ? "has exited" :
								 "was killed for lack of memory",
			      as_duration(MAX(process->seen_ns - profile->facts.start_ns, 0)).text);
	}
}

static void describe_leaks(const struct profile *profile, struct buffer *lines)
{
	describe_report(profile, VIEW_LEAKS, lines);
	describe_unknown_leaks(profile, lines);
	if (profile->memory.leaks_unweighted)
		buffer_printf(
			lines,
			"Leaks\tsampled old objects at their own size (0 in JDK 17), not an estimate of all\n");
	else
		describe_growth(&profile->memory.by_leaks, PAGES_ANONYMOUS, "live blocks",
				profile->facts.enabled[VIEW_RESIDENT] ?
					"--view resident shows who touched it" :
					"record with --resident 1M to see who touches it",
				lines);
}

static const char *why_unexplained(const struct profile *profile)
{
	if (profile->facts.from_perf_events)
		return "perf events miss files, shared memory, huge pages and what takes no fault";
	if (profile->memory.resident.is_incomplete)
		return "its faults may be among those lost";
	return "it took no fault, as with MAP_POPULATE, mlock, mremap and khugepaged";
}

static void describe_resident(const struct profile *profile, struct buffer *lines)
{
	describe_report(profile, VIEW_RESIDENT, lines);
	if (profile->memory.by_pages[PAGES_ANONYMOUS].is_known ||
	    profile_has(profile, VIEW_RESIDENT))
		describe_endings(profile, lines);
	for (enum page_kind kind = 0; kind < PAGE_KIND_COUNT; kind++)
		describe_growth(&profile->memory.by_pages[kind], kind, "sampled page faults",
				why_unexplained(profile), lines);
}

void describe_memory(const struct profile *profile, enum view view, struct buffer *lines)
{
	if (lacks_some_heaps(profile, view))
		describe_unmeasured(profile, lines);
	if (view == VIEW_LEAKS || view == VIEW_SUMMARY)
		describe_leaks(profile, lines);
	if (view == VIEW_RESIDENT || view == VIEW_SUMMARY)
		describe_resident(profile, lines);
}

static const char *describe_no_leaks(const struct memory_findings *memory)
{
	if (memory->unknown_leaks.count)
		return "Unknown: no block is known to be live, but some are freed in a way that is not seen. Record with --resident 1M to see whether memory grows.";
	if (memory->leaks.is_incomplete)
		return "The leak report is empty, but records were lost. Record with a longer --alloc, or raise ring_pages.";
	if (memory->leaks.omits_earlier)
		return "Unknown: no block has been left live since the recorder was restarted, and what became of the earlier ones was not seen.";
	if (leaves_much_unexplained(&memory->by_leaks))
		return "Unexplained: no sampled block of malloc() is live, but resident memory grew. --resident 1M shows who touches it.";
	return NULL;
}

const char *describe_empty_memory(const struct profile *profile, enum view view)
{
	if (live_report_of(profile, view)->is_missing)
		return "No report of this: the recorder died before its first, which takes 10 s or a dump. --view memory has the totals.";
	if (view != VIEW_MEMORY && lacks_some_heaps(profile, view) && profile->facts.enabled[view])
		return "Not measured: the heap of some or all targets was not sampled, for the reasons given. --resident 1M needs no library.";
	if (view == VIEW_RESIDENT && profile->memory.resident.is_incomplete)
		return "No sampled page is resident, but records were lost. Record with a longer --resident, or raise ring_pages.";
	return view == VIEW_LEAKS ? describe_no_leaks(&profile->memory) : NULL;
}
