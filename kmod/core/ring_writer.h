/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writing records to the current CPU's ring. A CPU that has none yet writes to the session's shared
 * ring, under a lock, so nothing is lost while it waits, and a CPU on which only the reader or the
 * worker runs never needs one. Context: interrupts off, unless stated.
 */
#ifndef JFRPROF_KMOD_CORE_RING_WRITER_H
#define JFRPROF_KMOD_CORE_RING_WRITER_H

#include "core/cpu_buffers.h"
#include "core/request.h"

void *jfrprof_shared_reserve(struct jfrprof_cpu *cpu, u32 size, enum jfrprof_fill fill);
u64 jfrprof_shared_commit(struct jfrprof_session *session, enum jfrprof_record_type type, u16 body,
			  u32 size);
bool jfrprof_shared_has_room(struct jfrprof_cpu *cpu, u32 size, enum jfrprof_fill fill);

/* For looking only: the shared ones are written under their locks. */
static inline const struct jfrprof_buffers *jfrprof_buffers_of(const struct jfrprof_cpu *cpu)
{
	return cpu->buffers ?: cpu->session->shared.buffers;
}

/* Unless this returns NULL, jfrprof_record_commit() must follow, with no lock taken in between. */
static inline void *jfrprof_record_reserve(struct jfrprof_cpu *cpu, u32 size,
					   enum jfrprof_fill fill)
{
	return likely(cpu->buffers) ? jfrprof_ring_reserve(&cpu->buffers->ring, size, fill) :
				      jfrprof_shared_reserve(cpu, size, fill);
}

/* For a record without a variable part, which always fits in an eighth of a ring. */
static inline bool jfrprof_record_surely_has_room(const struct jfrprof_cpu *cpu,
						  enum jfrprof_fill fill)
{
	return likely(cpu->buffers) &&
	       cpu->buffers->ring.used < cpu->buffers->ring.size / 8 * (fill - 1);
}

static inline bool jfrprof_record_has_room(struct jfrprof_cpu *cpu, u32 size,
					   enum jfrprof_fill fill)
{
	return likely(cpu->buffers) ? !!jfrprof_ring_reserve(&cpu->buffers->ring, size, fill) :
				      jfrprof_shared_has_room(cpu, size, fill);
}

static inline u64 jfrprof_record_commit_to(struct jfrprof_session *session,
					   struct jfrprof_ring *ring, enum jfrprof_record_type type,
					   u16 body, u32 size)
{
	const struct jfrprof_record header = { type, body, size, ktime_get_ns() };

	jfrprof_ring_commit(ring, &header);
	if (unlikely(jfrprof_ring_wants_reader(ring)) &&
	    !jfrprof_request_pending(session, JFRPROF_REQUEST_WAKE))
		jfrprof_request(session, JFRPROF_REQUEST_WAKE);
	return header.time_ns;
}

/*
 * Returns the record's time. It is read last, after the record's ids have been defined, so that
 * merging by time never puts a record before one that it needs.
 */
static inline u64 jfrprof_record_commit(struct jfrprof_cpu *cpu, enum jfrprof_record_type type,
					u16 body, u32 size)
{
	if (unlikely(!cpu->buffers))
		return jfrprof_shared_commit(cpu->session, type, body, size);
	return jfrprof_record_commit_to(cpu->session, &cpu->buffers->ring, type, body, size);
}

/* Adds to the time that this CPU has spent on records with interrupts off. */
static inline void jfrprof_record_cost(struct jfrprof_cpu *cpu, u64 cost_ns)
{
	cpu->counters[JFRPROF_COUNT_BUSY_NS] += cost_ns;
	if (unlikely(cost_ns > cpu->longest_event_ns))
		WRITE_ONCE(cpu->longest_event_ns, cost_ns);
}

/* Writes a record that is ready, if there is room. Context: any. */
bool jfrprof_record_write_bytes(struct jfrprof_session *session, enum jfrprof_record_type type,
				const void *record, u16 body, u32 size, enum jfrprof_fill fill);
#define jfrprof_record_write(session, type, record, fill)                                       \
	jfrprof_record_write_bytes(session, type, record, sizeof(*(record)), sizeof(*(record)), \
				   fill)

/* Counts @amount on @counter for one event that found no room. */
void jfrprof_record_lost(struct jfrprof_cpu *cpu, enum jfrprof_counter counter, u64 amount);

#endif
