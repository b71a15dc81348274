// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Threads that work or sleep below frames which they never touch again, so that the NUMA balancer
 * hides those frames' pages. Once it has, this works for a while, prints "ready" and spins until
 * its input ends. It then prints how many of each thread's pages were still hidden.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../cpu_clock.h"

#define SITE static __attribute__((noipa))
#define PAGE 4096L
#define HUGE_PAGE (2L << 20)
#define LEVELS 6

struct role {
	const char *name;
	void (*act)(void);
	long outer_frame_bytes; /* of the first two levels, so that one lies alone in a huge page */
	volatile char *return_slots[LEVELS + 1];
};

static sem_t in_place, scanned, worked;

static long faults_in_touching(const volatile char *byte)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	(void)*byte;
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_minflt - before.ru_minflt;
}

SITE void compute(void)
{
	burn_until(thread_cpu_ns() + 200000000);
}

SITE void allocate(void)
{
	for (int i = 0; i < 20; i++) {
		void *volatile block = malloc(4 << 20);

		free(block);
	}
}

SITE void doze(void)
{
	for (volatile int i = 0; i < 3; i++)
		usleep(40000);
}

SITE void linger(void)
{
	for (;;)
		spin(100000);
}

SITE void block(void)
{
	for (;;)
		pause();
}

SITE void work(void)
{
	compute();
	allocate();
	doze();
	sem_post(&worked);
	linger();
}

SITE void work_on_huge_pages(void)
{
	compute();
	sem_post(&worked);
	for (;;)
		pause();
}

SITE void level(struct role *role, int left)
{
	volatile char frame[left >= LEVELS - 1 ? role->outer_frame_bytes : PAGE];

	frame[0] = 1;
	role->return_slots[left] = (char *)__builtin_frame_address(0) + sizeof(void *);
	if (left) {
		level(role, left - 1);
	} else {
		sem_post(&in_place);
		/* Outside act(), whose every sample is to have both hidden pages and tables. */
		if (role->act != block)
			sem_wait(&scanned);
		role->act();
	}
	frame[0]++;
}

SITE void *run(void *role)
{
	level(role, LEVELS);
	return NULL;
}

static void start(struct role *role)
{
	const long size = role->outer_frame_bytes > PAGE ? 3 * HUGE_PAGE : 32 * PAGE;
	char *stack =
		mmap(NULL, size + 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	stack += HUGE_PAGE - (uintptr_t)stack % HUGE_PAGE;
	if (mprotect(stack, size, PROT_READ | PROT_WRITE))
		err(1, "cannot make a stack");
	madvise(stack, size, MADV_HUGEPAGE);
	pthread_attr_init(&attributes);
	if (pthread_attr_setstack(&attributes, stack, size) ||
	    pthread_create(&thread, &attributes, run, role))
		errx(1, "cannot start a thread");
	sem_wait(&in_place);
}

int main(void)
{
	static struct role roles[] = {
		{ "worker", work, PAGE, {} },
		{ "sleeper", block, PAGE, {} },
		{ "huge", work_on_huge_pages, HUGE_PAGE + HUGE_PAGE / 4, {} },
		{ "canary", block, PAGE, {} },
	};

	sem_init(&in_place, 0, 0);
	sem_init(&scanned, 0, 0);
	sem_init(&worked, 0, 0);
	for (int i = 0; i < 4; i++)
		start(&roles[i]);
	/* The balancer scans in the time of a thread that runs. The tables load meanwhile. */
	do
		compute();
	while (!faults_in_touching(roles[3].return_slots[LEVELS / 2]));
	for (int i = 0; i < 2; i++)
		sem_post(&scanned);
	for (int i = 0; i < 2; i++)
		sem_wait(&worked);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	for (int i = 0; i < 3; i++) {
		long hidden = 0;

		for (int left = 0; left <= LEVELS; left++)
			hidden += faults_in_touching(roles[i].return_slots[left]);
		printf("%s %ld\n", roles[i].name, hidden);
	}
	return 0;
}
