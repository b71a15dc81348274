// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * frames MILLISECONDS KIND...
 *
 * Spends that much CPU time under each kind of stack frame, in a function named via_KIND. With 0,
 * each is passed through once, which is short enough to single-step.
 */
/* Build with: -fstack-clash-protection -Wl,-z,lazy */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, used, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, used, optimize("no-optimize-sibling-calls")))
#endif

static volatile long rounds = 3, sink;
static char side_stack[1 << 16] __attribute__((aligned(64)));

static FRAME void spin(void)
{
	for (long i = rounds; i; i--)
		sink++;
}

static FRAME void spin_with(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
	spin();
}

static FRAME void handler(int number)
{
	sink = number;
	spin();
}

static void raise_with(int flags)
{
	stack_t stack = { .ss_sp = side_stack, .ss_size = sizeof(side_stack) };
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1))
		err(1, "signal");
}

static FRAME void via_signal(void)
{
	raise_with(0);
}

static FRAME void via_signal_stack(void)
{
	raise_with(SA_ONSTACK);
}

static FRAME void via_plt(void)
{
	for (long i = rounds; i; i--)
		sink += rand_r(&(unsigned int){ i });
}

static FRAME void via_vdso(void)
{
	for (long i = rounds; i; i--)
		sink += time(NULL);
}

static jmp_buf way_out;

static FRAME __attribute__((noreturn)) void never_returns(void)
{
	spin();
	longjmp(way_out, 1);
}

/* The call is its last instruction, so the return address lies in whatever comes next. */
static FRAME __attribute__((noreturn)) void ends_in_call(void)
{
	never_returns();
}

static FRAME void via_noreturn(void)
{
	if (!setjmp(way_out))
		ends_in_call();
}

static FRAME void via_alloca(void)
{
	/* cppcheck-suppress allocaCalled */
	spin_with(__builtin_alloca(100 + sink % 100));
}

/* With both, gcc has to keep the CFA on the stack and describe it with an expression. */
static FRAME void via_realigned(void)
{
	char aligned[256] __attribute__((aligned(128)));

	spin_with(aligned);
	/* cppcheck-suppress allocaCalled */
	spin_with(__builtin_alloca(100 + sink % 100));
}

static FRAME void via_large(void)
{
	char large[1 << 20];

	spin_with(large);
}

static FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
}

static FRAME void via_recursion(void)
{
	recurse(400);
}

static FRAME void via_too_deep(void)
{
	recurse(600);
}

void with_expression(void (*callee)(void));
void without_cfi(void (*callee)(void));
void beyond_rules(void (*callee)(void));

#define BEGIN(name) ".globl " #name "; .type " #name ", @function; " #name ":\n"
#define END(name) ".size " #name ", . - " #name "\n"

/* clang-format off */
__asm__(".pushsection .text\n"
	/* As OpenSSL does: CFA = *(rsp + 8) + 8. */
	BEGIN(with_expression)
	".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"sub $64, %rsp; and $-64, %rsp; mov %rax, 8(%rsp)\n"
	".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n"
	"call *%rdi; mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
	END(with_expression)
	/* No frame pointer either: bp is junk. */
	BEGIN(without_cfi)
	"push %rbp; push %rbx; sub $24, %rsp; mov $1, %ebp; call *%rdi\n"
	"add $24, %rsp; pop %rbx; pop %rbp; ret\n"
	END(without_cfi)
	/* Nothing says where the caller's frame is. */
	BEGIN(beyond_rules)
	"push %rbx; mov %rsp, %rbx; and $-256, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx; ret\n"
	END(beyond_rules)
	".popsection");
/* clang-format on */

static FRAME void via_expression(void)
{
	with_expression(spin);
}

/* Its own frame is found through bp, which the callee must therefore give back. */
static FRAME void via_no_cfi(void)
{
	__asm__ volatile("" : : "r"(__builtin_alloca(100 + sink % 100)) : "memory");
	without_cfi(spin);
}

static FRAME void via_no_rule(void)
{
	beyond_rules(spin);
}

static void *generate_code(void)
{
	/* push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	if (page == MAP_FAILED)
		err(1, "mmap");
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = getenv("FRAMES_PERF_MAP") ? fopen(path, "w") : NULL;
	if (map) {
		fprintf(map, "%lx %zx generated code\n", (unsigned long)page, sizeof(code));
		fclose(map);
	}
	return memcpy(page, code, sizeof(code));
}

static FRAME void via_jit(void)
{
	static void (*generated)(void (*callee)(void));

	if (!generated)
		generated = (void (*)(void (*)(void)))generate_code();
	generated(spin);
}

static FRAME void via_vfork(void)
{
	pid_t child = vfork();

	if (!child) {
		spin();
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static FRAME void *thread_main(void *unused)
{
	spin();
	return unused;
}

static FRAME void via_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
}

static FRAME void via_kernel(void)
{
	int zeros = open("/dev/zero", O_RDONLY);

	for (long i = rounds; i > 0; i -= 10000)
		sink += read(zeros, side_stack, sizeof(side_stack));
	close(zeros);
}

#ifdef __GLIBC__
static FRAME void coroutine(void)
{
	spin();
}

static FRAME void via_own_stack(void)
{
	static ucontext_t outer, inner;

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = side_stack, .ss_size = sizeof(side_stack) };
	inner.uc_link = &outer;
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
}
#endif

/* clang-format off */
#define KIND(name) { #name, via_##name }

static const struct {
	const char *name;
	void (*run)(void);
} kinds[] = {
	KIND(signal), KIND(signal_stack), KIND(plt), KIND(vdso), KIND(noreturn), KIND(alloca),
	KIND(realigned), KIND(large), KIND(recursion), KIND(too_deep), KIND(expression),
	KIND(no_cfi), KIND(no_rule), KIND(jit), KIND(vfork), KIND(thread), KIND(kernel),
#ifdef __GLIBC__
	KIND(own_stack),
#endif
};
/* clang-format on */

/* Of this process and of the children that it has waited for. */
static long cpu_milliseconds(void)
{
	struct rusage self, children;

	getrusage(RUSAGE_SELF, &self);
	getrusage(RUSAGE_CHILDREN, &children);
	timeradd(&self.ru_utime, &self.ru_stime, &self.ru_utime);
	timeradd(&self.ru_utime, &children.ru_utime, &self.ru_utime);
	return self.ru_utime.tv_sec * 1000 + self.ru_utime.tv_usec / 1000;
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	if (milliseconds)
		rounds = 100000;
	for (int i = 2; i < argc; i++) {
		long until = cpu_milliseconds() + milliseconds;
		size_t kind = 0;

		while (strcmp(kinds[kind].name, argv[i]) != 0) {
			if (++kind == sizeof(kinds) / sizeof(kinds[0]))
				errx(2, "no such kind: %s", argv[i]);
		}
		do
			kinds[kind].run();
		while (milliseconds && cpu_milliseconds() < until);
	}
	return 0;
}
