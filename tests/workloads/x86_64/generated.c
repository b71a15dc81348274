// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * generated MILLISECONDS [heap] KIND...
 *
 * Spends that much CPU time in each kind of generated code, under main > outer > via_KIND. Only
 * outer() keeps a frame pointer, so a walk that trusts bp skips two callers. With 0, each is passed
 * through once. The kind "blocked" sleeps for that long instead. After the word "heap", the code lies
 * below the program's break.
 */
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, used, optimize("no-optimize-sibling-calls")))
#define PAGE 4096
#define MAX_CODE_BYTES 128

typedef void generated_code(long rounds, void (*callee)(void), const void *planted);

static volatile long rounds = 3, sink;
static long milliseconds;

static FRAME void spin(void)
{
	for (long i = rounds; i; i--)
		sink++;
}

static FRAME void nap(void)
{
	nanosleep(&(struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 }, NULL);
}

/* These leave a whole chain of return addresses behind, where the next callee's frame will be. */
static const void *old_return_address;

static FRAME void old_leaf(void)
{
	old_return_address = __builtin_return_address(0);
}

static void (*volatile old_callback)(void) = old_leaf;

static FRAME void old_inner(void)
{
	old_callback();
}

static FRAME void old_outer(void)
{
	old_inner();
}

#define LOOP "1: dec %rdi; jnz 1b\n"
/* Nothing can follow the code past this, as with a trace that ends in a jump to an interpreter. */
#define BLIND_JUMP "lea 2f(%rip), %rax; jmp *%rax; 2:\n"
#define PLANT(at) "mov %rdx, " #at "(%rsp)\n"

#define KIND(name, callee, text)                              \
	extern const char name##_code[];                      \
	__asm__(".pushsection .rodata; " #name "_code: " text \
		"; .fill 128, 1, 0xcc; .popsection");         \
	static FRAME void via_##name(generated_code *code)    \
	{                                                     \
		old_outer();                                  \
		code(rounds, callee, old_return_address);     \
	}

/* clang-format off */
KIND(frameless, NULL, LOOP "ret")
KIND(framed, NULL, "push %rbx; sub $48, %rsp\n" LOOP "add $48, %rsp; pop %rbx; ret")
KIND(uses_bp, NULL, "sub $24, %rsp; mov %rbp, 16(%rsp); mov %rsp, %rax; mov %rax, %rbp\n"
	LOOP "mov 16(%rsp), %rbp; add $24, %rsp; ret")
KIND(planted, NULL, "sub $88, %rsp\n" PLANT(0) PLANT(16) PLANT(40) LOOP "add $88, %rsp; ret")
KIND(planted_with_bp, NULL, "push %rbp; mov %rsp, %rbp; sub $80, %rsp\n" PLANT(8) LOOP "leave; ret")
KIND(trampoline, spin, "sub $8, %rsp; call *%rsi; add $8, %rsp; ret")
KIND(nested, NULL, "push %rbp; mov %rsp, %rbp; call 3f; pop %rbp; ret; 3:\n" LOOP "ret")
KIND(blocked, nap, "sub $72, %rsp\n" PLANT(0) "call *%rsi; add $72, %rsp; ret")
KIND(blind, NULL, LOOP BLIND_JUMP "ret")
KIND(blind_uses_bp, NULL, "push %rbp; push $0; push $0; mov $1, %ebp\n"
	LOOP BLIND_JUMP "pop %rax; pop %rax; pop %rbp; ret")
/* The planted address has no callers above it. */
KIND(blind_planted, NULL, "push $0; push $0; push $0; push $0; push %rdx\n"
	LOOP BLIND_JUMP "add $40, %rsp; ret")
/* As the JVM's stubs, which take their frame off the stack and leave by a jump. */
KIND(blind_stub, NULL, "push %rbp; mov %rsp, %rbp; sub $80, %rsp\n"
	LOOP "add $80, %rsp; pop %rbp\n" BLIND_JUMP "ret")
/* As the JVM's adapters, which have no frame, and carry their return address on in ax. */
KIND(adapter, NULL, "push %rbp; mov %rsp, %rbp; lea 3f(%rip), %rcx; call *%rcx; pop %rbp; ret\n"
	"3: nop; mov (%rsp), %rax\n" LOOP "lea 2f(%rip), %rcx; jmp *%rcx; 2: ret")
/* The old chain is whole, and nothing tells it from a live one. */
KIND(blind_over_chain, NULL, "sub $88, %rsp\n" LOOP BLIND_JUMP "add $88, %rsp; ret")

#define ENTRY(name) { #name, via_##name, name##_code }

static const struct kind {
	const char *name;
	void (*via)(generated_code *code);
	const char *code;
} kinds[] = {
	ENTRY(frameless), ENTRY(framed), ENTRY(uses_bp), ENTRY(planted), ENTRY(planted_with_bp),
	ENTRY(trampoline), ENTRY(nested), ENTRY(blocked), ENTRY(blind), ENTRY(blind_uses_bp),
	ENTRY(blind_planted), ENTRY(blind_stub), ENTRY(adapter), ENTRY(blind_over_chain),
};
/* clang-format on */

static FRAME __attribute__((optimize("no-omit-frame-pointer"))) void outer(const struct kind *kind,
									   generated_code *code)
{
	/* Only a direct call can vouch for a return address that a search has found. */
	if (kind->via == via_blind)
		via_blind(code);
	else if (kind->via == via_blind_uses_bp)
		via_blind_uses_bp(code);
	else if (kind->via == via_blind_planted)
		via_blind_planted(code);
	else if (kind->via == via_blind_stub)
		via_blind_stub(code);
	else if (kind->via == via_blind_over_chain)
		via_blind_over_chain(code);
	else
		kind->via(code);
	sink++;
}

static void *make_page(bool in_heap)
{
	const int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
	char *page;

	if (!in_heap)
		return mmap(NULL, PAGE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	page = sbrk(2 * PAGE);
	page += -(uintptr_t)page % PAGE;
	return mprotect(page, PAGE, rights) ? MAP_FAILED : page;
}

int main(int argc, char **argv)
{
	bool in_heap = argc > 2 && !strcmp(argv[2], "heap");

	milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	if (milliseconds)
		rounds = 1000000;
	for (int i = 2 + in_heap; i < argc; i++) {
		void *page = make_page(in_heap);
		clock_t until = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
		const struct kind *kind = kinds;

		while (strcmp(kind->name, argv[i]) != 0) {
			if (++kind == kinds + sizeof(kinds) / sizeof(kinds[0]))
				errx(2, "no such kind: %s", argv[i]);
		}
		if (page == MAP_FAILED)
			err(1, "mmap");
		memcpy(page, kind->code, MAX_CODE_BYTES);
		do
			outer(kind, (generated_code *)page);
		while (kind->via != via_blocked && clock() < until);
	}
	return 0;
}
