// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/loop.h"

#include <errno.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/privileges.h"

/* After a signal, the command gets this long to end, so that its last moments are recorded. */
#define COMMAND_GRACE_NS (2 * NSEC_PER_SEC)
#define DUMP_PATIENCE_NS (5 * NSEC_PER_SEC)
/* Enough for a small file or a perf map, whose records would otherwise miss a whole flush. */
#define FLUSH_PATIENCE_NS (20 * NSEC_PER_MSEC)
#define SETTLE_POLL_MS 20
/* Bounds the calls that are repeated after a drain, should the rings fill up every time. */
#define MAX_ROUNDS 1000
#define TICKS_BEFORE_LINGER_NOTE 2

static void source_ready(void *recorder, int fd, short revents)
{
	(void)fd;
	if (revents & ~POLLIN)
		recorder_request_stop(recorder, "The last target exited");
}

static void signals_ready(void *context, int fd, short revents)
{
	struct recorder *recorder = context;
	struct command *command = &recorder->command;
	struct caught_signal caught;

	(void)fd, (void)revents;
	while (signals_next(&recorder->signals, &caught)) {
		bool has_grace;

		if (caught.number == SIGCHLD)
			continue;
		has_grace = command->pid && !command_has_exited(command);
		if (has_grace)
			command_pass_signal(command, &caught);
		recorder_stop_at(recorder,
				 has_grace ? recorder_clock(recorder) + COMMAND_GRACE_NS : 0,
				 "The recorder got a signal");
	}
}

int loop_prepare(struct recorder *recorder)
{
	/* An empty cgroup may fill again, so that is looked at only once a second. */
	short gone = recorder->options.target.kind == TARGET_CGROUP ? 0 : POLLRDHUP;
	int done_fd = loader_done_fd(recorder->dispatcher.files.loader);

	if (recorder_watch(recorder, recorder->signals.fd, POLLIN, signals_ready, recorder) ||
	    recorder_watch(recorder, recorder->source->fd, POLLIN | gone, source_ready, recorder))
		return -ENOMEM;
	return recorder_watch(recorder, done_fd, POLLIN, NULL, NULL);
}

static void drain(struct recorder *recorder)
{
	int err = source_call(recorder->source, drain, dispatcher_take, &recorder->dispatcher);

	if (err && recorder->stop_at_ns) {
		recorder_warn(recorder, "cannot read the session any more: %s", strerror(-err));
		recorder_request_stop(recorder, "The session failed");
	}
	if (recorder->source->targets_are_gone && recorder->options.target.kind != TARGET_CGROUP)
		recorder_request_stop(recorder, "The last target exited");
	dispatcher_resume(&recorder->dispatcher, 0);
}

/* Makes a call that writes records, as often as the rings are too small for all of them. */
static void collect(struct recorder *recorder,
		    int (*report)(struct source *source, bool continuing))
{
	int err = -ENOSPC;

	for (int round = 0; err == -ENOSPC && round < MAX_ROUNDS; round++) {
		err = report(recorder->source, round > 0);
		drain(recorder);
	}
}

static void collect_losses(struct recorder *recorder)
{
	if (losses_need_flush(&recorder->losses, recorder_status(recorder)))
		collect(recorder, recorder->source->operations->report_losses);
}

void recorder_report_blocked(struct recorder *recorder)
{
	if (jfr_settings_wants(&recorder->options.settings, JFR_STALL))
		collect(recorder, recorder->source->operations->report_blocked);
}

void recorder_want_thread_stacks(struct recorder *recorder)
{
	recorder->wants_thread_stacks = true;
}

static void collect_threads(struct recorder *recorder, bool is_dump)
{
	drain(recorder);
	recorder->wants_thread_stacks = is_dump;
	call_features(recorder, dump_begins);
	if (recorder->wants_thread_stacks && recorder_can(recorder, SOURCE_THREADS))
		collect(recorder, recorder->source->operations->report_threads);
	recorder_report_blocked(recorder);
}

/* With each flush goes the number of records that it lacks, in case it is the last. */
static void flush_output(struct recorder *recorder)
{
	size_t backlog = recorder->dispatcher.nr_parked;

	if (backlog || recorder->had_backlog)
		jfr_write(recorder->writer, backlog, .time = recorder_now(recorder),
			  .records = backlog);
	recorder->had_backlog = backlog;
	recorder->output->flush(recorder->output, recorder, false);
	recorder->next_flush_ns = recorder_clock(recorder) + recorder->output->flush_interval_ns;
}

/* Keeps draining until the records up to @until_ns have their stacks, or @patience_ns is over. */
static void wait_for_parked(struct recorder *recorder, uint64_t until_ns, uint64_t patience_ns)
{
	struct pollfd news[] = {
		{ .fd = recorder->source->fd, .events = POLLIN },
		{ .fd = loader_done_fd(recorder->dispatcher.files.loader), .events = POLLIN },
	};
	uint64_t give_up_ns = recorder_clock(recorder) + patience_ns;

	while (dispatcher_oldest_parked(&recorder->dispatcher) <= until_ns &&
	       recorder_clock(recorder) < give_up_ns) {
		poll(news, ARRAY_SIZE(news), SETTLE_POLL_MS);
		drain(recorder);
		/* One target's slow file must not keep the others' events off the disk. */
		if (recorder_clock(recorder) > recorder->next_flush_ns + FLUSH_PATIENCE_NS)
			flush_output(recorder);
	}
}

/* Delivers every record up to now, after @patience_ns with whatever is known of its stack. */
static void settle(struct recorder *recorder, uint64_t patience_ns)
{
	uint64_t until_ns;

	drain(recorder);
	collect_losses(recorder);
	until_ns = recorder_now(recorder);
	wait_for_parked(recorder, until_ns, patience_ns);
	dispatcher_resume(&recorder->dispatcher, until_ns);
}

