// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

int session_open(void)
{
	int fd = open(JFRPROF_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	return fd;
}

int session_call(int fd, unsigned long request, void *argument)
{
	return TEMP_FAILURE_RETRY(ioctl(fd, request, argument)) < 0 ? -errno : 0;
}

struct jfrprof_ring_page *session_map_ring(int fd, unsigned int cpu, size_t ring_bytes)
{
	size_t length = getpagesize() + ring_bytes;
	void *page = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, cpu * length);

	if (page == MAP_FAILED)
		return NULL;
	return page;
}

void session_unmap_ring(struct jfrprof_ring_page *page, size_t ring_bytes)
{
	munmap(page, getpagesize() + ring_bytes);
}
