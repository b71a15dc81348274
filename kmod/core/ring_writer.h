/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing records to the current CPU's ring. Context: interrupts off, unless stated. */
#ifndef JFRPROF_KMOD_CORE_RING_WRITER_H
#define JFRPROF_KMOD_CORE_RING_WRITER_H

#include "core/cpu_buffers.h"
#include "core/request.h"

static inline void *jfrprof_record_reserve(struct jfrprof_cpu *cpu, u32 size,
					   enum jfrprof_fill fill)
{
	return likely(cpu->buffers) ? jfrprof_ring_reserve(&cpu->buffers->ring, size, fill) : NULL;
}

/*
 * Returns the record's time. It is read last, after the record's ids have been defined, so that
 * merging by time never puts a record before one that it needs.
 */
static inline u64 jfrprof_record_commit(struct jfrprof_cpu *cpu, enum jfrprof_record_type type,
					u16 body, u32 size)
{
	const struct jfrprof_record header = { type, body, size, ktime_get_ns() };
	struct jfrprof_ring *ring = &cpu->buffers->ring;

	jfrprof_ring_commit(ring, &header);
	if (unlikely(jfrprof_ring_wants_reader(ring)) &&
	    !jfrprof_request_pending(cpu->session, JFRPROF_REQUEST_WAKE))
		jfrprof_request(cpu->session, JFRPROF_REQUEST_WAKE);
	return header.time_ns;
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
