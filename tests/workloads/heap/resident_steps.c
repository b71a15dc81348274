// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes memory in many ways, by steps of the form "NAME NUMBER": first those among its arguments,
 * then those on standard input. After each it prints its anonymous resident memory, in bytes.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define PAGE 4096UL
#define SITE __attribute__((noipa))
#define NR_THREADS 4

static char *volatile sink;
static char *given_back;

static char *map(size_t size, int protection, int flags, int fd)
{
	char *memory = mmap(NULL, size, protection, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return memory;
}

static char *fresh(size_t size, int more_flags)
{
	return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | more_flags, -1);
}

static inline __attribute__((always_inline)) char *touch(char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		((volatile char *)memory)[at] = 1;
	return sink = memory;
}

static inline __attribute__((always_inline)) void look_at(const char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		(void)((const volatile char *)memory)[at];
}

SITE static void keep_small_block(void)
{
	touch(malloc(40000), 40000);
}

SITE static void keep_small_mapping(void)
{
	touch(fresh(200000, 0), 200000);
}

SITE static void use_buffer(void)
{
	free(touch(malloc(60000), 60000));
}

SITE static void mixed(size_t rounds)
{
	while (rounds--) {
		keep_small_block();
		keep_small_mapping();
		use_buffer();
	}
}

SITE static void keep_blocks(size_t mib)
{
	for (size_t i = 0; i < mib * 64; i++)
		touch(malloc(MIB / 64), MIB / 64);
}

static void free_at_exit(void)
{
	free(given_back);
}

SITE static void keep_until_exit(size_t mib)
{
	given_back = touch(malloc(mib * MIB), mib * MIB);
	atexit(free_at_exit);
}

SITE static void keep_mapping(size_t mib)
{
	touch(fresh(mib * MIB, 0), mib * MIB);
}

/* Only the kernel ever touches it. */
SITE static void fill_by_read(size_t mib)
{
	char *cache = fresh(mib * MIB, 0);
	int fd = open("/proc/self/exe", O_RDONLY);

	for (size_t at = 0; at < mib * MIB; at += 2 * PAGE)
		if (pread(fd, cache + at, 2 * PAGE, 0) != 2 * PAGE)
			err(EXIT_FAILURE, "read");
	close(fd);
}

SITE static void touch_and_unmap(size_t mib)
{
	munmap(touch(fresh(mib * MIB, 0), mib * MIB), mib * MIB);
}

SITE static void touch_and_give_back(size_t mib)
{
	given_back = touch(fresh(mib * MIB, 0), mib * MIB);
	madvise(given_back, mib * MIB, MADV_DONTNEED);
}

SITE static void touch_again(size_t mib)
{
	touch(given_back, mib * MIB);
}

/* One page in each 2 MiB, where the kernel would have used a huge one if it could. */
SITE static void touch_sparsely(size_t mib)
{
	char *memory = fresh(mib * MIB, MAP_NORESERVE);

	for (size_t at = 0; at < mib * MIB; at += 2 * MIB)
		touch(memory + at, 1);
}

SITE static void only_read_zeros(size_t mib)
{
	given_back = fresh(mib * MIB, 0);
	look_at(given_back, mib * MIB);
}

SITE static void populate(size_t mib)
{
	sink = fresh(mib * MIB, MAP_POPULATE);
}

SITE static void keep_shared(size_t mib)
{
	touch(map(mib * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), mib * MIB);
}

/* $MAPPED_FILE is at least this long. */
SITE static void read_file(size_t mib)
{
	int fd = open(getenv("MAPPED_FILE") ?: "", O_RDONLY);

	given_back = map(mib * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd);
	look_at(given_back, mib * MIB);
	close(fd);
}

static void *churn_mappings(void *rounds)
{
	for (size_t i = 0; i < (size_t)rounds; i++)
		touch_and_unmap(1);
	return NULL;
}

/* Keeps @mib while other threads change the mappings. */
SITE static void keep_beside_churn(size_t mib)
{
	pthread_t threads[NR_THREADS];

	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&threads[i], NULL, churn_mappings, (void *)mib);
	touch(fresh(mib * MIB, 0), mib * MIB);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void rest(size_t milliseconds)
{
	usleep(milliseconds * 1000);
}

/* The kernel's walk of the page tables, which unlike its counters is exact. */
static void print_anonymous_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	unsigned long kib = 0;
	char line[256];

	while (file && fgets(line, sizeof(line), file) && sscanf(line, "Anonymous: %lu", &kib) != 1)
		;
	if (file)
		fclose(file);
	printf("%lu\n", kib * 1024);
	fflush(stdout);
}

static void run(const char *name, size_t number)
{
#define STEP(function)              \
	{                           \
#function, function \
	}
	static const struct {
		const char *name;
		void (*run)(size_t number);
	} steps[] = {
		STEP(mixed),
		STEP(keep_blocks),
		STEP(keep_mapping),
		STEP(fill_by_read),
		STEP(touch_and_unmap),
		STEP(touch_and_give_back),
		STEP(touch_again),
		STEP(touch_sparsely),
		STEP(only_read_zeros),
		STEP(populate),
		STEP(keep_shared),
		STEP(read_file),
		STEP(keep_beside_churn),
		STEP(rest),
		STEP(keep_until_exit),
	};

	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		if (strcmp(name, steps[i].name))
			continue;
		steps[i].run(number);
		print_anonymous_bytes();
		return;
	}
	errx(EXIT_FAILURE, "there is no step %s", name);
}

int main(int argc, char **argv)
{
	size_t number;
	char name[64];

	print_anonymous_bytes();
	for (int i = 1; i + 1 < argc; i += 2)
		run(argv[i], strtoul(argv[i + 1], NULL, 10));
	while (argc == 1 && scanf("%63s %zu", name, &number) == 2)
		run(name, number);
	return EXIT_SUCCESS;
}
