// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/incidents/incidents.h"
#include "recorder/trouble.h"

/* What the dump has shown of a thread in a cycle. It holds both. */
struct member {
	struct jfr_thread *thread;
	struct jfr_stack *stack;
};

struct deadlocks {
	struct recorder *recorder;
	const struct waiters *waiters;
	struct member *members; /* one for each waiter; NULL but in a dump with a deadlock */
	uint64_t time;
};

static void dump_begins(void *state)
{
	struct deadlocks *deadlocks = state;
	struct recorder *recorder = deadlocks->recorder;
	const struct waiters *waiters = recorder_scan_waiters(recorder);

	if (!waiters->has_deadlock)
		return;
	deadlocks->waiters = waiters;
	deadlocks->time = recorder_now(recorder);
	deadlocks->members =
		mem_calloc(MEM_RECORDER, waiters->list.count, sizeof(*deadlocks->members));
	if (!deadlocks->members)
		recorder_count_lost(recorder, JFR_DEADLOCK, "the recorder was out of memory", 1);
	recorder_want_thread_stacks(recorder);
}

static struct member *member_of(const struct deadlocks *deadlocks, const struct waiter *waiter)
{
	return &deadlocks->members[waiter - deadlocks->waiters->list.items];
}

static void on_thread_stack(void *state, const struct event *event)
{
	struct deadlocks *deadlocks = state;
	const struct waiter *waiter =
		deadlocks->members ? waiters_find(deadlocks->waiters, event->thread->tid) : NULL;

	if (waiter && waiter->is_deadlocked && !member_of(deadlocks, waiter)->thread)
		*member_of(deadlocks, waiter) = (struct member){ jfr_hold(event->thread->constant),
								 jfr_hold(event->stack) };
}

static void write_cycle(const struct deadlocks *deadlocks, const struct waiter *waiter)
{
	size_t length = waiter->cycle_length;

	for (size_t i = 0; i < length; i++, waiter = waiter->holder) {
		if (member_of(deadlocks, waiter)->thread)
			continue;
		recorder_count_lost(deadlocks->recorder, JFR_DEADLOCK,
				    "a thread of the cycle ended, or its stack was lost", length);
		return;
	}
	for (size_t i = 0; i < length; i++, waiter = waiter->holder)
		jfr_write(recorder_writer(deadlocks->recorder), deadlock, .time = deadlocks->time,
			  .thread = member_of(deadlocks, waiter)->thread,
			  .stack = member_of(deadlocks, waiter)->stack, .lock = waiter->wait.lock,
			  .holder = member_of(deadlocks, waiter->holder)->thread, .position = i,
			  .cycle_length = length,
			  .waited = deadlocks->waiters->scanned_ns - waiter->asleep_since_ns);
}

static void before_dump(void *state, bool last)
{
	struct deadlocks *deadlocks = state;
	size_t count = deadlocks->members ? deadlocks->waiters->list.count : 0;

	(void)last;
	for (size_t i = 0; i < count; i++) {
		const struct waiter *waiter = &deadlocks->waiters->list.items[i];

		if (waiter->is_deadlocked && waiter->heads_cycle)
			write_cycle(deadlocks, waiter);
	}
	for (size_t i = 0; i < count; i++) {
		jfr_release(deadlocks->members[i].thread);
		jfr_release(deadlocks->members[i].stack);
	}
	mem_free(MEM_RECORDER, deadlocks->members);
	deadlocks->members = NULL;
}

static void destroy(void *deadlocks)
{
	mem_free(MEM_RECORDER, deadlocks);
}

int deadlocks_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_THREAD_STACK] = on_thread_stack,
		.dump_begins = dump_begins,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	struct deadlocks *deadlocks;

	if (!recorder_can(recorder, SOURCE_THREADS) ||
	    !jfr_settings_wants(&recorder_options(recorder)->settings, JFR_DEADLOCK))
		return 0;
	deadlocks = mem_alloc(MEM_RECORDER, sizeof(*deadlocks));
	if (deadlocks)
		*deadlocks = (struct deadlocks){ .recorder = recorder };
	if (!deadlocks || recorder_add_feature(recorder, &feature, deadlocks))
		return refuse(error, "out of memory");
	return 0;
}
