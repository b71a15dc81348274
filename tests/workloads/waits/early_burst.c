// SPDX-License-Identifier: GPL-2.0-or-later
/* early_burst COUNT KIB: ends that many scopes as soon as it starts, below that much stack. */
#include <jfrprof.h>
#include <stdlib.h>

#define SITE static __attribute__((noipa))

SITE void handle_one(void)
{
	JFRPROF_SCOPE("one");
	for (volatile int turn = 0; turn < 300; turn++)
		;
}

SITE void descend(int kib, int count)
{
	volatile char frame[1000];

	for (unsigned int i = 0; kib && i < sizeof(frame); i++)
		frame[i] = kib + i;
	if (kib)
		descend(kib - 1, count);
	else
		while (count--)
			handle_one();
	frame[0] = 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	descend(atoi(argv[2]), atoi(argv[1]));
	return 0;
}
