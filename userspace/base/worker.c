// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/worker.h"

#include <sys/prctl.h>
#include <time.h>

#define STOP_PATIENCE_SECONDS 2

void worker_init(struct worker *worker, const char *name)
{
	*worker = (struct worker){
		.name = name,
		.wake = PTHREAD_COND_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	STAILQ_INIT(&worker->jobs);
}

static struct job *take_job(struct worker *worker)
{
	struct job *job;

	pthread_mutex_lock(&worker->lock);
	while (STAILQ_EMPTY(&worker->jobs) && !worker->stopping)
		pthread_cond_wait(&worker->wake, &worker->lock);
	job = STAILQ_FIRST(&worker->jobs);
	if (job)
		STAILQ_REMOVE_HEAD(&worker->jobs, link);
	pthread_mutex_unlock(&worker->lock);
	return job;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct job *job;

	prctl(PR_SET_NAME, worker->name);
	while ((job = take_job(worker)))
		job->run(job);
	return NULL;
}

int worker_submit(struct worker *worker, struct job *job)
{
	int err = 0;

	pthread_mutex_lock(&worker->lock);
	if (!worker->started)
		err = -pthread_create(&worker->thread, NULL, work, worker);
	if (!err) {
		worker->started = true;
		STAILQ_INSERT_TAIL(&worker->jobs, job, link);
		pthread_cond_signal(&worker->wake);
	}
	pthread_mutex_unlock(&worker->lock);
	return err;
}

bool worker_stop(struct worker *worker)
{
	struct timespec deadline;
	bool started;

	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	started = worker->started;
	pthread_cond_signal(&worker->wake);
	pthread_mutex_unlock(&worker->lock);

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += STOP_PATIENCE_SECONDS;
	return !started || !pthread_clockjoin_np(worker->thread, NULL, CLOCK_MONOTONIC, &deadline);
}
