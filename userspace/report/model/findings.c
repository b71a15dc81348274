// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/findings.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "report/model/series.h"

/* Each has a bit in a word. Scopes may not crowd out the waits of threads that have none. */
#define MOST_CANDIDATES 64
#define MOST_SCOPES 24
/* Short waits are a finding where together they outweigh every single stall by this much. */
#define SERIES_FACTOR 2
#define LEAST_SERIES_NS ((int64_t)(100 * NSEC_PER_MSEC))
#define BIT(index) ((uint64_t)1 << (index))

struct candidate {
	const struct wait *subject;
	struct finding finding;
	uint64_t linked_by; /* the candidates on whose trails it lies */
};

struct contest {
	const struct profile *profile;
	const struct question *question;
	int64_t at_span_ns;
	bool takes_idle;
	struct candidate candidates[MOST_CANDIDATES]; /* longest first */
	size_t count;
	struct wait series[MOST_SERIES];
};

static bool is_asked_for(const struct contest *contest, const struct wait *wait)
{
	const struct question *question = contest->question;
	const char *name = catalog_string(contest->profile->catalog, wait->label);

	if (!wait->is_wanted || wait->is_remainder || wait->sort == SORT_SHORT ||
	    !wait_length(wait))
		return false;
	if (question->at_ns && (wait->start_ns >= question->at_ns + contest->at_span_ns ||
				wait->end_ns < question->at_ns))
		return false;
	if (question->scope)
		return wait->sort == SORT_SCOPE &&
		       (!strcmp(question->scope, name) || !fnmatch(question->scope, name, 0));
	return contest->takes_idle || (!wait_is_idle(wait) && wait->concern != CONCERN_WAITED_FOR);
}

static void enter(struct contest *contest, const struct wait_list *list, size_t most)
{
	struct candidate *candidates = contest->candidates;

	for (size_t i = 0; i < list->count; i++) {
		const struct wait *wait = &list->items[i];
		size_t place = contest->count;

		while (place && wait_length(candidates[place - 1].subject) < wait_length(wait))
			place--;
		if (place == most || !is_asked_for(contest, wait))
			continue;
		contest->count = MIN(contest->count + 1, most);
		memmove(candidates + place + 1, candidates + place,
			(contest->count - 1 - place) * sizeof(*candidates));
		candidates[place] = (struct candidate){ .subject = wait };
	}
}

/* A scope's short waits are among its causes already. */
static int enter_series(struct contest *contest)
{
	int64_t least_ns = LEAST_SERIES_NS;
	int count;

	for (size_t i = 0; i < contest->count; i++) {
		if (contest->candidates[i].subject->sort == SORT_SCOPE)
			return 0;
		least_ns =
			MAX(least_ns, SERIES_FACTOR * wait_length(contest->candidates[i].subject));
	}
	count = find_series(&contest->profile->history, least_ns, contest->series);
	if (count > 0)
		enter(contest, &(struct wait_list){ contest->series, .count = count },
		      MOST_CANDIDATES);
	return MIN(count, 0);
}

static int choose_candidates(struct contest *contest)
{
	const struct history *history = &contest->profile->history;
	/* A time of day is often given to the second. */
	const int64_t at_spans[] = { 1, NSEC_PER_SEC };

	for (int idle = 0; idle < (contest->question->may_be_idle ? 2 : 1); idle++) {
		for (size_t i = 0; i < ARRAY_SIZE(at_spans) && !contest->count; i++) {
			contest->takes_idle = idle;
			contest->at_span_ns = at_spans[i];
			enter(contest, &history->scopes, MOST_SCOPES);
			enter(contest, &history->waits, MOST_CANDIDATES);
		}
		if (!idle && !contest->question->at_ns && !contest->question->scope &&
		    enter_series(contest))
			return -ENOMEM;
	}
	return 0;
}

static bool is_within_scope(const struct wait *inner, const struct wait *scope)
{
	return scope->sort == SORT_SCOPE && inner->tid == scope->tid &&
	       inner->start_ns >= scope->start_ns && inner->end_ns <= scope->end_ns;
}

/* A wait that mostly lies elsewhere is still a finding of its own. */
static void mark_links(struct contest *contest, size_t owner, const struct trail *trail)
{
	for (size_t i = 0; i < contest->count; i++) {
		struct candidate *other = &contest->candidates[i];
		int64_t common_ns = 0;

		for (size_t link = 0; link < trail->links.count; link++)
			if (trail->links.items[link].wait == other->subject)
				common_ns = MIN(common_ns + trail->links.items[link].common_ns,
						wait_length(other->subject));
		if (i != owner &&
		    (common_ns > wait_length(other->subject) / 2 ||
		     is_within_scope(other->subject, contest->candidates[owner].subject)))
			other->linked_by |= BIT(owner);
	}
}

