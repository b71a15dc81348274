/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that runs jobs in turn, for work that may block. It starts with its first job. */
#ifndef JFRPROF_BASE_WORKER_H
#define JFRPROF_BASE_WORKER_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

struct job {
	void (*run)(struct job *job);
	STAILQ_ENTRY(job) link;
};

STAILQ_HEAD(job_queue, job);

struct worker {
	const char *name;
	pthread_t thread;
	pthread_cond_t wake;
	pthread_mutex_t lock; /* for the rest */
	struct job_queue jobs;
	bool started;
	bool stopping;
};

void worker_init(struct worker *worker, const char *name);

/* From any thread. On -errno the job stays the caller's. */
int worker_submit(struct worker *worker, struct job *job);

/*
 * Lets the queued jobs run and ends the thread. Returns false if that takes too long, because a
 * file system hangs: the thread is then abandoned, and nothing that it uses may be freed.
 */
bool worker_stop(struct worker *worker);

#endif
