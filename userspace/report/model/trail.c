// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/trail.h"

#include <errno.h>

#include "base/macros.h"
#include "report/model/series.h"

/* Past either, the rest is unknown. A queue for one lock is a trail as deep as the queue. */
#define MOST_STEPS 1000000
#define MOST_DEPTH 512
#define MOST_CYCLE 256
#define NOMINAL_PERIOD_NS (10 * NSEC_PER_MSEC)

struct follower {
	struct trail *trail;
	const struct history *history;
	const struct catalog *catalog;
	double period_ns;
	int64_t steps_left;
	bool is_series;
	bool failed;
};

/* A stretch of time on the trail. */
struct span {
	int64_t from_ns, to_ns;
	double scale; /* what each of its nanoseconds stands for; 1 unless a sample led to it */
	uint32_t link;
	int depth;
};

static void follow_wait(struct follower *follower, const struct wait *wait, struct span span);

static void charge(struct follower *follower, struct charge_key key, const struct span *span,
		   double ns)
{
	struct trail *trail = follower->trail;
	bool is_new;
	uint32_t id;

	if (ns <= 0 || follower->failed)
		return;
	key.link = span->link;
	id = intern_add(&trail->charge_keys, &key, sizeof(key), &is_new);
	if (id && (!is_new || array_push(&trail->charged_ns, MEM_REPORT)))
		trail->charged_ns.items[id - 1] += ns * span->scale;
	else
		follower->failed = true;
}

static void charge_wait(struct follower *follower, enum cause_kind kind, const struct wait *wait,
			const struct span *span, double ns)
{
	charge(follower,
	       (struct charge_key){ kind, wait->thread, wait->kind, .stack = wait->stack }, span,
	       ns);
}

static void add_link(struct follower *follower, const struct wait *wait, struct span *span)
{
	struct trail_link *link = array_push(&follower->trail->links, MEM_REPORT);

	if (!link) {
		follower->failed = true;
		return;
	}
	*link = (struct trail_link){ wait, span->link,
				     time_in_common(wait->start_ns, wait->end_ns, span->from_ns,
						    span->to_ns) };
	span->link = follower->trail->links.count;
	span->depth++;
}

static uint32_t tid_of(const struct follower *follower, uint32_t thread)
{
	return catalog_thread(follower->catalog, thread)->tid;
}

static struct span narrowed(struct span span, const struct wait *wait)
{
	span.from_ns = MAX(span.from_ns, wait->start_ns);
	span.to_ns = MIN(span.to_ns, wait->end_ns);
	return span;
}

/* The time within @span of the waits that @wait stands for. */
static double sampled_time(const struct wait *wait, const struct span *span)
{
	return (double)wait->merged_ns *
	       time_in_common(wait->start_ns, wait->end_ns, span->from_ns, span->to_ns) /
	       MAX(wait_length(wait), 1);
}

/* Locks that have no address are told apart by where they are waited for. */
static bool is_same_lock(const struct wait *a, const struct wait *b)
{
	return a->kind == WAIT_LOCK && b->kind == WAIT_LOCK && a->lock == b->lock &&
	       (a->lock || a->stack == b->stack);
}

/*
 * A thread that was itself waiting for the lock cannot have held it before. So the time up to the
 * end of that wait is its own waker's. Returns the rest of @span.
 */
static struct span skip_to_acquisition(struct follower *follower, struct wait_range waits,
				       const struct wait *waiter, struct span span)
{
	for (const struct wait *wait = waits.end; wait != waits.first;) {
		struct span before = span;

		if (!is_same_lock(--wait, waiter) || wait->end_ns > span.to_ns)
			continue;
		/* In a series a sample must count for those that it stands for, as any other does. */
		if (follower->is_series && wait->sort == SORT_SHORT)
			continue;
		before.to_ns = span.from_ns = wait->end_ns;
		follow_wait(follower, wait, before);
		break;
	}
	return span;
}

/*
 * Stalls are exact. CPU samples and then sampled waits fill the time between them, and are stretched
 * only by what sampling can have missed.
 */
