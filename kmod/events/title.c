// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/jhash.h>

#include "core/ring_writer.h"
#include "events/title.h"
#include "track/space.h"
#include "track/user_memory.h"

/* A process names itself in a few steps as it starts. Later changes are seen once a second. */
#define PROMPT_TITLES 4

/* A process's threads share space->title with no lock: a race repeats a record. */
void jfrprof_report_title(struct jfrprof_session *session, const struct jfrprof_thread *thread,
			  struct jfrprof_space *space, struct mm_struct *mm)
{
	struct jfrprof_title_record record = { .thread_id = thread->identity.thread_id };
	u32 nr_written = READ_ONCE(space->title.nr_written), length, hash;

	if (nr_written >= PROMPT_TITLES &&
	    time_in_range(jiffies, READ_ONCE(space->title.written_at),
			  READ_ONCE(space->title.written_at) + HZ))
		return;
	jfrprof_copy_from_target(mm, record.title, READ_ONCE(space->mm->arg_start),
				 sizeof(record.title) - 1);
	/* The other arguments may hold secrets. */
	length = strnlen(record.title, sizeof(record.title));
	memset(record.title + length, 0, sizeof(record.title) - length);
	hash = jhash(record.title, length, 0);
	if (!length || hash == READ_ONCE(space->title.hash) ||
	    !jfrprof_record_write(session, JFRPROF_RECORD_TITLE, &record, JFRPROF_FILL_EMITTED))
		return;
	WRITE_ONCE(space->title.hash, hash);
	WRITE_ONCE(space->title.written_at, jiffies);
	WRITE_ONCE(space->title.nr_written, min_t(u32, nr_written + 1, PROMPT_TITLES));
}

void jfrprof_report_current_title(struct jfrprof_cpu *cpu)
{
	struct jfrprof_space *space = rcu_dereference_sched(cpu->running->space);

	if (jfrprof_session_has(cpu->session, JFRPROF_CONFIG_TITLES) && space &&
	    space->mm == current->mm)
		jfrprof_report_title(cpu->session, cpu->running, space, NULL);
}
