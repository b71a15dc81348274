/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What resolving makes of a record: who it is about, and its named stack. */
#ifndef JFRPROF_RESOLVE_EVENT_H
#define JFRPROF_RESOLVE_EVENT_H

#include "jfr/write/writer.h"
#include "uapi/jfrprof_ring.h"

/* A thread under one name, in one address space. Valid during the call that passes it. */
struct thread {
	uint64_t id;
	uint64_t space_id; /* 0 for a kernel thread */
	uint32_t pid;
	uint32_t tid;
	char name[JFRPROF_COMM_SIZE];
	char process_name[JFRPROF_COMM_SIZE];
	uint32_t parent_pid;
	uint64_t process_start_ns;
	uint32_t nr_renames;	     /* in this address space, of it or of its process */
	bool process_was_renamed;    /* likewise */
	struct jfr_thread *constant; /* jfr_hold() it to keep it */
	uint64_t last_event_ns;
};

/* Valid during the handler. Keep state by thread id or space id until THREAD_END or SPACE_END. */
struct event {
	/* Checked: cast it to its type's struct. Its variable part may be gone. */
	const struct jfrprof_record *record;
	const struct thread *thread; /* NULL if the record names none */
	uint64_t space_id;
	struct jfr_stack *stack; /* NULL if it has no frames; jfr_hold() it to keep it */
	uint32_t leaf_offset;	 /* of a CPU sample, whose stack has its leaf at offset 0 */
};

/* A field that was added to a record's struct; 0 if the source's struct ends before it. */
#define added_field(record, field) \
	((record)->header.body > offsetof(__typeof__(*(record)), field) ? (record)->field : 0)

typedef void event_handler(void *state, const struct event *event);

#endif
