// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/rings.h"

#include <errno.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "source/session.h"
#include "source/stack_changes.h"

struct ring {
	struct jfrprof_ring_page *page; /* NULL until the CPU has a ring */
	uint64_t *stack_window;
	const uint8_t *data;
	uint64_t head;
	uint64_t tail;
	const struct jfrprof_record *next; /* the record at tail, while in the merge heap */
	uint64_t next_time_ns;
};

int rings_init(struct rings *rings, unsigned int nr_cpus, size_t ring_bytes)
{
	*rings = (struct rings){
		.by_cpu = mem_calloc(MEM_RECORDER, nr_cpus, sizeof(struct ring)),
		.merge_heap = mem_calloc(MEM_RECORDER, nr_cpus, sizeof(struct ring *)),
		.whole = mem_calloc(MEM_RECORDER, 1, WHOLE_RECORD_BYTES),
		.ring_bytes = ring_bytes,
	};
	if (!rings->by_cpu || !rings->merge_heap || !rings->whole)
		return -ENOMEM;
	rings->nr_cpus = nr_cpus;
	return 0;
}

void rings_free(struct rings *rings)
{
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++) {
		if (rings->by_cpu[cpu].page)
			session_unmap_ring(rings->by_cpu[cpu].page, rings->ring_bytes);
		mem_free(MEM_RECORDER, rings->by_cpu[cpu].stack_window);
	}
	mem_free(MEM_RECORDER, rings->whole);
	mem_free(MEM_RECORDER, rings->by_cpu);
	mem_free(MEM_RECORDER, rings->merge_heap);
	*rings = (struct rings){ 0 };
}

int rings_map_new(struct rings *rings, int session_fd)
{
	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++) {
		struct ring *ring = &rings->by_cpu[cpu];

		if (ring->page)
			continue;
		ring->page = session_map_ring(session_fd, cpu, rings->ring_bytes);
		if (!ring->page && errno != ENODEV)
			return -errno;
		if (!ring->page)
			continue;
		ring->stack_window = mem_calloc(MEM_RECORDER, 1, JFRPROF_STACK_WINDOW_BYTES);
		if (!ring->stack_window) {
			session_unmap_ring(ring->page, rings->ring_bytes);
			ring->page = NULL;
			return -ENOMEM;
		}
		ring->data = (const uint8_t *)ring->page + getpagesize();
		ring->tail = ring->page->tail;
		rings->nr_mapped++;
	}
	return 0;
}

/* Done reading before the room is reused. Pairs with the module's acquire of tail. */
static void publish_tail(struct ring *ring)
{
	__atomic_store_n(&ring->page->tail, ring->tail, __ATOMIC_RELEASE);
}

/* Steps over padding, and returns whether a record no later than @horizon_ns comes next. */
static inline bool peek(struct rings *rings, struct ring *ring, uint64_t horizon_ns)
{
	while (ring->tail != ring->head) {
		size_t offset = ring->tail & (rings->ring_bytes - 1);
		const struct jfrprof_record *record = (const void *)(ring->data + offset);
		uint64_t room = MIN(ring->head - ring->tail, rings->ring_bytes - offset);
		bool is_padding = record->type == JFRPROF_RECORD_PAD;

		if (unlikely(record->size > room || record->size % 8 ||
			     record->size < (is_padding ? 8 : sizeof(*record)))) {
			rings->nr_broken++;
			ring->tail = ring->head;
		} else if (unlikely(is_padding)) {
			ring->tail += record->size;
		} else {
			ring->next = record;
			ring->next_time_ns = record->time_ns;
			return record->time_ns <= horizon_ns;
		}
	}
	return false;
}

static inline void sift_down(struct ring **heap, size_t count, size_t parent)
{
	struct ring *ring = heap[parent];

	for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
		if (child + 1 < count && heap[child + 1]->next_time_ns < heap[child]->next_time_ns)
			child++;
		if (ring->next_time_ns <= heap[child]->next_time_ns)
			break;
		heap[parent] = heap[child];
	}
	heap[parent] = ring;
}

static size_t fill_heap(struct rings *rings, uint64_t horizon_ns)
{
	size_t count = 0;

	for (unsigned int cpu = 0; cpu < rings->nr_cpus; cpu++) {
		struct ring *ring = &rings->by_cpu[cpu];

		if (!ring->page)
			continue;
		/* Records before head. Pairs with the module's release of head. */
		ring->head = __atomic_load_n(&ring->page->head, __ATOMIC_ACQUIRE);
		rings->has_overflowed |= !!__atomic_load_n(&ring->page->lost, __ATOMIC_RELAXED);
		if (peek(rings, ring, horizon_ns))
			rings->merge_heap[count++] = ring;
		publish_tail(ring);
	}
	for (size_t parent = count / 2; parent--;)
		sift_down(rings->merge_heap, count, parent);
	return count;
}

uint64_t rings_drain(struct rings *rings, uint64_t horizon_ns, record_reader *read, void *context)
{
	struct ring **heap = rings->merge_heap;
	uint64_t broken_before = rings->nr_broken;
	size_t count = fill_heap(rings, horizon_ns);

	while (count) {
		struct ring *ring = heap[0];

		if (likely(!record_has_stack_changes(ring->next)))
			read(context, ring->next);
		else if (stack_changes_apply(ring->next, ring->stack_window, rings->whole))
			read(context, rings->whole);
		else
			rings->nr_broken++;
		ring->tail += ring->next->size;
		if (!peek(rings, ring, horizon_ns))
			heap[0] = heap[--count];
		publish_tail(ring);
		if (count > 1)
			sift_down(heap, count, 0);
	}
	return rings->nr_broken - broken_before;
}
