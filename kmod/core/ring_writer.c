// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"

/* Returns holding ring_lock if there is room. */
void *jfrprof_shared_reserve(struct jfrprof_cpu *cpu, u32 size, enum jfrprof_fill fill)
{
	struct jfrprof_shared *shared = &cpu->session->shared;
	void *room;

	if (cpu->running && !READ_ONCE(cpu->wants_buffers)) {
		WRITE_ONCE(cpu->wants_buffers, true);
		jfrprof_request(cpu->session, JFRPROF_REQUEST_BUFFERS);
	}
	raw_spin_lock(&shared->ring_lock);
	room = jfrprof_ring_reserve(&shared->buffers->ring, size, fill);
	if (room)
		__release(&shared->ring_lock); /* only for sparse, which cannot follow the caller */
	else
		raw_spin_unlock(&shared->ring_lock);
	return room;
}

static void end_reservation(struct jfrprof_shared *shared)
{
	__acquire(&shared->ring_lock);
	raw_spin_unlock(&shared->ring_lock);
}

u64 jfrprof_shared_commit(struct jfrprof_session *session, enum jfrprof_record_type type, u16 body,
			  u32 size)
{
	u64 time =
		jfrprof_record_commit_to(session, &session->shared.buffers->ring, type, body, size);

	end_reservation(&session->shared);
	return time;
}

bool jfrprof_shared_has_room(struct jfrprof_cpu *cpu, u32 size, enum jfrprof_fill fill)
{
	if (!jfrprof_shared_reserve(cpu, size, fill))
		return false;
	end_reservation(&cpu->session->shared);
	return true;
}

bool jfrprof_record_write_bytes(struct jfrprof_session *session, enum jfrprof_record_type type,
				const void *record, u16 body, u32 size, enum jfrprof_fill fill)
{
	struct jfrprof_cpu *cpu;
	unsigned long flags;
	void *room;

	local_irq_save(flags);
	cpu = this_cpu_ptr(session->cpus);
	room = jfrprof_record_reserve(cpu, size, fill);
	if (room) {
		memcpy(room, record, size);
		jfrprof_record_commit(cpu, type, body, size);
	}
	local_irq_restore(flags);
	return room;
}

void jfrprof_record_lost(struct jfrprof_cpu *cpu, enum jfrprof_counter counter, u64 amount)
{
	struct jfrprof_shared *shared = &cpu->session->shared;

	cpu->counters[counter] += amount;
	if (cpu->buffers) {
		jfrprof_ring_count_loss(&cpu->buffers->ring);
	} else {
		raw_spin_lock(&shared->ring_lock);
		jfrprof_ring_count_loss(&shared->buffers->ring);
		raw_spin_unlock(&shared->ring_lock);
	}
	jfrprof_request(cpu->session, JFRPROF_REQUEST_LOSS_NOTICE);
}
