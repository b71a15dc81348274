// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * moved_text MILLISECONDS HOW: spins under main > outer > middle, after putting anonymous memory in
 * the place of code, as loaders do to get huge pages.
 *
 *   all       a copy of the whole text
 *   part      a copy of the page that spin() is in
 *   replaced  other code in that page, which only its contents tell from spin()
 */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define PAGE 4096

extern char _init[], etext[];

void spin(long rounds);

/* It has a page to itself. */
__asm__(".pushsection .text; .balign 4096; .type spin, @function; spin: .cfi_startproc\n"
	"sub $200, %rsp; .cfi_adjust_cfa_offset 200; 1: dec %rdi; jnz 1b\n"
	"add $200, %rsp; .cfi_adjust_cfa_offset -200; ret\n"
	".cfi_endproc; .size spin, . - spin; .balign 4096; .popsection");

/* 1: dec %rdi; jnz 1b; ret */
static const char other_code[] = "\x48\xff\xcf\x75\xfb\xc3";

static FRAME void middle(void)
{
	spin(1000000);
}

static FRAME void outer(clock_t until)
{
	while (clock() < until)
		middle();
}

static void replace(uintptr_t start, size_t size, const void *code, size_t code_size)
{
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		err(1, "mmap");
	memcpy(copy, code, code_size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		err(1, "cannot move the code");
}

int main(int argc, char **argv)
{
	uintptr_t start = (uintptr_t)spin;
	size_t size = PAGE;

	if (argc != 3)
		errx(2, "usage: moved_text MILLISECONDS all|part|replaced");
	if (!strcmp(argv[2], "all")) {
		start = (uintptr_t)_init & -PAGE;
		size = ((uintptr_t)etext - start + PAGE - 1) & -PAGE;
	}
	if (!strcmp(argv[2], "replaced"))
		replace(start, size, other_code, sizeof(other_code));
	else
		replace(start, size, (const void *)start, size);
	outer(clock() + strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000));
	return 0;
}
