// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/exits.h"

#include <string.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "recorder/trouble.h"
#include "source/records.h"

/* The size of an end, by which the gravest outlast a flood. */
enum gravity {
	EXITED,
	FAILED,
	KILLED,
	CRASHED,
	OUT_OF_MEMORY,
};

static void configure(void *shares, struct jfrprof_config *config)
{
	(void)shares;
	config->flags |= JFRPROF_CONFIG_EXITS;
}

static enum gravity gravity_of_signal(int signal)
{
	return signal_is_crash(signal) ? CRASHED : KILLED;
}

static enum gravity gravity_of_exit(const struct jfrprof_process_exit_record *record)
{
	if (record->flags & JFRPROF_EXIT_OOM_KILLED)
		return OUT_OF_MEMORY;
	if (WIFSIGNALED(record->status))
		return gravity_of_signal(WTERMSIG(record->status));
	return record->status ? FAILED : EXITED;
}

/* A process ends only once, so a flood of ends is its parent's. */
static void offer_end(struct shares *shares, const struct share_kind *kind,
		      const struct event *event, struct weighted_event *end)
{
	const struct thread *thread = event->thread;
	struct account account = account_of_parent(thread);

	end->time = event->record->time_ns;
	end->count = 1;
	end->total = end->size;
	end->label = hash_combine(hash_bytes(thread->process_name, strlen(thread->process_name)),
				  end->label);
	end->thread = thread->constant;
	shares_offer(shares, kind, &account, end);
}

static void write_exit(struct jfr_writer *writer, const struct weighted_event *end)
{
	uint32_t status = end->exit.status;
	bool is_known = !(end->exit.status & EXIT_STATUS_IS_UNKNOWN);

	jfr_write(writer, process_exit, .time = end->time, .thread = end->thread,
		  .pid = end->exit.pid, .name = end->exit.name,
		  .status = !is_known	      ? -1 :
			    WIFEXITED(status) ? (int)WEXITSTATUS(status) :
						0,
		  .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
		  .oom_killed = end->exit.oom_killed, .merged_count = end->count - 1,
		  .failed = end->exit.failed);
}

static void on_process_exit(void *shares, const struct event *event)
{
	static const struct share_kind kind = { .id = SHARE_EXITS,
						.event = "jfrprof.ProcessExit",
						.plural = "exits",
						.write = write_exit };
	const struct jfrprof_process_exit_record *record = (const void *)event->record;
	struct weighted_event end = {
		.size = gravity_of_exit(record),
		.label = (uint64_t)record->flags << 32 | record->status,
		.exit = { event->thread->pid,
			  record->status | (record->flags & EXIT_STATUS_IS_UNKNOWN),
			  record->flags & JFRPROF_EXIT_OOM_KILLED },
	};

	end.exit.failed = recorder_exit_is_failure(shares_recorder(shares), event);
	if (end.exit.failed)
		end.size = MAX(end.size, CRASHED);
	memcpy(end.exit.name, event->thread->process_name, sizeof(end.exit.name));
	offer_end(shares, &kind, event, &end);
}

static const struct feature exits = {
	.handle = { [JFRPROF_RECORD_PROCESS_EXIT] = on_process_exit },
	.configure = configure,
};

int exits_install(struct shares *shares, struct error *error)
{
	struct recorder *recorder = shares_recorder(shares);
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;

	if (!jfr_settings_wants(settings, JFR_PROCESS_EXIT))
		return 0;
	return recorder_add_feature(recorder, &exits, shares) ? refuse(error, "out of memory") : 0;
}
