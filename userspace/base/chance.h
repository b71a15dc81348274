/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_BASE_CHANCE_H
#define JFRPROF_BASE_CHANCE_H

/*
 * The chance of at least one hit where @expected, which is not negative, is the mean number:
 * 1 - exp(-expected). Linking libm for its expm1() would add 300 KiB to the recorder's resident size.
 */
static inline double chance_of_a_hit(double expected)
{
	unsigned int halvings = 0;
	double chance = 0;

	if (expected > 40)
		return 1;
	for (; expected > 1.0 / 64; halvings++)
		expected /= 2;
	for (int term = 8; term; term--)
		chance = (1 - chance) * expected / term;
	/* A hit in either half. */
	while (halvings--)
		chance *= 2 - chance;
	return chance;
}

#endif
