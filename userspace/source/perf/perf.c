// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/perf.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/perf/attach.h"
#include "source/perf/cpu_time.h"
#include "source/perf/crashes.h"
#include "source/perf/faults.h"
#include "source/perf/kernel_names.h"
#include "source/perf/loads.h"
#include "source/perf/waits.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_DEPTH 512
#define LEAST_PERIOD_NS (100 * NSEC_PER_USEC)
/* An ended thread is kept this long, for its last samples and for word of its status. */
#define BURIAL_DELAY_NS (20 * NSEC_PER_MSEC)
#define CHORES_INTERVAL_NS (NSEC_PER_SEC / 4)
#define SWEEP_INTERVAL_NS (10 * NSEC_PER_SEC)

struct lost_record {
	struct perf_event_header header;
	uint64_t event_id, count;
};

struct perf_session {
	struct source source;
	struct perf_buffers buffers;
	struct perf_events events;
	struct attachment attachment;
	struct tasks tasks;
	struct kernel_names kernel_names;
	struct cpu_time cpu;
	struct waits waits;
	struct faults faults;
	int tracepoint_fd; /* or -1 */
	void *event_room;
	bool is_stopped;
	bool owes_ongoing_stalls;
	uint64_t next_chores_ns, next_sweep_ns;
};

static struct perf_session *session_of(struct source *source)
{
	return container_of(source, struct perf_session, source);
}

static int refuse_events(int err, struct error *error)
{
	long paranoid = proc_number(PARANOID, 0);

	if (err == -ENOMEM)
		return refuse(error, "cannot map the buffers of perf events: no locked memory is "
				     "left; end another recording, or raise 'ulimit -l'");
	if (err == -EACCES && paranoid > 2)
		return refuse(
			error,
			"perf events are refused: kernel.perf_event_paranoid is %ld; run it with sudo, or allow users their own programs with 'sudo sysctl kernel.perf_event_paranoid=2'",
			paranoid);
	if (err == -EACCES || err == -EPERM)
		return refuse(error, "perf events are refused by a seccomp filter or a security "
				     "module; in a container, add '--cap-add PERFMON'");
	if (err == -ENOSYS || err == -ENOENT || err == -EINVAL || err == -E2BIG)
		return refuse(error, "perf events are missing; they take a kernel with "
				     "CONFIG_PERF_EVENTS, outside a sandbox such as gVisor");
	return refuse(error, "cannot open perf events: %s", strerror(-err));
}

static bool is_allowed(int pid, bool with_kernel)
{
	struct perf_event_attr attributes = perf_common_attributes();
	int fd;

	attributes.exclude_kernel = !with_kernel;
	fd = perf_open(&attributes, pid, 0, 0);
	if (fd >= 0)
		close(fd);
	return fd >= 0 || fd == -ENODEV;
}

static int64_t time_namespace_lead_ns(void)
{
	struct buffer text = BUFFER_INIT(MEM_RECORDER);
	long long seconds = 0, nanoseconds = 0;

	if (proc_read_now("/proc/self/timens_offsets", &text))
		sscanf((char *)text.data, "monotonic %lld %lld", &seconds, &nanoseconds);
	buffer_free(&text);
	return seconds * (int64_t)NSEC_PER_SEC + nanoseconds;
}

static int refresh(struct source *source)
{
	struct perf_session *session = session_of(source);
	struct jfrprof_status *status = &source->status;

	status->out_now_ns = clock_ns(CLOCK_MONOTONIC) - session->tasks.namespace_lead_ns;
	session->tasks.boot_lead_ns = clock_ns(CLOCK_BOOTTIME) - status->out_now_ns;
	status->out_memory_bytes[JFRPROF_MEMORY_RINGS] = session->buffers.total_bytes;
	status->out_memory_peak_bytes[JFRPROF_MEMORY_RINGS] = session->buffers.total_bytes;
	return 0;
}

static void close_session(struct source *source)
{
	struct perf_session *session = session_of(source);

	waits_free(&session->waits);
	faults_free(&session->faults);
	perf_events_close(&session->events);
	if (session->tracepoint_fd >= 0)
		close(session->tracepoint_fd);
	perf_buffers_close(&session->buffers);
	attachment_free(&session->attachment);
	kernel_names_free(&session->kernel_names);
	mem_free(MEM_RECORDER, session->event_room);
	if (tasks_free(&session->tasks))
		mem_free(MEM_RECORDER, session);
}

static void before_burial(void *waits, struct perf_thread *thread)
{
	waits_end_thread(waits, thread);
}

