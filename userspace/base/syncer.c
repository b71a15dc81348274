// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/worker.h"

/* With flushes a second apart, a round begins every 3 s, and has 2 s to reach the disk. */
#define INTERVAL_NS (5 * NSEC_PER_SEC / 2)
/* A busy disk misses that now and then. This is when the user should know. */
#define PATIENCE_NS (10 * NSEC_PER_SEC)
#define MAX_PENDING 32

struct syncer {
	struct worker worker;
	atomic_uint pending;
	atomic_int error;  /* of this round */
	uint64_t round_ns; /* when the latest round began */
	int told;	   /* the trouble that the caller last heard of */
};

struct sync_job {
	struct job job;
	struct syncer *syncer;
	int fd;
};

static void end_job(struct sync_job *sync, int error)
{
	if (error)
		sync->syncer->error = error;
	close(sync->fd);
	sync->syncer->pending--;
	mem_free(MEM_OUTPUT, sync);
}

static void run(struct job *job)
{
	struct sync_job *sync = container_of(job, struct sync_job, job);

	/* EINVAL is for what has no disk behind it, such as /dev/null. */
	end_job(sync, fsync(sync->fd) && errno != EINVAL ? errno : 0);
}

struct syncer *syncer_create(void)
{
	struct syncer *syncer = mem_calloc(MEM_OUTPUT, 1, sizeof(*syncer));

	if (syncer)
		worker_init(&syncer->worker, "jfrprof-sync");
	return syncer;
}

bool syncer_is_due(struct syncer *syncer)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!syncer->round_ns)
		syncer->round_ns = now_ns;
	if (syncer->pending || now_ns - syncer->round_ns < INTERVAL_NS)
		return false;
	syncer->round_ns = now_ns;
	/* Trouble is over once a whole round has gone without it. */
	if (!syncer->error)
		syncer->told = 0;
	else if (syncer->error == syncer->told)
		syncer->error = 0;
	return true;
}

void syncer_add(struct syncer *syncer, int fd)
{
	struct sync_job *sync;
	int error;

	if (syncer->pending >= MAX_PENDING) {
		syncer->error = ETIMEDOUT;
		return;
	}
	sync = mem_alloc(MEM_OUTPUT, sizeof(*sync));
	if (!sync) {
		syncer->error = ENOMEM;
		return;
	}
	*sync = (struct sync_job){ .job.run = run,
				   .syncer = syncer,
				   .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	syncer->pending++;
	error = sync->fd < 0 ? errno : -worker_submit(&syncer->worker, &sync->job);
	if (error)
		end_job(sync, error);
}

static const char *describe(int error)
{
	return error == ETIMEDOUT ? "the disk does not keep up" : strerror(error);
}

const char *syncer_news(struct syncer *syncer)
{
	int error = syncer->error;

	if (!error && syncer->pending && syncer->round_ns &&
	    clock_ns(CLOCK_MONOTONIC) - syncer->round_ns > PATIENCE_NS)
		error = ETIMEDOUT;
	if (!error || error == syncer->told)
		return NULL;
	syncer->told = error;
	return describe(error);
}

const char *syncer_destroy(struct syncer *syncer)
{
	const char *news;

	if (!syncer)
		return NULL;
	if (!worker_stop(&syncer->worker))
		return describe(ETIMEDOUT); /* the thread still uses @syncer */
	news = syncer_news(syncer);
	mem_free(MEM_OUTPUT, syncer);
	return news;
}
