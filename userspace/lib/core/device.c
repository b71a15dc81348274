// SPDX-License-Identifier: MIT
#include "lib/core/device.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/core/system_call.h"
#include "uapi/jfrprof_emit.h"

/* Above the numbers that programs get or pick, yet within the usual limit of 1,024. */
#define PREFERRED_DESCRIPTOR 1000
#define LOWEST_DESCRIPTOR 15
#define ONE_PAGE 1 /* the kernel rounds lengths up */

volatile uint32_t device_placeholder_generation;
const volatile uint32_t *_Atomic device_generation = &device_placeholder_generation;

static _Atomic int descriptor = -1;
static _Atomic dev_t device_number;
static void *_Atomic tripwire;

/* 0 unless @fd is a character device. */
static dev_t device_behind(int fd)
{
	struct stat status;

	if (SYSTEM_CALL(fstat, fd, &status) || !S_ISCHR(status.st_mode))
		return 0;
	return status.st_rdev;
}

static int open_out_of_the_way(void)
{
	int low = SYSTEM_CALL(openat, AT_FDCWD, JFRPROF_DEVICE,
			      O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int high = -1;

	if (low < 0)
		return -1;
	for (int from = PREFERRED_DESCRIPTOR; high < 0 && from >= LOWEST_DESCRIPTOR; from /= 2)
		high = SYSTEM_CALL(fcntl, low, F_DUPFD_CLOEXEC, from);
	SYSTEM_CALL(close, low);
	return high;
}

/* A descriptor that is the device's right now, or a negative number. */
static int checked_descriptor(void)
{
	int known = descriptor, fresh;
	dev_t number;

	if (known >= 0 && device_behind(known) == device_number)
		return known;
	fresh = open_out_of_the_way();
	if (fresh < 0)
		return -1;
	number = device_behind(fresh);
	if (!number) {
		SYSTEM_CALL(close, fresh);
		return -1;
	}
	device_number = number;
	if (atomic_compare_exchange_strong(&descriptor, &known, fresh) || known == fresh)
		return fresh;
	SYSTEM_CALL(close, fresh);
	return known; /* what another thread has just opened */
}

static void *map_page(int protection, uint64_t offset)
{
	int fd = checked_descriptor();
	long address;

	if (fd < 0)
		return NULL;
	address = SYSTEM_CALL(mmap, NULL, ONE_PAGE, protection, MAP_SHARED, fd, offset);
	return address < 0 ? NULL : (void *)address;
}

bool device_connect(void)
{
	const volatile uint32_t *expected = &device_placeholder_generation;
	struct jfrprof_settings_page *page;

	if (device_generation != expected)
		return true;
	page = map_page(PROT_READ, JFRPROF_SETTINGS_OFFSET);
	if (!page)
		return false;
	if (!atomic_compare_exchange_strong(&device_generation, &expected, &page->generation))
		SYSTEM_CALL(munmap, page, ONE_PAGE);
	device_placeholder_generation = 1;
	return true;
}

bool device_call(unsigned long command, void *argument)
{
	int fd = checked_descriptor();

	return fd >= 0 && !SYSTEM_CALL(ioctl, fd, command, argument);
}

bool device_set_tripwire(void)
{
	void *expected = NULL, *page;

	if (tripwire)
		return true;
	page = map_page(PROT_NONE, JFRPROF_TRIPWIRE_OFFSET);
	/* The loser of a race keeps its page: removing it would raise a false alarm. */
	if (page)
		atomic_compare_exchange_strong(&tripwire, &expected, page);
	return page;
}

void device_trip(void)
{
	void *page = atomic_exchange(&tripwire, NULL);

	if (page)
		SYSTEM_CALL(munmap, page, ONE_PAGE);
}
