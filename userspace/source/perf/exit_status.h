/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a process ended, which perf events do not say. A zombie still shows it in /proc. Once it is
 * reaped, a pidfd has it from Linux 6.15 on, and otherwise only the process connector has told it.
 */
#ifndef JFRPROF_SOURCE_PERF_EXIT_STATUS_H
#define JFRPROF_SOURCE_PERF_EXIT_STATUS_H

#include "base/map.h"
#include "source/perf/errand.h"

struct exit_statuses {
	bool pidfds_keep_status;
	size_t nr_pidfds;
	int connector;	  /* or -1 */
	struct map heard; /* by pid: the time in milliseconds, above 16 bits of status */
};

enum exit_answer {
	EXIT_KNOWN,
	EXIT_UNKNOWN,
	EXIT_NOT_ENDED, /* the kernel only took its events away, as at the exec of a setuid program */
};

void exit_statuses_init(struct exit_statuses *statuses);
void exit_statuses_free(struct exit_statuses *statuses);

/* Once. @of_many says that a descriptor for each process would be too many. */
void exit_statuses_start(struct exit_statuses *statuses, bool of_many);

/* Takes what the connector has said, and drops what nobody has asked for in time. */
void exit_statuses_listen(struct exit_statuses *statuses);
void exit_statuses_trim(struct exit_statuses *statuses);

/* For a live process: a pidfd, or -1 if none is needed or to be had. */
int exit_status_watch(struct exit_statuses *statuses, pid_t pid);
void exit_status_unwatch(struct exit_statuses *statuses, int pidfd);

enum exit_answer exit_status_find(struct exit_statuses *statuses, struct errands *errands,
				  pid_t pid, int pidfd, uint32_t *status);

#endif
