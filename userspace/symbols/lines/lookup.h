/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files of one build, and reads names and lines from them. */
#ifndef JFRPROF_SYMBOLS_LINES_LOOKUP_H
#define JFRPROF_SYMBOLS_LINES_LOOKUP_H

#include "symbols/lines/answers.h"
#include "symbols/lines/debug_sources.h"

#define LOOKUP_MAX_PATHS 8

struct wanted_address {
	uint64_t address;
	bool is_nameless;
};

struct line_request {
	const struct debug_sources *sources;
	const char *build_id;
	const char *paths[LOOKUP_MAX_PATHS]; /* that it had when it was recorded */
	size_t nr_paths;
	const struct wanted_address *addresses; /* rising */
	size_t count;
	bool wants_lines; /* and not just names */
};

/* What a lookup tells its keeper. */
struct lookup_hooks {
	void (*will_read)(uint64_t file_bytes);
	void (*is_downloading)(bool is_downloading);
};

/* A damaged file can make this crash or run for ever, so only lookup_process.c calls it. */
void lookup_answer(const struct line_request *request, const struct lookup_hooks *hooks,
		   struct answer_sender *sender);

#endif
