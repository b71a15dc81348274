// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for the module, so that the libraries can be tested on the host. The linker wraps two
 * of their functions with these. Settings and a log of calls are in the file mock-device of the
 * working directory, which tests/host/mock_device.py writes and reads. /dev/full plays the device node.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/core/system_call.h"
#include "uapi/jfrprof_emit.h"

enum call_type {
	QUERY = 1,
	ALLOC,
	FREE,
	SCOPE,
	GAP,
	STRAY
};

struct call {
	uint32_t type;
	uint32_t pid;
	uint64_t caller; /* the return address just under skip_below */
	char argument[sizeof(struct jfrprof_emit_scope)];
};

struct mock {
	uint32_t generation;
	uint32_t absent;
	uint64_t fixed_block_size; /* not 0: distances are fixed, and all blocks have this size */
	_Atomic uint64_t nr_system_calls;
	_Atomic uint64_t nr_calls;
	struct jfrprof_query answer;
	struct call calls[];
};

long __real_system_call(long number, long a, long b, long c, long d, long e, long f);
long __wrap_system_call(long number, long a, long b, long c, long d, long e, long f);
uint64_t __real_random_distance(uint64_t *state, uint64_t interval);
uint64_t __wrap_random_distance(uint64_t *state, uint64_t interval);

#define REAL(...) REAL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define REAL_PADDED(name, a, b, c, d, e, f, ...) \
	__real_system_call(SYS_##name, (long)(a), (long)(b), c, d, e, f)

static struct mock *mock;
static char tripwire;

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

static bool is_device(int fd)
{
	struct stat status;

	return !REAL(fstat, fd, &status) && status.st_rdev == makedev(1, 7);
}

static long device_ioctl(unsigned long command, void *argument)
{
	const struct jfrprof_emit_alloc *alloc = argument;
	const struct jfrprof_emit_scope *scope = argument;

	switch (command) {
	case JFRPROF_IOC_QUERY:
		log_call(QUERY, argument, 8, 0);
		copy(argument, &mock->answer, sizeof(mock->answer));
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
	if (number == SYS_openat)
		return mock->absent ? -ENOENT : REAL(openat, a, "/dev/full", c);
	if (number == SYS_ioctl)
		return is_device(a) ? device_ioctl(b, (void *)c) : log_call(STRAY, "", 0, 0);
	if (number == SYS_mmap && !(d & MAP_ANONYMOUS) && !is_device(e))
		return log_call(STRAY, "", 0, 0) - ENODEV;
	if (number == SYS_mmap && f == JFRPROF_SETTINGS_OFFSET)
		return (long)mock;
	if (number == SYS_mmap && f == JFRPROF_TRIPWIRE_OFFSET)
		return (long)&tripwire;
	if (number == SYS_munmap && a == (long)&tripwire)
		return log_call(GAP, "", 0, 0);
	if (number == SYS_munmap && a == (long)mock)
		return 0;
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
