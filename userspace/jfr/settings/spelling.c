// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/settings/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/events.h"

#define MAX_LENGTH 63 /* what comes after that is not compared */

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The optimal string alignment distance. */
static unsigned int distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, MAX_LENGTH), b_length = strnlen(b, MAX_LENGTH);
	unsigned char cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = { 0 };

	for (size_t i = 0; i <= MAX_LENGTH; i++)
		cost[i][0] = cost[0][i] = i;
	for (size_t i = 1; i <= a_length; i++) {
		for (size_t j = 1; j <= b_length; j++) {
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			int change = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);

			best = MIN(best, change);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

static void consider_as(struct jfr_spelling *spelling, const char *word, const char *spelt)
{
	unsigned int candidate = distance(spelling->written, spelt);

	if (candidate < spelling->distance) {
		spelling->distance = candidate;
		spelling->nearest = word;
	}
}

void jfr_spelling_consider(struct jfr_spelling *spelling, const char *word)
{
	consider_as(spelling, word, word);
}

struct jfr_spelling jfr_nearest_event(const char *name)
{
	const char *dot = strchr(name, '.');
	struct jfr_spelling spelling = JFR_SPELLING_INIT(dot ? dot + 1 : name);

	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		const char *word = jfr_event_table[event].name;

		consider_as(&spelling, word, strchr(word, '.') + 1);
	}
	return spelling;
}
