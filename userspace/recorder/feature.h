/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A feature turns some kinds of record into events. It is added only if the settings want it, so
 * an unused one costs nothing. Everything here runs on the draining thread, and must not block.
 *
 * Order. The records of one address space arrive in time order, each with its stack finished and
 * named. While one waits for an unwind table, those behind it wait too, and other spaces go on.
 */
#ifndef JFRPROF_RECORDER_FEATURE_H
#define JFRPROF_RECORDER_FEATURE_H

#include "base/macros.h"
#include "jfr/write/writer.h"
#include "recorder/recorder.h"
#include "resolve/event.h"
#include "source/source.h"

#define TICK_NS NSEC_PER_SEC

/* Every member is optional. @state is what was given to recorder_add_feature(). */
struct feature {
	/* By record type: any but PAD, FILE, FILE_END and MAPPINGS. */
	event_handler *handle[JFRPROF_NR_RECORD_TYPES];
	/* Adds to the kernel's configuration: before the start, and at recorder_reconfigure(). */
	void (*configure)(void *state, struct jfrprof_config *config);
	/* Writes the events that every chunk needs. */
	void (*chunk_begun)(void *state, struct jfr_writer *writer, uint64_t now);
	/* Once the targets are attached, before the first drain. */
	void (*started)(void *state);
	/* After each drain of the rings. Unlike a handler, it may call recorder_prepare_dump(). */
	void (*drained)(void *state);
	/* Before each second's flush, and once more at the end. */
	void (*tick)(void *state);
	/* At a dump or at the end, before the source is asked for what that needs. */
	void (*dump_begins)(void *state);
	/* All records up to now are handled: write what a dump, or the end (@last), should hold. */
	void (*before_dump)(void *state, bool last);
	/* After the last flush, or after a failed start. The writer still exists, if it ever did. */
	void (*destroy)(void *state);
	/* Bit n: keep capability n after start-up. */
	uint64_t capabilities;
};

/* Between recorder_create() and recorder_start(). On -errno it has called destroy(). */
int recorder_add_feature(struct recorder *recorder, const struct feature *feature, void *state);

/* Sets a variable for the command only. Before recorder_start(). Returns 0 or -ENOMEM. */
int recorder_set_command_variable(struct recorder *recorder, const char *name, const char *value);

const struct recorder_options *recorder_options(const struct recorder *recorder);

/* What jdk.ActiveSetting says, for a feature that settles a value. Before recorder_start(). */
struct jfr_settings *recorder_recorded_settings(struct recorder *recorder);

/* Exists when recorder_writer() does. */
const struct recorder_output *recorder_output(const struct recorder *recorder);

/* Exists from recorder_start() on, so in every hook but configure() and destroy(). */
struct jfr_writer *recorder_writer(const struct recorder *recorder);

/* The kernel's counters as of the latest drain. */
const struct jfrprof_status *recorder_status(const struct recorder *recorder);

/* The time of the latest drain, on the records' clock. */
uint64_t recorder_now(const struct recorder *recorder);

/* Whether the recording's end has come, so that the last before_dump() is about to follow. */
bool recorder_is_ending(const struct recorder *recorder);

uint32_t recorder_session_id(const struct recorder *recorder);
const char *recorder_source_name(const struct recorder *recorder);
bool recorder_can(const struct recorder *recorder, enum source_ability ability);

/* The command's pid once it runs, or 0. */
pid_t recorder_command_pid(const struct recorder *recorder);

/* The directory of the targeted cgroup, or -1 while there is none. Ask again for each use. */
int recorder_cgroup_fd(const struct recorder *recorder);

/* In tick(): whether @event is enabled and its "period" setting has come round. */
bool recorder_is_due(const struct recorder *recorder, enum jfr_event event);

/* Visits the live threads that have had an event. */
void recorder_for_each_thread(struct recorder *recorder,
			      void (*visit)(void *context, const struct thread *thread),
			      void *context);

/* Reads the targets' CPU time and memory without waiting for them. Returns 0 or -errno. */
int recorder_measure(struct recorder *recorder, struct jfrprof_measure *request);

/* Likewise for one address space, and the state of some of its pages. */
int recorder_check_pages(struct recorder *recorder, struct jfrprof_check_pages *request);

/* In a THREAD record's handler: until the next such record, @thread's events bear these names. */
void recorder_relabel_thread(struct recorder *recorder, const struct thread *thread,
			     const char *name, const char *process_name);

/* Asks every configure() again and retunes the source. */
int recorder_reconfigure(struct recorder *recorder, struct error *error);

/*
 * Calls @ready whenever poll() reports on @fd. Watching it again replaces @events. Any hook may
 * call these, @ready included. Returns 0 or -ENOMEM.
 */
int recorder_watch(struct recorder *recorder, int fd, short events,
		   void (*ready)(void *context, int fd, short revents), void *context);
void recorder_unwatch(struct recorder *recorder, int fd);

/*
 * Brings the writer up to this moment: reports every thread, drains the rings, waits briefly
 * for stacks that need a table, and calls each before_dump(). The caller then flushes. Not from
 * a handler, nor from before_dump().
 */
void recorder_prepare_dump(struct recorder *recorder);

/* Has the stalls written that are going on, without waiting for their stacks. Not from a handler. */
void recorder_report_blocked(struct recorder *recorder);

/* In dump_begins(): asks for THREAD_STACK records, even at the end of a recording without dumps. */
void recorder_want_thread_stacks(struct recorder *recorder);

/* Makes recorder_run() finish. @reason is a literal, for jdk.Shutdown; the first one holds. */
void recorder_request_stop(struct recorder *recorder, const char *reason);

/* Prints a message and records it as jfrprof.Warning. */
void recorder_warn(struct recorder *recorder, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Counts events that a feature dropped, for jfrprof.EventsLost and the closing line. @reason is a
 * literal. The kernel's own loss counters are reported already.
 */
void recorder_count_lost(struct recorder *recorder, enum jfr_event event, const char *reason,
			 uint64_t count);

/* Counts events that others stand for, likewise. @event is a literal. */
void recorder_count_thinned(struct recorder *recorder, const char *event, uint64_t count);

/* Counts lost CPU samples for the closing line. */
void recorder_count_lost_samples(struct recorder *recorder, uint64_t lost);

#endif
