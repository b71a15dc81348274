// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/waits/ledger.h"

#include "base/macros.h"

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* The count wraps, and totals that were read from a running thread can be a wait behind. */
static uint32_t unpaid_count(const struct ledger *ledger, uint32_t count)
{
	return MAX((int32_t)(count - ledger->paid_count), 1);
}

/*
 * Paying all that is owed would credit a long wait with the short ones before it. So up to one
 * period stays owed, and each sample can have the weight that makes it unbiased.
 */
static void pay(struct ledger *ledger, const struct jfrprof_stall_record *record,
		struct weighted_event *wait)
{
	uint64_t owed = excess(record->lane_total_ns, ledger->paid_ns);

	wait->total = MIN(MAX(record->weight_ns, excess(owed, record->weight_ns)), owed);
	if (record->lane != JFRPROF_LANE_SHORT) {
		wait->total = MAX(wait->total, wait->size);
		wait->count = (__uint128_t)unpaid_count(ledger, record->lane_count) * wait->total /
			      MAX(MAX(owed, wait->total), 1);
		wait->count = MAX(wait->count, 1);
		ledger->paid_count += wait->count;
	}
	ledger->paid_ns += wait->total;
	wait->stall.span_ns = wait->total;
	wait->stall.lag_ns = excess(owed, wait->total);
}

/* Most waits are like the thread's last, and need no new copy. */
static void remember(struct ledger *ledger, const struct weighted_event *wait)
{
	struct weighted_event *old = ledger->pattern;

	if (old && old->label == wait->label && old->waker == wait->waker &&
	    old->holder == wait->holder) {
		old->size = wait->size;
		old->stall = wait->stall;
		return;
	}
	ledger->pattern = weighted_event_keep(wait);
	if (old)
		weighted_event_free(old);
}

void ledger_weigh(struct ledger *ledger, const struct jfrprof_stall_record *record,
		  struct weighted_event *wait)
{
	if (record->lane_total_ns) {
		pay(ledger, record, wait);
	} else {
		wait->total = MAX(record->weight_ns, wait->size);
		wait->count = wait->size ? wait->total / wait->size : 1;
	}
	if (!ledger->pattern || !(record->flags & JFRPROF_STALL_UNUSUAL))
		remember(ledger, wait);
}

/*
 * A sample was drawn from among the unpaid waits. A wait that was kept for its own sake was not: the
 * last lock wait of 300 ms says nothing about a wait of 50 ms that was passed over.
 */
static bool can_stand_for(const struct weighted_event *pattern, uint64_t mean_ns)
{
	return pattern->stall.span_ns || (mean_ns <= pattern->size + pattern->size / 4 &&
					  pattern->size <= mean_ns + mean_ns / 4);
}

bool ledger_settle(struct ledger *ledger, const struct jfrprof_wait_totals_record *totals,
		   enum jfrprof_wait_lane_id lane, uint64_t least_ns, struct weighted_event *rest)
{
	const struct weighted_event *pattern = ledger->pattern;
	uint64_t owed = excess(totals->total_ns[lane], ledger->paid_ns);

	if (!owed || owed < least_ns)
		return false;
	if (pattern && !can_stand_for(pattern, owed / unpaid_count(ledger, totals->count[lane])))
		pattern = NULL;
	*rest = pattern ? *pattern : (struct weighted_event){ 0 };
	rest->total = owed;
	rest->count = lane == JFRPROF_LANE_SHORT ? 1 : unpaid_count(ledger, totals->count[lane]);
	rest->size = lane == JFRPROF_LANE_SHORT ? MIN(rest->size, owed) :
						  MAX(owed / rest->count, least_ns);
	rest->time = excess(totals->ended_ns[lane], rest->size);
	if (pattern && pattern->size)
		rest->stall.runnable_ns =
			(__uint128_t)pattern->stall.runnable_ns * rest->size / pattern->size;
	rest->stall.span_ns = owed;
	rest->stall.lag_ns = 0;
	rest->stall.is_remainder = true;
	ledger->paid_ns += owed;
	ledger->paid_count += rest->count;
	return true;
}

void ledger_free(struct ledger *ledger)
{
	if (ledger->pattern)
		weighted_event_free(ledger->pattern);
}
