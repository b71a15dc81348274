// SPDX-License-Identifier: GPL-2.0-or-later
/* CPUs that come and go. The guest needs two or more. */
#include <sys/wait.h>

#include "client.h"

static void set_online(unsigned int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/online", cpu);
	CHECK(!write_file(path, "%d", online));
}

static pid_t spawn_sampled_on(struct client *client, unsigned int cpu)
{
	pid_t spinner = spawn(spin);

	pin_to(spinner, cpu);
	client_drain(client);
	client_await(client, &client->samples_on[cpu], 3);
	return spinner;
}

void stress_hotplug(unsigned int rounds)
{
	pid_t storm = spawn(storms[random_below(ARRAY_SIZE(storms))]);
	const unsigned int nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	bool offline[CLIENT_MAX_CPUS] = { [1] = true };
	struct client client;

	/* The session starts without CPU 1, which gets its ring later. */
	set_online(1, false);
	client_start(&client, NSEC_PER_MSEC, JFRPROF_TARGET_ALL, 0);
	client_drain(&client);
	CHECK(!client.rings[1]);
	printf("hotplug: %u CPUs of %u possible\n", nr_cpus, client.create.out_nr_cpus - 1);
	for (unsigned int round = 0; round < rounds; round++) {
		unsigned int cpu = round ? 1 + random_below(nr_cpus - 1) : 1;
		pid_t spinner;

		if (offline[cpu])
			set_online(cpu, true);
		spinner = spawn_sampled_on(&client, cpu);
		/* With a target on it, and its timer armed. */
		set_online(cpu, false);
		offline[cpu] = random_below(2);
		if (!offline[cpu])
			set_online(cpu, true);
		kill_and_reap(spinner);
	}
	client_finish(&client);
	for (unsigned int cpu = 1; cpu < nr_cpus; cpu++)
		set_online(cpu, true);
	kill_and_reap(storm);
}
