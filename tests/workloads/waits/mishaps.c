// SPDX-License-Identifier: GPL-2.0-or-later
/* Deadlocks, hangs and crashes, among threads that are idle, busy or both. See main(). */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* The barrier keeps a function's last call from becoming a jump. */
#define FRAME __attribute__((noinline, noclone, noipa))
#define STAY_ON_STACK() __asm__ volatile("" ::: "memory")
#define NR_FORKS 3

static pthread_mutex_t forks[NR_FORKS], pool_lock, shared;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static volatile int nr_named;
static int pipes[2][2];
static sigjmp_buf recovery;

static void name_thread(const char *name)
{
	prctl(PR_SET_NAME, name);
	__sync_fetch_and_add(&nr_named, 1);
}

static void start(void *(*function)(void *), long argument)
{
	int before = nr_named;
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, (void *)argument))
		exit(99);
	while (nr_named == before)
		sched_yield();
}

static FRAME void *await_work(void *unused)
{
	name_thread("pool");
	pthread_mutex_lock(&pool_lock);
	for (;;)
		pthread_cond_wait(&work, &pool_lock);
	return unused;
}

static FRAME void *poll_for_work(void *offset)
{
	name_thread("poller");
	for (usleep((long)offset * 997 % 100000);;)
		usleep(100000);
	return NULL;
}

static FRAME void *spin(void *unused)
{
	name_thread("spinner");
	for (;;)
		STAY_ON_STACK();
	return unused;
}

/* Is seldom on or off the CPU for long. */
static FRAME void *rally(void *side)
{
	char ball = 0;

	name_thread("player");
	while (write(pipes[(long)side][1], &ball, 1) == 1 && read(pipes[!side][0], &ball, 1) == 1)
		;
	return NULL;
}

static void start_crowd(int nr_idle)
{
	while (nr_idle--)
		start(await_work, 0);
	if (pipe(pipes[0]) || pipe(pipes[1]))
		exit(99);
	start(rally, 0);
	start(rally, 1);
	start(spin, 0);
	usleep(100000);
}

static FRAME void take_second_fork(long seat)
{
	pthread_mutex_lock(&forks[(seat + 1) % NR_FORKS]);
	STAY_ON_STACK();
}

static FRAME void dine(long seat)
{
	pthread_mutex_lock(&forks[seat]);
	pthread_barrier_wait(&barrier);
	take_second_fork(seat);
	STAY_ON_STACK();
}

static void *diner(void *seat)
{
	name_thread(seat == (void *)1 ? "diner-1" : "diner-2");
	dine((long)seat);
	return NULL;
}

static void ignore(int signal)
{
	(void)signal;
}

/* With @ticking, a timer's signal keeps waking the first thread, which is in the cycle. */
static void deadlock(int ticking)
{
	const struct itimerval often = { { 0, 50000 }, { 0, 50000 } };

	pthread_barrier_init(&barrier, NULL, NR_FORKS);
	start(await_work, 0);
	start(diner, 1);
	start(diner, 2);
	if (ticking) {
		signal(SIGALRM, ignore);
		setitimer(ITIMER_REAL, &often, NULL);
	}
	dine(0);
}

/* Takes the forks in either order, and backs off when that makes a cycle. */
static void *contend(void *first)
{
	const long seat = (long)first;
	struct timespec deadline;

	name_thread("contender");
	for (;;) {
		pthread_mutex_lock(&forks[seat]);
		usleep(1000);
		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline.tv_sec++;
		if (!pthread_mutex_timedlock(&forks[!seat], &deadline))
			pthread_mutex_unlock(&forks[!seat]);
		pthread_mutex_unlock(&forks[seat]);
	}
	return NULL;
}

static void *hold(void *tenths)
{
	name_thread("holder");
	for (;;) {
		pthread_mutex_lock(&shared);
		pthread_barrier_wait(&barrier);
		for (long i = 0; i < (long)tenths; i++)
			usleep(100000);
		pthread_mutex_unlock(&shared);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static FRAME void wait_for_holder(void)
{
	pthread_mutex_lock(&shared);
	pthread_mutex_unlock(&shared);
	STAY_ON_STACK();
}

static void wait_long(int times, int tenths)
{
	pthread_barrier_init(&barrier, NULL, 2);
	start(hold, tenths);
	while (times--) {
		pthread_barrier_wait(&barrier);
		wait_for_holder();
		pthread_barrier_wait(&barrier);
	}
}

/* The parent of a vfork() waits uninterruptibly. */
static FRAME void wait_for_child(void)
{
	/* cppcheck-suppress vforkCalled */
	if (!vfork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	STAY_ON_STACK();
}

static FRAME void probe(volatile int *address)
{
	(void)*address;
}

static FRAME void scribble(volatile int *address)
{
	*address = 1;
}

static void recover(int signal)
{
	siglongjmp(recovery, signal);
}

static void probe_often(int times)
{
	signal(SIGSEGV, recover);
	for (volatile int i = 0; i < times; i++)
		if (!sigsetjmp(recovery, 1))
			probe((int *)0x40);
}

static void exit_70(int signal)
{
	(void)signal;
	_exit(70);
}

static void abort_instead(int signal)
{
	(void)signal;
	abort();
}

static void crash(void (*handler)(int))
{
	signal(SIGSEGV, handler);
	scribble((int *)0x18);
}

static void say_ready(void)
{
	close(open("ready", O_WRONLY | O_CREAT, 0600));
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int number = argc > 2 ? atoi(argv[2]) : 0;

	if (!strcmp(mode, "deadlock") || !strcmp(mode, "ticking")) {
		deadlock(*mode == 't');
	} else if (!strcmp(mode, "relock")) {
		pthread_mutex_lock(&forks[1]);
		take_second_fork(0);
	} else if (!strcmp(mode, "contend")) {
		start(contend, 0);
		start(contend, 1);
		wait_long(1, 100000);
	} else if (!strcmp(mode, "waits") && argc == 5) {
		for (int i = 0; i < number; i++)
			start(poll_for_work, i);
		wait_long(atoi(argv[3]), atoi(argv[4]));
	} else if (!strcmp(mode, "hang")) {
		start(await_work, 0);
		wait_for_child();
	} else if (!strcmp(mode, "crowd")) {
		start_crowd(number);
		say_ready();
		pause();
	} else if (!strcmp(mode, "crash")) {
		start_crowd(number);
		crash(SIG_DFL);
	} else if (!strcmp(mode, "handled")) {
		start(await_work, 0);
		probe_often(number);
		crash(exit_70);
	} else if (!strcmp(mode, "aborted")) {
		signal(SIGABRT, exit_70);
		crash(abort_instead);
	} else if (!strcmp(mode, "survives")) {
		probe_often(number);
	} else {
		fputs("usage: mishaps deadlock | ticking | relock | contend | hang | aborted\n"
		      "             | crowd THREADS | crash THREADS | handled FAULTS\n"
		      "             | survives FAULTS | waits THREADS TIMES TENTHS\n",
		      stderr);
		return 2;
	}
	return 0;
}
