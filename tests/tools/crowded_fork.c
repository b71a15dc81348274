// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * crowded_fork [watch]: makes 3,000 executable mappings, waits for a line of input, works, and forks
 * a child that works too. With "watch" it records itself in place of waiting, and prints each
 * record's time, type and number of mappings.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workloads/cpu_clock.h"
#include "uapi/jfrprof.h"

#define SITE static __attribute__((noipa))

static void call(int fd, unsigned long command, void *argument)
{
	if (ioctl(fd, command, argument))
		err(1, "call %lx failed", command);
}

SITE void work_in_child(void)
{
	burn_until(50000000);
}

SITE void work_and_fork(void)
{
	burn_until(thread_cpu_ns() + 50000000);
	if (!fork()) {
		work_in_child();
		_exit(0);
	}
	wait(NULL);
}

static void print_ring(const struct jfrprof_ring_page *page)
{
	const char *data = (const char *)page + getpagesize();
	const struct jfrprof_mappings_record *record;

	for (__u64 at = 0; at < page->head; at += record->header.size) {
		record = (const void *)(data + at);
		printf("%llu %u %u\n", record->header.time_ns, record->header.type,
		       record->header.type == JFRPROF_RECORD_MAPPINGS ? record->nr_mappings : 0);
	}
}

static void watch(void)
{
	struct jfrprof_create create = { .size = sizeof(create) };
	struct jfrprof_config config = { .size = sizeof(config), .cpu_period_ns = 1000000 };
	struct jfrprof_attach attach = { .size = sizeof(attach),
					 .flags = JFRPROF_ATTACH_CHILDREN,
					 .kind = JFRPROF_TARGET_PROCESS,
					 .id = getpid() };
	struct jfrprof_command stop = { .size = sizeof(stop) };
	int fd = open(JFRPROF_DEVICE, O_RDWR);

	call(fd, JFRPROF_IOC_CREATE, &create);
	call(fd, JFRPROF_IOC_CONFIGURE, &config);
	call(fd, JFRPROF_IOC_ATTACH, &attach);
	work_and_fork();
	call(fd, JFRPROF_IOC_STOP, &stop);
	for (unsigned int ring = 0; ring < create.out_nr_cpus; ring++) {
		size_t length = getpagesize() + create.out_ring_bytes;
		void *page = mmap(NULL, length, PROT_READ, MAP_SHARED, fd, ring * length);

		if (page != MAP_FAILED)
			print_ring(page);
	}
}

int main(int argc, char **argv)
{
	int self = open(argv[0], O_RDONLY);

	for (int i = 0; i < 3000; i++) {
		const void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0);

		if (code == MAP_FAILED)
			err(1, "cannot map %s", argv[0]);
	}
	if (argc > 1) {
		watch();
	} else {
		puts("ready");
		fflush(stdout);
		getchar();
		work_and_fork();
	}
	return 0;
}