static void follow_activity(struct follower *follower, uint32_t thread, struct span span)
{
	uint32_t tid = tid_of(follower, thread);
	struct wait_range waits = history_waits(follower->history, tid, span.from_ns, span.to_ns);
	struct sample_range samples =
		history_samples(follower->history, tid, span.from_ns, span.to_ns);
	double gap = span.to_ns - span.from_ns, cpu = 0, sampled = 0, cpu_part, sampled_part, shown;

	for (const struct wait *wait = waits.first; wait != waits.end; wait++) {
		if (wait->sort == SORT_STALL)
			gap -= time_in_common(wait->start_ns, wait->end_ns, span.from_ns,
					      span.to_ns);
		sampled += sampled_time(wait, &span);
	}
	for (const struct cpu_sample *sample = samples.first; sample != samples.end; sample++)
		cpu += sample->weight_ns;
	gap = MAX(gap, 0);
	cpu_part = MIN(cpu, gap);
	sampled_part = MIN(sampled, gap - cpu_part);
	shown = cpu_part + sampled_part;
	/* A series has many spans, each shorter than a sample's weight. Only their sum can be judged. */
	if (follower->is_series) {
		cpu_part = cpu;
		sampled_part = sampled;
		shown = gap;
	} else if (shown > 0 && gap - shown <= 2 * follower->period_ns + gap / 20) {
		cpu_part *= gap / shown;
		sampled_part *= gap / shown;
		shown = gap;
	}
	charge(follower, (struct charge_key){ CAUSE_UNKNOWN, .thread = thread }, &span,
	       gap - shown);
	for (const struct cpu_sample *sample = samples.first; cpu > 0 && sample != samples.end;
	     sample++)
		charge(follower,
		       (struct charge_key){ CAUSE_CPU, sample->thread, .stack = sample->stack },
		       &span, sample->weight_ns * cpu_part / cpu);
	for (const struct wait *wait = waits.first; wait != waits.end; wait++) {
		struct span part = narrowed(span, wait);
		double stands_for =
			sampled > 0 ? sampled_time(wait, &span) * sampled_part / sampled : 0;

		if (part.to_ns <= part.from_ns)
			continue;
		part.scale *= (wait->sort == SORT_STALL) + stands_for / (part.to_ns - part.from_ns);
		if (part.scale > 0)
			follow_wait(follower, wait, part);
	}
}

/* @waiter is the wait, or the scope, that led to @thread. */
static void follow_thread(struct follower *follower, uint32_t thread, const struct wait *waiter,
			  struct span span)
{
	uint32_t tid = tid_of(follower, thread);
	struct wait_range waits = history_waits(follower->history, tid, span.from_ns, span.to_ns);
	struct sample_range samples =
		history_samples(follower->history, tid, span.from_ns, span.to_ns);
	int64_t steps = 1 + (waits.end - waits.first) + (samples.end - samples.first);

	if (steps > follower->steps_left || span.depth >= MOST_DEPTH) {
		charge(follower, (struct charge_key){ CAUSE_UNKNOWN, .thread = thread }, &span,
		       span.to_ns - span.from_ns);
		return;
	}
	follower->steps_left -= steps;
	follow_activity(follower, thread, skip_to_acquisition(follower, waits, waiter, span));
}

/* Whether the lock was still held when @wait was last seen: at a dump, or as its process died. */
static bool is_stuck(const struct wait *wait)
{
	return wait->kind == WAIT_LOCK && wait->holder && (wait->is_ongoing || wait->is_signalled);
}

/* What the holder of @wait's lock was stuck in meanwhile, or NULL. */
static const struct wait *holders_wait(const struct follower *follower, const struct wait *wait)
{
	struct wait_range waits = history_waits(follower->history, tid_of(follower, wait->holder),
						wait->start_ns, wait_woken_at(wait));
	const struct wait *last = waits.end;

	/* A dying thread waits a few more times on its way out. */
	for (int tries = 0; tries < 4 && last != waits.first; tries++)
		if (is_stuck(--last) && wait_woken_at(last) > wait->start_ns)
			return last;
	return NULL;
}

/* If @wait is in a cycle of locks or behind one, shares @span among the cycle's threads. */
static bool follow_deadlock(struct follower *follower, const struct wait *wait, struct span span)
{
	const struct wait *path[MOST_CYCLE];
	size_t length = 0, first = 0;

	while (first == length) {
		if (!wait || !is_stuck(wait) || length == MOST_CYCLE)
			return false;
		path[length++] = wait;
		wait = holders_wait(follower, wait);
		for (first = 0; first < length && path[first] != wait;)
			first++;
	}
	for (size_t i = 1; i < length; i++) {
		add_link(follower, path[i], &span);
		/* Whichever of them began to wait first, they are one finding. */
		if (!follower->failed)
			follower->trail->links.items[span.link - 1].common_ns =
				wait_length(path[i]);
	}
	for (size_t i = first; i < length; i++)
		charge_wait(follower, CAUSE_DEADLOCK, path[i], &span,
			    (double)(span.to_ns - span.from_ns) / (length - first));
	return true;
}

