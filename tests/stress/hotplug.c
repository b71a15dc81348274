// SPDX-License-Identifier: GPL-2.0-or-later
/* CPUs that come and go. The guest needs three, and more possible ones than that. */
#include <sys/wait.h>

#include "client.h"

#define NR_CPUS 3

static unsigned int wanted_cpu;

static void set_online(unsigned int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/online", cpu);
	CHECK(!write_file(path, "%d", online));
}

static void spin_on_wanted_cpu(void)
{
	pin_to(wanted_cpu);
	spin();
}

static pid_t spawn_sampled_on(struct client *client, unsigned int cpu)
{
	pid_t spinner;

	wanted_cpu = cpu;
	spinner = spawn(spin_on_wanted_cpu);
	client_drain(client);
	client_await(client, &client->samples_on[cpu], 3);
	return spinner;
}

void stress_hotplug(unsigned int rounds)
{
	pid_t storm = spawn(storms[random_below(ARRAY_SIZE(storms))]);
	bool online[NR_CPUS] = { true, false, true };
	struct client client;

	/* The session starts with a gap in the set, so CPU 1 gets its ring later. */
	set_online(1, false);
	client_start(&client, NSEC_PER_MSEC, JFRPROF_TARGET_ALL, 0);
	client_drain(&client);
	CHECK(client.create.out_nr_cpus > NR_CPUS && client.status.out_nr_rings == 2);
	for (unsigned int round = 0; round < rounds; round++) {
		unsigned int cpu = round ? 1 + random_below(NR_CPUS - 1) : 1;
		pid_t spinner;

		if (!online[cpu])
			set_online(cpu, true);
		spinner = spawn_sampled_on(&client, cpu);
		/* With a target on it, and its timer armed. */
		set_online(cpu, false);
		online[cpu] = random_below(2);
		if (online[cpu])
			set_online(cpu, true);
		kill_and_reap(spinner);
	}
	client_finish(&client);
	for (unsigned int cpu = 1; cpu < NR_CPUS; cpu++)
		set_online(cpu, true);
	kill_and_reap(storm);
}
