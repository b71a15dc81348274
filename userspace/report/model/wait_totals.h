/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The waits that a report covers, added up in several ways. Memory follows the distinct sites. */
#ifndef JFRPROF_REPORT_MODEL_WAIT_TOTALS_H
#define JFRPROF_REPORT_MODEL_WAIT_TOTALS_H

#include "base/intern.h"
#include "report/model/catalog.h"
#include "report/model/history.h"

/* Waits that agree in all of this are added up. Hashed as bytes. */
struct wait_site {
	uint64_t lock;
	uint32_t thread, stack, label;
	uint32_t ender; /* the holder, or else the waker */
	uint32_t ender_stack;
	uint8_t kind, is_ongoing, is_idle, is_short;
};

/* Clipped to the time that the report covers, but for @longest_ns. */
struct wait_sum {
	uint64_t count, ns, runnable_ns, longest_ns;
};

struct wait_totals {
	struct intern sites;
	ARRAY(struct wait_sum) sums; /* by site id - 1 */
	/* Both by whether they are idle. */
	struct wait_sum stalls[2], short_waits[2];
};

void wait_totals_init(struct wait_totals *totals);
void wait_totals_free(struct wait_totals *totals);
/* The id of the site of @wait, or 0 when out of memory. */
uint32_t wait_totals_site(struct wait_totals *totals, const struct wait *wait);
void wait_totals_add(struct wait_totals *totals, uint32_t site, const struct wait_sum *sum);

enum wait_grouping {
	WAITS_BY_STACK, /* with its label, and whether it is ongoing */
	WAITS_BY_KIND,
	WAITS_BY_THREAD,
	WAITS_BY_LOCK,	/* by process and address, or by stack where a lock has no address */
	WAITS_BY_ENDER, /* leaves out those that have none */
};

struct wait_group {
	struct wait_site site; /* its heaviest; the ender is the one with the most time */
	struct wait_sum sum;
	uint32_t nr_threads, nr_enders;
	bool has_short_waits; /* so its count and its longest are those of samples */
	uint64_t ender_ns;
};

struct wait_groups {
	ARRAY(struct wait_group) rows;
};

struct wait_selection {
	bool with_idle;
	bool short_waits;	 /* and not stalls */
	bool with_short_trouble; /* beside stalls, the short waits of the kinds that are never idle */
};

/* Fills the zeroed @groups, heaviest first. Returns 0 or -ENOMEM; free it either way. */
int group_waits(const struct wait_totals *totals, const struct catalog *catalog,
		enum wait_grouping grouping, struct wait_selection selection,
		struct wait_groups *groups);
void wait_groups_free(struct wait_groups *groups);

bool is_short_trouble(const struct wait_site *site);

/* The time that with_short_trouble adds. */
uint64_t short_trouble_ns(const struct wait_totals *totals);

/* Fills the zeroed @longest with copies of up to @most stalls, likewise. Use array_free(). */
int list_longest_stalls(const struct history *history, bool with_idle, size_t most,
			struct wait_list *longest);

#endif