static enum cause_kind cause_without_waker(const struct wait *wait)
{
	const struct wait_kind_info *kind = &wait_kinds[wait->kind];

	/* What will end it is not known yet, or never did. */
	if ((wait->is_ongoing || wait->is_signalled) && !kind->is_own_cause &&
	    wait->kind != WAIT_SLEEP)
		return CAUSE_UNKNOWN;
	return kind->cause;
}

/* @span may begin before @wait does, if the wait's waker answers for that time too. */
static void follow_wait(struct follower *follower, const struct wait *wait, struct span span)
{
	int64_t woken_ns = MIN(MAX(wait_woken_at(wait), span.from_ns), span.to_ns);
	uint32_t awaited = wait_awaited_thread(wait);

	add_link(follower, wait, &span);
	if (wait_kinds[wait->kind].cause == CAUSE_RUN_QUEUE) {
		charge_wait(follower, CAUSE_RUN_QUEUE, wait, &span, span.to_ns - span.from_ns);
		return;
	}
	charge(follower,
	       (struct charge_key){ CAUSE_RUN_QUEUE, wait->thread, WAIT_CPU, .stack = wait->stack },
	       &span, span.to_ns - woken_ns);
	span.to_ns = woken_ns;
	if (span.to_ns == span.from_ns || follow_deadlock(follower, wait, span))
		return;
	if (!awaited)
		charge_wait(follower, cause_without_waker(wait), wait, &span,
			    span.to_ns - span.from_ns);
	else if (wait->waker_stack || history_thread(follower->history, tid_of(follower, awaited)))
		follow_thread(follower, awaited, wait, span);
	else
		charge(follower, (struct charge_key){ CAUSE_OUTSIDE, .thread = awaited }, &span,
		       span.to_ns - span.from_ns);
}

static void follow_series(struct follower *follower, const struct wait *series, struct span whole)
{
	struct wait_range waits =
		history_waits(follower->history, series->tid, INT64_MIN, INT64_MAX);
	struct trail *trail = follower->trail;
	double total_ns = wait_length(series), shown_ns = 0;

	for (const struct wait *wait = waits.first; wait != waits.end; wait++)
		if (wait_is_of_series(wait, series))
			follow_wait(follower, wait,
				    (struct span){ wait->start_ns, wait->end_ns,
						   .scale = (double)wait->merged_ns /
							    wait_length(wait) });
	for (size_t i = 0; i < trail->charged_ns.count; i++)
		shown_ns += trail->charged_ns.items[i];
	for (size_t i = 0; i < trail->charged_ns.count && shown_ns > total_ns; i++)
		trail->charged_ns.items[i] *= total_ns / shown_ns;
	charge(follower, (struct charge_key){ CAUSE_UNKNOWN, .thread = series->thread }, &whole,
	       total_ns - shown_ns);
}

int trail_follow(struct trail *trail, const struct profile *profile, const struct wait *subject)
{
	struct follower follower = {
		.trail = trail,
		.history = &profile->history,
		.catalog = profile->catalog,
		.period_ns = (double)(profile->facts.longest_period_ns ?: NOMINAL_PERIOD_NS) *
			     ((uint64_t)1 << profile->history.sample_halvings),
		.steps_left = MOST_STEPS,
		.is_series = subject->sort == SORT_SERIES,
	};
	struct span span = { subject->start_ns, subject->end_ns, .scale = 1 };

	*trail = (struct trail){ .charge_keys = INTERN_INIT(MEM_REPORT) };
	if (subject->sort == SORT_SCOPE)
		follow_thread(&follower, subject->thread, subject, span);
	else if (follower.is_series)
		follow_series(&follower, subject, span);
	else
		follow_wait(&follower, subject, span);
	return follower.failed ? -ENOMEM : 0;
}

void trail_free(struct trail *trail)
{
	intern_free(&trail->charge_keys);
	array_free(&trail->charged_ns, MEM_REPORT);
	array_free(&trail->links, MEM_REPORT);
}