static void write_losses(struct recorder *recorder)
{
	losses_write(&recorder->losses, recorder->writer, recorder->source, &recorder->dispatcher);
}

void recorder_prepare_dump(struct recorder *recorder)
{
	collect_threads(recorder, true);
	settle(recorder, DUMP_PATIENCE_NS);
	call_features(recorder, before_dump, false);
	write_losses(recorder);
}

static bool period_has_come(struct recorder *recorder, enum jfr_event event, bool last)
{
	const struct jfr_pace *period = &recorder->options.settings.event[event].period;
	uint64_t now_ns = recorder_now(recorder);

	switch (period->kind) {
	case JFR_PACE_OFF:
		return false;
	case JFR_PACE_PERIOD:
	case JFR_PACE_RATE:
		if (!last && now_ns < recorder->periodic_due_ns[event])
			return false;
		/* Less half a tick, so that one that comes a little early is not passed over. */
		recorder->periodic_due_ns[event] =
			now_ns + period->ns / MAX(period->count, 1) - TICK_NS / 2;
		return true;
	default:
		return last || recorder->chunk_is_new;
	}
}

static void tick_features(struct recorder *recorder, bool last)
{
	for (enum jfr_event event = 0; event < JFR_EVENT_COUNT; event++)
		recorder->periodic_is_due[event] =
			recorder->options.settings.event[event].enabled &&
			period_has_come(recorder, event, last);
	recorder->chunk_is_new = false;
	call_features(recorder, tick);
}

static void check_targets(struct recorder *recorder)
{
	const char *reason =
		targets_check_cgroup(&recorder->targets, recorder->source, recorder_now(recorder),
				     recorder->dispatcher.processes.threads_seen);

	if (reason)
		recorder_request_stop(recorder, reason);
	if (recorder->command.pid && command_has_exited(&recorder->command) &&
	    ++recorder->ticks_since_command_exit == TICKS_BEFORE_LINGER_NOTE)
		message("'%s' has exited, but processes that it started are still being recorded; "
			"press Ctrl-C to stop, or use --no-children",
			recorder->command.argv[0]);
}

static void tick(struct recorder *recorder)
{
	collect_losses(recorder);
	wait_for_parked(recorder, recorder_now(recorder), FLUSH_PATIENCE_NS);
	tick_features(recorder, false);
	write_losses(recorder);
	jfr_writer_set_wall_clock(recorder->writer, recorder_clock(recorder),
				  clock_ns(CLOCK_REALTIME));
	flush_output(recorder);
	dispatcher_trim(&recorder->dispatcher);
	check_targets(recorder);
	recorder->next_tick_ns += TICK_NS;
	if (recorder->next_tick_ns < recorder_now(recorder) + TICK_NS / 2)
		recorder->next_tick_ns = recorder_now(recorder) + TICK_NS;
}

static int finish(struct recorder *recorder)
{
	collect_threads(recorder, recorder->output->is_dumped);
	source_call(recorder->source, stop);
	drain(recorder);
	jfr_writer_end_at(recorder->writer, recorder_now(recorder));
	collect(recorder, recorder->source->operations->report_losses);
	settle(recorder, FILE_PATIENCE_NS);
	recorder->is_ending = true;
	tick_features(recorder, true);
	call_features(recorder, before_dump, true);
	write_losses(recorder);
	jfr_write(recorder->writer, shutdown, .time = recorder_now(recorder),
		  .reason = recorder->stop_reason ? recorder->stop_reason : "The duration is over");
	return recorder->output->flush(recorder->output, recorder, true);
}

/* Before the first drain: capabilities belong to a thread, and a drain may start others. */
static void drop_privileges(struct recorder *recorder)
{
	/* The first two for the session's calls, the third for others' directories. */
	uint64_t keep = CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYS_PTRACE) |
			CAPABILITY(CAP_DAC_READ_SEARCH);
	int err;

	keep |= recorder->source->capabilities;
	if (recorder->command.pid)
		keep |= CAPABILITY(CAP_KILL);
	for (size_t i = 0; i < recorder->features.count; i++)
		keep |= recorder->features.items[i].feature->capabilities;
	err = privileges_drop(keep);
	if (err)
		recorder_warn(recorder,
			      "cannot give up capabilities: %s; recording with all of them",
			      strerror(-err));
}

int loop_run(struct recorder *recorder)
{
	uint64_t now_ns = recorder_clock(recorder);

	if (recorder->options.duration_ns)
		recorder_stop_at(recorder, now_ns + recorder->options.duration_ns, NULL);
	recorder->next_tick_ns = now_ns + TICK_NS;
	flush_output(recorder);
	/*
	 * The kernel would fill the holes in the heap to make huge pages of it, which nearly doubles
	 * the resident size. Children inherit this, so it comes after the command has been started.
	 */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	drop_privileges(recorder);
	while ((now_ns = recorder_clock(recorder)) < recorder->stop_at_ns) {
		uint64_t wake_ns = MIN(MIN(recorder->next_tick_ns, recorder->next_flush_ns),
				       recorder->stop_at_ns);

		watches_wait(&recorder->watches, wake_ns > now_ns ? wake_ns - now_ns : 0);
		now_ns = recorder_clock(recorder);
		drain(recorder);
		call_features(recorder, drained);
		if (now_ns >= recorder->next_tick_ns && now_ns < recorder->stop_at_ns)
			tick(recorder);
		else if (now_ns >= recorder->next_flush_ns)
			flush_output(recorder);
	}
	return finish(recorder);
}
