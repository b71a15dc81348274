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
#include "recorder/feature.h"
#include "source/records.h"
#include "store/dump_directory.h"
#include "store/private_directory.h"

#define BIT(trigger) (1U << (trigger))
/* A stall within the interval gets no dump. A death waits for its turn: it will not recur. */
#define DEFERRED (BIT(TRIGGER_CRASH) | BIT(TRIGGER_OOM))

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

	if (record->flags & JFRPROF_EXIT_OOM_KILLED)
		fire(state, TRIGGER_OOM, 0);
	else if (WIFSIGNALED(record->status) && signal_is_crash(WTERMSIG(record->status)))
		fire(state, TRIGGER_CRASH, 0);
}

static void on_stall(void *state, const struct event *event)
{
	const struct jfrprof_stall_record *record = (const void *)event->record;

	/* Ongoing stalls are reported because of a dump, and must not cause the next. */
	if (!(record->flags & JFRPROF_STALL_ONGOING))
		fire(state, TRIGGER_STALL, record->duration_ns);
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
					 [JFRPROF_RECORD_SCOPE] = on_scope },
			     .configure = configure,
			     .drained = drained,
			     .before_dump = before_dump,
			     .destroy = destroy },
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