static int open_session(struct source **result, const char *session_name, struct error *error)
{
	struct perf_session *session;
	int err;

	(void)session_name;
	if (!kernel_is_at_least("5.10"))
		return refuse(error,
			      "perf events are used from Linux 5.10 on; boot a newer kernel");
	session = mem_calloc(MEM_RECORDER, 1, sizeof(*session));
	if (!session)
		return refuse(error, "out of memory");
	session->attachment = ATTACHMENT_INIT;
	tasks_init(&session->tasks);
	perf_events_init(&session->events, &session->buffers);
	session->tracepoint_fd = crashes_find_tracepoint(&session->events);
	err = perf_buffers_open(&session->buffers);
	session->event_room = mem_alloc(MEM_RECORDER, EVENT_ROOM_BYTES);
	waits_init(&session->waits, &session->tasks, session->event_room,
		   session->source.status.out_counters);
	if (err || !session->event_room) {
		close_session(&session->source);
		return err ? refuse_events(err, error) : refuse(error, "out of memory");
	}
	session->events.samples_kernel = is_allowed(0, true);
	session->tasks.namespace_lead_ns = time_namespace_lead_ns();
	session->tasks.before_burial = before_burial;
	session->tasks.context = &session->waits;
	session->cpu = (struct cpu_time){ .source = &session->source,
					  .events = &session->events,
					  .tasks = &session->tasks,
					  .event_room = session->event_room,
					  .random = clock_ns(CLOCK_REALTIME) };
	session->faults = (struct faults){ .source = &session->source,
					   .events = &session->events,
					   .tasks = &session->tasks,
					   .event_room = session->event_room,
					   .by_space = MAP_INIT(MEM_RESIDENT) };
	session->source = (struct source){
		.operations = &perf_source,
		.capabilities = ERRAND_CAPABILITIES,
		.denied = (session->events.samples_kernel ? 0 : SOURCE_KERNEL_TIME) |
			  (is_allowed(-1, false) ? 0 : SOURCE_WHOLE_CPUS) |
			  (session->tracepoint_fd >= 0 ? 0 : SOURCE_SIGNALS) |
			  (oom_kills_open(&session->tasks.oom_kills) ? 0 : SOURCE_OOM_KILLS),
		.fd = session->buffers.poll_fd,
		.session_id = getpid(),
		.max_depth = MAX_DEPTH,
	};
	*result = &session->source;
	return refresh(*result);
}

static int configure(struct source *source, const struct jfrprof_config *config,
		     struct error *error)
{
	struct perf_session *session = session_of(source);
	struct perf_events *events = &session->events;
	uint64_t least_ns =
		MAX(NSEC_PER_SEC / MAX(proc_number(MAX_RATE, 1000), 1), LEAST_PERIOD_NS);
	int err;

	if (config->cpu_period_ns &&
	    (config->cpu_period_ns < least_ns || config->cpu_period_ns > JFRPROF_MAX_PERIOD_NS)) {
		refuse(error, "on perf events --cpu takes from %llu us (see " MAX_RATE ") to 1 h",
		       (unsigned long long)(least_ns / NSEC_PER_USEC));
		return -ERANGE;
	}
	/* Inherited clocks cannot be retuned, so a longer period only passes over more samples. */
	if (session->attachment.kind && config->cpu_period_ns < events->period_ns[ROLE_CLOCK])
		return refuse(error, "perf events cannot shorten the period of a recording");
	session->cpu.period_ns = config->cpu_period_ns;
	if (session->attachment.kind)
		return 0;
	session->waits.config = *config;
	events->reports_switches = config->stall_threshold_ns;
	err = events->reports_switches ? perf_buffers_add(&session->buffers, BUFFER_SWITCHES) : 0;
	if (!err && config->resident_interval_bytes) {
		faults_configure(&session->faults, config->resident_interval_bytes);
		err = perf_buffers_add(&session->buffers, BUFFER_FAULTS);
	}
	if (err)
		return refuse_events(err, error);
	if (!(config->flags & JFRPROF_CONFIG_EXITS))
		events->signal_tracepoint = 0;
	events->takes_stacks = !(config->stackless_types & 1U << JFRPROF_RECORD_CPU_SAMPLE);
	kernel_names_free(&session->kernel_names);
	events->takes_kernel_frames = (config->flags & JFRPROF_CONFIG_KERNEL_FRAMES) &&
				      events->samples_kernel &&
				      kernel_names_load(&session->kernel_names);
	if (!events->takes_kernel_frames)
		source->denied |= SOURCE_KERNEL_FRAMES;
	session->tasks.reports_exits = config->flags & JFRPROF_CONFIG_EXITS;
	return 0;
}

