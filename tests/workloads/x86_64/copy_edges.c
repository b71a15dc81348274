// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * copy_edges deep|popped: works where a copy of the stack from sp upwards is not enough: under
 * 256 KiB of frames, or after a pop whose slot the unwind rule still names.
 */
#include <string.h>

#include "../cpu_clock.h"

#define WORK_NS (100 * 1000000LL)
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

void after_pop(long rounds);
__asm__(".text; .type after_pop, @function; after_pop: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"pop %rbp; .cfi_def_cfa_offset 8\n"
	"1: dec %rdi; jnz 1b; ret\n"
	".cfi_endproc; .size after_pop, . - after_pop");

static FRAME void with_frame_pointer(int bytes)
{
	__asm__ volatile("" : : "r"(__builtin_alloca(bytes)) : "memory");
	while (thread_cpu_ns() < WORK_NS)
		after_pop(1000000);
}

static FRAME void at_the_bottom(void)
{
	burn_until(WORK_NS);
}

static FRAME void descend(int depth)
{
	char filler[2048];

	memset(filler, depth, sizeof(filler));
	if (depth)
		descend(depth - 1);
	else
		at_the_bottom();
	__asm__ volatile("" : : "r"(filler) : "memory");
}

FRAME int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "deep"))
		descend(128);
	else
		with_frame_pointer(64);
	return 0;
}
