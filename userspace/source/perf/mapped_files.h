/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files that targets have mapped. The kernel gives only a path and an inode number, so a file
 * has to be found again, and shown to be the one that was mapped.
 */
#ifndef JFRPROF_SOURCE_PERF_MAPPED_FILES_H
#define JFRPROF_SOURCE_PERF_MAPPED_FILES_H

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "base/map.h"
#include "source/perf/errand.h"
#include "source/perf/output.h"

/* A mapping as the kernel describes it. */
struct seen_mapping {
	pid_t pid;
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path;
	bool is_new; /* it has just been made, rather than found in /proc */
};

struct mapped_file {
	uint32_t id;
	uint64_t device, inode;
	size_t references;
	bool is_announced;
	uint64_t unused_since_ns;
	TAILQ_ENTRY(mapped_file) unused_link;

	/* Under the table's lock. */
	int64_t ctime_ns;	 /* 0 until the file has been found */
	int64_t mapped_epoch_ns; /* when it was first seen to be mapped */
	int held_fd;		 /* O_PATH, or -1 */
	uint64_t held_until_ns;
	pid_t user_pid; /* a process that had it mapped lately, and where */
	uint64_t user_start, user_end;
	char path[];
};

struct mapped_files {
	const struct record_output *output;
	struct errands *errands; /* the draining thread's */
	pthread_mutex_t lock;	 /* for by_id and the files in it, against claims */
	struct map by_id;
	struct map by_inode;
	TAILQ_HEAD(file_queue, mapped_file) unused; /* oldest first */
	size_t nr_unused, nr_held;
	uint32_t last_id;
	uint64_t root_device;
	struct errands searches; /* the claiming thread's */
};

void mapped_files_init(struct mapped_files *files, const struct record_output *output,
		       struct errands *errands);
/* Returns false if a thread is stuck that still uses @files. */
bool mapped_files_free(struct mapped_files *files);

/* Returns a reference, or NULL when out of memory. */
struct mapped_file *mapped_file_get(struct mapped_files *files, const struct seen_mapping *mapping);
void mapped_file_put(struct mapped_files *files, struct mapped_file *file);

/* Writes its FILE record if that is still owed, and notes where a claim can find it. */
void mapped_file_announce(struct mapped_files *files, struct mapped_file *file, pid_t pid,
			  uint64_t start, uint64_t end);

/* Lets go of descriptors and unused files that have had their time. During a drain. */
void mapped_files_trim(struct mapped_files *files);

/* As claim_file() of a source. From one other thread. */
int mapped_files_claim(struct mapped_files *files, uint32_t id, char path[PATH_MAX]);

#endif
