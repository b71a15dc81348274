// SPDX-License-Identifier: GPL-2.0-or-later
/* heap_hard_places CASE [FILE...]: allocates where an interposer is apt to crash or hang. */
/* Build with: -fno-builtin */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define BLOCK_SIZE 77777

static char **files;
static atomic_bool done;

static void use_heap(void)
{
	free(realloc(calloc(1, BLOCK_SIZE), BLOCK_SIZE));
}

/* Runs before every constructor. The process's very first block is the one that dlsym() takes. */
static void before_constructors(int argc, char **argv)
{
	if (argc < 2 || strcmp(argv[1], "early"))
		return;
	free(NULL);
	if (dlsym(RTLD_DEFAULT, "no_such_function"))
		abort();
	use_heap();
}

static __typeof__(before_constructors) *const preinit
	__attribute__((section(".preinit_array"), used)) = before_constructors;

static void early(void)
{
	puts(dlerror());
}

static void *call_plugins(void *unused)
{
	for (char **file = files; *file; file++) {
		void *plugin = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
		int (*entry)(void) = plugin ? dlsym(plugin, "use_everything") : NULL;

		if (dlsym(RTLD_DEFAULT, "no_such_function") || !entry || entry())
			abort();
		use_heap();
		printf("dlerror is %s\n", dlerror() ? "kept" : "lost");
	}
	return unused;
}

static void plugins(void)
{
	pthread_t thread;

	call_plugins(NULL);
	pthread_create(&thread, NULL, call_plugins, NULL);
	pthread_join(thread, NULL);
}

/* 2 KiB, above a guard page. Binding the calls first keeps the loader's own frames off it. */
static void small_stack(void)
{
	char *pages = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t main_context, small;

	use_heap();
	closefrom(3);
	mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE);
	/* cppcheck-suppress getcontextCalled */
	getcontext(&small);
	small.uc_stack = (stack_t){ .ss_sp = pages + 4096, .ss_size = 2048 };
	small.uc_link = &main_context;
	/* cppcheck-suppress makecontextCalled */
	makecontext(&small, use_heap, 0);
	/* cppcheck-suppress swapcontextCalled */
	swapcontext(&main_context, &small);
	munmap(pages, 8192);
}

static void *use_heap_until_done(void *unused)
{
	while (!done)
		use_heap();
	return unused;
}

static void fork_with_threads(void)
{
	pthread_t threads[2];
	int status;

	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, use_heap_until_done, NULL);
	for (int i = 0; i < 30; i++) {
		if (!fork()) {
			use_heap();
			_exit(0);
		}
		if (wait(&status) < 0 || status)
			abort();
	}
	done = true;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static volatile sig_atomic_t nr_signals;

/* glibc's per-thread cache makes this safe, since the interrupted code uses another size. */
static void on_signal(int number)
{
	(void)number;
	free(malloc(500));
	nr_signals++;
}

static void signals(void)
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } };

	on_signal(0);
	free(malloc(100));
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	while (nr_signals < 2000)
		free(malloc(100));
	signal(SIGALRM, SIG_IGN);
}

/* malloc() is no cancellation point. */
static void *use_heap_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	use_heap();
	done = true;
	return unused;
}

static void cancelled(void)
{
	pthread_t thread;

	closefrom(3);
	pthread_create(&thread, NULL, use_heap_while_cancelled, NULL);
	pthread_join(thread, NULL);
	printf("finished: %d\n", done);
}

static void lowest_descriptor(void)
{
	int ends[2];

	close(STDIN_FILENO);
	closefrom(3);
	use_heap();
	if (!pipe(ends))
		printf("descriptors: %d %d\n", ends[0], ends[1]);
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
#define CASE(name)          \
	{                   \
#name, name \
	}
	CASE(early),   CASE(plugins),	CASE(small_stack),	 CASE(fork_with_threads),
	CASE(signals), CASE(cancelled), CASE(lowest_descriptor),
};

int main(int argc, char **argv)
{
	files = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return puts("done") < 0;
		}
	}
	return 2;
}
