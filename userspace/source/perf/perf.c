// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/perf.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/perf/attach.h"
#include "source/perf/kernel_names.h"
#include "source/perf/loads.h"
#include "source/perf/samples.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_DEPTH 512
#define LEAST_PERIOD_NS (100 * NSEC_PER_USEC)
#define FINE_PERIOD_NS NSEC_PER_MSEC
/* The fine clock needs a buffer for this many samples. */
#define LEAST_FINE_SAMPLES 32
/* The fine clock runs while the coarse one would miss more than a part in this many. */
#define TOLERATED_MISS 100
#define FINE_LINGER_NS (5 * NSEC_PER_SEC)
/* An ended thread is kept this long, for its last samples and for word of its status. */
#define BURIAL_DELAY_NS (20 * NSEC_PER_MSEC)
#define LEAST_UNSAMPLED_PERIODS 3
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
	void *event_room;
	int64_t namespace_lead_ns; /* of our CLOCK_MONOTONIC over the kernel's */
	uint64_t period_ns;	   /* of the records; the clocks may run faster */
	uint64_t random;
	bool is_stopped;

	uint64_t clocked_ns; /* what the kernel's samples stand for, the lost ones too */
	uint64_t lost_ns;    /* not yet in a CPU_LOST record */
	uint64_t counted_unsampled_ns;
	uint64_t clocked_at_chores_ns, ended_at_chores;
	uint64_t fine_until_ns, next_chores_ns, next_sweep_ns;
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

	status->out_now_ns = clock_ns(CLOCK_MONOTONIC) - session->namespace_lead_ns;
	session->tasks.boot_lead_ns = clock_ns(CLOCK_BOOTTIME) - status->out_now_ns;
	status->out_memory_bytes[JFRPROF_MEMORY_RINGS] = session->buffers.total_bytes;
	status->out_memory_peak_bytes[JFRPROF_MEMORY_RINGS] = session->buffers.total_bytes;
	return 0;
}

static void close_session(struct source *source)
{
	struct perf_session *session = session_of(source);

	perf_events_close(&session->events);
	perf_buffers_close(&session->buffers);
	attachment_free(&session->attachment);
	kernel_names_free(&session->kernel_names);
	mem_free(MEM_RECORDER, session->event_room);
	if (tasks_free(&session->tasks))
		mem_free(MEM_RECORDER, session);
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
	err = perf_buffers_open(&session->buffers);
	session->event_room = mem_alloc(MEM_RECORDER, EVENT_ROOM_BYTES);
	if (err || !session->event_room) {
		close_session(&session->source);
		return err ? refuse_events(err, error) : refuse(error, "out of memory");
	}
	session->events.samples_kernel = is_allowed(0, true);
	session->namespace_lead_ns = time_namespace_lead_ns();
	session->random = clock_ns(CLOCK_REALTIME);
	session->source = (struct source){
		.operations = &perf_source,
		.denied = (session->events.samples_kernel ? 0 : SOURCE_KERNEL_TIME) |
			  (is_allowed(-1, false) ? 0 : SOURCE_WHOLE_CPUS) |
			  (oom_kills_open(&session->tasks.oom_kills) ? 0 : SOURCE_OOM_KILLS),
		.fd = session->buffers.poll_fd,
		.session_id = getpid(),
		.max_depth = MAX_DEPTH,
	};
	*result = &session->source;
	return refresh(*result);
}

/* A clock that is a little fast does not fall into step with work that has a round period. */
static uint64_t clock_period_for(uint64_t period_ns)
{
	return period_ns - period_ns / 61;
}

static int configure(struct source *source, const struct jfrprof_config *config,
		     struct error *error)
{
	struct perf_session *session = session_of(source);
	struct perf_events *events = &session->events;
	uint64_t least_ns =
		MAX(NSEC_PER_SEC / MAX(proc_number(MAX_RATE, 1000), 1), LEAST_PERIOD_NS);

