/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the valid word that a misspelt one was probably meant to be. */
#ifndef JFR_SPELLING_H
#define JFR_SPELLING_H

#include <limits.h>

struct jfr_spelling {
	const char *written;
	const char *nearest;
	unsigned int distance; /* letters to add, drop, change or swap, whatever their case */
};

#define JFR_SPELLING_INIT(text) ((struct jfr_spelling){ .written = (text), .distance = UINT_MAX })

/* Makes @word the nearest if it is nearer than all before it. */
void jfr_spelling_consider(struct jfr_spelling *spelling, const char *word);

/* The nearest among the names of all events, leaving their prefixes aside. */
struct jfr_spelling jfr_nearest_event(const char *name);

#endif
