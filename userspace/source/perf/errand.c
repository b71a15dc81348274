// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/errand.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"

#define for_each_runner(runner, errands)                        \
	for (struct errand_runner *runner = (errands)->runners; \
	     runner < (errands)->runners + MAX_ERRAND_RUNNERS; runner++)

static void run_job(struct job *job)
{
	struct errand_runner *runner = container_of(job, struct errand_runner, job);

	/* The thread can be older than the recorder's own giving up of them. */
	if (!runner->has_dropped_privileges)
		runner->has_dropped_privileges = !privileges_drop(ERRAND_CAPABILITIES);
	runner->run(&runner->request, &runner->answer);
	sem_post(&runner->done);
}

void errands_init(struct errands *errands, uint64_t patience_ns)
{
	*errands = (struct errands){ .patience_ns = patience_ns };
	for_each_runner(runner, errands)
	{
		runner->job.run = run_job;
		runner->request = runner->answer = BUFFER_INIT(MEM_RECORDER);
		sem_init(&runner->done, 0, 0);
		worker_init(&runner->worker, "jfrprof-peek");
	}
}

static bool is_stuck(const struct errands *errands, struct errand_runner *runner)
{
	if (runner->is_overdue && !sem_trywait(&runner->done)) {
		runner->is_overdue = false;
		if (errands->discard)
			errands->discard(&runner->answer);
	}
	return runner->is_overdue;
}

bool errands_free(struct errands *errands)
{
	bool all_ended = true;

	for_each_runner(runner, errands)
	{
		if (is_stuck(errands, runner) || !worker_stop(&runner->worker)) {
			all_ended = false;
			continue;
		}
		buffer_free(&runner->request);
		buffer_free(&runner->answer);
	}
	return all_ended;
}

struct buffer *errand_begin(struct errands *errands, uint64_t obstacle)
{
	errands->current = NULL;
	for_each_runner(runner, errands)
	{
		if (!is_stuck(errands, runner))
			errands->current = errands->current ?: runner;
		else if (runner->obstacle == obstacle)
			return NULL;
	}
	if (!errands->current)
		return NULL;
	errands->current->obstacle = obstacle;
	buffer_clear(&errands->current->request);
	buffer_clear(&errands->current->answer);
	return &errands->current->request;
}

struct buffer *errand_finish(struct errands *errands, errand *run)
{
	uint64_t limit_ns = clock_ns(CLOCK_MONOTONIC) + errands->patience_ns;
	struct timespec limit = { limit_ns / NSEC_PER_SEC, limit_ns % NSEC_PER_SEC };
	struct errand_runner *runner = errands->current;

	runner->run = run;
	if (runner->request.failed || worker_submit(&runner->worker, &runner->job))
		return NULL;
	runner->is_overdue =
		TEMP_FAILURE_RETRY(sem_clockwait(&runner->done, CLOCK_MONOTONIC, &limit));
	return runner->is_overdue || runner->answer.failed ? NULL : &runner->answer;
}
