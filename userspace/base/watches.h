/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of descriptors to poll, each with a callback that may change the set. */
#ifndef JFRPROF_BASE_WATCHES_H
#define JFRPROF_BASE_WATCHES_H

#include <poll.h>

#include "base/buffer.h"

struct watch {
	void (*ready)(void *context, int fd, short revents); /* may be NULL: just wake up */
	void *context;
};

/* Zeroed, it is empty. The two arrays run in step; a free place has fd -1. */
struct watches {
	ARRAY(struct pollfd) fds;
	ARRAY(struct watch) callbacks;
};

int watches_set(struct watches *watches, int fd, short events, struct watch watch);
void watches_remove(struct watches *watches, int fd);
void watches_free(struct watches *watches);

/* Sleeps until a descriptor is ready or @timeout_ns has passed, and makes the calls. */
void watches_wait(struct watches *watches, uint64_t timeout_ns);

#endif
