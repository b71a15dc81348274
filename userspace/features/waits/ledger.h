/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Makes the weights of one thread's sampled waits add up to the exact total that the source keeps.
 * A sample is paid its own weight as far as the total allows, and a remainder settles the rest.
 */
#ifndef JFRPROF_FEATURES_WAITS_LEDGER_H
#define JFRPROF_FEATURES_WAITS_LEDGER_H

#include "features/shares/weighted_event.h"

/* One lane of one thread. Zeroed, it is empty. */
struct ledger {
	uint64_t paid_ns;
	uint32_t paid_count;
	/* What a remainder is described as; owned, or NULL. */
	struct weighted_event *pattern;
};

/* Sets the count, total, span and lag of @wait, which @record describes. */
void ledger_weigh(struct ledger *ledger, const struct jfrprof_stall_record *record,
		  struct weighted_event *wait);

/*
 * Makes @rest stand for what is unpaid of @lane in @totals, or returns false if that is under
 * @least_ns. @rest borrows the pattern's constants, and lacks its thread.
 */
bool ledger_settle(struct ledger *ledger, const struct jfrprof_wait_totals_record *totals,
		   enum jfrprof_wait_lane_id lane, uint64_t least_ns, struct weighted_event *rest);

void ledger_free(struct ledger *ledger);

#endif
