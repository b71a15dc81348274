// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/triggers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "recorder/trouble.h"
#include "service/stuck_threads.h"
#include "source/records.h"
#include "store/dump_directory.h"
#include "store/private_directory.h"

#define BIT(trigger) (1U << (trigger))
/* A stall within the interval gets no dump. A death waits for its turn: it will not recur. */
#define DEFERRED (BIT(TRIGGER_CRASH) | BIT(TRIGGER_OOM) | BIT(TRIGGER_EXIT))

/* One dump at a time is copied by a thread of its own, which alone uses this while it runs. */
struct copy_job {
	struct dump_directory dumps;
	struct dump_request request;
	enum trigger trigger;
	char name[NAME_MAX + 1];
	int result;
	struct error error;
};

struct triggers {
	struct recorder *recorder;
	struct recorder_output *output;
	struct repository *repository;
	struct trigger_options options;
	struct feature feature;

	unsigned int pending; /* bits of triggers that have fired */
	uint64_t quiet_until_ns[TRIGGER_COUNT];
	struct stuck_threads stuck;
	bool is_scan_due;
	struct copy_job job;
	pthread_t thread;
	bool copying;
};

static bool is_quiet(const struct triggers *triggers, enum trigger trigger)
{
	return recorder_now(triggers->recorder) < triggers->quiet_until_ns[trigger];
}

static void fire(struct triggers *triggers, enum trigger trigger, uint64_t duration_ns)
{
	if (!(triggers->options.enabled & BIT(trigger)) ||
	    duration_ns < triggers->options.threshold_ns[trigger])
		return;
	if (BIT(trigger) & DEFERRED || !is_quiet(triggers, trigger))
		triggers->pending |= BIT(trigger);
}

/* The exit rather than the signal, so that the dump has both, and what the process still held. */
static void on_exit_record(void *state, const struct event *event)
{
	const struct jfrprof_process_exit_record *record = (const void *)event->record;
	struct triggers *triggers = state;
	enum trigger trigger = TRIGGER_EXIT;

	if (record->flags & JFRPROF_EXIT_OOM_KILLED)
		trigger = TRIGGER_OOM;
	else if (WIFSIGNALED(record->status) && signal_is_crash(WTERMSIG(record->status)))
		trigger = TRIGGER_CRASH;
	if (trigger != TRIGGER_EXIT && triggers->options.enabled & BIT(trigger))
		fire(triggers, trigger, 0);
	else if (recorder_exit_is_failure(triggers->recorder, event))
		fire(triggers, TRIGGER_EXIT, 0);
}

static void on_stall(void *state, const struct event *event)
{
	const struct jfrprof_stall_record *record = (const void *)event->record;
	struct triggers *triggers = state;

	/* Ongoing stalls are reported because of a dump, and must not cause the next. */
	if (!(record->flags & JFRPROF_STALL_ONGOING) &&
	    !stuck_threads_had_dump(&triggers->stuck, record->thread_id, record->start_ns))
		fire(triggers, TRIGGER_STALL, record->duration_ns);
}

static void on_thread_end(void *state, const struct event *event)
{
	stuck_threads_forget(&((struct triggers *)state)->stuck, event->thread->id);
}

static bool is_armed(const struct triggers *triggers, enum trigger trigger)
{
	return triggers->options.enabled & BIT(trigger) && !is_quiet(triggers, trigger);
}

/* A wait that outlasts the interval gets its dump then. One in a cycle is the deadlock's. */
static void look_for_stuck_threads(struct triggers *triggers)
{
	uint64_t now_ns = recorder_now(triggers->recorder);
	uint64_t threshold_ns = triggers->options.threshold_ns[TRIGGER_STALL];
	struct stuck_threads *stuck = &triggers->stuck;
	const struct waiters *waiters;

	triggers->is_scan_due = false;
	if (!is_armed(triggers, TRIGGER_DEADLOCK) && !is_armed(triggers, TRIGGER_STALL))
		return;
	waiters = recorder_scan_waiters(triggers->recorder);
	if (is_armed(triggers, TRIGGER_DEADLOCK) && stuck_threads_take_deadlock(stuck, waiters))
		triggers->pending |= BIT(TRIGGER_DEADLOCK);
	if (is_armed(triggers, TRIGGER_STALL) &&
	    stuck_threads_take_stall(stuck, waiters, now_ns - MIN(threshold_ns, now_ns),
				     triggers->options.enabled & BIT(TRIGGER_DEADLOCK)))
		triggers->pending |= BIT(TRIGGER_STALL);
}

static void tick(void *state)
{
	((struct triggers *)state)->is_scan_due = true;
}

static void started(void *state)
{
	struct triggers *triggers = state;

	if (triggers->options.enabled & (BIT(TRIGGER_DEADLOCK) | BIT(TRIGGER_STALL)) &&
	    !recorder_can(triggers->recorder, SOURCE_THREADS))
		recorder_warn(
			triggers->recorder,
			"a deadlock, or a wait that never ends, will cause no dump: only the module can see one");
}

/* A stall that is to fire a dump must not be sampled away. */
static void configure(void *state, struct jfrprof_config *config)
{
	const struct trigger_options *options = &((struct triggers *)state)->options;

	if (options->enabled & BIT(TRIGGER_STALL))
		config->kept_stall_ns = options->threshold_ns[TRIGGER_STALL];
}

static void on_scope(void *state, const struct event *event)
{
	fire(state, TRIGGER_LATENCY,
	     ((const struct jfrprof_scope_record *)event->record)->duration_ns);
}

