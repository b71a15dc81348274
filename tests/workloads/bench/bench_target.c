// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The benchmarks' target. For each line `WORK COUNT [TURNS]` on standard input it does that work
 * and answers with a line, so that a driver can measure a warmed-up program from outside.
 * A turn is two instructions.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cpu_clock.h"

static long turns;
static pthread_barrier_t started;
static int there[2], back[2];

/* A ring of 30 distinct functions. The array gives even the innermost one a frame. */
#define LINK(name, next)                                    \
	static __attribute__((noipa)) void name(long depth) \
	{                                                   \
		volatile long local[2] = { depth, turns };  \
                                                            \
		if (depth > 1)                              \
			next(depth - 1);                    \
		else                                        \
			spin(local[1]);                     \
		local[0] = 0;                               \
	}
#define FIVE_LINKS(name, next) \
	LINK(name##5, next)    \
	LINK(name##4, name##5) \
	LINK(name##3, name##4) \
	LINK(name##2, name##3) \
	LINK(name##1, name##2)

static void link_a1(long depth);
FIVE_LINKS(link_f, link_a1)
FIVE_LINKS(link_e, link_f1)
FIVE_LINKS(link_d, link_e1)
FIVE_LINKS(link_c, link_d1)
FIVE_LINKS(link_b, link_c1)
FIVE_LINKS(link_a, link_b1)

static void (*at_the_end)(long turns);

/* Each bit of @path chooses one of two calls, so every path has a stack of its own. */
static __attribute__((noipa)) void descend(long depth, unsigned long path)
{
	volatile long local;

	if (depth == 1) {
		at_the_end(turns);
	} else if (path & 1) {
		descend(depth - 1, path >> 1);
		local = 1;
	} else {
		descend(depth - 1, path >> 1);
		local = 0;
	}
	local = depth;
	(void)local;
}

static __attribute__((noipa)) void compute(long count)
{
	volatile long local = count;

	spin(local);
	local = 0;
}

static void take_paths(long count)
{
	at_the_end = compute;
	for (long path = 0; path < count; path++)
		descend(29, path);
}

static void read_zeros(long count)
{
	static char zeros[16384];
	int fd = open("/dev/zero", O_RDONLY);

	while (count--)
		if (read(fd, zeros, sizeof(zeros)) < 0)
			err(1, "/dev/zero");
	close(fd);
}

static void enter_kernel(long depth)
{
	at_the_end = read_zeros;
	descend(depth - 1, 0);
}

static pthread_t start_thread(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		errx(1, "cannot start a thread");
	return thread;
}

static void *echo_bytes(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		;
	return unused;
}

static void ping_pong(long rounds)
{
	char byte = 0;

	if (!there[1]) {
		if (pipe(there) || pipe(back))
			err(1, "pipe");
		start_thread(echo_bytes);
	}
	while (rounds--)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			err(1, "ping-pong");
}

/* Enough for every thread to take an allocation sample sooner or later. */
static void use_heap(void)
{
	for (int i = 0; i < 32; i++) {
		void *volatile block = malloc(65536);

		free(block);
	}
}

static void *spin_together(void *unused)
{
	pthread_barrier_wait(&started);
	spin(turns);
	return unused;
}

static void run_threads(long count)
{
	pthread_t threads[count];

	pthread_barrier_init(&started, NULL, count);
	for (long i = 0; i < count; i++)
		threads[i] = start_thread(spin_together);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&started);
}

static void *live_briefly(void *unused)
{
	use_heap();
	spin(turns);
	return unused;
}

static void *park(void *unused)
{
	live_briefly(NULL);
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

/* One at a time, so that the number of malloc arenas does not depend on timing. */
static void park_threads(long count)
{
	pthread_barrier_init(&started, NULL, 2);
	while (count--) {
		start_thread(park);
		pthread_barrier_wait(&started);
	}
	live_briefly(NULL);
}

static void run_processes(long count)
{
	int gate[2];
	char byte;

	if (pipe(gate))
		err(1, "pipe");
	while (count--) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (child == 0) {
			close(gate[1]);
			spin(read(gate[0], &byte, 1) + turns);
			_exit(0);
		}
	}
	close(gate[0]);
	close(gate[1]);
	while (wait(NULL) > 0)
		;
}

static void run_mappings(long count)
{
	/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jg 1b; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x7f\xfb\x5d\xc3";
	int fd = memfd_create("code", 0);
	void *copies[count];

	if (write(fd, code, sizeof(code)) < 0)
		err(1, "memfd");
	for (long i = 0; i < count; i++)
		copies[i] = mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	for (long i = 0; i < count; i++)
		((void (*)(long))copies[i])(turns);
	for (long i = 0; i < count; i++)
		munmap(copies[i], sizeof(code));
	close(fd);
}

#define PAGE 4096L

/* Takes a fault on each of @count pages, a power of two, by steps of @stride pages. */
static void fault_in(long count, long stride, int read_from)
{
	char *memory = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	for (long i = 0; i < count; i++) {
		volatile char *page = memory + i * stride % count * PAGE;

		if (read_from < 0)
			*page = 1;
		else if (pread(read_from, (char *)page, 1, 0) != 1)
			err(1, "read");
	}
	munmap(memory, count * PAGE);
}

static void touch_pages(long count)
{
	fault_in(count, 1, -1);
}

static void scatter_pages(long count)
{
	fault_in(count, 7919, -1);
}

static void read_into_pages(long count)
{
	int fd = memfd_create("byte", 0);

	if (write(fd, "", 1) != 1)
		err(1, "memfd");
	fault_in(count, 1, fd);
	close(fd);
}

static const struct {
	const char *name;
	void (*run)(long count);
} works[] = {
	{ "stack", link_a1 },		{ "switch", ping_pong },      { "threads", run_threads },
	{ "processes", run_processes }, { "mappings", run_mappings }, { "park", park_threads },
	{ "touch", touch_pages },	{ "scatter", scatter_pages }, { "read", read_into_pages },
	{ "paths", take_paths },	{ "kernel", enter_kernel },
};

static void do_work(const char *name, long count)
{
	for (size_t i = 0; i < sizeof(works) / sizeof(works[0]); i++)
		if (!strcmp(name, works[i].name)) {
			works[i].run(count);
			return;
		}
	errx(2, "unknown work '%s'", name);
}

/* The answer is the number of context switches so far. An empty line asks for no work. */
int main(void)
{
	char line[80], name[16];
	struct rusage usage;
	long count;

	while (fgets(line, sizeof(line), stdin)) {
		if (sscanf(line, "%15s %ld %ld", name, &count, &turns) >= 2)
			do_work(name, count);
		getrusage(RUSAGE_SELF, &usage);
		printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
		fflush(stdout);
	}
	return 0;
}
