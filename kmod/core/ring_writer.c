// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"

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
	cpu->counters[counter] += amount;
	if (cpu->buffers)
		jfrprof_ring_count_loss(&cpu->buffers->ring);
	jfrprof_request(cpu->session, JFRPROF_REQUEST_LOSS_NOTICE);
}
