// SPDX-License-Identifier: GPL-2.0-or-later
/* Small, with inlined functions in several pieces. It can be built as two units, with -DSECOND. */
#include <stdio.h>
#include <stdlib.h>

static inline __attribute__((always_inline)) long mix(long value, long salt)
{
	if (__builtin_expect(value == salt, 0))
		fprintf(stderr, "%ld is its own salt\n", value);
	return value * 31 + (salt ^ value >> 3);
}

static inline __attribute__((always_inline)) long digest(const char *text, long salt)
{
	long sum = 0;

	while (*text)
		sum = mix(sum + *text++, salt);
	return mix(sum, salt + 1);
}

#define TIMES_4(code) code code code code

#ifdef SECOND
#define main second_main
#define never_called second_never_called
#endif

/* Dropped by --gc-sections, and long enough for its lines to reach those of the live code. */
long never_called(const char *text);
long never_called(const char *text)
{
	long sum = 0;

	TIMES_4(TIMES_4(TIMES_4(sum += digest(text, sum);)))
	return sum;
}

int main(int argc, char **argv);
int main(int argc, char **argv)
{
	long sum = 0;

	for (int i = 0; i < argc; i++)
		sum += digest(argv[i], i) - digest(getenv("HOME") ?: "", sum);
	return sum == 42;
}
