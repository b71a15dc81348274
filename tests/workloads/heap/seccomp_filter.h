/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's numbers are spelt out, since musl-gcc does not see its headers. */
#ifndef JFRPROF_WORKLOADS_SECCOMP_FILTER_H
#define JFRPROF_WORKLOADS_SECCOMP_FILTER_H

#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define SECCOMP_STRICT 1
#define SECCOMP_FILTER 2

#define LOAD_WORD 0x20
#define JUMP_IF_EQUAL 0x15
#define RETURN 0x06
#define KILL_PROCESS 0x80000000
#define ALLOW 0x7fff0000

struct filter_step {
	uint16_t code;
	uint8_t skip_if_true, skip_if_false;
	uint32_t operand;
};

/* Any other system call kills the process. */
#define ALLOW_ONLY(...) \
	allow_only((int[]){ __VA_ARGS__ }, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))

static inline void allow_only(const int *calls, size_t count)
{
	struct filter_step steps[64] = { { .code = LOAD_WORD } };
	const struct {
		uint16_t length;
		struct filter_step *steps;
	} program = { count + 3, steps };

	for (size_t i = 0; i < count; i++)
		steps[1 + i] = (struct filter_step){ JUMP_IF_EQUAL, count - i, 0, calls[i] };
	steps[1 + count] = (struct filter_step){ .code = RETURN, .operand = KILL_PROCESS };
	steps[2 + count] = (struct filter_step){ .code = RETURN, .operand = ALLOW };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_FILTER, &program))
		abort();
}

#endif
