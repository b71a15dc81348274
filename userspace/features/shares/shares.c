// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/shares/shares.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/map.h"

/* The allowance where the output has no limit. */
#define MOST_BYTES_PER_SECOND (1 << 20)
#define MOST_SAVED_BYTES (32 << 20)
/* In a repository: the part of its size that a flood can take over its age, and in one burst. */
#define STEADY_PART 4
#define BURST_PART 16
#define USUAL_AGE_NS (3600 * NSEC_PER_SEC)
/* What the thinned streams get together even when nothing is left, for totals and percentiles. */
#define LEAST_THINNED_BYTES 2560
#define MOST_DEBT_SECONDS 4

#define MAX_STREAMS 2048
/* Streams that the allowance cannot give this much are pooled by kind, but for the largest few. */
#define LEAST_STREAM_BYTES 256
#define NEVER_POOLED 16
#define MAX_HELD_EVENTS 16384
#define GUESSED_EVENT_BYTES 96
#define YOUNG_NS NSEC_PER_SEC
#define WARNING_INTERVAL_NS (600 * NSEC_PER_SEC)

/* A round is the time from one tick to the next. */
struct stream {
	const struct share_kind *kind;
	struct account account;
	ARRAY(struct weighted_event *) held;
	double event_bytes;	/* with its new constants, on average */
	uint64_t events, bytes; /* written in this round */
	bool is_active;		/* in this round */
	bool is_over;		/* it wanted more than its share in this round or the last */
	bool was_refused;	/* by shares_allow(), in this round */
};

struct shares {
	struct recorder *recorder;
	double bytes_per_second, most_saved;
	double balance; /* of the allowance; negative is debt */
	uint64_t settled_at_ns;
	struct map streams;	  /* owned */
	size_t nr_streams_before; /* in the last round */
	struct stream pools[NR_SHARE_KINDS];
	size_t nr_held;
	uint64_t random_state;
	uint64_t quiet_until_ns[NR_SHARE_KINDS];
};

static struct account make_account(uint32_t pid, bool of_children, const struct thread *thread)
{
	struct account account = { .pid = pid, .of_children = of_children };

	memcpy(account.name, thread->process_name, sizeof(account.name));
	return account;
}

struct account account_of_parent(const struct thread *thread)
{
	return make_account(thread->parent_pid, true, thread);
}

struct account account_of(const struct event *event)
{
	if (event->record->time_ns - event->thread->process_start_ns < YOUNG_NS)
		return account_of_parent(event->thread);
	return make_account(event->thread->pid, false, event->thread);
}

struct recorder *shares_recorder(const struct shares *shares)
{
	return shares->recorder;
}

static struct stream *pool_of(struct shares *shares, const struct share_kind *kind)
{
	struct stream *pool = &shares->pools[kind->id];

	pool->kind = kind;
	pool->is_over = true;
	pool->event_bytes = pool->event_bytes ?: GUESSED_EVENT_BYTES;
	return pool;
}

static struct stream *stream_of(struct shares *shares, const struct share_kind *kind,
				const struct account *account)
{
	uint64_t key = (uint64_t)account->pid << 32 | kind->id << 1 | account->of_children;
	struct stream *stream = map_get(&shares->streams, key);

	if (!stream && shares->streams.count < MAX_STREAMS) {
		stream = mem_alloc(MEM_RECORDER, sizeof(*stream));
		if (stream && map_put(&shares->streams, key, stream)) {
			mem_free(MEM_RECORDER, stream);
			stream = NULL;
		} else if (stream) {
			*stream = (struct stream){ kind, *account,
						   .event_bytes = GUESSED_EVENT_BYTES };
		}
	}
	if (!stream)
		return pool_of(shares, kind);
	stream->is_active = true;
	return stream;
}

/* Half of the allowance is kept for these, so that a quiet stream is whole beside a flood. */
static bool is_modest(const struct shares *shares, const struct stream *stream, double more_bytes)
{
	size_t nr_streams = MAX(shares->streams.count, shares->nr_streams_before) + 1;

	return stream->bytes + more_bytes <=
	       MAX(shares->bytes_per_second, LEAST_THINNED_BYTES) / 2 / nr_streams;
}

static void charge(struct shares *shares, struct stream *stream, uint64_t bytes)
{
	stream->events++;
	stream->bytes += bytes;
	shares->balance -= bytes;
}

/* The writer's own count covers a new stack or thread, which can be most of the cost. */
static void write_event(struct shares *shares, struct stream *stream,
			const struct weighted_event *event)
{
	struct jfr_writer *writer = recorder_writer(shares->recorder);
	uint64_t before = jfr_writer_bytes_taken(writer);

	stream->kind->write(writer, event);
	charge(shares, stream, MAX(jfr_writer_bytes_taken(writer), before) - before);
	recorder_count_thinned(shares->recorder, stream->kind->event, event->count - 1);
}

