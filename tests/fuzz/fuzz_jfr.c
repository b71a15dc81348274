// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Any bytes as a recording: through the parser, into a profile, and out in every format.
 * The seeds are our own recordings without their labels, so that mutations fall where they matter.
 */
/* Run with: tests/fuzz/corpus/jfr */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "report/formats/report.h"
#include "report/load/load.h"

static void write_everything(const struct profile *profile, const struct profile *baseline,
			     enum view view)
{
	struct report report = { .profile = profile, .baseline = baseline, .top = 3 };
	static FILE *sink;

	if (!sink)
		sink = fopen("/dev/null", "w");
	for (report.view = 0; report.view < VIEW_COUNT; report.view++)
		report_write_text(&report, sink);
	report.view = view;
	report_write_collapsed(&report, sink);
	report_write_pprof(&report, sink);
	report_write_html(&report, sink);
	report_write_firefox(&report, sink);
	report.view = VIEW_SUMMARY;
	report_write_json(&report, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { "fuzz", memfd_create("recording", 0), size, false };
	struct filter filter = { 0 };
	struct load_options options = { .filter = &filter, .keep_timeline = true };
	struct error error;
	struct catalog catalog;
	struct profile profile;

	if (write(input.fd, data, size) != (ssize_t)size)
		abort();
	/* The size picks the options, so that the input can be a plain recording. */
	if (size & 1)
		filter.from = (struct moment){ MOMENT_BEFORE_END, 5000000000 };
	catalog_init(&catalog);
	profile_init(&profile, &catalog);
	profile.keeps_threads = profile.log.keeps_all = true;
	if (!profile_load(&profile, &input, 1, &options, &error))
		write_everything(&profile, size & 2 ? &profile : NULL, size % STACK_VIEW_COUNT);
	profile_free(&profile);
	catalog_free(&catalog);
	close(input.fd);
	return 0;
}
