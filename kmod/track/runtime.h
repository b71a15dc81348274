/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which interpreter an address space runs, by the layouts that the reader has given to files. */
#ifndef JFRPROF_KMOD_TRACK_RUNTIME_H
#define JFRPROF_KMOD_TRACK_RUNTIME_H

#include "track/thread.h"

/* A string of up to so many bytes is within its object's extent. */
#define JFRPROF_SHORT_STRING 48

/* The bytes of each kind of object that a layout reads. */
struct jfrprof_runtime_extents {
	u16 frame, function, string;
};

/* A layout as it is kept. */
struct jfrprof_loaded_layout {
	struct jfrprof_runtime_layout layout;
	struct jfrprof_runtime_extents extents;
};

static inline const struct jfrprof_runtime_extents *
jfrprof_extents_of(const struct jfrprof_runtime_layout *layout)
{
	return &container_of(layout, struct jfrprof_loaded_layout, layout)->extents;
}

struct jfrprof_runtime {
	const struct jfrprof_runtime_layout *layout; /* NULL if there is none */
	unsigned long root;
};

/* Context: may sleep. */
int jfrprof_runtime_load(struct jfrprof_session *session, const struct jfrprof_load_runtime *load);

static inline bool jfrprof_has_runtimes(const struct jfrprof_session *session)
{
	return READ_ONCE(session->runtimes.nr_loaded);
}

/* Context: RCU, interrupts off or reclaim_mutex, any of which keeps the layout. */
struct jfrprof_runtime jfrprof_runtime_of(const struct jfrprof_session *session,
					  struct jfrprof_space *space);

/* Whether @task, which is @thread's, is in a wait for its interpreter's lock. Context: likewise. */
bool jfrprof_awaits_runtime_lock(const struct jfrprof_session *session,
				 const struct jfrprof_thread *thread, struct task_struct *task);

#endif