	if (config->cpu_period_ns &&
	    (config->cpu_period_ns < least_ns || config->cpu_period_ns > JFRPROF_MAX_PERIOD_NS)) {
		refuse(error, "on perf events --cpu takes from %llu us (see " MAX_RATE ") to 1 h",
		       (unsigned long long)(least_ns / NSEC_PER_USEC));
		return -ERANGE;
	}
	/* Inherited clocks cannot be retuned, so a longer period only passes over more samples. */
	if (session->attachment.kind && config->cpu_period_ns < events->period_ns[ROLE_CLOCK])
		return refuse(error, "perf events cannot shorten the period of a recording");
	session->period_ns = config->cpu_period_ns;
	if (session->attachment.kind)
		return 0;
	events->period_ns[ROLE_CLOCK] = clock_period_for(config->cpu_period_ns);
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

static void prepare_for(struct perf_session *session, enum jfrprof_target_kind kind)
{
	struct perf_events *events = &session->events;

	if (session->tasks.reports_exits)
		exit_statuses_start(&session->tasks.exit_statuses, kind != JFRPROF_TARGET_PROCESS);
	/* A CPU's clock runs on from one task to the next, and so misses none. */
	if (kind != JFRPROF_TARGET_PROCESS || session->period_ns < 2 * FINE_PERIOD_NS ||
	    session->buffers.sample_bytes < LEAST_FINE_SAMPLES * perf_events_copy_bytes(events))
		return;
	events->period_ns[ROLE_FINE_CLOCK] = clock_period_for(FINE_PERIOD_NS);
	events->is_fine = true;
	session->fine_until_ns = session->source.status.out_now_ns + NSEC_PER_SEC;
}

static int attach(struct source *source, const struct jfrprof_attach *target)
{
	struct perf_session *session = session_of(source);
	int err;

	session->tasks.output.time_ns = source->status.out_now_ns;
	if (!session->attachment.kind)
		prepare_for(session, target->kind);
	err = attachment_add(&session->attachment, &session->events, &session->tasks, target);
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

/* Each period of a thread's time has one sample, at a random point, so a short life is fair too. */
static uint32_t count_periods(struct perf_session *session, struct perf_thread *thread,
			      uint64_t run_ns)
{
	uint32_t periods = 0;

	while (run_ns >= thread->until_sample_ns) {
		uint64_t point_ns = 1 + hash_u64(++session->random) % session->period_ns;

		periods += !!thread->until_sample_ns;
		run_ns -= thread->until_sample_ns;
		thread->until_sample_ns = thread->after_sample_ns + point_ns;
		thread->after_sample_ns = session->period_ns - point_ns;
	}
	thread->until_sample_ns -= run_ns;
	return periods;
}

static void take_clock_sample(struct perf_session *session, const struct perf_event *event,
			      struct perf_thread *thread, const struct perf_event_header *record)
{
	struct jfrprof_cpu_sample_record *written = session->event_room;
	uint32_t periods = count_periods(session, thread, session->events.period_ns[event->role]);
	__u64 *counters = session->source.status.out_counters;
	struct sample sample;

	thread->has_run = true;
	if (!periods)
		return;
	if (!sample_parse(record, session->events.takes_stacks, false, &sample)) {
		session->source.nr_unreadable++;
		return;
	}
	*written = (struct jfrprof_cpu_sample_record){ .period_ns = session->period_ns,
						       .periods = periods };
	sample_write(&session->tasks, thread, &sample, session->event_room,
		     JFRPROF_RECORD_CPU_SAMPLE, sizeof(*written));
	counters[JFRPROF_COUNT_PERIODS] += periods;
	counters[JFRPROF_COUNT_SAMPLES]++;
}

static void take_sample(struct perf_session *session, const struct perf_event_header *record,
			const struct perf_origin *origin)
{
	const struct perf_event *event = perf_event_by_id(&session->events, origin->event_id);
	struct perf_thread *thread = tasks_find(&session->tasks, origin->pid, origin->tid);

	if (!event)
		return;
	session->clocked_ns += session->events.period_ns[event->role];
	if (!thread && origin->pid && session->tasks.follows_children)
		session->lost_ns += session->events.period_ns[event->role];
	if (!thread || event->family < thread->family)
		return;
	thread->family = event->family;
	take_clock_sample(session, event, thread, record);
}

static void take_loss(struct perf_session *session, enum buffer_kind kind, uint64_t count)
{
	const struct perf_events *events = &session->events;
	uint64_t lost_ns =
		count * events->period_ns[events->is_fine ? ROLE_FINE_CLOCK : ROLE_CLOCK];

	session->source.has_overflowed = true;
	if (kind == BUFFER_SAMPLES) {
		session->lost_ns += lost_ns;
		session->clocked_ns += lost_ns;
		return;
	}
	session->source.nr_changes_lost += count;
	session->next_sweep_ns = 0;
	tasks_distrust(&session->tasks);
}

static void take_record(void *context, enum buffer_kind kind,
			const struct perf_event_header *record, const struct perf_origin *origin)
{
	struct perf_session *session = context;

	session->tasks.output.time_ns = origin->time_ns;
	if (record->type == PERF_RECORD_SAMPLE)
		take_sample(session, record, origin);
	else if (record->type == PERF_RECORD_LOST)
		take_loss(session, kind, ((const struct lost_record *)record)->count);
	else
		tasks_take_change(&session->tasks, record);
}

static void write_lost_samples(struct perf_session *session)
{
	struct jfrprof_cpu_lost_record record = { 0 };
	__u64 *counters = session->source.status.out_counters;

	if (!session->period_ns || session->lost_ns < session->period_ns)
		return;
	record.periods = session->lost_ns / session->period_ns;
	session->lost_ns %= session->period_ns;
	counters[JFRPROF_COUNT_PERIODS] += record.periods;
	counters[JFRPROF_COUNT_PERIODS_LOST] += record.periods;
	output_plain(&session->tasks.output, CPU_LOST, &record);
}

/* A thread that ends leaves half a period unsampled, on average. */
static void choose_clock(struct perf_session *session, uint64_t now_ns)
{
	uint64_t nr_ended = session->tasks.nr_ended_threads - session->ended_at_chores;
	uint64_t missed_ns = nr_ended * session->events.period_ns[ROLE_CLOCK] / 2;

	if (missed_ns * TOLERATED_MISS > session->clocked_ns - session->clocked_at_chores_ns)
		session->fine_until_ns = now_ns + FINE_LINGER_NS;
	perf_events_set_fine(&session->events, now_ns < session->fine_until_ns);
}

/* With the buffers drained. A CPU's clock also runs while it is idle, so it tells nothing. */
static void count_unsampled(struct perf_session *session)
{
	uint64_t total_ns, missing_ns;

	if (session->attachment.kind != JFRPROF_TARGET_PROCESS)
		return;
	total_ns = perf_events_clock_ns(&session->events);
	missing_ns = total_ns - MIN(total_ns, session->clocked_ns + session->counted_unsampled_ns);
	/* Each live thread is somewhere within a period, which is not worth a word. */
	if (missing_ns < LEAST_UNSAMPLED_PERIODS * session->period_ns)
		return;
	session->counted_unsampled_ns += missing_ns;
	session->source.unsampled_ns += missing_ns;
}

static int do_chores(struct perf_session *session, uint64_t now_ns)
{
	session->next_chores_ns = now_ns + CHORES_INTERVAL_NS;
	session->ended_at_chores = session->tasks.nr_ended_threads;
	session->clocked_at_chores_ns = session->clocked_ns;
	mapped_files_trim(&session->tasks.files);
	exit_statuses_trim(&session->tasks.exit_statuses);
	if (now_ns >= session->next_sweep_ns) {
		session->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
		tasks_sweep(&session->tasks);
		count_unsampled(session);
	}
	if (session->attachment.kind != JFRPROF_TARGET_CGROUP)
		return 0;
	return attachment_check_cgroup(&session->attachment, &session->events, &session->tasks);
}

static int drain(struct source *source, record_reader *read, void *context)
{
	struct perf_session *session = session_of(source);
	struct tasks *tasks = &session->tasks;
	int err = refresh(source);
	uint64_t now_ns = source->status.out_now_ns;

	tasks->output = (struct record_output){ read, context, now_ns, now_ns };
	exit_statuses_listen(&tasks->exit_statuses);
	perf_buffers_drain(&session->buffers, now_ns, take_record, session);
	tasks->output.time_ns = now_ns;
	write_lost_samples(session);
	if (!session->is_stopped)
		choose_clock(session, now_ns);
	if (!session->is_stopped && now_ns >= session->next_chores_ns)
		err = do_chores(session, now_ns);
	if (session->is_stopped)
		count_unsampled(session);
	tasks_bury(tasks, session->is_stopped ? UINT64_MAX : now_ns - BURIAL_DELAY_NS);
	perf_buffers_remind(&session->buffers, TAILQ_EMPTY(&tasks->ended) ? 0 : BURIAL_DELAY_NS);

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

/* Each drain writes what is owed. */
static int report_nothing(struct source *source, bool continuing)
{
	(void)source, (void)continuing;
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
	.abilities = SOURCE_CPU_SAMPLES | SOURCE_EXITS | SOURCE_KERNEL_TIME | SOURCE_WHOLE_CPUS |
		     SOURCE_KERNEL_FRAMES | SOURCE_OOM_KILLS,
	.capabilities = ERRAND_CAPABILITIES,
	.open = open_session,
	.close = close_session,
	.configure = configure,
	.attach = attach,
	.stop = stop,
	.refresh = refresh,
	.drain = drain,
	.measure = measure,
	.report_losses = report_nothing,
	.report_blocked = report_nothing,
	.claim_file = claim_file,
	.name_kernel_address = name_kernel_address,
};
