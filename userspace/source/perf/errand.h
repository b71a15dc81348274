/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Looks into a target. A read of its memory, its /proc entries or its file system waits for things
 * that it can hold up for ever, so another thread does it, and is waited for only briefly.
 */
#ifndef JFRPROF_SOURCE_PERF_ERRAND_H
#define JFRPROF_SOURCE_PERF_ERRAND_H

#include <semaphore.h>

#include "base/buffer.h"
#include "base/privileges.h"
#include "base/worker.h"

#define MAX_ERRAND_RUNNERS 8
/* The last is for /proc/PID/map_files, the only way to a library that has been deleted. */
#define ERRAND_CAPABILITIES                                             \
	(CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) | \
	 CAPABILITY(CAP_CHECKPOINT_RESTORE))

/* What an errand may have to wait for. While one is stuck there, no other is sent after it. */
#define OBSTACLE_MMAP_LOCK(pid) (1ULL << 62 | (uint32_t)(pid))
#define OBSTACLE_EXEC_LOCK(pid) (2ULL << 62 | (uint32_t)(pid))
#define OBSTACLE_DEVICE(device) (3ULL << 62 | (device))

/* It may outlive the wait, so it touches nothing but the two buffers. */
typedef void errand(const struct buffer *request, struct buffer *answer);

struct errand_runner {
	struct worker worker;
	struct job job;
	sem_t done;
	errand *run;
	struct buffer request, answer;
	uint64_t obstacle;
	bool is_overdue;
	bool has_dropped_privileges;
};

/* For one calling thread. A runner's thread starts only once those before it are stuck. */
struct errands {
	struct errand_runner runners[MAX_ERRAND_RUNNERS];
	struct errand_runner *current;
	uint64_t patience_ns;
	void (*discard)(const struct buffer *late_answer); /* may be NULL */
};

void errands_init(struct errands *errands, uint64_t patience_ns);
/* Returns false if a thread is stuck, and so still uses @errands. */
bool errands_free(struct errands *errands);

/* The request to fill in, empty; or NULL if the errand would only get stuck. */
struct buffer *errand_begin(struct errands *errands, uint64_t obstacle);

/* The answer, valid until the next errand; NULL if it is late or found no memory. */
struct buffer *errand_finish(struct errands *errands, errand *run);

#endif
