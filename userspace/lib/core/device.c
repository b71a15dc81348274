// SPDX-License-Identifier: MIT
#include "lib/core/device.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

#include "lib/core/c_library.h"
#include "lib/core/doorbell.h"
#include "lib/core/system_call.h"
#include "uapi/jfrprof_emit.h"

/* glibc defines O_LARGEFILE as 0. musl passes the kernel's bit with every open(). */
#define MUSL_LARGE_FILE 0100000

volatile uint32_t device_placeholder_generation;
const volatile uint32_t *_Atomic device_generation = &device_placeholder_generation;

static const char *_Atomic doorbell;

/* With the very call and flags by which the loader has just opened this library. */
static int open_device(void)
{
	if (c_library_is_musl())
		return SYSTEM_CALL(open, JFRPROF_DEVICE, O_RDONLY | O_CLOEXEC | MUSL_LARGE_FILE);
	return SYSTEM_CALL(openat, AT_FDCWD, JFRPROF_DEVICE, O_RDONLY | O_CLOEXEC);
}

void device_connect(void)
{
	int fd = open_device();
	long address;

	if (fd < 0)
		return;
	/* No regular file can be mapped at this offset, so one in the device's place does no harm. */
	address = SYSTEM_CALL(mmap, NULL, 2 * JFRPROF_DOORBELL_DISTANCE, PROT_READ, MAP_PRIVATE, fd,
			      JFRPROF_DOORBELL_OFFSET);
	SYSTEM_CALL(close, fd);
	if (address <= 0)
		return;
	doorbell = (const char *)address + JFRPROF_DOORBELL_DISTANCE;
	device_generation = &((const struct jfrprof_settings_page *)address)->generation;
	device_placeholder_generation = 1;
}

/* Faults in both ends for writing; every argument is smaller than a page. */
static void make_resident(struct jfrprof_command *argument)
{
	volatile char *first = (char *)argument, *last = first + argument->size - 1;

	*first += 0;
	*last += 0;
}

bool device_call(unsigned int command, void *argument)
{
	const char *bell = doorbell;
	long result;

	if (!bell)
		return false;
	while ((result = doorbell_ring(bell, command, argument)) == -EFAULT)
		make_resident(argument);
	return !result;
}

uint64_t device_clock_ns(void)
{
	const char *bell = doorbell;
	long now = bell ? doorbell_ring(bell, JFRPROF_DOORBELL_CLOCK, NULL) : 0;

	return now > 0 ? now : 0;
}