static void *copy(void *argument)
{
	struct copy_job *job = argument;

	job->result = job->request.repository;
	if (job->result < 0) {
		refuse(&job->error, "cannot dump %s: %s", job->request.name,
		       strerror(-job->result));
		return NULL;
	}
	job->result = dump_directory_add(&job->dumps, &job->request, trigger_name(job->trigger),
					 job->name, &job->error);
	close(job->request.repository);
	return NULL;
}

static void report(struct triggers *triggers)
{
	const struct copy_job *job = &triggers->job;

	triggers->copying = false;
	if (job->result)
		recorder_warn(triggers->recorder, "%s: %s", trigger_name(job->trigger),
			      job->error.text);
	else
		message("%s: wrote %s/%s", trigger_name(job->trigger), job->dumps.path, job->name);
}

/* One dump serves every trigger in @fired, and is named after the gravest. */
static void set_up_job(struct triggers *triggers, unsigned int fired)
{
	triggers->job.trigger = __builtin_ctz(fired);
	triggers->job.request = (struct dump_request){
		.repository = repository_directory(triggers->repository),
		.name = triggers->output->destination,
	};
}

static void write_reasons(struct triggers *triggers, unsigned int fired)
{
	struct recorder *recorder = triggers->recorder;

	for (int trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
		if (!(fired & BIT(trigger)))
			continue;
		triggers->quiet_until_ns[trigger] =
			recorder_now(recorder) + triggers->options.interval_ns;
		jfr_write(recorder_writer(recorder), dump_reason, .time = recorder_now(recorder),
			  .reason = trigger_name(trigger),
			  .recording_id = recorder_session_id(recorder));
	}
}

static bool is_any_due(const struct triggers *triggers)
{
	for (int trigger = 0; trigger < TRIGGER_COUNT; trigger++)
		if (triggers->pending & BIT(trigger) && !is_quiet(triggers, trigger))
			return true;
	return false;
}

static void drained(void *state)
{
	struct triggers *triggers = state;

	if (triggers->copying && !pthread_tryjoin_np(triggers->thread, NULL))
		report(triggers);
	/* Only while no dump is owed, so that a new wait does not share the dump of the one before. */
	if (triggers->is_scan_due && !triggers->copying && !is_any_due(triggers))
		look_for_stuck_threads(triggers);
	if (triggers->copying || !is_any_due(triggers))
		return;
	recorder_prepare_dump(triggers->recorder);
	write_reasons(triggers, triggers->pending);
	triggers->output->flush(triggers->output, triggers->recorder, false);
	set_up_job(triggers, triggers->pending);
	triggers->pending = 0;
	triggers->copying = !pthread_create(&triggers->thread, NULL, copy, &triggers->job);
	if (!triggers->copying) {
		copy(&triggers->job);
		report(triggers);
	}
}

static void before_dump(void *state, bool last)
{
	struct triggers *triggers = state;

	if (last)
		write_reasons(triggers, triggers->pending);
}

/* When the last target dies, the recording ends, and the dump is made from its last flush. */
static void destroy(void *state)
{
	struct triggers *triggers = state;

	if (triggers->copying) {
		pthread_join(triggers->thread, NULL);
		report(triggers);
	}
	if (triggers->pending) {
		set_up_job(triggers, triggers->pending);
		copy(&triggers->job);
		report(triggers);
	}
	stuck_threads_free(&triggers->stuck);
	mem_free(MEM_RECORDER, triggers);
}

/* Finds out now, not after the crash, whether dumps can be written. */
static int check_directory(struct triggers *triggers, struct error *error)
{
	struct dump_directory *dumps = &triggers->job.dumps;
	int err = absolute_path(triggers->options.directory, dumps->path, sizeof(dumps->path));
	struct error cause;
	struct stat status;
	int fd = -1;

	if (!err)
		fd = directory_open(dumps->path, true, &cause);
	if (fd >= 0 && (fstat(fd, &status) || faccessat(fd, ".", W_OK, AT_EACCESS)))
		err = -errno;
	else if (fd >= 0 && status.st_uid != geteuid())
		triggers->feature.capabilities = 1ULL << CAP_DAC_OVERRIDE;
	if (fd >= 0)
		close(fd);
	if (err || fd < 0)
		return refuse(error, "cannot write dumps into %s: %s; choose another --dump-dir",
			      triggers->options.directory, err ? strerror(-err) : cause.text);
	return 0;
}

int triggers_install(struct recorder *recorder, const struct trigger_options *options,
		     struct recorder_output *output, struct repository *repository,
		     struct error *error)
{
	struct triggers *triggers;

	if (!options->enabled)
		return 0;
	triggers = mem_alloc(MEM_RECORDER, sizeof(*triggers));
	if (!triggers)
		return refuse(error, "out of memory");
	*triggers = (struct triggers){
		.recorder = recorder,
		.output = output,
		.repository = repository,
		.options = *options,
		.feature = { .handle = { [JFRPROF_RECORD_PROCESS_EXIT] = on_exit_record,
					 [JFRPROF_RECORD_STALL] = on_stall,
					 [JFRPROF_RECORD_THREAD_END] = on_thread_end,
					 [JFRPROF_RECORD_SCOPE] = on_scope },
			     .configure = configure,
			     .started = started,
			     .tick = tick,
			     .drained = drained,
			     .before_dump = before_dump,
			     .destroy = destroy },
		.stuck = STUCK_THREADS_INIT,
		.job.dumps = { .recording = recorder_options(recorder)->name,
			       .max_size = options->max_size },
	};
	if (check_directory(triggers, error)) {
		destroy(triggers);
		return -EINVAL;
	}
	return recorder_add_feature(recorder, &triggers->feature, triggers) ?
		       refuse(error, "out of memory") :
		       0;
}
