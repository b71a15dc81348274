// SPDX-License-Identifier: GPL-2.0-or-later
/* fibers ucontext|boost TURNS: does all its work on a fiber, which yields after each turn. */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

/* What Boost.Context's C++ classes are made of. */
struct transfer {
	void *from;
	void *data;
};

static void *(*make_fcontext)(void *top, size_t size, void (*start)(struct transfer));
static struct transfer (*jump_fcontext)(void *to, void *data);

static char stack[65536];
static ucontext_t scheduler, fiber;
static volatile long sink;

static __attribute__((noipa)) void take_turn(void)
{
	for (long i = 0; i < 1000000; i++)
		sink += i;
}

static void ucontext_fiber(void)
{
	for (;;) {
		take_turn();
		/* cppcheck-suppress swapcontextCalled */
		swapcontext(&fiber, &scheduler);
	}
}

static void run_ucontext(long turns)
{
	/* cppcheck-suppress getcontextCalled */
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	/* cppcheck-suppress makecontextCalled */
	makecontext(&fiber, ucontext_fiber, 0);
	for (volatile long turn = 0; turn < turns; turn++)
		/* cppcheck-suppress swapcontextCalled */
		swapcontext(&scheduler, &fiber);
}

static void boost_fiber(struct transfer transfer)
{
	for (;;) {
		take_turn();
		transfer = jump_fcontext(transfer.from, NULL);
	}
}

static void run_boost(long turns)
{
	void *boost = dlopen("libboost_context.so.1.74.0", RTLD_NOW), *context;

	if (!boost)
		errx(1, "%s", dlerror());
	make_fcontext = dlsym(boost, "make_fcontext");
	jump_fcontext = dlsym(boost, "jump_fcontext");
	context = make_fcontext(stack + sizeof(stack), sizeof(stack), boost_fiber);
	for (long turn = 0; turn < turns; turn++)
		context = jump_fcontext(context, NULL).from;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: fibers ucontext|boost TURNS");
	(strcmp(argv[1], "boost") ? run_ucontext : run_boost)(strtol(argv[2], NULL, 10));
	return 0;
}