static int attach(struct source *source, const struct jfrprof_attach *target)
{
	struct perf_session *session = session_of(source);
	bool is_process = target->kind == JFRPROF_TARGET_PROCESS;
	int err;

	refresh(source);
	session->tasks.output.time_ns = source->status.out_now_ns;
	if (!session->attachment.kind) {
		if (session->tasks.reports_exits)
			exit_statuses_start(&session->tasks.exit_statuses, !is_process);
		cpu_time_prepare(&session->cpu, is_process);
	}
	/* A cgroup that is made again needs new events, and Debian's level 3 ignores CAP_PERFMON. */
	if (target->path_below && proc_number(PARANOID, 0) > 2)
		source->capabilities |= CAPABILITY(CAP_SYS_ADMIN);
	err = attachment_add(&session->attachment, &session->events, &session->tasks, target);
	if (session->events.reports_switches)
		waits_watch_new_threads(&session->waits);
	source->targets_are_gone =
		target->kind == JFRPROF_TARGET_CGROUP && !session->attachment.is_populated;
	return err;
}

static int stop(struct source *source)
{
	perf_events_stop(&session_of(source)->events);
	session_of(source)->is_stopped = true;
	return 0;
}

static void take_loss(struct perf_session *session, enum buffer_kind kind, uint64_t count)
{
	session->source.has_overflowed = true;
	if (kind == BUFFER_SAMPLES) {
		cpu_time_take_loss(&session->cpu, count);
	} else if (kind == BUFFER_FAULTS) {
		session->source.status.out_counters[JFRPROF_COUNT_FAULTS_LOST] += count;
	} else if (kind == BUFFER_SWITCHES) {
		session->source.nr_switches_lost += count;
		session->waits.is_unreliable = true;
	} else {
		session->source.nr_changes_lost += count;
		session->next_sweep_ns = 0;
		tasks_distrust(&session->tasks);
	}
}

static void take_sample(struct perf_session *session, const struct perf_event_header *record,
			const struct perf_origin *origin)
{
	const struct perf_event *event = perf_event_by_id(&session->events, origin->event_id);
	struct perf_thread *thread = tasks_find(&session->tasks, origin->pid, origin->tid);

	if (event && (event->role == ROLE_CLOCK || event->role == ROLE_FINE_CLOCK))
		cpu_time_take_sample(&session->cpu, event, thread, origin, record);
	else if (!event || !thread)
		return;
	else if (event->role == ROLE_SWITCHES)
		waits_take_record(&session->waits, thread, record);
	else if (event->role != ROLE_CRASHES)
		faults_take_sample(&session->faults, event, thread, record);
	else if (!crashes_take_sample(&session->tasks, thread, record, session->event_room))
		session->source.nr_unreadable++;
}

static void take_record(void *context, enum buffer_kind kind,
			const struct perf_event_header *record, const struct perf_origin *origin)
{
	struct perf_session *session = context;
	struct perf_thread *thread;

	session->tasks.output.time_ns = origin->time_ns;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(session, record, origin);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		thread = tasks_find(&session->tasks, origin->pid, origin->tid);
		if (thread)
			waits_take_record(&session->waits, thread, record);
		break;
	case PERF_RECORD_LOST:
		take_loss(session, kind, ((const struct lost_record *)record)->count);
		break;
	default:
		tasks_take_change(&session->tasks, record);
	}
}

static void take_records(struct perf_session *session)
{
	struct record_output *output = &session->tasks.output;

	refresh(&session->source);
	output->now_ns = session->source.status.out_now_ns;
	session->waits.is_unreliable |=
		perf_buffers_may_overflow(&session->buffers, BUFFER_SWITCHES);
	exit_statuses_listen(&session->tasks.exit_statuses);
	perf_buffers_drain(&session->buffers, output->now_ns, take_record, session);
	output->time_ns = output->now_ns;
}

static void sweep(struct perf_session *session)
{
	session->next_sweep_ns = session->tasks.output.now_ns + SWEEP_INTERVAL_NS;
	tasks_sweep(&session->tasks);
	attachment_list_members(&session->attachment, &session->tasks);
	if (session->events.reports_switches)
		waits_watch_new_threads(&session->waits);
	if (session->attachment.kind == JFRPROF_TARGET_PROCESS)
		cpu_time_count_unsampled(&session->cpu);
}

