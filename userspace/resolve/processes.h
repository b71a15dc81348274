/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The targets' threads and address spaces, as the newest records describe them. A record that
 * has to wait holds references, so it keeps the name and the mappings that it was taken under.
 */
#ifndef JFRPROF_RESOLVE_PROCESSES_H
#define JFRPROF_RESOLVE_PROCESSES_H

#include <sys/queue.h>

#include "base/map.h"
#include "resolve/event.h"
#include "resolve/load.h"

struct mappings {
	unsigned int references;
	size_t count;
	struct jfrprof_mapping items[];
};

struct space {
	unsigned int references;
	uint64_t id;
	struct mappings *mappings; /* NULL until the first MAPPINGS record */
	struct jit_names *jit;	   /* NULL until a frame has no file */
	/* The dispatcher's. */
	STAILQ_HEAD(parked_queue, parked) parked;
	TAILQ_ENTRY(space) blocked_link;
	size_t nr_awaiting_mappings;
};

struct known_thread {
	struct thread thread;
	unsigned int references;
	struct load_client client;
	struct space *space;
};

struct processes {
	struct map threads; /* by id; each holds a reference */
	struct map spaces;
	uint64_t threads_seen;
};

#define PROCESSES_INIT \
	((struct processes){ .threads = MAP_INIT(MEM_THREADS), .spaces = MAP_INIT(MEM_THREADS) })

void processes_free(struct processes *processes);

/* Both replace what was known, and return NULL when out of memory. */
struct known_thread *processes_set_thread(struct processes *processes, struct jfr_writer *writer,
					  const struct jfrprof_thread_record *record);
struct space *processes_set_mappings(struct processes *processes,
				     const struct jfrprof_mappings_record *record);

void processes_forget_thread(struct processes *processes, uint64_t id);
void processes_forget_space(struct processes *processes, uint64_t id);

/* These accept NULL. */
struct known_thread *known_thread_hold(struct known_thread *thread);
void known_thread_release(struct known_thread *thread);
struct mappings *mappings_hold(struct mappings *mappings);
void mappings_release(struct mappings *mappings);

struct space *space_hold(struct space *space);
void space_release(struct space *space);

#endif
