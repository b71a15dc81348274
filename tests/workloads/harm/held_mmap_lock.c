// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: held_mmap_lock FILE GATE
 * Maps FILE, which is on a fickle_mount, closes the mount's GATE and faults on the mapping in a way
 * that keeps the mmap lock. A writer then queues for the lock, and every later reader behind it.
 * One more thread goes on running.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../cpu_clock.h"

static pthread_barrier_t start;

static void *keep_running(void *gate)
{
	/* The first round faults the loop's pages in while that is still possible. */
	for (int round = 0; !access(gate, F_OK); round++) {
		spin(1000000);
		if (!round)
			pthread_barrier_wait(&start);
	}
	return NULL;
}

static void *queue_for_writing(void *page)
{
	pthread_barrier_wait(&start);
	sleep(1);
	mprotect(page, 1, PROT_NONE);
	return NULL;
}

int main(int argc, char **argv)
{
	int memory = open("/proc/self/mem", O_RDONLY);
	pthread_t runner, writer;
	char byte, *page;

	if (argc != 3)
		errx(2, "usage: held_mmap_lock FILE GATE");
	page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY), 0);
	if (page == MAP_FAILED || close(creat(argv[2], 0600)))
		err(1, "cannot map %s", argv[1]);
	pthread_barrier_init(&start, NULL, 3);
	pthread_create(&runner, NULL, keep_running, argv[2]);
	pthread_create(&writer, NULL, queue_for_writing, page);
	pthread_barrier_wait(&start);
	return pread(memory, &byte, 1, (off_t)(uintptr_t)page) != 1;
}
