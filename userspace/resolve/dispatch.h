/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Takes the merged records, keeps the tables of threads and files up to date, and hands events to
 * their handlers. A record whose stack has to wait is parked, with those behind it in its space.
 */
#ifndef JFRPROF_RESOLVE_DISPATCH_H
#define JFRPROF_RESOLVE_DISPATCH_H

#include "resolve/shared_stacks.h"
#include "resolve/stacks.h"

struct handler {
	event_handler *handle;
	void *state;
};

struct dispatcher {
	struct processes processes;
	struct files files;
	struct stacks stacks;
	struct known_thread *last_thread; /* not held, so forgotten at any record about a thread */
	ARRAY(struct handler) handlers[JFRPROF_NR_RECORD_TYPES];
	TAILQ_HEAD(space_list, space) blocked; /* those that have parked records; each is held */
	size_t nr_parked, parked_bytes;	       /* without the blocks in parked_stacks */
	struct shared_stacks parked_stacks;
	struct jfrprof_record *whole_record; /* room to put any parked one together again */
	size_t whole_record_bytes;
	bool source_holds_files; /* for pending stacks, and has not been told to let go */
	uint64_t nr_malformed;
	uint64_t nr_out_of_memory;
};

struct dispatcher_options {
	struct source *source;
	const struct reader_spawner *spawner;
	bool no_python;
	void (*warn)(void *context, const char *text);
	void *warn_context;
};

/* After a failure too, call dispatcher_free(). */
int dispatcher_init(struct dispatcher *dispatcher, const struct dispatcher_options *options);
/* Call before the first record. */
void dispatcher_set_writer(struct dispatcher *dispatcher, struct jfr_writer *writer);
/* Returns false if a thread had to be abandoned, which may still call the source. */
bool dispatcher_free(struct dispatcher *dispatcher);

/* @handlers has one for each record type, or NULL. */
int dispatcher_add_handlers(struct dispatcher *dispatcher, event_handler *const *handlers,
			    void *state);

/* A record_reader. */
void dispatcher_take(void *dispatcher, const struct jfrprof_record *record);

/*
 * Takes the finished loads and delivers the parked records that are ready or have waited too
 * long. Those up to @force_until_ns go in any case, with what is known of their stacks.
 */
void dispatcher_resume(struct dispatcher *dispatcher, uint64_t force_until_ns);

/* The time of the oldest parked record, or UINT64_MAX. */
uint64_t dispatcher_oldest_parked(const struct dispatcher *dispatcher);

/* Frees what has not been used for a while. */
void dispatcher_trim(struct dispatcher *dispatcher);

#endif
