// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/wait_totals.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void wait_totals_init(struct wait_totals *totals)
{
	*totals = (struct wait_totals){ .sites = INTERN_INIT(MEM_REPORT) };
}

void wait_totals_free(struct wait_totals *totals)
{
	intern_free(&totals->sites);
	array_free(&totals->sums, MEM_REPORT);
}

static void add_sum(struct wait_sum *sum, const struct wait_sum *more)
{
	sum->count += more->count;
	sum->ns += more->ns;
	sum->runnable_ns += more->runnable_ns;
	sum->longest_ns = MAX(sum->longest_ns, more->longest_ns);
}

uint32_t wait_totals_site(struct wait_totals *totals, const struct wait *wait)
{
	struct wait_site site = {
		.lock = wait->lock,
		.thread = wait->thread,
		.stack = wait->stack,
		.label = wait->label,
		.ender = wait->holder ?: wait->waker,
		.ender_stack = !wait->holder || wait->holder == wait->waker ? wait->waker_stack : 0,
		.kind = wait->kind,
		.is_ongoing = wait->is_ongoing,
		.is_idle = wait_is_idle(wait),
		.is_short = wait->sort == SORT_SHORT,
	};
	bool is_new = false;
	uint32_t id;

	/* A lock whose holder is unknown was not held by the sender of a signal. */
	if (wait->kind == WAIT_LOCK && !wait->holder)
		site.ender = site.ender_stack = 0;
	id = intern_add(&totals->sites, &site, sizeof(site), &is_new);
	return is_new && !array_push(&totals->sums, MEM_REPORT) ? 0 : id;
}

void wait_totals_add(struct wait_totals *totals, uint32_t id, const struct wait_sum *sum)
{
	const struct wait_site *site = intern_key(&totals->sites, id);

	add_sum(&totals->sums.items[id - 1], sum);
	add_sum(&(site->is_short ? totals->short_waits : totals->stalls)[site->is_idle], sum);
}

/* A site on its way into a group. */
struct member {
	uint64_t group[2];
	struct wait_site site;
	struct wait_sum sum;
};

/* Returns false for a site that belongs to no group. */
static bool find_group(const struct catalog *catalog, enum wait_grouping grouping,
		       struct member *member)
{
	const struct wait_site *site = &member->site;

	switch (grouping) {
	case WAITS_BY_STACK:
		member->group[0] = (uint64_t)site->stack << 1 | site->is_ongoing;
		member->group[1] = (uint64_t)site->label << 2 | site->is_short << 1 | site->is_idle;
		return true;
	case WAITS_BY_KIND:
		member->group[0] = site->label;
		return true;
	case WAITS_BY_THREAD:
		member->group[0] = site->thread;
		return true;
	case WAITS_BY_LOCK:
		member->group[0] = site->lock;
		member->group[1] =
			site->lock ? catalog_thread(catalog, site->thread)->pid : site->stack;
		return site->kind == WAIT_LOCK;
	default:
		member->group[0] = site->ender;
		return site->ender;
	}
}

static int by_group(const struct member *a, const struct member *b)
{
	return ORDER(a->group[0], b->group[0]) ?: ORDER(a->group[1], b->group[1]);
}

static int by_group_and_thread(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return by_group(a, b) ?: ORDER(a->site.thread, b->site.thread);
}

/* Within an ender, the heaviest that has its stack comes first. */
static int by_ender(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	if (a->site.ender != b->site.ender)
		return ORDER(a->site.ender, b->site.ender);
	return ORDER(!a->site.ender_stack, !b->site.ender_stack) ?: ORDER(b->sum.ns, a->sum.ns);
}

static void find_chief_ender(struct member *members, size_t count, struct wait_group *group)
{
	qsort(members, count, sizeof(*members), by_ender);
	group->site.ender = group->site.ender_stack = 0;
	for (size_t first = 0, end; first < count; first = end) {
		const struct wait_site *site = &members[first].site;
		uint64_t ns = 0;

		for (end = first; end < count && members[end].site.ender == site->ender; end++)
			ns += members[end].sum.ns;
		if (!site->ender || (group->nr_enders++ && ns <= group->ender_ns))
			continue;
		group->ender_ns = ns;
		group->site.ender = site->ender;
		group->site.ender_stack = site->ender_stack;
	}
}

