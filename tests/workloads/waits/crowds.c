// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: crowds pollers|contenders|mixed|herd
 * More waits than a recording can keep. Prints `NAME NANOSECONDS` lines, by its own clock.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../cpu_clock.h"

#define SITE static __attribute__((noipa))
#define MS 1000000LL
#define RUN_NS (2000 * MS)
#define MOST_THREADS 1500

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;
static pthread_t threads[MOST_THREADS];
static int nr_threads, channel[2];
static atomic_llong slept_ns, locked_out_ns;
static long long end_ns;

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void start(int count, void *(*run)(void *), void *argument)
{
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	while (count--)
		pthread_create(&threads[nr_threads++], &small, run, argument);
}

SITE void doze(int milliseconds)
{
	long long before = now_ns();

	usleep(milliseconds * 1000);
	slept_ns += now_ns() - before;
}

SITE void take_lock(void)
{
	long long before = now_ns();

	pthread_mutex_lock(&lock);
	locked_out_ns += now_ns() - before;
}

static void *poll_for_work(void *unused)
{
	prctl(PR_SET_NAME, "poller");
	while (now_ns() < end_ns)
		doze(50);
	return unused;
}

/* With no long wait. */
static void pass_tenths(int count)
{
	while (count--)
		usleep(100000);
}

static void *hold_five_times(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	for (int i = 0; i < 5; i++) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&turn);
		pass_tenths(3);
		pthread_mutex_unlock(&lock);
		usleep(10000);
	}
	return unused;
}

static void pollers(void)
{
	pthread_barrier_init(&turn, NULL, 2);
	start(100, poll_for_work, NULL);
	pass_tenths(4);
	start(1, hold_five_times, NULL);
	for (int i = 0; i < 5; i++) {
		pthread_barrier_wait(&turn);
		take_lock();
		pthread_mutex_unlock(&lock);
	}
}

static void contend(void)
{
	take_lock();
	usleep(1000);
	pthread_mutex_unlock(&lock);
	usleep(200);
}

static void compute(void)
{
	burn_until(thread_cpu_ns() + MS);
	usleep(3000);
}

static void sleep_unevenly(void)
{
	usleep(15000);
	usleep(1000);
	usleep(40000);
}

static void produce(void)
{
	usleep(7000);
	if (write(channel[1], "", 1) != 1)
		_exit(1);
}

static void consume(void)
{
	char byte;

	if (read(channel[0], &byte, 1) == 1)
		burn_until(thread_cpu_ns() + MS / 2);
}

struct role {
	const char *name;
	void (*step)(void);
};

static void *play(void *argument)
{
	const struct role *role = argument;
	long long born_ns = now_ns();

	prctl(PR_SET_NAME, role->name);
	while (now_ns() < end_ns)
		role->step();
	if (role->step == produce)
		close(channel[1]);
	dprintf(STDOUT_FILENO, "%d %lld\n", gettid(), now_ns() - born_ns);
	return NULL;
}

static void contenders(void)
{
	static struct role contender = { "contender", contend };

	start(8, play, &contender);
}

static void poll_once(void)
{
	doze(50);
}

static void mixed(void)
{
	static struct role roles[] = { { "computer", compute },
				       { "sleeper", sleep_unevenly },
				       { "producer", produce },
				       { "consumer", consume },
				       { "contender", contend } },
			   poller = { "poller", poll_once };

	for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
		start(roles[i].step == contend ? 3 : 1, play, &roles[i]);
	start(40, play, &poller);
}

static void *doze_once(void *unused)
{
	doze(400);
	return unused;
}

static void herd(void)
{
	/* The ceiling is by the second, so all wake within one. */
	usleep(1000000 - now_ns() / 1000 % 1000000);
	start(MOST_THREADS, doze_once, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "pollers", pollers },
		      { "contenders", contenders },
		      { "mixed", mixed },
		      { "herd", herd } };

	if (argc != 2 || pipe(channel))
		return 2;
	end_ns = now_ns() + RUN_NS;
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
	for (int i = 0; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	dprintf(STDOUT_FILENO, "slept %lld\nlocked_out %lld\n", slept_ns, locked_out_ns);
	return nr_threads ? 0 : 2;
}
