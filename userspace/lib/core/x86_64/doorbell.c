// SPDX-License-Identifier: MIT
#include "lib/core/doorbell.h"

#include <errno.h>

long doorbell_ring(const void *doorbell, unsigned int command, void *argument)
{
	long result = -ENOSYS;

	__asm__ volatile("lea 1f(%%rip), %%rcx\n"
			 "1: test %%eax, (%%rdi)"
			 : "+a"(result)
			 : "D"(doorbell), "S"(command), "d"(argument)
			 : "rcx", "cc", "memory");
	return result;
}