static void warn(struct shares *shares, const struct stream *stream)
{
	uint64_t now_ns = recorder_now(shares->recorder),
		 *quiet_until_ns = &shares->quiet_until_ns[stream->kind->id];
	const struct account *account = &stream->account;

	if (now_ns < *quiet_until_ns || stream->kind->is_detail ||
	    stream == &shares->pools[stream->kind->id])
		return;
	*quiet_until_ns = now_ns + WARNING_INTERVAL_NS;
	recorder_warn(
		shares->recorder,
		account->of_children ?
			"new processes such as %s, children of %u, make more %s than their share of the recording; %s" :
			"%s (%u) makes more %s than its share of the recording; %s",
		account->name, account->pid, stream->kind->plural,
		stream->kind->write ? "some now stand for several, and totals stay right" :
				      "the excess appear as " THINNED_NAME);
}

static void thin(struct shares *shares, struct stream *stream, size_t target)
{
	size_t before = stream->held.count;

	stream->held.count = thin_events(stream->held.items, before, MAX(target, 2),
					 stream->kind->chance, &shares->random_state);
	shares->nr_held -= before - stream->held.count;
	if (stream->held.count < before)
		warn(shares, stream);
}

/* Streams of half the average or more hold half of all events, so this frees a good part. */
static void make_room(struct shares *shares)
{
	size_t large = shares->nr_held / 2 / (shares->streams.count + NR_SHARE_KINDS);

	map_for_each(slot, &shares->streams)
	{
		struct stream *stream = slot->pointer;

		if (stream->held.count >= large)
			thin(shares, stream, stream->held.count / 4);
	}
	for (struct stream *pool = shares->pools; pool < shares->pools + NR_SHARE_KINDS; pool++)
		if (pool->held.count >= large)
			thin(shares, pool, pool->held.count / 4);
}

/* Takes over @event, which is NULL if it could not be copied. */
static bool hold(struct shares *shares, struct stream *stream, struct weighted_event *event)
{
	struct weighted_event **place = event ? array_push(&stream->held, MEM_RECORDER) : NULL;

	if (!place)
		return false;
	*place = event;
	shares->nr_held++;
	return true;
}

void shares_offer(struct shares *shares, const struct share_kind *kind,
		  const struct account *account, const struct weighted_event *event)
{
	struct stream *stream = stream_of(shares, kind, account);
	struct weighted_event *copy;

	if (!stream->is_over &&
	    (shares->balance > 0 || is_modest(shares, stream, stream->event_bytes))) {
		write_event(shares, stream, event);
		return;
	}
	copy = weighted_event_keep(event);
	if (!hold(shares, stream, copy)) {
		write_event(shares, stream, event);
		if (copy)
			weighted_event_free(copy);
	}
	if (shares->nr_held >= MAX_HELD_EVENTS)
		make_room(shares);
}

bool shares_allow(struct shares *shares, const struct share_kind *kind,
		  const struct account *account, size_t bytes)
{
	struct stream *stream = stream_of(shares, kind, account);

	if ((!stream->is_over && shares->balance > 0) || is_modest(shares, stream, bytes)) {
		charge(shares, stream, bytes);
		return true;
	}
	stream->is_over = stream->was_refused = true;
	recorder_count_thinned(shares->recorder, kind->event, 1);
	warn(shares, stream);
	return false;
}

static double wanted_bytes(const struct stream *stream)
{
	return stream->held.count * stream->event_bytes;
}

static int by_wanted_bytes(const void *left, const void *right)
{
	double a = wanted_bytes(*(void *const *)left), b = wanted_bytes(*(void *const *)right);

	return (a > b) - (a < b);
}

static void write_held(struct shares *shares, struct stream *stream, double bytes)
{
	stream->is_over = wanted_bytes(stream) > bytes;
	if (stream->is_over)
		thin(shares, stream, bytes / stream->event_bytes);
	for (size_t i = 0; i < stream->held.count; i++) {
		write_event(shares, stream, stream->held.items[i]);
		weighted_event_free(stream->held.items[i]);
	}
	shares->nr_held -= stream->held.count;
	array_free(&stream->held, MEM_RECORDER);
}

static void move_to_pool(struct shares *shares, struct stream *stream)
{
	struct stream *pool = pool_of(shares, stream->kind);

	if (array_reserve(&pool->held, pool->held.count + stream->held.count, MEM_RECORDER))
		return;
	for (size_t i = 0; i < stream->held.count; i++)
		pool->held.items[pool->held.count++] = stream->held.items[i];
	array_free(&stream->held, MEM_RECORDER);
	stream->is_over = true;
}

