// SPDX-License-Identifier: GPL-2.0-or-later
/* Sessions, targets, descriptors and the module itself, ending at the worst moments. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client.h"

#define PERIOD NSEC_PER_MSEC
#define CGROUP "/sys/fs/cgroup/stress"

static pid_t spawn_storm(void)
{
	return spawn(storms[random_below(ARRAY_SIZE(storms))]);
}

/* The real recorder, killed while it sets up, loads tables or drains. */
void stress_recorders(unsigned int rounds)
{
	while (rounds--) {
		unsigned long samples = module_stat("samples");
		pid_t first = spawn_storm(), second = spawn_storm();
		pid_t recorder = spawn_recorder(random_below(2) ? first : 0);

		for (int i = 0; i < 600 && rounds % 4 != 3 && module_stat("samples") == samples;
		     i++)
			usleep(50000);
		random_pause(1500);
		kill_and_reap(recorder);
		kill_and_reap(first);
		kill_and_reap(second);
	}
}

static void live_briefly(void)
{
	burn_ms(random_below(10));
}

static void attach_to_short_lives(struct client *client, unsigned int *attached)
{
	for (int i = 0; i < 6; i++) {
		pid_t child = spawn(live_briefly);
		int err;

		random_pause(15);
		err = client_attach(client, JFRPROF_TARGET_PROCESS, child);
		CHECK(!err || err == -ESRCH);
		*attached += !err;
		reap_successful(child);
	}
}

/* Pids are handed out in order, so the newest is a storm's thread or child, in any state. */
static void attach_to_newest_pids(struct client *client, pid_t storm, unsigned int *attached)
{
	for (int i = 0; i < 12; i++) {
		pid_t newest = spawn(live_briefly);

		for (pid_t pid = newest - 2; pid < newest + 3; pid++) {
			int err = pid > storm ? client_attach(client, JFRPROF_TARGET_PROCESS, pid) :
						-ESRCH;

			CHECK(!err || err == -ESRCH);
			*attached += !err;
		}
		reap_successful(newest);
	}
}

void stress_attach(unsigned int rounds)
{
	unsigned int attached = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		pid_t storm = spawn(storms[round % ARRAY_SIZE(storms)]);
		struct client client;

		CHECK(!client_open(&client, PERIOD));
		attach_to_short_lives(&client, &attached);
		attach_to_newest_pids(&client, storm, &attached);
		CHECK(!client_attach(&client, JFRPROF_TARGET_PROCESS, storm));
		client_await(&client, &client.records[JFRPROF_RECORD_CPU_SAMPLE], 50);
		client_command(&client, JFRPROF_IOC_REPORT_BLOCKED, 0);
		client_command(&client, JFRPROF_IOC_REPORT_THREADS, 0);
		CHECK(!ioctl(
			client.fd, JFRPROF_IOC_LIST_WAITERS,
			&(struct jfrprof_list_waiters){ .size = JFRPROF_LIST_WAITERS_SIZE_V1 }));
		kill_and_reap(storm);
		client_finish(&client);
	}
	CHECK(attached > 0);
}

static int unload(void)
{
	return syscall(SYS_delete_module, "jfrprof", O_NONBLOCK);
}

/* Whatever holds the session last, a descriptor, a child or a mapping, keeps it whole. */
void stress_descriptors(unsigned int rounds)
{
	while (rounds--) {
		pid_t target = spawn(spin), heir;
		struct client client;
		int copy;

		client_start(&client, PERIOD, JFRPROF_TARGET_PROCESS, target);
		client_drain(&client);
		heir = spawn(spin);
		copy = dup(client.fd);
		close(client.fd);
		client.fd = copy;
		client_await(&client, &client.records[JFRPROF_RECORD_CPU_SAMPLE], 5);
		close(client.fd);
		if (rounds % 2)
			kill_and_reap(heir);
		random_pause(50);
		CHECK(module_stat("sessions") >= 1);
		CHECK_FAILS(unload(), EWOULDBLOCK);
		client_unmap(&client);
		if (rounds % 2 == 0)
			kill_and_reap(heir);
		kill_and_reap(target);
	}
}

void stress_reload(unsigned int rounds)
{
	int module = open(getenv("JFRPROF_KO"), O_RDONLY | O_CLOEXEC);
	pid_t storm = spawn_storm();

	CHECK(module >= 0);
	while (rounds--) {
		struct client client;

		client_start(&client, PERIOD, JFRPROF_TARGET_ALL, 0);
		client_drain_for(&client, random_below(30));
		CHECK_FAILS(unload(), EWOULDBLOCK);
		client_unmap(&client);
		close(client.fd);
		CHECK(!unload());
		CHECK(!syscall(SYS_finit_module, module, "", 0));
	}
	kill_and_reap(storm);
	close(module);
}

/* Processes move in and out while they fork and exec, and the cgroup goes before the session. */
void stress_cgroups(unsigned int rounds)
{
	while (rounds--) {
		pid_t targets[] = { spawn_storm(), spawn(emit_flood) };
		struct client client;
		int directory;

		CHECK(!mkdir(CGROUP, 0700));
		directory = open(CGROUP, O_RDONLY | O_CLOEXEC);
		client_start(&client, PERIOD, JFRPROF_TARGET_CGROUP, directory);
		close(directory);
		for (int move = 0; move < 8; move++) {
			CHECK(!write_file(random_below(2) ? CGROUP "/cgroup.procs" :
							    "/sys/fs/cgroup/cgroup.procs",
					  "%d", targets[move % 2]));
			client_drain_for(&client, random_below(40));
		}
		CHECK(!write_file(CGROUP "/cgroup.procs", "%d", targets[1]));
		client_await(&client, &client.records[JFRPROF_RECORD_ALLOC], 3);
		kill_and_reap(targets[0]);
		kill_and_reap(targets[1]);
		while (rmdir(CGROUP)) {
			CHECK(errno == EBUSY);
			client_drain_for(&client, 10);
		}
		client_finish(&client);
	}
}
