// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/overlap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

void overlaps_init(struct overlaps *overlaps)
{
	*overlaps = (struct overlaps){ .checksums = MAP_INIT(MEM_REPORT),
				       .events = MAP_INIT(MEM_REPORT) };
}

void overlaps_free(struct overlaps *overlaps)
{
	array_free(&overlaps->spans, MEM_REPORT);
	map_free(&overlaps->checksums);
	map_free(&overlaps->events);
}

static struct chunk_span span_of(const struct jfr_parsed_chunk *chunk)
{
	return (struct chunk_span){ .origin_ns = chunk->tick_origin_ns,
				    .start_ns = chunk->start_ns,
				    .end_ns = chunk->start_ns + chunk->duration_ns,
				    .size = chunk->size };
}

int overlaps_add(struct overlaps *overlaps, const struct jfr_parsed_chunk *chunk)
{
	struct chunk_span *span = array_push(&overlaps->spans, MEM_REPORT);

	if (!span)
		return -ENOMEM;
	*span = span_of(chunk);
	return 0;
}

#define ORDER(first, second) (((first) > (second)) - ((first) < (second)))

static int by_start(const void *a, const void *b)
{
	const struct chunk_span *first = a, *second = b;

	return ORDER(first->start_ns, second->start_ns)	    ?:
		       ORDER(first->end_ns, second->end_ns) ?:
							      ORDER(first->size, second->size);
}

static int by_clock(const void *a, const void *b)
{
	const struct chunk_span *first = a, *second = b;

	return ORDER(first->origin_ns, second->origin_ns) ?: by_start(a, b);
}

static int64_t covered_time(struct chunk_span *spans, size_t count)
{
	int64_t covered_ns = 0, reached_ns = 0;

	qsort(spans, count, sizeof(*spans), by_start);
	for (size_t i = 0; i < count; i++) {
		covered_ns += MAX(spans[i].end_ns - MAX(spans[i].start_ns, reached_ns), 0);
		reached_ns = MAX(reached_ns, spans[i].end_ns);
	}
	return covered_ns;
}

int64_t overlaps_settle(struct overlaps *overlaps)
{
	struct chunk_span *spans = overlaps->spans.items, *longest = NULL;
	size_t count = overlaps->spans.count, kept = 0;
	int64_t covered_ns;

	if (!count)
		return 0;
	covered_ns = covered_time(spans, count);
	qsort(spans, count, sizeof(*spans), by_clock);
	for (size_t i = 0; i < count; i++) {
		struct chunk_span *span = &spans[kept];

		if (kept && !by_clock(span - 1, &spans[i])) {
			span[-1].has_twin = true;
			continue;
		}
		*span = spans[i];
		kept++;
		if (longest && longest->origin_ns != span->origin_ns)
			longest = NULL;
		if (longest && span->start_ns < longest->end_ns)
			span->is_contested = longest->is_contested = true;
		if (!longest || span->end_ns > longest->end_ns)
			longest = span;
	}
	overlaps->spans.count = kept;
	return covered_ns;
}

struct comparison {
	struct overlaps *overlaps;
	struct map counts; /* in this chunk */
	uint64_t checksum, repeated;
};

static int add_to_checksum(void *context, uint64_t hash)
{
	struct comparison *comparison = context;

	comparison->checksum = hash_u64(comparison->checksum ^ hash);
	return false;
}

static int omit_any(void *context, uint64_t hash)
{
	(void)hash;
	((struct comparison *)context)->repeated++;
	return true;
}

/* A late sample is written once for each of its periods, so equal events are counted. */
static int omit_known(void *context, uint64_t hash)
{
	struct comparison *comparison = context;
	struct map_slot *here = map_insert(&comparison->counts, hash);
	struct map_slot *before = map_insert(&comparison->overlaps->events, hash);

	if (!here || !before)
		return -ENOMEM;
	if (++here->value <= before->value)
		return omit_any(context, hash);
	before->value++;
	return false;
}

/* Most shared chunks are whole copies, and cost no memory for each event. */
static int omit_if_copy(struct comparison *comparison, struct jfr_parser *parser)
{
	int err = jfr_parser_omit(parser, add_to_checksum, comparison);
	struct map_slot *seen;

	if (err)
		return err;
	seen = map_insert(&comparison->overlaps->checksums, comparison->checksum);
	if (!seen)
		return -ENOMEM;
	return seen->value++ ? jfr_parser_omit(parser, omit_any, comparison) : 0;
}

int overlaps_omit_repeats(struct overlaps *overlaps, struct jfr_parser *parser,
			  const struct jfr_parsed_chunk *chunk, uint64_t *repeated)
{
	struct comparison comparison = { overlaps, MAP_INIT(MEM_REPORT), chunk->start_ns, 0 };
	struct chunk_span wanted = span_of(chunk);
	const struct chunk_span *span =
		overlaps->spans.count ? bsearch(&wanted, overlaps->spans.items,
						overlaps->spans.count, sizeof(wanted), by_clock) :
					NULL;
	int err = 0;

	/* Skimming did not see a chunk that turned out damaged and was shortened. */
	if (!span || span->is_contested)
		err = jfr_parser_omit(parser, omit_known, &comparison);
	else if (span->has_twin)
		err = omit_if_copy(&comparison, parser);
	map_free(&comparison.counts);
	*repeated += comparison.repeated;
	return err;
}