static int do_chores(struct perf_session *session)
{
	uint64_t now_ns = session->tasks.output.now_ns;

	cpu_time_choose_clock(&session->cpu);
	if (now_ns < session->next_chores_ns)
		return 0;
	session->next_chores_ns = now_ns + CHORES_INTERVAL_NS;
	if (session->events.faults_per_stack)
		faults_follow_processes(&session->faults);
	mapped_files_trim(&session->tasks.files);
	exit_statuses_trim(&session->tasks.exit_statuses);
	if (now_ns >= session->next_sweep_ns)
		sweep(session);
	if (session->attachment.kind != JFRPROF_TARGET_CGROUP)
		return 0;
	return attachment_check_cgroup(&session->attachment, &session->events, &session->tasks);
}

/* Returns how soon the waits want another drain, or 0. */
static uint64_t look_after_waits(struct perf_session *session)
{
	if (!session->events.reports_switches || session->is_stopped)
		return 0;
	if (session->owes_ongoing_stalls) {
		session->owes_ongoing_stalls = false;
		attachment_list_members(&session->attachment, &session->tasks);
		waits_watch_new_threads(&session->waits);
		waits_look(&session->waits, true);
		/* Those that are still away after this have not run while they were read. */
		take_records(session);
		if (!session->waits.is_unreliable)
			waits_report_ongoing(&session->waits);
	}
	return waits_look(&session->waits, false);
}

static int drain(struct source *source, record_reader *read, void *context)
{
	struct perf_session *session = session_of(source);
	struct tasks *tasks = &session->tasks;
	uint64_t pause_ns;
	int err = 0;

	tasks->output = (struct record_output){ .read = read, .context = context };
	take_records(session);
	pause_ns = look_after_waits(session);
	cpu_time_write_losses(&session->cpu);
	if (!session->is_stopped)
		err = do_chores(session);
	else if (session->attachment.kind == JFRPROF_TARGET_PROCESS)
		cpu_time_count_unsampled(&session->cpu);
	tasks_bury(tasks,
		   session->is_stopped ? UINT64_MAX : tasks->output.now_ns - BURIAL_DELAY_NS);
	if (!TAILQ_EMPTY(&tasks->ended))
		pause_ns = MIN(pause_ns ?: BURIAL_DELAY_NS, BURIAL_DELAY_NS);
	perf_buffers_remind(&session->buffers, pause_ns);

	source->nr_unreadable += session->buffers.nr_broken;
	session->buffers.nr_broken = 0;
	source->nr_taken_away += tasks->nr_taken_away;
	tasks->nr_taken_away = 0;
	source->status.out_nr_threads = tasks->nr_live_threads;
	source->status.out_counters[JFRPROF_COUNT_THREADS_MISSED] = tasks->nr_missed_threads;
	source->targets_are_gone = session->attachment.kind == JFRPROF_TARGET_CGROUP ?
					   !session->attachment.is_populated :
					   !tasks->nr_live_threads;
	return err;
}

static int measure(struct source *source, struct jfrprof_measure *request)
{
	return perf_measure_loads(&session_of(source)->tasks, request);
}

static int check_pages(struct source *source, struct jfrprof_check_pages *request)
{
	return faults_check_pages(&session_of(source)->faults, request);
}

/* Each drain writes what is owed. */
static int report_nothing(struct source *source, bool continuing)
{
	(void)source, (void)continuing;
	return 0;
}

static int report_blocked(struct source *source, bool continuing)
{
	(void)continuing;
	session_of(source)->owes_ongoing_stalls = true;
	return 0;
}

static int claim_file(struct source *source, uint32_t file_id, char path[PATH_MAX])
{
	return mapped_files_claim(&session_of(source)->tasks.files, file_id, path);
}

static int name_kernel_address(struct source *source, struct jfrprof_kernel_symbol *symbol)
{
	return kernel_names_find(&session_of(source)->kernel_names, symbol);
}

const struct source_operations perf_source = {
	.name = "perf",
	.abilities = SOURCE_CPU_SAMPLES | SOURCE_STALLS | SOURCE_RESIDENT | SOURCE_SIGNALS |
		     SOURCE_EXITS | SOURCE_KERNEL_TIME | SOURCE_WHOLE_CPUS | SOURCE_KERNEL_FRAMES |
		     SOURCE_OOM_KILLS,
	.open = open_session,
	.close = close_session,
	.configure = configure,
	.attach = attach,
	.stop = stop,
	.refresh = refresh,
	.drain = drain,
	.measure = measure,
	.check_pages = check_pages,
	.report_losses = report_nothing,
	.report_blocked = report_blocked,
	.claim_file = claim_file,
	.name_kernel_address = name_kernel_address,
};
