/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The module's half of JFRPROF_PENDING_CHANGES_ONLY, which uapi/jfrprof_ring.h describes. */
#ifndef JFRPROF_KMOD_CORE_STACK_WINDOW_H
#define JFRPROF_KMOD_CORE_STACK_WINDOW_H

#include <linux/bitops.h>
#include <linux/mm_types.h>

#include "uapi/jfrprof_ring.h"

#define JFRPROF_GROUP_WORDS (JFRPROF_STACK_GROUP_BYTES / sizeof(u64))
#define JFRPROF_WINDOW_GROUPS (JFRPROF_STACK_WINDOW_BYTES / JFRPROF_STACK_GROUP_BYTES)

/* One for each ring, and written by whoever may write that ring. */
struct jfrprof_stack_window {
	u64 words[JFRPROF_WINDOW_GROUPS][JFRPROF_GROUP_WORDS];
	/* A bit for each word that the reader's window may not have, since no record had room. */
	u64 unsent[JFRPROF_WINDOW_GROUPS];
	u64 incoming[PAGE_SIZE / sizeof(u64)]; /* the page being copied */
};

/* In all of these, @address and @length are whole groups, and @length is at most a window. */

static inline unsigned int jfrprof_window_group(unsigned long address)
{
	return address / JFRPROF_STACK_GROUP_BYTES % JFRPROF_WINDOW_GROUPS;
}

static inline void jfrprof_window_store(struct jfrprof_stack_window *window, const u64 *from,
					unsigned long address, unsigned long length)
{
	unsigned long at;
	unsigned int i;

	for (at = 0; at < length; at += JFRPROF_STACK_GROUP_BYTES, from += JFRPROF_GROUP_WORDS) {
		const unsigned int group = jfrprof_window_group(address + at);
		u64 *words = window->words[group];

		for (i = 0; i < JFRPROF_GROUP_WORDS; i++) {
			if (words[i] != from[i]) {
				words[i] = from[i];
				window->unsent[group] |= BIT_ULL(i);
			}
		}
	}
}

static inline u64 jfrprof_window_word(const struct jfrprof_stack_window *window,
				      unsigned long address)
{
	return window
		->words[jfrprof_window_group(address)][address / sizeof(u64) % JFRPROF_GROUP_WORDS];
}

/* The bytes that jfrprof_window_send() would write. */
static inline u32 jfrprof_window_changes_size(const struct jfrprof_stack_window *window,
					      unsigned long address, unsigned long length)
{
	unsigned long at;
	u32 words = 0;

	for (at = 0; at < length; at += JFRPROF_STACK_GROUP_BYTES)
		words += 1 + hweight64(window->unsent[jfrprof_window_group(address + at)]);
	return words * sizeof(u64);
}

static inline void jfrprof_window_send(struct jfrprof_stack_window *window, u64 *to,
				       unsigned long address, unsigned long length)
{
	unsigned long at;

	for (at = 0; at < length; at += JFRPROF_STACK_GROUP_BYTES) {
		const unsigned int group = jfrprof_window_group(address + at);
		u64 left = window->unsent[group];

		window->unsent[group] = 0;
		for (*to++ = left; left; left &= left - 1)
			*to++ = window->words[group][__ffs64(left)];
	}
}

#endif
