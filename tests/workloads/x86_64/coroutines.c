// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * coroutines MILLISECONDS KIND
 *
 * Spends that much CPU time in generated code that keeps frame pointers on a stack of its own, as
 * Erlang's does. The frames are base > first > second, and then spin() if second() calls C.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define CODE_BYTES 192
#define ROUNDS 1000000

typedef void generated_code(long rounds, void (*callee)(long rounds), void *stack_top);

static __attribute__((noipa)) void spin(long rounds)
{
	for (volatile long left = rounds; left; left--)
		;
}

/* Ways into first(). */
#define LAID_BASE "xor %ebp, %ebp; lea 1f(%rip), %rax; push %rax; jmp 2f; .fill 8, 1, 0x90\n"
#define CALL "xor %ebp, %ebp; call 2f\n"
#define UNENDED_CHAIN "mov $8, %ebp; lea 1f(%rip), %rax; push %rax; jmp 2f; .fill 8, 1, 0x90\n"

/* Bodies of second(). rbx holds the thread's own sp. */
#define FRAMED(body) "push %rbp; mov %rsp, %rbp\n" body "leave\n"
#define LOOP "4: dec %rdi; jnz 4b\n"
#define CALL_C "mov %rsp, %r12; mov %rbx, %rsp; call *%rsi; mov %r12, %rsp\n"

/* clang-format off */
#define KIND(name, entry, second)						\
	extern const char name##_code[];					\
	__asm__(".pushsection .rodata; .balign 64; " #name "_code:\n"		\
		"push %rbp; push %rbx; push %r12; mov %rsp, %rbx; mov %rdx, %rsp\n" entry \
		"1: mov %rbx, %rsp; pop %r12; pop %rbx; pop %rbp; ret\n"	\
		".balign 64; 2:" FRAMED("call 3f\n") "ret\n"				\
		".balign 64; 3:" second "ret; .balign 64; .popsection");

KIND(own_stack, LAID_BASE, FRAMED(LOOP))
KIND(calls_c, LAID_BASE, FRAMED(CALL_C))
/* Each of these lacks one piece of the evidence. */
KIND(called, CALL, FRAMED(LOOP))
KIND(unended, UNENDED_CHAIN, FRAMED(LOOP))
KIND(calls_c_without_frame, LAID_BASE, CALL_C)

#define ENTRY(name) { #name, name##_code }

static const struct kind {
	const char *name, *code;
} kinds[] = {
	ENTRY(own_stack), ENTRY(calls_c), ENTRY(called), ENTRY(unended), ENTRY(calls_c_without_frame),
};
/* clang-format on */

static void run(const struct kind *kind, long milliseconds)
{
	static long stack[1024];
	clock_t until = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
	void *page = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	memcpy(page, kind->code, CODE_BYTES);
	while (clock() < until)
		((generated_code *)page)(ROUNDS, spin, stack + 1000);
}

int main(int argc, char **argv)
{
	/* Through a pointer, so that no search of the thread's stack can vouch for run(). */
	void (*volatile runner)(const struct kind *, long) = run;

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (!strcmp(kinds[i].name, argv[2])) {
			runner(&kinds[i], strtol(argv[1], NULL, 10));
			return 0;
		}
	}
	errx(2, "usage: coroutines MILLISECONDS KIND");
}
