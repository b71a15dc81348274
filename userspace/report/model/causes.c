// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/causes.h"

#include <errno.h>
#include <stdlib.h>

/* A callee is a cause of its own if it has this part of its thread's time of one kind. */
#define LEAST_BRANCH 0.2

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

struct charge {
	struct charge_key key;
	double ns;
};

struct summary {
	const struct catalog *catalog;
	struct causes *causes;
	double *ns_by_link; /* all zero between uses */
	double least_branch_ns;
	bool failed;
};

static uint32_t depth_of(const struct catalog *catalog, const struct charge *charge)
{
	return charge->key.stack ? catalog_stack(catalog, charge->key.stack)->depth : 0;
}

/* The function that is @level frames from the root, or 0 beyond the leaf. */
static uint32_t function_at(const struct catalog *catalog, const struct charge *charge,
			    uint32_t level)
{
	uint32_t depth = depth_of(catalog, charge);

	return level < depth ?
		       catalog_stack(catalog, charge->key.stack)->functions[depth - 1 - level] :
		       0;
}

static int by_group(const struct charge *a, const struct charge *b)
{
	if (a->key.kind != b->key.kind)
		return ORDER(a->key.kind, b->key.kind);
	return ORDER(a->key.thread, b->key.thread) ?: ORDER(a->key.wait_kind, b->key.wait_kind);
}

static int by_group_and_path(const void *left, const void *right, void *catalog)
{
	const struct charge *a = left, *b = right;
	int order = by_group(a, b);

	for (uint32_t level = 0; !order && a->key.stack != b->key.stack; level++) {
		uint32_t of_a = function_at(catalog, a, level),
			 of_b = function_at(catalog, b, level);

		order = ORDER(of_a, of_b);
		if (!of_a)
			break;
	}
	return order;
}

static double sum_of(const struct charge *first, const struct charge *end)
{
	double ns = 0;

	while (first != end)
		ns += first++->ns;
	return ns;
}

/* Makes a cause of what is left of charges that share @level frames, and leaves nothing of them. */
static void take_rest(struct summary *summary, struct charge *first, struct charge *end,
		      uint32_t level)
{
	struct cause cause = {
		.kind = first->key.kind,
		.wait_kind = first->key.wait_kind,
		.thread = first->key.thread,
		.stack = level ? first->key.stack : 0,
		.first_frame = level ? depth_of(summary->catalog, first) - level : 0,
		.ns = sum_of(first, end) + 0.5,
		.link = first->key.link,
	};
	struct cause *place;

	if (!cause.ns)
		return;
	for (const struct charge *charge = first; charge != end; charge++) {
		summary->ns_by_link[charge->key.link] += charge->ns;
		if (summary->ns_by_link[charge->key.link] > summary->ns_by_link[cause.link])
			cause.link = charge->key.link;
	}
	for (struct charge *charge = first; charge != end; charge++)
		summary->ns_by_link[charge->key.link] = charge->ns = 0;
	place = array_push(summary->causes, MEM_REPORT);
	if (place)
		*place = cause;
	summary->failed |= !place;
}

/* The charges share @level frames from the root. */
static void split(struct summary *summary, struct charge *first, struct charge *end, uint32_t level)
{
	const struct catalog *catalog = summary->catalog;

	while (function_at(catalog, first, level) &&
	       function_at(catalog, first, level) == function_at(catalog, end - 1, level))
		level++;
	for (struct charge *branch = first, *next; branch != end; branch = next) {
		uint32_t function = function_at(catalog, branch, level);

		for (next = branch; next != end && function_at(catalog, next, level) == function;)
			next++;
		if (function && sum_of(branch, next) >= summary->least_branch_ns)
			split(summary, branch, next, level + 1);
	}
	take_rest(summary, first, end, level);
}

static int by_falling_time(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return ORDER(b->ns, a->ns) ?: ORDER(a->thread, b->thread);
}

int causes_of_trail(const struct trail *trail, const struct catalog *catalog, struct causes *causes)
{
	size_t count = trail->charged_ns.count;
	struct charge *charges = mem_calloc(MEM_REPORT, count + 1, sizeof(*charges));
	struct summary summary = { catalog, causes,
				   .ns_by_link = mem_calloc(MEM_REPORT, trail->links.count + 1,
							    sizeof(double)) };

	summary.failed = !charges || !summary.ns_by_link;
	for (size_t i = 0; i < count && !summary.failed; i++)
		charges[i] = (struct charge){ *(const struct charge_key *)intern_key(
						      &trail->charge_keys, i + 1),
					      trail->charged_ns.items[i] };
	if (!summary.failed)
		qsort_r(charges, count, sizeof(*charges), by_group_and_path, (void *)catalog);
	for (size_t first = 0, end; first < count && !summary.failed; first = end) {
		for (end = first; end < count && !by_group(&charges[first], &charges[end]);)
			end++;
		summary.least_branch_ns = LEAST_BRANCH * sum_of(charges + first, charges + end);
		split(&summary, charges + first, charges + end, 0);
	}
	if (causes->count)
		qsort(causes->items, causes->count, sizeof(struct cause), by_falling_time);
	mem_free(MEM_REPORT, summary.ns_by_link);
	mem_free(MEM_REPORT, charges);
	return summary.failed ? -ENOMEM : 0;
}
