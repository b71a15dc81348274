/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ring of records. It has one writer at a time, with interrupts off: see core/ring_writer.h. */
#ifndef JFRPROF_KMOD_CORE_RING_H
#define JFRPROF_KMOD_CORE_RING_H

#include <linux/gfp.h>
#include <linux/mm_types.h>

#include "uapi/jfrprof_ring.h"

/* How full a record may leave the ring, in eighths: what matters most is refused last. */
enum jfrprof_fill {
	JFRPROF_FILL_WAKE = 2,
	JFRPROF_FILL_THINNING = 3,
	JFRPROF_FILL_STACK_BYTES = 4,
	JFRPROF_FILL_EMITTED = 5,
	JFRPROF_FILL_FREES = 6,
	JFRPROF_FILL_SAMPLES = 7,
	JFRPROF_FILL_DEFINITIONS = 8,
};

/* The reader can write to all of page and data, so the kernel reads nothing there but tail. */
struct jfrprof_ring {
	struct jfrprof_ring_page *page;
	u8 *data;
	u64 head;
	u64 lost;
	u32 size;
	u32 used;    /* as of the last reservation or commit */
	u32 padding; /* in front of the reserved record */
};

int jfrprof_ring_init(struct jfrprof_ring *ring, u32 size, int node);
void jfrprof_ring_destroy(struct jfrprof_ring *ring);
/* The pages of a ring that @is_seldom_filled are mapped as the reader comes to them. */
int jfrprof_ring_map(const struct jfrprof_ring *ring, struct vm_area_struct *vma,
		     bool is_seldom_filled);

/*
 * Returns room for @size bytes, a multiple of 8, or NULL. Nothing is visible, or changed, until
 * jfrprof_ring_commit(), so a reservation can simply be abandoned.
 */
static inline void *jfrprof_ring_reserve(struct jfrprof_ring *ring, u32 size,
					 enum jfrprof_fill fill)
{
	/* The reader is done with what lies before tail. Pairs with its release after a drain. */
	u64 used = ring->head - smp_load_acquire(&ring->page->tail);
	u32 at = ring->head & (ring->size - 1);

	/* A tail that makes no sense leaves the ring full. */
	ring->used = min_t(u64, used, ring->size);
	ring->padding = size > ring->size - at ? ring->size - at : 0;
	if ((u64)ring->used + ring->padding + size > ring->size / 8 * fill)
		return NULL;
	return ring->data + (ring->padding ? 0 : at);
}

/* Publishes the reserved record, which may have turned out shorter, under @header. */
static inline void jfrprof_ring_commit(struct jfrprof_ring *ring,
				       const struct jfrprof_record *header)
{
	struct jfrprof_record *record = (void *)ring->data + (ring->head & (ring->size - 1));

	if (unlikely(ring->padding)) {
		record->type = JFRPROF_RECORD_PAD;
		record->body = 0;
		record->size = ring->padding;
		record = (void *)ring->data;
	}
	*record = *header;
	ring->head += ring->padding + header->size;
	ring->used += ring->padding + header->size;
	/* The record before head. Pairs with the reader's acquire of head. */
	smp_store_release(&ring->page->head, ring->head);
}

static inline void jfrprof_ring_count_loss(struct jfrprof_ring *ring)
{
	WRITE_ONCE(ring->page->lost, ++ring->lost);
}

/* How far the ring is past JFRPROF_FILL_THINNING, in 128ths. */
static inline u32 jfrprof_ring_pressure(const struct jfrprof_ring *ring)
{
	u32 used = min_t(u64, ring->head - READ_ONCE(ring->page->tail), ring->size);
	u32 calm = ring->size / 8 * JFRPROF_FILL_THINNING;

	return used > calm ? (used - calm) / (ring->size / 128) : 0;
}

static inline bool jfrprof_ring_wants_reader(const struct jfrprof_ring *ring)
{
	return ring->used >= ring->size / 8 * JFRPROF_FILL_WAKE;
}

#endif