/* Lists the streams that hold events, those that want the least first. */
static size_t list_waiting(struct shares *shares, struct stream **waiting)
{
	size_t count = 0;

	map_for_each(slot, &shares->streams)
	{
		struct stream *stream = slot->pointer;

		if (stream->held.count)
			waiting[count++] = stream;
	}
	for (struct stream *pool = shares->pools; pool < shares->pools + NR_SHARE_KINDS; pool++)
		if (pool->held.count)
			waiting[count++] = pool;
	qsort(waiting, count, sizeof(*waiting), by_wanted_bytes);
	return count;
}

/* Each stream gets an equal part of what is left, and what it does not want goes to the rest. */
static void divide(struct shares *shares)
{
	struct stream *waiting[MAX_STREAMS + NR_SHARE_KINDS];
	double left = MAX(shares->balance, LEAST_THINNED_BYTES);
	size_t most_apart = MAX(left / LEAST_STREAM_BYTES, NEVER_POOLED);
	size_t count = list_waiting(shares, waiting);

	for (size_t i = 0; i + most_apart < count; i++)
		if (waiting[i] != &shares->pools[waiting[i]->kind->id])
			move_to_pool(shares, waiting[i]);
	count = list_waiting(shares, waiting);
	for (size_t i = 0; i < count; i++) {
		double share = left / (count - i);

		left -= MIN(share, wanted_bytes(waiting[i]));
		write_held(shares, waiting[i], share);
	}
}

static void begin_round(struct stream *stream)
{
	if (stream->events && stream->bytes)
		stream->event_bytes = (double)stream->bytes / stream->events;
	if (stream->kind && !stream->kind->write)
		stream->is_over = stream->was_refused;
	stream->events = stream->bytes = 0;
	stream->is_active = stream->was_refused = false;
}

static bool free_if_idle(struct map_slot *slot, void *unused)
{
	struct stream *stream = slot->pointer;

	(void)unused;
	if (stream->is_active) {
		begin_round(stream);
		return false;
	}
	mem_free(MEM_RECORDER, stream);
	return true;
}

void shares_settle(struct shares *shares)
{
	uint64_t now_ns = recorder_now(shares->recorder);
	double earned = shares->bytes_per_second * (now_ns - shares->settled_at_ns) / NSEC_PER_SEC;

	shares->settled_at_ns = now_ns;
	shares->balance = MAX(shares->balance, -MOST_DEBT_SECONDS * shares->bytes_per_second);
	shares->balance = MIN(shares->balance + earned, shares->most_saved);
	if (shares->nr_held)
		divide(shares);
}

static void tick(void *state)
{
	struct shares *shares = state;

	shares_settle(shares);
	shares->nr_streams_before = shares->streams.count;
	map_remove_if(&shares->streams, free_if_idle, NULL);
	for (size_t i = 0; i < NR_SHARE_KINDS; i++)
		begin_round(&shares->pools[i]);
}

static void before_dump(void *shares, bool last)
{
	(void)last;
	shares_settle(shares);
}

static void started(void *state)
{
	struct shares *shares = state;
	const struct recorder_output *output = recorder_output(shares->recorder);
	double seconds = (double)(output->max_age_ns ?: USUAL_AGE_NS) / NSEC_PER_SEC;

	shares->bytes_per_second = MOST_BYTES_PER_SECOND;
	shares->most_saved = MOST_SAVED_BYTES;
	if (output->max_size) {
		shares->bytes_per_second =
			MIN(output->max_size / seconds / STEADY_PART, MOST_BYTES_PER_SECOND);
		shares->most_saved = MIN(output->max_size / BURST_PART, MOST_SAVED_BYTES);
	}
	shares->balance = shares->most_saved;
	shares->settled_at_ns = recorder_now(shares->recorder);
}

/* Nothing is held by now: the last before_dump() wrote it, or no record was ever handled. */
static void destroy(void *state)
{
	struct shares *shares = state;

	map_for_each(slot, &shares->streams) mem_free(MEM_RECORDER, slot->pointer);
	map_free(&shares->streams);
	mem_free(MEM_RECORDER, shares);
}

int shares_install(struct recorder *recorder, struct shares **result, struct error *error)
{
	static const struct feature feature = {
		.started = started, .tick = tick, .before_dump = before_dump, .destroy = destroy
	};
	struct shares *shares = mem_calloc(MEM_RECORDER, 1, sizeof(*shares));

	if (shares)
		*shares = (struct shares){ .recorder = recorder,
					   .streams = MAP_INIT(MEM_RECORDER),
					   .random_state = hash_secret() };
	if (!shares || recorder_add_feature(recorder, &feature, shares))
		return refuse(error, "out of memory");
	*result = shares;
	return 0;
}