static int copy_chain(struct finding *finding, const struct trail *trail)
{
	uint32_t last = finding->causes.count ? finding->causes.items[0].link : 0;
	size_t length = 0;

	for (uint32_t link = last; link; link = trail->links.items[link - 1].parent)
		length++;
	if (array_reserve(&finding->chain, length, MEM_REPORT))
		return -ENOMEM;
	finding->chain.count = length;
	for (uint32_t link = last; link; link = trail->links.items[link - 1].parent)
		finding->chain.items[--length] = *trail->links.items[link - 1].wait;
	return 0;
}

/* Free @trail either way. */
static int follow(struct finding *finding, struct trail *trail, const struct profile *profile,
		  const struct wait *subject)
{
	int err = trail_follow(trail, profile, subject);

	finding->subject = *subject;
	if (!err)
		err = causes_of_trail(trail, profile->catalog, &finding->causes);
	if (!err)
		err = copy_chain(finding, trail);
	for (size_t i = 0; i < finding->causes.count; i++)
		if (finding->causes.items[i].kind == CAUSE_UNKNOWN)
			finding->unexplained_ns += finding->causes.items[i].ns;
	return err;
}

int finding_make(struct finding *finding, const struct profile *profile, const struct wait *subject)
{
	struct trail trail;
	int err = follow(finding, &trail, profile, subject);

	trail_free(&trail);
	return err;
}

static int investigate(struct contest *contest, size_t index)
{
	struct candidate *candidate = &contest->candidates[index];
	struct trail trail;
	int err = follow(&candidate->finding, &trail, contest->profile, candidate->subject);

	mark_links(contest, index, &trail);
	trail_free(&trail);
	return err;
}

/* Those that no finding links. Where candidates link each other, the longest wins. */
static uint64_t find_winners(const struct contest *contest)
{
	uint64_t open = contest->count == MOST_CANDIDATES ? UINT64_MAX : BIT(contest->count) - 1;
	uint64_t winners = 0;

	while (open) {
		size_t next = __builtin_ctzll(open);

		for (size_t i = contest->count; i--;)
			if ((open & BIT(i)) && !(contest->candidates[i].linked_by & open))
				next = i;
		open &= ~BIT(next);
		if (!(contest->candidates[next].linked_by & winners))
			winners |= BIT(next);
	}
	return winners;
}

static bool is_like(const struct finding *a, const struct finding *b)
{
	const struct cause *of_a = a->causes.items, *of_b = b->causes.items;

	if (a->subject.stack != b->subject.stack || a->subject.label != b->subject.label ||
	    !a->causes.count || !b->causes.count || finding_is_deadlock(a))
		return false;
	return of_a->kind == of_b->kind && of_a->stack == of_b->stack;
}

static int publish(struct findings *findings, struct candidate *candidate)
{
	struct finding *finding = array_push(&findings->list, MEM_REPORT);

	if (!finding)
		return -ENOMEM;
	*finding = candidate->finding;
	candidate->finding = (struct finding){ 0 };
	while (&findings->list.items[finding->like] != finding &&
	       !is_like(&findings->list.items[finding->like], finding))
		finding->like++;
	return 0;
}

void finding_free(struct finding *finding)
{
	array_free(&finding->causes, MEM_REPORT);
	array_free(&finding->chain, MEM_REPORT);
}

int findings_make(struct findings *findings, const struct profile *profile,
		  const struct question *question)
{
	struct contest contest = { .profile = profile, .question = question };
	uint64_t winners;
	int err = choose_candidates(&contest);

	for (size_t i = 0; i < contest.count && !err; i++)
		err = investigate(&contest, i);
	winners = find_winners(&contest);
	for (int deadlocks = 1; deadlocks >= 0; deadlocks--) {
		for (size_t i = 0; i < contest.count && !err; i++) {
			if (!(winners & BIT(i)) || findings->list.count == MOST_FINDINGS ||
			    finding_is_deadlock(&contest.candidates[i].finding) != deadlocks)
				continue;
			winners &= ~BIT(i);
			err = publish(findings, &contest.candidates[i]);
		}
	}
	for (size_t i = 0; i < contest.count; i++)
		finding_free(&contest.candidates[i].finding);
	return err;
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->list.count; i++)
		finding_free(&findings->list.items[i]);
	array_free(&findings->list, MEM_REPORT);
}
