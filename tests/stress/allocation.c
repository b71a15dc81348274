// SPDX-License-Identifier: GPL-2.0-or-later
/* The module's allocations fail at random. Needs the debug kernel's fault injection. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "client.h"

static void set_fault_option(const char *option, unsigned long value)
{
	static const char *const injectors[] = { "failslab", "fail_page_alloc" };

	for (size_t i = 0; i < ARRAY_SIZE(injectors); i++) {
		char path[128];

		snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", injectors[i], option);
		CHECK(!write_file(path, "%lu", value));
	}
}

/*
 * kmemleak allocates in the middle of our vmalloc() calls. If that fails it prints under a lock of
 * its own, and lockdep rightly reports a deadlock with the console that no caller could prevent.
 */
static void spare_kmemleak(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	unsigned long address, start = 0, end = 0;
	char name[128];

	CHECK(symbols != NULL);
	while (!end && fscanf(symbols, "%lx %*c %127s%*[^\n]", &address, name) == 2) {
		if (start && address > start)
			end = address;
		if (!strcmp(name, "kmemleak_scan_area"))
			start = address;
	}
	fclose(symbols);
	CHECK(end != 0);
	set_fault_option("reject-start", start);
	set_fault_option("reject-end", end);
}

static void fail_only_in_the_module(void)
{
	FILE *modules = fopen("/proc/modules", "re");
	unsigned long size = 0, start = 0;
	char line[256];

	CHECK(modules != NULL);
	while (!start && fgets(line, sizeof(line), modules))
		sscanf(line, "jfrprof %lu %*s %*s %*s %lx", &size, &start);
	fclose(modules);
	CHECK(start != 0);
	CHECK(!mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL) || errno == EBUSY);
	set_fault_option("require-start", start);
	set_fault_option("require-end", start + size);
	set_fault_option("stacktrace-depth", 12);
	set_fault_option("ignore-gfp-wait", 0);
	set_fault_option("verbose", 0);
	set_fault_option("times", INT32_MAX);
	CHECK(!write_file("/sys/kernel/debug/fail_page_alloc/min-order", "0"));
	CHECK(!write_file("/sys/kernel/debug/fail_page_alloc/ignore-gfp-highmem", "0"));
}

/*
 * A claim opens the file. If 9p then cannot allocate the request that closes it, it reuses a handle
 * that the host still has, and other programs' opens fail. This program itself is on a tmpfs.
 */
static dev_t device_that_survives_faults(void)
{
	struct stat program;

	CHECK(!stat("/proc/self/exe", &program));
	return program.st_dev;
}

/* Returns how many of its calls failed. */
static unsigned int record_under_faults(pid_t storm)
{
	struct client client;
	unsigned int failures = 0;
	int err = client_open(&client, NSEC_PER_MSEC);

	CHECK(!err || err == -ENOMEM);
	if (err)
		return 1;
	client.claimable_device = device_that_survives_faults();
	while ((err = client_attach(&client, JFRPROF_TARGET_PROCESS, storm))) {
		CHECK(err == -ENOMEM);
		failures++;
	}
	set_fault_option("probability", 25);
	client_drain_for(&client, 400);
	err = client_command(&client, JFRPROF_IOC_REPORT_BLOCKED, 0);
	CHECK(!err || err == -ENOMEM || err == -ENOSPC);
	client_finish(&client);
	return failures + !!err + client.status.out_counters[JFRPROF_COUNT_THREADS_MISSED];
}

void stress_allocation(unsigned int rounds)
{
	unsigned long ring_pages = read_number("/sys/module/jfrprof/parameters/ring_pages");
	unsigned int failures = 0;

	CHECK(!set_tunable("ring_pages", 4));
	fail_only_in_the_module();
	spare_kmemleak();
	for (unsigned int round = 0; round < rounds || !failures; round++) {
		pid_t storm = spawn(storms[round % ARRAY_SIZE(storms)]);

		CHECK(round < rounds + 100);
		/* Often enough to fail some set-ups, and seldom enough to get through others. */
		set_fault_option("probability", round % 3 * 2);
		failures += record_under_faults(storm);
		set_fault_option("probability", 0);
		kill_and_reap(storm);
	}
	CHECK(!set_tunable("ring_pages", ring_pages));
	printf("allocation: %u failures were returned or counted\n", failures);
}
