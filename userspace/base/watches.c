// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/watches.h"

#include <errno.h>

#include "base/macros.h"

static size_t place_of(const struct watches *watches, int fd)
{
	size_t i = 0;

	while (i < watches->fds.count && watches->fds.items[i].fd != fd)
		i++;
	return i;
}

int watches_set(struct watches *watches, int fd, short events, struct watch watch)
{
	size_t i = place_of(watches, fd);

	if (i == watches->fds.count)
		i = place_of(watches, -1);
	if (i == watches->fds.count) {
		if (array_reserve(&watches->fds, i + 1, MEM_RECORDER) ||
		    array_reserve(&watches->callbacks, i + 1, MEM_RECORDER))
			return -ENOMEM;
		watches->fds.count = watches->callbacks.count = i + 1;
	}
	watches->fds.items[i] = (struct pollfd){ .fd = fd, .events = events };
	watches->callbacks.items[i] = watch;
	return 0;
}

void watches_remove(struct watches *watches, int fd)
{
	size_t i = place_of(watches, fd);

	if (i < watches->fds.count)
		watches->fds.items[i] = (struct pollfd){ .fd = -1 };
}

void watches_free(struct watches *watches)
{
	array_free(&watches->fds, MEM_RECORDER);
	array_free(&watches->callbacks, MEM_RECORDER);
}

void watches_wait(struct watches *watches, uint64_t timeout_ns)
{
	struct timespec timeout = { timeout_ns / NSEC_PER_SEC, timeout_ns % NSEC_PER_SEC };

	if (ppoll(watches->fds.items, watches->fds.count, &timeout, NULL) <= 0)
		return;
	for (size_t i = 0; i < watches->fds.count; i++) {
		struct pollfd polled = watches->fds.items[i];
		struct watch watch = watches->callbacks.items[i];

		if (polled.revents && watch.ready)
			watch.ready(watch.context, polled.fd, polled.revents);
	}
}
