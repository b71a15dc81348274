// SPDX-License-Identifier: GPL-2.0-or-later
/* Works while a page with one of its return addresses is PROT_NONE. */
#include <err.h>
#include <stdint.h>
#include <sys/mman.h>

#include "../cpu_clock.h"

#define SITE static __attribute__((noipa))
#define PAGE 4096

SITE void compute(void)
{
	burn_until(thread_cpu_ns() + 200000000);
}

SITE void seal_and_compute(void)
{
	void *page = (void *)(((uintptr_t)__builtin_frame_address(0) + sizeof(void *)) & -PAGE);
	volatile char frame[2 * PAGE];

	frame[0] = 1;
	if (mprotect(page, PAGE, PROT_NONE))
		err(1, "cannot seal the page");
	compute();
	mprotect(page, PAGE, PROT_READ | PROT_WRITE);
	frame[0]++;
}

int main(void)
{
	volatile char frame[2 * PAGE];

	frame[0] = 0;
	seal_and_compute();
	return frame[0];
}
