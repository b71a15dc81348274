// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "base/map.h"
#include "features/waits/ledger.h"
#include "features/waits/waits.h"

struct thread_ledgers {
	struct ledger lanes[JFRPROF_WAIT_LANES];
};

struct stalls {
	struct shares *shares;
	struct map ledgers; /* by thread id; owned */
};

const char *wait_kind_name(enum jfrprof_wait_kind kind)
{
	static const char *const names[] = {
		[JFRPROF_WAIT_CPU] = JFR_WAIT_CPU,
		[JFRPROF_WAIT_QUOTA] = JFR_WAIT_QUOTA,
		[JFRPROF_WAIT_LOCK] = JFR_WAIT_LOCK,
		[JFRPROF_WAIT_CONDITION] = JFR_WAIT_CONDITION,
		[JFRPROF_WAIT_IO] = JFR_WAIT_IO,
		[JFRPROF_WAIT_SOCKET] = JFR_WAIT_SOCKET,
		[JFRPROF_WAIT_POLL] = JFR_WAIT_POLL,
		[JFRPROF_WAIT_SLEEP] = JFR_WAIT_SLEEP,
		[JFRPROF_WAIT_CHILD] = JFR_WAIT_CHILD,
		[JFRPROF_WAIT_STOPPED] = JFR_WAIT_STOPPED,
		[JFRPROF_WAIT_KERNEL] = JFR_WAIT_KERNEL,
		[JFRPROF_WAIT_OTHER] = JFR_WAIT_OTHER,
		[JFRPROF_WAIT_INTERPRETER] = JFR_WAIT_GIL,
	};

	return kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}

const char *stall_state_name(enum jfrprof_stall_state state)
{
	switch (state) {
	case JFRPROF_STALL_RUNNABLE:
		return JFR_STALL_CPU;
	case JFRPROF_STALL_IO:
		return JFR_STALL_IO;
	case JFRPROF_STALL_UNINTERRUPTIBLE:
		return JFR_STALL_SLEEPING " uninterruptibly";
	case JFRPROF_STALL_STOPPED:
		return "stopped";
	default:
		return JFR_STALL_SLEEPING;
	}
}

#define WAIT_FIELDS(wait)                                                                         \
	.time = wait->time, .duration = wait->size, .thread = wait->thread, .stack = wait->stack, \
	.runnable = wait->stall.runnable_ns, .waker = wait->waker, .kind = wait->stall.kind,      \
	.lock = wait->stall.lock, .holder = wait->holder, .merged_span = wait->stall.span_ns,     \
	.merged_lag = wait->stall.lag_ns, .signalled = wait->stall.is_signalled,                  \
	.remainder = wait->stall.is_remainder

static void write_stall_as(struct jfr_writer *writer, const struct weighted_event *stall,
			   bool ongoing)
{
	jfr_write(writer, stall, WAIT_FIELDS(stall), .state = stall->stall.state,
		  .ongoing = ongoing, .merged_count = stall->count - 1,
		  .merged_duration = stall->total - stall->size);
}

static void write_ended_stall(struct jfr_writer *writer, const struct weighted_event *stall)
{
	write_stall_as(writer, stall, false);
}

static void write_short_wait(struct jfr_writer *writer, const struct weighted_event *sample)
{
	jfr_write(writer, short_wait, WAIT_FIELDS(sample), .weight = sample->total);
}

static const struct share_kind stall_kind = {
	.id = SHARE_STALLS, .event = "jfrprof.Stall", .plural = "stalls", .write = write_ended_stall
};

static const struct share_kind short_wait_kind = { .id = SHARE_SHORT_WAITS,
						   .event = "jfrprof.ShortWait",
						   .plural = "short waits",
						   .chance = CHANCE_BY_TOTAL,
						   .is_detail = true,
						   .write = write_short_wait };

static void offer(struct stalls *stalls, const struct event *event, enum jfrprof_wait_lane_id lane,
		  const struct weighted_event *wait)
{
	struct account account = account_of(event);

	if (wait->total)
		shares_offer(stalls->shares,
			     lane == JFRPROF_LANE_SHORT ? &short_wait_kind : &stall_kind, &account,
			     wait);
}

/* NULL when out of memory. */
static struct thread_ledgers *ledgers_of(struct stalls *stalls, const struct thread *thread)
{
	struct thread_ledgers *ledgers = map_get(&stalls->ledgers, thread->id);

	if (ledgers)
		return ledgers;
	ledgers = mem_calloc(MEM_THREADS, 1, sizeof(*ledgers));
	if (ledgers && !map_put(&stalls->ledgers, thread->id, ledgers))
		return ledgers;
	mem_free(MEM_THREADS, ledgers);
	return NULL;
}

/* The caller releases the waker and the holder. */
static struct weighted_event describe(struct jfr_writer *writer, const struct event *event,
				      const struct jfrprof_stall_record *record)
{
	struct weighted_event wait = {
		.time = record->start_ns,
		.size = record->duration_ns,
		.count = 1,
		.total = MAX(record->weight_ns, record->duration_ns),
		.label = hash_combine(hash_combine((uintptr_t)event->stack, record->state),
				      record->kind),
		.thread = event->thread->constant,
		.stack = event->stack,
		.stall = { stall_state_name(record->state), wait_kind_name(record->kind),
			   record->runnable_ns, record->lock_address,
			   .is_signalled = record->flags & JFRPROF_STALL_SIGNALLED },
	};

	if (record->flags & JFRPROF_STALL_HAS_WAKER)
		wait.waker = jfr_thread_get(writer, record->waker_tid, record->waker_name,
					    record->waker_pid, record->waker_process_name);
	if (record->holder_tid)
		wait.holder = jfr_thread_get(
			writer, record->holder_tid, record->holder_name, record->holder_pid,
			record->holder_pid == event->thread->pid ? event->thread->process_name :
								   record->waker_process_name);
	return wait;
}

