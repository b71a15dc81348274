/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whole messages over a stream socket between two processes of this program. Each call blocks,
 * and returns 0, or -EPIPE once the other side is gone or the socket's time limit has passed.
 */
#ifndef JFRPROF_BASE_CHANNEL_H
#define JFRPROF_BASE_CHANNEL_H

#include <stddef.h>

int channel_send(int socket, const void *data, size_t size);
int channel_receive(int socket, void *data, size_t size);

/* The same with a copy of a descriptor, or with -1 for none. */
int channel_send_with_fd(int socket, const void *data, size_t size, int fd);
int channel_receive_with_fd(int socket, void *data, size_t size, int *fd);

#endif
