// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Does what each line of its input says, and answers with a line. It allocates nothing unasked, so
 * a test can change the world between two steps and know every block. The steps are in the table
 * at the end; they take up to two numbers.
 */
/* Build with: -fno-builtin */
#include <jfrprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_BLOCKS (1 << 21)

static void *blocks[MAX_BLOCKS];
static size_t nr_blocks;
static size_t count, size; /* the step's numbers */

static void keep_malloc(void)
{
	for (size_t i = 0; i < count; i++)
		blocks[nr_blocks++] = malloc(size);
}

static void keep_malloc_and_calloc(void)
{
	for (size_t i = 0; i < count; i++)
		blocks[nr_blocks++] = i % 2 ? calloc(size / 2, 2) : malloc(size);
}

static void churn(void)
{
	for (size_t i = 0; i < count; i++)
		free(malloc(size));
}

static void churn_16_and_24(void)
{
	for (size_t i = 0; i < count; i++)
		free(malloc(i % 2 ? 24 : 16));
}

static void free_all(void)
{
	while (nr_blocks)
		free(blocks[--nr_blocks]);
}

void __libc_free(void *block);

static void free_last_unseen(void)
{
	__libc_free(blocks[--nr_blocks]);
}

static void realloc_last(void)
{
	void *moved = realloc(blocks[nr_blocks - 1], count);

	if (moved || !count)
		blocks[nr_blocks - 1] = moved;
}

/* Prints the place, counted from 1, of the block at an address. */
static void find_block(void)
{
	char text[32];

	for (size_t i = 0; i < nr_blocks; i++)
		if ((size_t)blocks[i] == count)
			write(STDOUT_FILENO, text, sprintf(text, "%zu", i + 1));
}

/* Twenty blocks of size bytes, from buffers of count bytes. Those that do not fit go outside. */
static void fill_arena(void)
{
	static char memory[1 << 20];
	char *cursor = NULL, *top = NULL, *end = NULL, *unused = memory, *block;
	struct jfrprof_arena arena = { 0 };

	while (nr_blocks < 20) {
		if (size <= (size_t)(top - cursor)) {
			block = cursor;
		} else if (size > count) {
			block = unused += size;
			top = jfrprof_arena_allocated(&arena, cursor, block, size);
		} else if (size > (size_t)(end - cursor)) {
			top = jfrprof_arena_set_buffer(&arena, cursor, unused, unused + count);
			cursor = unused;
			end = unused += count;
			continue;
		} else {
			block = cursor;
			top = jfrprof_arena_allocated(&arena, cursor, block, size);
		}
		if (block == cursor)
			cursor += size;
		blocks[nr_blocks++] = block;
	}
}

static void *churn_in_thread(void *unused)
{
	free(malloc(size));
	return unused;
}

/* Each of count threads allocates one block in its whole life. */
static void churn_in_threads(void)
{
	pthread_t thread;

	for (size_t i = 0; i < count; i++)
		if (!pthread_create(&thread, NULL, churn_in_thread, NULL))
			pthread_join(thread, NULL);
}

static void churn_in_children(void)
{
	for (size_t i = 0; i < count; i++) {
		if (!fork()) {
			free(malloc(size));
			_exit(0);
		}
		wait(NULL);
	}
}

static struct jfrprof_scope open_scope;

static void begin_scope(void)
{
	open_scope = jfrprof_scope_begin("open");
}

static void end_scope(void)
{
	jfrprof_scope_end(&open_scope);
}

/* count scopes, each around a sleep of size microseconds. */
static void run_scopes(void)
{
	for (size_t i = 0; i < count; i++) {
		JFRPROF_SCOPE("step");

		if (size)
			usleep(size);
	}
}

static const struct {
	const char *name;
	void (*run)(void);
} steps[] = {
#define STEP(name)          \
	{                   \
#name, name \
	}
	STEP(keep_malloc),
	STEP(keep_malloc_and_calloc),
	STEP(churn),
	STEP(churn_16_and_24),
	STEP(free_all),
	STEP(free_last_unseen),
	STEP(realloc_last),
	STEP(find_block),
	STEP(fill_arena),
	STEP(churn_in_threads),
	STEP(churn_in_children),
	STEP(begin_scope),
	STEP(end_scope),
	STEP(run_scopes),
};

int main(void)
{
	static char input_buffer[BUFSIZ];
	char line[128], name[64];

	setbuf(stdin, input_buffer);
	while (write(STDOUT_FILENO, "\n", 1) == 1 && fgets(line, sizeof(line), stdin)) {
		size_t i = 0;

		count = size = 0;
		sscanf(line, "%63s %zu %zu", name, &count, &size);
		while (strcmp(steps[i].name, name))
			if (++i == sizeof(steps) / sizeof(steps[0]))
				return 2;
		steps[i].run();
	}
	return 0;
}
