// SPDX-License-Identifier: MIT
/*
 * The least that a reader of /dev/jfrprof does: it samples one process every millisecond until
 * that process ends, and prints each thread's CPU time. docs/kernel-interface.md explains it.
 *
 *	cc -I/usr/local/include/jfrprof reader.c -o reader && sudo ./reader PID
 */
#define _GNU_SOURCE 1
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "uapi/jfrprof.h"

#define MAX_THREADS 4096

/* By thread id. Sums need no order; a reader that does must merge the rings by time. */
static struct {
	unsigned int tid;
	unsigned long long cpu_ns;
} threads[MAX_THREADS];

static void call(int fd, unsigned long command, void *argument, const char *what)
{
	if (ioctl(fd, command, argument))
		err(1, "cannot %s", what);
}

static void handle(const struct jfrprof_record *record)
{
	const struct jfrprof_thread_record *thread = (const void *)record;
	const struct jfrprof_cpu_sample_record *sample = (const void *)record;

	if (record->type == JFRPROF_RECORD_THREAD && thread->thread_id < MAX_THREADS)
		threads[thread->thread_id].tid = thread->tid;
	if (record->type == JFRPROF_RECORD_CPU_SAMPLE && sample->thread_id < MAX_THREADS)
		threads[sample->thread_id].cpu_ns += sample->periods * sample->period_ns;
}

static void drain(struct jfrprof_ring_page *page, size_t ring_bytes)
{
	const char *data = (const char *)page + getpagesize();
	__u64 head = __atomic_load_n(&page->head, __ATOMIC_ACQUIRE), tail = page->tail;

	while (tail != head) {
		const struct jfrprof_record *record = (const void *)(data + tail % ring_bytes);

		handle(record);
		tail += record->size;
	}
	__atomic_store_n(&page->tail, tail, __ATOMIC_RELEASE);
}

/* Maps each ring when it first exists: a CPU gets one when a target first runs there. */
static void drain_all(int fd, const struct jfrprof_create *session, void **rings)
{
	size_t length = getpagesize() + session->out_ring_bytes;

	for (unsigned int cpu = 0; cpu < session->out_nr_cpus; cpu++) {
		if (!rings[cpu] || rings[cpu] == MAP_FAILED)
			rings[cpu] = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
					  cpu * length);
		if (rings[cpu] != MAP_FAILED)
			drain(rings[cpu], session->out_ring_bytes);
		else if (errno != ENODEV)
			err(1, "cannot map the ring of CPU %u", cpu);
	}
}

int main(int argc, char **argv)
{
	struct jfrprof_create session = { .size = sizeof(session), .name = "example" };
	struct jfrprof_config config = { .size = sizeof(config),
					 .cpu_period_ns = 1000000,
					 .stackless_types = 1 << JFRPROF_RECORD_CPU_SAMPLE };
	struct jfrprof_attach target = { .size = sizeof(target), .kind = JFRPROF_TARGET_PROCESS };
	struct jfrprof_status status = { .size = sizeof(status) };
	struct jfrprof_command stop = { .size = sizeof(stop) };
	struct pollfd device = { open(JFRPROF_DEVICE, O_RDWR), POLLIN | POLLRDHUP, 0 };
	void **rings;

	if (argc != 2)
		errx(2, "usage: reader PID");
	if (device.fd < 0)
		err(1, "cannot open " JFRPROF_DEVICE);
	target.id = atoi(argv[1]);
	call(device.fd, JFRPROF_IOC_CREATE, &session, "create a session");
	call(device.fd, JFRPROF_IOC_CONFIGURE, &config, "configure it");
	call(device.fd, JFRPROF_IOC_ATTACH, &target, "attach");
	rings = calloc(session.out_nr_cpus, sizeof(*rings));
	if (!rings)
		err(1, "cannot allocate");
	while (!(device.revents & POLLRDHUP)) {
		poll(&device, 1, 1000);
		call(device.fd, JFRPROF_IOC_STATUS, &status, "read the status");
		drain_all(device.fd, &session, rings);
	}
	/* A thread's last records follow its exit by a moment. Stopping waits for them. */
	call(device.fd, JFRPROF_IOC_STOP, &stop, "stop");
	call(device.fd, JFRPROF_IOC_STATUS, &status, "read the status");
	drain_all(device.fd, &session, rings);
	for (int id = 0; id < MAX_THREADS; id++)
		if (threads[id].cpu_ns)
			printf("%u %llu ms\n", threads[id].tid, threads[id].cpu_ns / 1000000);
	printf("lost %llu ms\n", status.out_counters[JFRPROF_COUNT_PERIODS_LOST]);
	free(rings);
	return 0;
}