static void handle_wait(void *state, const struct event *event)
{
	struct stalls *stalls = state;
	struct jfr_writer *writer = recorder_writer(shares_recorder(stalls->shares));
	struct jfrprof_stall_record record = { 0 };
	struct thread_ledgers *ledgers;
	struct weighted_event wait;

	/* A record may end at its released size. */
	memcpy(&record, event->record, MIN(event->record->body, sizeof(record)));
	wait = describe(writer, event, &record);
	/* Ongoing ones come only with a dump, which is to show every blocked thread. */
	if (record.flags & JFRPROF_STALL_ONGOING) {
		write_stall_as(writer, &wait, true);
	} else {
		ledgers = record.weight_ns ? ledgers_of(stalls, event->thread) : NULL;
		if (ledgers)
			ledger_weigh(&ledgers->lanes[record.lane], &record, &wait);
		offer(stalls, event, record.lane, &wait);
	}
	jfr_release(wait.waker);
	jfr_release(wait.holder);
}

static void handle_totals(void *state, const struct event *event)
{
	struct stalls *stalls = state;
	struct thread_ledgers *ledgers = ledgers_of(stalls, event->thread);
	uint64_t threshold_ns = waits_settings(stalls->shares)->event[JFR_STALL].threshold_ns;
	struct weighted_event rest;

	for (int lane = 0; ledgers && lane < JFRPROF_WAIT_LANES; lane++) {
		if (!ledger_settle(&ledgers->lanes[lane], (const void *)event->record, lane,
				   lane == JFRPROF_LANE_SHORT ? 0 : threshold_ns, &rest))
			continue;
		rest.thread = event->thread->constant;
		offer(stalls, event, lane, &rest);
	}
}

static void free_ledgers(struct thread_ledgers *ledgers)
{
	for (int lane = 0; ledgers && lane < JFRPROF_WAIT_LANES; lane++)
		ledger_free(&ledgers->lanes[lane]);
	mem_free(MEM_THREADS, ledgers);
}

static void handle_thread_end(void *state, const struct event *event)
{
	struct stalls *stalls = state;

	free_ledgers(map_get(&stalls->ledgers, event->thread->id));
	map_remove(&stalls->ledgers, event->thread->id);
}

static void configure(void *state, struct jfrprof_config *config)
{
	const struct shares *shares = ((struct stalls *)state)->shares;
	const struct jfr_event_settings *events = waits_settings(shares)->event;

	config->flags |= JFRPROF_CONFIG_WEIGHTED_WAITS;
	config->stall_threshold_ns = events[JFR_STALL].threshold_ns;
	config->stalls_per_second = jfr_pace_per_second(&events[JFR_STALL].throttle);
	config->short_waits_per_second = jfr_pace_per_second(&events[JFR_SHORT_WAIT].throttle);
	if (waits_want(shares, JFR_SHORT_WAIT))
		config->flags |= JFRPROF_CONFIG_SHORT_WAITS;
	if (!waits_want_stack(shares, JFR_SHORT_WAIT))
		config->stackless_types |= 1U << JFRPROF_RECORD_SHORT_WAIT;
}

static void destroy(void *state)
{
	struct stalls *stalls = state;

	map_for_each(slot, &stalls->ledgers) free_ledgers(slot->pointer);
	map_free(&stalls->ledgers);
	mem_free(MEM_RECORDER, stalls);
}

int stalls_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = {
		.handle = { [JFRPROF_RECORD_STALL] = handle_wait,
			    [JFRPROF_RECORD_SHORT_WAIT] = handle_wait,
			    [JFRPROF_RECORD_WAIT_TOTALS] = handle_totals,
			    [JFRPROF_RECORD_THREAD_END] = handle_thread_end },
		.configure = configure,
		.destroy = destroy,
	};
	char given[JFR_VALUE_TEXT_SIZE], least[JFR_VALUE_TEXT_SIZE];
	uint64_t threshold_ns = waits_settings(shares)->event[JFR_STALL].threshold_ns;
	struct stalls *stalls;

	if (!waits_want(shares, JFR_STALL))
		return 0;
	if (threshold_ns < JFRPROF_MIN_STALL_NS)
		return refuse(error,
			      "a stall threshold of %s is too short; --stalls takes %s or more",
			      jfr_format_duration(threshold_ns, given),
			      jfr_format_duration(JFRPROF_MIN_STALL_NS, least));
	stalls = mem_alloc(MEM_RECORDER, sizeof(*stalls));
	if (stalls)
		*stalls = (struct stalls){ .shares = shares, .ledgers = MAP_INIT(MEM_THREADS) };
	if (!stalls || recorder_add_feature(shares_recorder(shares), &feature, stalls))
		return refuse(error, "out of memory");
	return 0;
}
