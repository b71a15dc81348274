/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads recordings into a profile. */
#ifndef JFRPROF_REPORT_LOAD_LOAD_H
#define JFRPROF_REPORT_LOAD_LOAD_H

#include "jfr/read/parser.h"
#include "report/load/filter.h"
#include "report/load/input.h"
#include "report/load/stack_loader.h"
#include "report/model/profile.h"

struct load_options {
	const struct filter *filter;
	bool keep_timeline;
	/* For inputs that are reported one by one and then added up: a wait counts where it ends. */
	bool keep_earlier_time;
	bool merge_builds; /* for comparing two builds of one program */
	struct frame_options frames;
	/* Optional. A chunk that is damaged, unfinished, or has events of undeclared types. */
	void (*on_flaw)(void *context, const struct input *input,
			const struct jfr_parsed_chunk *chunk);
	/* Optional. Called often, with the share of the work that is done. */
	void (*on_progress)(void *context, double done);
	void *context;
};

/*
 * Adds up @inputs as one recording in the empty @profile. Returns 0, or -errno with a whole
 * message in @error. Damage fails the load only if no input has a good chunk.
 */
int profile_load(struct profile *profile, const struct input *inputs, size_t count,
		 const struct load_options *options, struct error *error);

#endif
