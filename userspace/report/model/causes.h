/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sums up the charges of a trail as a few causes. */
#ifndef JFRPROF_REPORT_MODEL_CAUSES_H
#define JFRPROF_REPORT_MODEL_CAUSES_H

#include "report/model/trail.h"

struct cause {
	enum cause_kind kind;
	enum wait_kind wait_kind; /* of the wait in which the trail ends; WAIT_UNKNOWN if in none */
	uint32_t thread;
	/* The frames that all of its time has in common: those of @stack from @first_frame on. */
	uint32_t stack, first_frame; /* @stack is 0 if there are none */
	uint64_t ns;
	uint32_t link; /* the trail's link that led to most of it */
};

struct causes {
	struct cause *items;
	size_t count, capacity;
};

/* Fills the zeroed @causes, longest first. Returns 0 or -ENOMEM; use array_free() either way. */
int causes_of_trail(const struct trail *trail, const struct catalog *catalog,
		    struct causes *causes);

#endif
