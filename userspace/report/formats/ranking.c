// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/formats/ranking.h"

#include <errno.h>
#include <stdlib.h>

struct scoring {
	int64_t (*score)(const struct rank *rank);
};

static int compare_ranks(const void *left, const void *right, void *context)
{
	const struct scoring *scoring = context;
	const struct rank *a = left, *b = right;
	int64_t score_a = scoring->score(a), score_b = scoring->score(b);

	if (score_a != score_b)
		return score_a < score_b ? 1 : -1;
	return (a->place > b->place) - (a->place < b->place);
}

void ranking_sort(struct ranking *ranking, int64_t (*score)(const struct rank *rank))
{
	for (size_t i = 0; i < ranking->ranks.count; i++)
		ranking->ranks.items[i].place = i;
	if (ranking->ranks.count)
		qsort_r(ranking->ranks.items, ranking->ranks.count, sizeof(struct rank),
			compare_ranks, &(struct scoring){ score });
}

void ranking_free(struct ranking *ranking)
{
	array_free(&ranking->ranks, MEM_REPORT);
}

static int64_t by_weight(const struct rank *rank)
{
	return rank->amount.weight;
}

static int64_t by_count(const struct rank *rank)
{
	return rank->amount.count;
}

int64_t rank_total(const struct rank *rank)
{
	return rank->total;
}

/* While functions are added up, a rank's place is the last cell that counted toward its total. */
static void credit_functions(const struct profile *profile, enum view view, bool is_baseline,
			     struct rank *ranks, size_t *serial)
{
	for (size_t i = 0; i < profile_cell_count(profile); i++) {
		struct cell cell = profile_cell(profile, i);
		const struct catalog_stack *stack = catalog_stack(profile->catalog, cell.key.stack);
		struct rank *leaf =
			&ranks[catalog_ranked_function(profile->catalog, stack->functions[0]) - 1];

		if (cell.key.view != view)
			continue;
		if (is_baseline)
			leaf->baseline_weight += cell.amount.weight;
		else
			amount_add(&leaf->amount, &cell.amount);
		++*serial;
		for (uint32_t frame = 0; frame < stack->depth; frame++) {
			struct rank *rank =
				&ranks[catalog_ranked_function(profile->catalog,
							       stack->functions[frame]) -
				       1];

			if (rank->place == *serial) /* recursion */
				continue;
			rank->place = *serial;
			*(is_baseline ? &rank->baseline_total : &rank->total) += cell.amount.weight;
		}
	}
}

int rank_functions(const struct report *report, enum view view, struct ranking *ranking)
{
	uint32_t functions = intern_count(&report->profile->catalog->functions);
	size_t serial = 0, kept = 0;
	struct rank *ranks;

	for (uint32_t id = 1; id <= functions; id++) {
		struct rank *rank = array_push(&ranking->ranks, MEM_REPORT);

		if (!rank)
			return -ENOMEM;
		rank->function = id;
	}
	ranks = ranking->ranks.items;
	credit_functions(report->profile, view, false, ranks, &serial);
	if (report->baseline)
		credit_functions(report->baseline, view, true, ranks, &serial);
	for (size_t i = 0; i < functions; i++)
		if (ranks[i].place)
			ranks[kept++] = ranks[i];
	ranking->ranks.count = kept;
	ranking_sort(ranking, rank_total);
	ranking_sort(ranking, by_weight);
	return 0;
}

static struct rank *rank_of(struct ranking *ranking, struct map *places, struct cell_key key,
			    enum grouping grouping)
{
	/* A stack's id stays far below 2^31: the catalog holds 4 GiB of stacks at most. */
	uint64_t site = grouping == BY_STACK ? key.stack << 1 | key.open : 0;
	struct map_slot *place = map_insert(places, site << 32 | key.label);
	struct rank *rank;

	if (!place)
		return NULL;
	if (place->value)
		return &ranking->ranks.items[place->value - 1];
	rank = array_push(&ranking->ranks, MEM_REPORT);
	if (rank) {
		rank->key = key;
		place->value = ranking->ranks.count;
	}
	return rank;
}

