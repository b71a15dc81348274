// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/idle.h"

#include <errno.h>

#include "base/macros.h"

/* Many long waits for one busy thread would each visit all of its events. */
#define MOST_STEPS 20000000
#define MOST_DEPTH 32
/* How close a request is to the start of the wait for its reply. */
#define REQUEST_LEAD_NS ((int64_t)(5 * NSEC_PER_MSEC))
#define SHARED_SITE UINT64_MAX

struct judge {
	struct history *history;
	const struct catalog *catalog;
	int64_t recorded_ns;
	struct map site_users; /* a stack -> the one tid that waits there, or SHARED_SITE */
	int64_t steps_left;
};

static struct wait_range waits_of(struct judge *judge, uint32_t tid, int64_t from_ns, int64_t to_ns)
{
	struct wait_range range = history_waits(judge->history, tid, from_ns, to_ns);

	judge->steps_left -= range.end - range.first;
	return judge->steps_left > 0 ? range : (struct wait_range){ 0 };
}

static uint32_t awaited_tid(const struct judge *judge, const struct wait *wait)
{
	return catalog_thread(judge->catalog, wait_awaited_thread(wait))->tid;
}

static void mark_waits_in_scopes(struct judge *judge)
{
	const struct wait_list *scopes = &judge->history->scopes;
	int64_t reached_ns = 0;

	for (size_t i = 0; i < scopes->count; i++) {
		const struct wait *scope = &scopes->items[i];
		struct wait_range inside;

		if (!i || scope[-1].tid != scope->tid)
			reached_ns = 0;
		inside = history_waits(judge->history, scope->tid, MAX(scope->start_ns, reached_ns),
				       scope->end_ns);
		reached_ns = MAX(reached_ns, scope->end_ns);
		for (struct wait *wait = inside.first; wait != inside.end; wait++)
			if (2 * time_in_common(wait->start_ns, wait->end_ns, scope->start_ns,
					       scope->end_ns) >=
			    wait_length(wait))
				wait->concern = wait->concern ?: CONCERN_IN_SCOPE;
	}
}

static int find_shared_sites(struct judge *judge)
{
	const struct wait_list *waits = &judge->history->waits;

	for (size_t i = 0; i < waits->count; i++) {
		const struct wait *wait = &waits->items[i];
		struct map_slot *user = map_insert(&judge->site_users, wait->stack);

		if (!user)
			return -ENOMEM;
		user->value = !user->value || user->value == wait->tid ? wait->tid : SHARED_SITE;
	}
	return 0;
}

/* Whether the thread woke @waker just as it began to wait for it. */
static bool follows_request(struct judge *judge, const struct wait *wait, uint32_t waker)
{
	struct wait_range around = waits_of(judge, waker, wait->start_ns - REQUEST_LEAD_NS,
					    wait->start_ns + REQUEST_LEAD_NS);

	for (const struct wait *other = around.first; other != around.end; other++)
		if (awaited_tid(judge, other) == wait->tid &&
		    wait_woken_at(other) >= wait->start_ns - REQUEST_LEAD_NS &&
		    wait_woken_at(other) <= wait->start_ns)
			return true;
	return false;
}

/* One of a pool, or a helper that had nothing to do until the end. */
static bool awaits_work(const struct judge *judge, const struct wait *wait)
{
	const struct catalog_thread *thread = catalog_thread(judge->catalog, wait->thread);

	return map_find(&judge->site_users, wait->stack)->value == SHARED_SITE ||
	       (thread->tid != thread->pid && wait_length(wait) > judge->recorded_ns / 5 * 4);
}

/* Running, or held up by the machine. */
static bool was_mostly_busy(struct judge *judge, uint32_t tid, int64_t from_ns, int64_t to_ns)
{
	struct sample_range samples = history_samples(judge->history, tid, from_ns, to_ns);
	struct wait_range waits = waits_of(judge, tid, from_ns, to_ns);
	double busy_ns = 0;

	judge->steps_left -= samples.end - samples.first;
	if (judge->steps_left <= 0)
		return false;
	for (const struct cpu_sample *sample = samples.first; sample != samples.end; sample++)
		busy_ns += sample->weight_ns;
	for (const struct wait *wait = waits.first; wait != waits.end; wait++)
		if (wait_kinds[wait->kind].is_own_cause)
			busy_ns += wait->sort == SORT_SHORT ?
					   MIN(wait->merged_ns, (to_ns - from_ns) / 4) :
					   time_in_common(wait->start_ns, wait->end_ns, from_ns,
							  to_ns);
	return 2 * busy_ns > to_ns - from_ns;
}

static bool awaits_busy_thread(struct judge *judge, const struct wait *wait)
{
	uint32_t waker = awaited_tid(judge, wait);

	if (!waker || !wait_kinds[wait->kind].can_await_reply || wait->sort != SORT_STALL ||
	    wait->is_remainder)
		return false;
	return (!awaits_work(judge, wait) || follows_request(judge, wait, waker)) &&
	       was_mostly_busy(judge, waker, wait->start_ns, wait_woken_at(wait));
}

/* A wait that only touches the span, as a server's wait for this very request does, is left. */
static void mark_waited_for(struct judge *judge, const struct wait *waiter, int64_t from_ns,
			    int64_t to_ns, int depth)
{
	uint32_t tid = awaited_tid(judge, waiter);
	struct wait_range ahead;

	from_ns = MAX(from_ns, waiter->start_ns);
	to_ns = MIN(to_ns, wait_woken_at(waiter));
	if (!tid || depth == MOST_DEPTH)
		return;
	ahead = waits_of(judge, tid, from_ns, to_ns);
	for (struct wait *wait = ahead.first; wait != ahead.end; wait++) {
		int64_t common =
			time_in_common(wait->start_ns, wait_woken_at(wait), from_ns, to_ns);

		if (!wait_is_idle(wait) ||
		    (common < wait_length(wait) / 2 && common < (to_ns - from_ns) / 4))
			continue;
		wait->concern = CONCERN_WAITED_FOR;
		mark_waited_for(judge, wait, from_ns, to_ns, depth + 1);
	}
}

int judge_idleness(struct history *history, const struct catalog *catalog, int64_t recorded_ns)
{
	struct judge judge = { history, catalog, recorded_ns, MAP_INIT(MEM_REPORT), MOST_STEPS };
	struct wait_list *waits = &history->waits;
	int err = find_shared_sites(&judge);

	for (size_t i = 0; i < waits->count; i++)
		if (!wait_kinds[waits->items[i].kind].can_be_idle)
			waits->items[i].concern = CONCERN_KIND;
	mark_waits_in_scopes(&judge);
	for (size_t i = 0; i < waits->count && !err; i++)
		if (wait_is_idle(&waits->items[i]) && awaits_busy_thread(&judge, &waits->items[i]))
			waits->items[i].concern = CONCERN_BUSY_WAKER;
	judge.steps_left = MOST_STEPS;
	for (size_t i = 0; i < waits->count; i++) {
		const struct wait *wait = &waits->items[i];

		if (!wait_is_idle(wait) && wait->concern != CONCERN_WAITED_FOR &&
		    !wait->is_remainder)
			mark_waited_for(&judge, wait, wait->start_ns, wait->end_ns, 0);
	}
	map_free(&judge.site_users);
	return err;
}
