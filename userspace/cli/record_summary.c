// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/record_summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/message.h"
#include "recorder/feature.h"

#define PART_SIZE 96

static void describe_stacks(const struct recorder_summary *summary, char text[PART_SIZE])
{
	int per_mille = jfr_complete_per_mille(&summary->stacks);

	if (per_mille >= 0)
		snprintf(text, PART_SIZE, "%d.%d%% of stacks complete", per_mille / 10,
			 per_mille % 10);
	else
		snprintf(text, PART_SIZE, "no stacks");
}

static const char *advice_on_losses(const struct recorder_summary *summary)
{
	return strcmp(summary->source, "perf") ? " (raise ring_pages or lengthen --cpu)" :
						 " (lengthen --cpu, or raise 'ulimit -l')";
}

void record_print_summary(const struct recorder *recorder, const char *destination)
{
	char stacks[PART_SIZE], others[PART_SIZE] = "", thinned[PART_SIZE] = "";
	struct recorder_summary summary;
	uint64_t period_ns = jfr_settings_cpu_period(&recorder_options(recorder)->settings, 1);
	bool in_mib;

	recorder_summarize(recorder, &summary);
	describe_stacks(&summary, stacks);
	if (summary.other_events_lost)
		snprintf(others, sizeof(others), ", %" PRIu64 " other events dropped",
			 summary.other_events_lost);
	if (summary.events_thinned)
		snprintf(thinned, sizeof(thinned), ", %" PRIu64 " events thinned",
			 summary.events_thinned);
	/* The report has the figure even where it is too small to matter. */
	if (summary.unsampled_ns > summary.samples * period_ns / 50)
		message("%.2f s of CPU time could not be sampled: %s",
			(double)summary.unsampled_ns / NSEC_PER_SEC, summary.unsampled_reason);
	in_mib = summary.bytes >= 1 << 20;
	message("%" PRIu64 " samples, %s, %" PRIu64 " lost%s%s%s, %.1f %s in %s (%.1f s)",
		summary.samples, stacks, summary.samples_lost,
		summary.samples_lost && summary.rings_overflowed ? advice_on_losses(&summary) : "",
		others, thinned, (double)summary.bytes / (in_mib ? 1 << 20 : 1 << 10),
		in_mib ? "MiB" : "KiB", destination, (double)summary.duration_ns / NSEC_PER_SEC);
}