static int credit_cells(const struct profile *profile, enum view view, bool is_baseline,
			enum grouping grouping, struct ranking *ranking, struct map *places)
{
	for (size_t i = 0; i < profile_cell_count(profile); i++) {
		struct cell cell = profile_cell(profile, i);
		struct rank *rank;

		if (cell.key.view != view)
			continue;
		rank = rank_of(ranking, places, cell.key, grouping);
		if (!rank)
			return -ENOMEM;
		if (is_baseline) {
			rank->baseline_weight += cell.amount.weight;
			continue;
		}
		amount_add(&rank->amount, &cell.amount);
		if (rank->key.thread != cell.key.thread)
			rank->key.thread = SEVERAL;
		if (rank->key.waker != cell.key.waker)
			rank->key.waker = SEVERAL;
	}
	return 0;
}

int rank_cells(const struct report *report, enum view view, enum grouping grouping,
	       struct ranking *ranking)
{
	struct map places = MAP_INIT(MEM_REPORT);
	int err = credit_cells(report->profile, view, false, grouping, ranking, &places);

	if (!err && report->baseline)
		err = credit_cells(report->baseline, view, true, grouping, ranking, &places);
	map_free(&places);
	ranking_sort(ranking, by_count);
	ranking_sort(ranking, by_weight);
	return err;
}

int rank_threads(const struct report *report, enum view view, struct ranking *ranking)
{
	map_for_each(slot, &report->profile->thread_weights[view])
	{
		struct rank *rank = array_push(&ranking->ranks, MEM_REPORT);

		if (!rank)
			return -ENOMEM;
		rank->key.thread = slot->key;
		rank->amount.weight = slot->value;
	}
	ranking_sort(ranking, by_weight);
	return 0;
}

struct name_tally {
	enum ranking_unit unit;
	struct ranking *ranking;
	struct map places, members; /* name -> 1 + its index; and its place << 32 | pid or tid */
};

static int credit_name(struct name_tally *tally, const struct catalog *catalog, uint32_t id,
		       uint64_t weight, bool is_baseline)
{
	const struct catalog_thread *thread = catalog_thread(catalog, id);
	bool by_thread = tally->unit == RANK_BY_THREAD;
	struct cell_key key = { .thread = id,
				.label = by_thread ? thread->name : thread->process_name };
	struct rank *rank = rank_of(tally->ranking, &tally->places, key, BY_LABEL);
	struct map_slot *member =
		map_insert(&tally->members,
			   (uint64_t)key.label << 32 | (by_thread ? thread->tid : thread->pid));

	if (!rank || !member)
		return -ENOMEM;
	*(is_baseline ? &rank->baseline_weight : &rank->amount.weight) += weight;
	rank->amount.count += !is_baseline && !member->value++;
	return 0;
}

static int credit_names(struct name_tally *tally, const struct report *report,
			const struct profile *profile, enum view view)
{
	const struct wait_totals *waits = &profile->wait_totals;
	bool is_baseline = profile != report->profile;
	int err = 0;

	for (size_t i = 0; view == VIEW_STALLS && i < waits->sums.count && !err; i++) {
		const struct wait_site *site = intern_key(&waits->sites, i + 1);

		if (!site->is_short && (report->shows_idle || !site->is_idle))
			err = credit_name(tally, profile->catalog, site->thread,
					  waits->sums.items[i].ns, is_baseline);
	}
	map_for_each(slot, &profile->thread_weights[view])
	{
		if (view != VIEW_STALLS && !err)
			err = credit_name(tally, profile->catalog, slot->key, slot->value,
					  is_baseline);
	}
	return err;
}

int rank_names(const struct report *report, enum view view, enum ranking_unit unit,
	       struct ranking *ranking)
{
	struct name_tally tally = { unit, ranking, MAP_INIT(MEM_REPORT), MAP_INIT(MEM_REPORT) };
	int err = credit_names(&tally, report, report->profile, view);

	if (!err && report->baseline)
		err = credit_names(&tally, report, report->baseline, view);
	map_free(&tally.places);
	map_free(&tally.members);
	ranking_sort(ranking, by_weight);
	return err;
}

uint64_t shown_total(const struct report *report, const struct profile *profile, enum view view)
{
	uint64_t idle_ns = view == VIEW_STALLS ? profile->wait_totals.stalls[true].ns : 0;

	return profile->totals[view].weight - (report->shows_idle ? 0 : idle_ns);
}
