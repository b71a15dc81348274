/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Picks a recording's source, and fits the settings to what that source can do. */
#ifndef JFRPROF_RECORDER_SOURCE_CHOICE_H
#define JFRPROF_RECORDER_SOURCE_CHOICE_H

#include "recorder/options.h"
#include "source/source.h"

/* For the user, once it is certain that the recording starts. An empty one says nothing. */
struct source_notes {
	struct error fallback;
	struct error left_out;
};

/*
 * Opens the source. It refuses what a flag has demanded in vain, and turns off in @options what
 * only the settings wanted. @source may be set even after a failure.
 */
int source_choose(struct recorder_options *options, struct source **source,
		  struct source_notes *notes, struct error *error);

#endif
