/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A kernel session: the only place where the recorder touches /dev/jfrprof, so that tests can
 * link a synthetic one instead. Each call is one request of uapi/jfrprof.h, and returns 0 or
 * -errno as documented there. Any thread may make them.
 */
#ifndef JFRPROF_SOURCE_SESSION_H
#define JFRPROF_SOURCE_SESSION_H

#include <stddef.h>

#include "uapi/jfrprof.h"

/* Returns a descriptor of the device, or -errno. */
int session_open(void);

/* @argument is the request's struct, with its size filled in. */
int session_call(int fd, unsigned long request, void *argument);

/* Maps the ring of @cpu. NULL if it has none yet, or on failure, with errno set. */
struct jfrprof_ring_page *session_map_ring(int fd, unsigned int cpu, size_t ring_bytes);
void session_unmap_ring(struct jfrprof_ring_page *page, size_t ring_bytes);

#endif
