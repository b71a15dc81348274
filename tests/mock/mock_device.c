// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for the module, so that the libraries can be tested on the host. The linker wraps three
 * of their functions with these. Settings and a log of calls are in the file mock-device of the
 * working directory, which tests/host/mock_device.py writes and reads. /dev/full plays the device node.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "lib/core/system_call.h"
#include "uapi/jfrprof_emit.h"

enum call_type {
	QUERY = 1,
	ALLOC,
	FREE,
	SCOPE
};

struct call {
	uint32_t type;
	uint32_t pid;
	uint64_t caller; /* the return address just under skip_below */
	char argument[sizeof(struct jfrprof_emit_scope)];
};

struct mock {
	uint32_t generation;
	uint16_t absent;
	uint16_t paged_out;	   /* each call fails once, as if its argument were not resident */
	uint64_t fixed_block_size; /* not 0: distances are fixed, and all blocks have this size */
	_Atomic uint64_t nr_system_calls;
	_Atomic uint64_t nr_calls;
	struct jfrprof_query answer;
	struct call calls[];
};

long __real_system_call(long number, long a, long b, long c, long d, long e, long f);
long __wrap_system_call(long number, long a, long b, long c, long d, long e, long f);
long __wrap_doorbell_ring(const void *doorbell, unsigned int command, void *argument);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *object) __attribute__((weak));
uint64_t __real_random_distance(uint64_t *state, uint64_t interval);
uint64_t __wrap_random_distance(uint64_t *state, uint64_t interval);

#define REAL(...) REAL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define REAL_PADDED(name, a, b, c, d, e, f, ...) \
	__real_system_call(SYS_##name, (long)(a), (long)(b), c, d, e, f)

static struct mock *mock;

/* The module gives a forked child a page of its own. Here the parent sees the change too. */
static void change_generation(void)
{
	mock->generation += 1000;
}

__attribute__((constructor)) static void watch_forks(void)
{
	if (__register_atfork)
		__register_atfork(NULL, NULL, change_generation, NULL);
}

static void map_mock(void)
{
	int fd = REAL(open, "mock-device", O_RDWR);

	if (fd < 0)
		abort();
	mock = (void *)REAL(mmap, 0, REAL(lseek, fd, 0, SEEK_END), PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd);
	REAL(close, fd);
}

/* Not memcpy(), which a sanitizer may have replaced and not set up yet. */
static void copy(void *to, const void *from, size_t size)
{
	while (size--)
		((volatile char *)to)[size] = ((const char *)from)[size];
}

static long log_call(enum call_type type, const void *argument, size_t size, uint64_t skip_below)
{
	struct call *call = &mock->calls[mock->nr_calls++];

	call->type = type;
	call->pid = REAL(getpid, 0);
	call->caller = skip_below ? ((uint64_t *)skip_below)[-1] : 0;
	copy(call->argument, argument, size);
	return 0;
}

long __wrap_doorbell_ring(const void *doorbell, unsigned int command, void *argument)
{
	static __thread bool failed __attribute__((tls_model("initial-exec")));
	const struct jfrprof_emit_alloc *alloc = argument;
	const struct jfrprof_emit_scope *scope = argument;
	struct timespec now;

	if (doorbell != (char *)mock + JFRPROF_DOORBELL_DISTANCE)
		abort();
	if (command == JFRPROF_DOORBELL_CLOCK) {
		REAL(clock_gettime, CLOCK_MONOTONIC, &now);
		return now.tv_sec * 1000000000L + now.tv_nsec;
	}
	failed = mock->paged_out && !failed;
	if (failed)
		return -EFAULT;
	switch (command) {
	case JFRPROF_IOC_QUERY:
		log_call(QUERY, argument, 8, 0);
		copy((char *)argument + 8, (char *)&mock->answer + 8, sizeof(mock->answer) - 8);
		return 0;
	case JFRPROF_IOC_EMIT_ALLOC:
		return log_call(ALLOC, alloc, sizeof(*alloc), alloc->skip_below);
	case JFRPROF_IOC_EMIT_FREE:
		return log_call(FREE, argument, sizeof(struct jfrprof_emit_free), 0);
	case JFRPROF_IOC_EMIT_SCOPE:
		return log_call(SCOPE, scope, sizeof(*scope), scope->skip_below);
	default:
		return -ENOTTY;
	}
}

long __wrap_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	if (!mock)
		map_mock();
	mock->nr_system_calls++;
	if (number == SYS_openat || number == SYS_open)
		return mock->absent ? -ENOENT : REAL(open, "/dev/full", O_RDONLY);
	if (number == SYS_mmap && (uint64_t)f == JFRPROF_DOORBELL_OFFSET)
		return (long)mock;
	return __real_system_call(number, a, b, c, d, e, f);
}

/* Fixed distances run to the next multiple of the interval, and so keep what a block overshoots. */
uint64_t __wrap_random_distance(uint64_t *state, uint64_t interval)
{
	static __thread uint64_t points[2] __attribute__((tls_model("initial-exec")));
	uint64_t *point = &points[interval != mock->answer.out_samplers[0].interval_bytes];
	uint64_t size = mock->fixed_block_size, allocated;

	if (!size)
		return __real_random_distance(state, interval);
	allocated = (*point + size - 1) / size * size;
	*point += interval;
	return *point - allocated;
}