static void sum_up(struct member *members, size_t count, struct wait_group *group)
{
	const struct member *heaviest = members;

	for (size_t i = 0; i < count; i++) {
		add_sum(&group->sum, &members[i].sum);
		group->has_short_waits |= members[i].site.is_short;
		group->nr_threads += !i || members[i].site.thread != members[i - 1].site.thread;
		if (members[i].sum.ns > heaviest->sum.ns)
			heaviest = &members[i];
	}
	group->site = heaviest->site;
	find_chief_ender(members, count, group);
}

static int by_falling_time(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;

	if (a->sum.ns != b->sum.ns)
		return ORDER(b->sum.ns, a->sum.ns);
	return ORDER(a->site.stack, b->site.stack) ?: ORDER(a->site.thread, b->site.thread);
}

bool is_short_trouble(const struct wait_site *site)
{
	return site->is_short && !wait_kinds[site->kind].can_be_idle;
}

int group_waits(const struct wait_totals *totals, const struct catalog *catalog,
		enum wait_grouping grouping, struct wait_selection selection,
		struct wait_groups *groups)
{
	struct member *members = mem_calloc(MEM_REPORT, totals->sums.count + 1, sizeof(*members));
	size_t count = 0;
	int err = 0;

	if (!members)
		return -ENOMEM;
	for (size_t i = 0; i < totals->sums.count; i++) {
		const struct wait_site *site = intern_key(&totals->sites, i + 1);

		members[count] = (struct member){ .site = *site, .sum = totals->sums.items[i] };
		if ((members[count].sum.count || members[count].sum.ns) &&
		    site->is_short == selection.short_waits &&
		    (selection.with_idle || !site->is_idle))
			count += find_group(catalog, grouping, &members[count]);
		else if (selection.with_short_trouble && is_short_trouble(site) &&
			 members[count].sum.ns)
			count += find_group(catalog, grouping, &members[count]);
	}
	qsort(members, count, sizeof(*members), by_group_and_thread);
	for (size_t first = 0, end; first < count && !err; first = end) {
		struct wait_group *group = array_push(&groups->rows, MEM_REPORT);

		for (end = first; end < count && !by_group(&members[first], &members[end]);)
			end++;
		if (group)
			sum_up(members + first, end - first, group);
		else
			err = -ENOMEM;
	}
	mem_free(MEM_REPORT, members);
	if (groups->rows.count)
		qsort(groups->rows.items, groups->rows.count, sizeof(struct wait_group),
		      by_falling_time);
	return err;
}

void wait_groups_free(struct wait_groups *groups)
{
	array_free(&groups->rows, MEM_REPORT);
}

uint64_t short_trouble_ns(const struct wait_totals *totals)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < totals->sums.count; i++)
		if (is_short_trouble(intern_key(&totals->sites, i + 1)))
			ns += totals->sums.items[i].ns;
	return ns;
}

static int by_falling_length(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return ORDER(wait_length(b), wait_length(a)) ?: ORDER(a->start_ns, b->start_ns);
}

int list_longest_stalls(const struct history *history, bool with_idle, size_t most,
			struct wait_list *longest)
{
	for (size_t i = 0; i < history->waits.count; i++) {
		const struct wait *wait = &history->waits.items[i];
		struct wait *copy;

		if (!wait->is_wanted || wait->sort != SORT_STALL || wait->is_remainder ||
		    (wait_is_idle(wait) && !with_idle))
			continue;
		copy = array_push(longest, MEM_REPORT);
		if (!copy)
			return -ENOMEM;
		*copy = *wait;
	}
	if (longest->count)
		qsort(longest->items, longest->count, sizeof(struct wait), by_falling_length);
	longest->count = MIN(longest->count, most);
	return 0;
}
