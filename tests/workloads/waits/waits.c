// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: waits sleeps|mutex|deadlock|spinners|io|pool
 * Threads that wait in one known way. "deadlock" prints a line once it is stuck, and never ends.
 */
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cpu_clock.h"

#define POOL_THREADS 100
#define POOL_NAPS 20
/* Keeps the function's frame on the stack by ruling out a tail call. */
#define STAY() __asm__ volatile("")

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both;

static void run_both(void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, first, &locks[0]);
	pthread_create(&threads[1], NULL, second, &locks[1]);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static __attribute__((noipa)) void nap(int milliseconds)
{
	usleep(milliseconds * 1000);
	STAY();
}

static void sleeps(void)
{
	for (int i = 1; i <= 200; i++)
		nap(i % 40 ? 1 : 30);
}

static void *hold_lock(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&locks[0]);
	pthread_barrier_wait(&both);
	nap(50);
	pthread_mutex_unlock(&locks[0]);
	return unused;
}

static void *wait_for_lock(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&locks[0]);
	return unused;
}

static void mutex(void)
{
	run_both(hold_lock, wait_for_lock);
}

static void *take_both_locks(void *own)
{
	pthread_mutex_lock(own);
	if (pthread_barrier_wait(&both))
		dprintf(STDOUT_FILENO, "stuck\n");
	pthread_mutex_lock(own == &locks[0] ? &locks[1] : &locks[0]);
	return NULL;
}

static void deadlock(void)
{
	run_both(take_both_locks, take_both_locks);
}

static void *spin_on_cpu_0(void *unused)
{
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	sched_setaffinity(0, sizeof(first), &first);
	burn_until(60 * 1000000LL);
	return unused;
}

static void spinners(void)
{
	run_both(spin_on_cpu_0, spin_on_cpu_0);
}

/* The guest has no disk, but the kernel counts a wait for an io_uring request as iowait too. */
static __attribute__((noipa)) void wait_for_io(void)
{
	struct __kernel_timespec delay = { .tv_nsec = 50 * 1000000 };
	struct io_uring_params layout = { 0 };
	int fd = syscall(SYS_io_uring_setup, 1, &layout);
	char *queue = mmap(NULL, layout.sq_off.array + sizeof(__u32), PROT_READ | PROT_WRITE,
			   MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE,
					    MAP_SHARED, fd, IORING_OFF_SQES);

	*request = (struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT,
					  .addr = (unsigned long)&delay,
					  .len = 1 };
	*(__u32 *)(queue + layout.sq_off.tail) = 1;
	syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	munmap(request, sizeof(*request));
	munmap(queue, layout.sq_off.array + sizeof(__u32));
	close(fd);
}

static void *idle_in_pool(void *unused)
{
	for (int i = 0; i < POOL_NAPS; i++)
		nap(100);
	return unused;
}

static void pool(void)
{
	pthread_t threads[POOL_THREADS];

	for (int i = 0; i < POOL_THREADS; i++)
		pthread_create(&threads[i], NULL, idle_in_pool, NULL);
	for (int i = 0; i < POOL_THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "sleeps", sleeps },	  { "mutex", mutex },	 { "deadlock", deadlock },
		{ "spinners", spinners }, { "io", wait_for_io }, { "pool", pool },
	};

	pthread_barrier_init(&both, NULL, 2);
	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
