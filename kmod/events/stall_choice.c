// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/stall.h"
#include "events/stall_choice.h"
#include "track/space.h"

/* Time-outs are mostly idle threads', so they get a smaller share than other stalls. */
#define TIMER_PERIOD_FACTOR 4
/* Thinning's classes end at a second; in these units they reach a minute. */
#define THINNING_UNIT_BITS 6

/* For a reader that takes no weights: the first so many of each second. */
static bool within_rate(struct jfrprof_session *session, u64 now)
{
	u32 limit = READ_ONCE(session->config.stalls_per_second), second = now / NSEC_PER_SEC;
	s64 old = atomic64_read(&session->stalls.window), new;

	if (!limit)
		return true;
	do {
		/* Another CPU may be a moment ahead, in the next second already. */
		new = upper_32_bits(old) >= second ? old + 1 : (s64)second << 32 | 1;
		if (lower_32_bits(new) > limit)
			return false;
	} while (!atomic64_try_cmpxchg(&session->stalls.window, &old, new));
	return true;
}

/* A packet's sender is looked for only once its stall is chosen, so the lane cannot depend on that. */
static enum jfrprof_wait_lane_id lane_of(const struct jfrprof_absence *absence,
					 const struct jfrprof_stall_record *record)
{
	if (record->state != JFRPROF_STALL_SLEEPING || (record->flags & JFRPROF_STALL_HAS_WAKER) ||
	    absence->packet_woke_at == absence->woken_at)
		return JFRPROF_LANE_OTHER;
	return JFRPROF_LANE_INTERRUPT;
}

static u64 stall_period(struct jfrprof_session *session, enum jfrprof_wait_lane_id lane, u64 now)
{
	u64 period = jfrprof_pacing_period(&session->stalls.pacing,
					   READ_ONCE(session->config.stalls_per_second),
					   jfrprof_stall_threshold(session), now);

	return lane == JFRPROF_LANE_INTERRUPT ? TIMER_PERIOD_FACTOR * period : period;
}

static enum jfrprof_stall_verdict judge(const struct jfrprof_session *session,
					const struct jfrprof_thread *thread,
					enum jfrprof_wait_lane_id lane, u64 length, u64 period,
					u64 now)
{
	u64 kept_ns = READ_ONCE(session->config.kept_stall_ns);
	enum jfrprof_stall_verdict verdict =
		jfrprof_stall_judge(&thread->absence.stall_lanes[lane], length,
				    lane == JFRPROF_LANE_OTHER, period, now);

	return kept_ns && length >= kept_ns ? min(verdict, JFRPROF_STALL_IS_PROTECTED) : verdict;
}

/* NULL if the process has no ceiling. */
static struct jfrprof_thinning *thinning_of(const struct jfrprof_session *session,
					    const struct jfrprof_thread *thread)
{
	struct jfrprof_space *space = rcu_dereference_sched(thread->space);

	return space && READ_ONCE(session->config.stalls_per_second) ? &space->stalls : NULL;
}

static u32 ceiling(const struct jfrprof_session *session)
{
	return max_t(u32, READ_ONCE(session->config.stalls_per_second),
		     JFRPROF_KEPT_STALLS_PER_SECOND);
}

bool jfrprof_choose_stall(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			  struct jfrprof_stall_record *record, u64 now)
{
	struct jfrprof_session *session = cpu->session;
	struct jfrprof_thinning *thinning = thinning_of(session, thread);
	enum jfrprof_stall_verdict verdict;
	struct jfrprof_stall_lane *lane;
	u64 period;

	if (!jfrprof_session_has(session, JFRPROF_CONFIG_WEIGHTED_WAITS)) {
		if (within_rate(session, now))
			return true;
		cpu->counters[JFRPROF_COUNT_STALLS_LIMITED]++;
		return false;
	}
	record->lane = lane_of(&thread->absence, record);
	lane = &thread->absence.stall_lanes[record->lane];
	period = stall_period(session, record->lane, now);
	/* Its beginning has been written. Only its own end tells a reader not to count that again. */
	if (record->start_ns == READ_ONCE(thread->absence.ongoing_since)) {
		record->weight_ns = jfrprof_stall_account(lane, JFRPROF_STALL_IS_WHOLE,
							  record->duration_ns, period, now);
		return true;
	}
	verdict = judge(session, thread, record->lane, record->duration_ns, period, now);
	record->weight_ns = jfrprof_stall_account(lane, verdict, record->duration_ns, period, now);
	if (verdict == JFRPROF_STALL_IS_UNUSUAL)
		record->flags |= JFRPROF_STALL_UNUSUAL;
	if (verdict == JFRPROF_STALL_IS_SAMPLE) {
		record->lane_total_ns = lane->sampled.total;
		record->lane_count = lane->nr_sampled;
	}
	if (verdict <= JFRPROF_STALL_IS_PROTECTED && thinning)
		record->weight_ns *=
			jfrprof_thin(thinning, record->duration_ns >> THINNING_UNIT_BITS,
				     now / NSEC_PER_SEC, ceiling(session), 0);
	else if (record->weight_ns)
		jfrprof_pacing_count(&session->stalls.pacing,
				     READ_ONCE(session->config.stalls_per_second),
				     jfrprof_stall_threshold(session));
	return record->weight_ns;
}

bool jfrprof_would_choose_stall(struct jfrprof_session *session,
				const struct jfrprof_thread *thread, u64 length, u64 now)
{
	const struct jfrprof_thinning *thinning = thinning_of(session, thread);
	enum jfrprof_stall_verdict verdict =
		judge(session, thread, JFRPROF_LANE_OTHER, length,
		      stall_period(session, JFRPROF_LANE_OTHER, now), now);

	if (now - length == READ_ONCE(thread->absence.ongoing_since))
		return true;
	if (verdict <= JFRPROF_STALL_IS_PROTECTED && thinning)
		return !jfrprof_thinning_has_begun(thinning, now / NSEC_PER_SEC, ceiling(session));
	return verdict != JFRPROF_STALL_IS_SKIPPED;
}

void jfrprof_weigh_short_wait(struct jfrprof_session *session, struct jfrprof_thread *thread,
			      struct jfrprof_stall_record *record, u64 now)
{
	struct jfrprof_pacing *pacing = &session->stalls.short_pacing;
	struct jfrprof_wait_lane *lane = &thread->absence.short_lane;
	u32 limit = READ_ONCE(session->config.short_waits_per_second);
	u64 period = jfrprof_pacing_period(pacing, limit, JFRPROF_LEAST_SHORT_PERIOD_NS, now);

	/* A thread that has waited little keeps a short period, and so cannot lengthen the others'. */
	record->lane_total_ns = max_t(u64, lane->total, JFRPROF_LEAST_SHORT_PERIOD_NS);
	if (period <= record->lane_total_ns)
		jfrprof_pacing_count(pacing, limit, JFRPROF_LEAST_SHORT_PERIOD_NS);
	period = clamp_t(u64, period, JFRPROF_LEAST_SHORT_PERIOD_NS, record->lane_total_ns);
	record->lane = JFRPROF_LANE_SHORT;
	record->weight_ns = jfrprof_lane_take_sample(lane, period, now);
}
