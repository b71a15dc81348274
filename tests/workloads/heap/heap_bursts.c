// SPDX-License-Identifier: GPL-2.0-or-later
/* For each line of input it takes the next step, and answers: see main(). */
#include <stdio.h>
#include <stdlib.h>

#define SITE __attribute__((noipa))
#define NR_CACHED 4000

static void *volatile cache[NR_CACHED], *volatile sink;

SITE static void leak(void)
{
	sink = malloc(1 << 20);
}

SITE static void remember(int index)
{
	cache[index] = malloc(100000);
}

SITE static void use_buffer(void)
{
	sink = malloc(1 << 20);
	free(sink);
}

static void await_line(void)
{
	puts("done");
	fflush(stdout);
	if (getchar() == EOF)
		exit(EXIT_SUCCESS);
}

int main(void)
{
	/* Forty steps cache 100 blocks and leak one each, so that their ids are mixed. */
	for (int i = 0; i < NR_CACHED; i++) {
		if (i % 100 == 0) {
			await_line();
			leak();
		}
		remember(i);
	}
	await_line();
	for (int i = 0; i < 20000; i++)
		use_buffer();
	for (int i = 0; i < NR_CACHED; i++)
		free(cache[i]);
	for (;;) {
		await_line();
		leak();
	}
}
