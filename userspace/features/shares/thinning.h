/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reduces a set of events to a few that stand for all. The greatest stay as they are. The rest are
 * sorted by size and cut into groups, finer towards the top, and one of each group, chosen at random,
 * takes the count and the total of the others. So both are exact, and percentiles are unbiased.
 */
#ifndef JFRPROF_FEATURES_SHARES_THINNING_H
#define JFRPROF_FEATURES_SHARES_THINNING_H

#include "features/shares/weighted_event.h"

/* What an event's chance to stand for its group is in proportion to. */
enum thinning_chance {
	CHANCE_BY_COUNT,
	CHANCE_BY_TOTAL, /* for an event that is written with its total alone */
};

/* Frees the events that it merges, and returns how many are left: about @target, which is 2 or more. */
size_t thin_events(struct weighted_event **events, size_t count, size_t target,
		   enum thinning_chance chance, uint64_t *random_state);

#endif
