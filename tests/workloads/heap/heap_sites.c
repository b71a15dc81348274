// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * heap_sites SCALE: four threads allocate known totals from known functions, and the totals are
 * printed. Each site gives some 2,000 samples at an interval of SCALE bytes.
 */
/* Build with: -fno-builtin */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define THREADS 4
#define ROUNDS 500

enum fate {
	FREED_AT_ONCE,
	FREED_LATE,
	LEAKED
};

struct site {
	const char *name;
	void *(*allocate)(size_t size);
	size_t size; /* in 512ths of the scale */
	enum fate fate;
};

#define SITE_FUNCTION(name)                                   \
	__attribute__((noipa)) static void *name(size_t size) \
	{                                                     \
		void *volatile block = malloc(size);          \
		return block;                                 \
	}

/* clang-format off */
SITE_FUNCTION(churn_tiny) SITE_FUNCTION(churn_medium) SITE_FUNCTION(churn_huge)
SITE_FUNCTION(leak_tiny) SITE_FUNCTION(leak_medium) SITE_FUNCTION(leak_huge)
SITE_FUNCTION(free_late)

#define SITE(name, size, fate) { #name, name, size, fate }
static const struct site sites[] = {
	SITE(churn_tiny, 2, FREED_AT_ONCE), SITE(leak_tiny, 2, LEAKED),
	SITE(churn_medium, 128, FREED_AT_ONCE), SITE(leak_medium, 128, LEAKED),
	SITE(churn_huge, 8192, FREED_AT_ONCE), SITE(leak_huge, 8192, LEAKED),
	SITE(free_late, 64, FREED_LATE),
	{ 0 }
};
/* clang-format on */

static size_t scale;

static size_t block_size(const struct site *site)
{
	return site->size * scale / 512;
}

static size_t blocks_per_round(const struct site *site)
{
	return scale / block_size(site) ?: 1;
}

/* Returns the list of the blocks to be freed late. */
static void *allocate_all(void *late)
{
	for (int round = 0; round < ROUNDS; round++) {
		for (const struct site *site = sites; site->name; site++) {
			for (size_t left = blocks_per_round(site); left; left--) {
				void **block = site->allocate(block_size(site));

				if (site->fate == FREED_AT_ONCE)
					free(block);
				if (site->fate == FREED_LATE) {
					*block = late;
					late = block;
				}
			}
		}
	}
	return late;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	scale = argc == 2 ? atol(argv[1]) : 0;
	if (scale < 512)
		return 2;
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, allocate_all, NULL);
	for (int i = 0; i < THREADS; i++) {
		void *late, *next;

		for (pthread_join(threads[i], &late); late; late = next) {
			next = *(void **)late;
			free(late);
		}
	}
	for (const struct site *site = sites; site->name; site++)
		printf("%s %zu\n", site->name,
		       THREADS * ROUNDS * blocks_per_round(site) * block_size(site));
	return 0;
}
