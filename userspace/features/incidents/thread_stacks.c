// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/wait.h>

#include "base/crash_signals.h"
#include "base/memory.h"
#include "features/incidents/incidents.h"
#include "features/waits/waits.h"
#include "recorder/feature.h"

/*
 * A target can make dying threads at will. They have an allowance of their own, in stacks, so that
 * a crash is whole beside a flood of other events, and a crash loop cannot take over a repository.
 */
#define MOST_SAVED 32768
#define LEAST_SAVED 1024
#define OUTPUT_BYTES_PER_STACK 1024
#define REFILL_NS (600 * NSEC_PER_SEC)

struct thread_stacks {
	struct recorder *recorder;
	uint64_t dump_time;
	double allowance, most_saved;
};

/* Half of the allowance is kept for crashes and for kills, which may be the OOM killer's. */
static bool allow_dying(struct thread_stacks *stacks, uint32_t status)
{
	bool is_grave = signal_is_crash(WTERMSIG(status)) || WTERMSIG(status) == SIGKILL;

	if (stacks->allowance >= 1 + (is_grave ? 0 : stacks->most_saved / 2)) {
		stacks->allowance--;
		return true;
	}
	recorder_count_lost(stacks->recorder, JFR_THREAD_STACK, "too many threads were dying", 1);
	return false;
}

static void write_dying(struct thread_stacks *stacks, const struct event *event, uint32_t status)
{
	if (allow_dying(stacks, status))
		jfr_write(recorder_writer(stacks->recorder), thread_stack,
			  .time = event->record->time_ns, .thread = event->thread->constant,
			  .stack = event->stack, .dying = true);
}

static void on_thread_stack(void *state, const struct event *event)
{
	const struct jfrprof_thread_stack_record *record = (const void *)event->record;
	struct thread_stacks *stacks = state;
	struct jfr_writer *writer = recorder_writer(stacks->recorder);
	bool is_running = record->flags & JFRPROF_THREAD_STACK_RUNNING;
	struct jfr_thread *holder = NULL;

	if (record->flags & JFRPROF_THREAD_STACK_DYING) {
		write_dying(stacks, event, record->exit_status);
		return;
	}
	if (record->holder_tid)
		holder = jfr_thread_get(writer, record->holder_tid, record->holder_name,
					event->thread->pid, event->thread->process_name);
	jfr_write(writer, thread_stack, .time = stacks->dump_time,
		  .thread = event->thread->constant, .stack = event->stack,
		  .state = is_running ? "running" : stall_state_name(record->state),
		  .kind = is_running ? NULL : wait_kind_name(record->kind),
		  .lock = record->lock_address, .holder = holder);
	jfr_release(holder);
}

/* The thread that took the signal has a stack here only if its own event has none. */
static void on_fatal_signal(void *state, const struct event *event)
{
	const struct jfrprof_fatal_signal_record *record = (const void *)event->record;
	struct thread_stacks *stacks = state;
	const struct jfr_event_settings *own =
		&recorder_options(stacks->recorder)->settings.event[JFR_FATAL_SIGNAL];

	if (signal_is_crash(record->signal) && !(own->enabled && own->stack_trace))
		write_dying(stacks, event, record->signal);
}

static void configure(void *state, struct jfrprof_config *config)
{
	(void)state;
	config->flags |= JFRPROF_CONFIG_EXITS | JFRPROF_CONFIG_INCIDENTS;
	config->stackless_types &= ~(1U << JFRPROF_RECORD_FATAL_SIGNAL);
}

static void started(void *state)
{
	struct thread_stacks *stacks = state;
	uint64_t max_size = recorder_output(stacks->recorder)->max_size ?: UINT64_MAX;

	stacks->most_saved = MAX(MIN(max_size / OUTPUT_BYTES_PER_STACK, MOST_SAVED), LEAST_SAVED);
	stacks->allowance = stacks->most_saved;
}

static void tick(void *state)
{
	struct thread_stacks *stacks = state;

	stacks->allowance = MIN(stacks->allowance + stacks->most_saved * TICK_NS / REFILL_NS,
				stacks->most_saved);
}

static void dump_begins(void *state)
{
	struct thread_stacks *stacks = state;

	stacks->dump_time = recorder_now(stacks->recorder);
}

static void destroy(void *stacks)
{
	mem_free(MEM_RECORDER, stacks);
}

int thread_stacks_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle = { [JFRPROF_RECORD_THREAD_STACK] = on_thread_stack,
			    [JFRPROF_RECORD_FATAL_SIGNAL] = on_fatal_signal },
		.configure = configure,
		.started = started,
		.tick = tick,
		.dump_begins = dump_begins,
		.destroy = destroy,
	};
	struct thread_stacks *stacks;

	if (!recorder_can(recorder, SOURCE_THREADS))
		return 0;
	stacks = mem_alloc(MEM_RECORDER, sizeof(*stacks));
	if (stacks)
		*stacks = (struct thread_stacks){ .recorder = recorder };
	if (!stacks || recorder_add_feature(recorder, &feature, stacks))
		return refuse(error, "out of memory");
	return 0;
}
