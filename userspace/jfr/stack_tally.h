/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one figure for how complete a recording's stacks are. The writer and the report both count
 * each CPU sample, allocation sample, scope and stall in the file once.
 */
#ifndef JFRPROF_JFR_STACK_TALLY_H
#define JFRPROF_JFR_STACK_TALLY_H

#include <stdbool.h>
#include <stdint.h>

enum jfr_stack_verdict {
	JFR_VERDICT_NO_USER, /* the thread had no user context, so there was nothing to walk */
	JFR_VERDICT_COMPLETE,
	JFR_VERDICT_CUT, /* even before its first frame */
	JFR_VERDICT_COUNT
};

struct jfr_stack_tally {
	uint64_t count[JFR_VERDICT_COUNT];
};

static inline enum jfr_stack_verdict jfr_stack_verdict(bool truncated, bool has_user_frame)
{
	if (truncated)
		return JFR_VERDICT_CUT;
	return has_user_frame ? JFR_VERDICT_COMPLETE : JFR_VERDICT_NO_USER;
}

static inline void jfr_tally_add(struct jfr_stack_tally *sum, const struct jfr_stack_tally *tally)
{
	for (int verdict = 0; verdict < JFR_VERDICT_COUNT; verdict++)
		sum->count[verdict] += tally->count[verdict];
}

/* Rounded down, so that 1000 means every one. -1 if there is no user stack to judge. */
static inline int jfr_complete_per_mille(const struct jfr_stack_tally *tally)
{
	__uint128_t complete = tally->count[JFR_VERDICT_COMPLETE];
	__uint128_t all = complete + tally->count[JFR_VERDICT_CUT];

	return all ? (int)(1000 * complete / all) : -1;
}

#endif
