// SPDX-License-Identifier: GPL-2.0-or-later
/* Very large targets, and more sampling than a CPU has time for. */
#include <pthread.h>
#include <sched.h>

#include "client.h"

#define PAGE 4096
#define THREADS_PER_ROUND 500
#define MAPPINGS_PER_ROUND 3000

static unsigned int scale;
static int ready[2];

static void *sleep_for_good(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void spin_with_many_threads(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	/* A kill wakes them all at once. As equals they would starve RCU's thread into a warning. */
	CHECK(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 16 * PAGE);
	pthread_attr_setguardsize(&attributes, 0);
	for (unsigned int i = 0; i < scale * THREADS_PER_ROUND; i++)
		CHECK(!pthread_create(&thread, &attributes, sleep_for_good, NULL));
	CHECK(write(ready[1], "", 1) == 1);
	spin();
}

/* Every second page is made executable, which splits one mapping into that many. */
static void spin_with_many_mappings(void)
{
	size_t count = scale * MAPPINGS_PER_ROUND;
	char *pages = mmap(NULL, count * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	for (size_t i = 0; i < count; i += 2)
		CHECK(!mprotect(pages + i * PAGE, PAGE, PROT_READ | PROT_EXEC));
	CHECK(write(ready[1], "", 1) == 1);
	spin();
}

static pid_t start_when_ready(struct client *client, void (*body)(void))
{
	pid_t target;
	char byte;

	CHECK(!pipe(ready));
	target = spawn(body);
	close(ready[1]);
	CHECK(read(ready[0], &byte, 1) == 1);
	close(ready[0]);
	client_start(client, NSEC_PER_MSEC, JFRPROF_TARGET_PROCESS, target);
	return target;
}

/* Here @rounds is a scale: 20 makes 10,000 threads and 60,000 mappings. */
void stress_sizes(unsigned int rounds)
{
	const unsigned int threads = rounds * THREADS_PER_ROUND;
	struct client client;
	uint32_t flags = 0;
	pid_t target;
	int err;

	scale = rounds;
	/* The default follows from the guest's memory, which is small. */
	CHECK(!write_file("/proc/sys/kernel/threads-max", "%u", 2 * threads + 10000));
	target = start_when_ready(&client, spin_with_many_threads);
	client_await(&client, &client.records[JFRPROF_RECORD_CPU_SAMPLE], 20);
	CHECK(client.status.out_nr_threads == threads + 1);
	do {
		err = client_command(&client, JFRPROF_IOC_REPORT_BLOCKED, flags);
		flags = JFRPROF_BLOCKED_CONTINUE;
		client_drain(&client);
	} while (err == -ENOSPC);
	CHECK(!err && client.records[JFRPROF_RECORD_STALL] >= threads);
	kill_and_reap(target);
	client_finish(&client);

	target = start_when_ready(&client, spin_with_many_mappings);
	client_await(&client, &client.records[JFRPROF_RECORD_MAPPINGS], 1);
	client_await(&client, &client.records[JFRPROF_RECORD_CPU_SAMPLE], 100);
	/* The program's own files made it into the snapshot, ahead of the anonymous code. */
	CHECK(client.records[JFRPROF_RECORD_FILE] >= 2);
	kill_and_reap(target);
	client_finish(&client);
}

static void burn_briefly(void)
{
	burn_ms(300);
}

/* The most sessions at the shortest period, and an emitter flood: work still gets done. */
void stress_overload(unsigned int rounds)
{
	static struct client clients[JFRPROF_MAX_SESSIONS];
	const uint64_t period = 10 * NSEC_PER_USEC;
	unsigned long min_period = read_number("/sys/module/jfrprof/parameters/min_period_ns");
	unsigned long max_sessions = read_number("/sys/module/jfrprof/parameters/max_sessions");
	struct client extra;
	pid_t flood;

	CHECK(!set_tunable("min_period_ns", period) &&
	      !set_tunable("max_sessions", ARRAY_SIZE(clients)));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		client_start(&clients[i], period, JFRPROF_TARGET_PROCESS, getpid());
	CHECK(client_open(&extra, period) == -EUSERS);
	flood = spawn(emit_flood);
	while (rounds--)
		reap_successful(spawn(burn_briefly));
	kill_and_reap(flood);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		client_finish(&clients[i]);
		CHECK(clients[i].status.out_counters[JFRPROF_COUNT_BACKOFFS] > 0);
		CHECK(clients[i].records[JFRPROF_RECORD_CPU_SAMPLE] > 0);
	}
	CHECK(!set_tunable("min_period_ns", min_period) &&
	      !set_tunable("max_sessions", max_sessions));
}
