// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/processes.h"

#include "resolve/jit_names.h"
#include "source/records.h"

struct mappings *mappings_hold(struct mappings *mappings)
{
	if (mappings)
		mappings->references++;
	return mappings;
}

void mappings_release(struct mappings *mappings)
{
	if (mappings && !--mappings->references)
		mem_free(MEM_MAPPINGS, mappings);
}

struct space *space_hold(struct space *space)
{
	space->references++;
	return space;
}

void space_release(struct space *space)
{
	if (--space->references)
		return;
	mappings_release(space->mappings);
	jit_names_free(space->jit);
	mem_free(MEM_THREADS, space);
}

static struct space *find_or_add_space(struct processes *processes, uint64_t id)
{
	struct space *space = map_get(&processes->spaces, id);

	if (space)
		return space;
	space = mem_calloc(MEM_THREADS, 1, sizeof(*space));
	if (!space || map_put(&processes->spaces, id, space)) {
		mem_free(MEM_THREADS, space);
		return NULL;
	}
	space->id = id;
	STAILQ_INIT(&space->parked);
	return space_hold(space);
}

struct space *processes_set_mappings(struct processes *processes,
				     const struct jfrprof_mappings_record *record)
{
	struct space *space = find_or_add_space(processes, record->space_id);
	size_t bytes = record->nr_mappings * sizeof(struct jfrprof_mapping);
	struct mappings *mappings;

	if (!space)
		return NULL;
	/* The old ones go even if the new ones cannot be kept: they would give wrong frames. */
	mappings_release(space->mappings);
	space->mappings = mappings = mem_alloc(MEM_MAPPINGS, sizeof(*mappings) + bytes);
	if (!mappings)
		return NULL;
	mappings->references = 1;
	mappings->count = record->nr_mappings;
	memcpy(mappings->items, record_body(&record->header), bytes);
	return space;
}

void processes_forget_space(struct processes *processes, uint64_t id)
{
	struct space *space = map_get(&processes->spaces, id);

	if (map_remove(&processes->spaces, id))
		space_release(space);
}

struct known_thread *known_thread_hold(struct known_thread *thread)
{
	if (thread)
		thread->references++;
	return thread;
}

void known_thread_release(struct known_thread *thread)
{
	if (!thread || --thread->references)
		return;
	jfr_release(thread->thread.constant);
	space_release(thread->space);
	mem_free(MEM_THREADS, thread);
}

static void describe(struct thread *thread, struct jfr_writer *writer,
		     const struct jfrprof_thread_record *record)
{
	thread->id = record->thread_id;
	thread->space_id = record->space_id;
	thread->pid = record->pid;
	thread->tid = record->tid;
	thread->parent_pid = added_field(record, parent_pid);
	thread->process_start_ns = added_field(record, process_start_ns);
	memcpy(thread->name, record->name, sizeof(thread->name));
	memcpy(thread->process_name, record->process_name, sizeof(thread->process_name));
	thread->constant = jfr_thread_get(writer, record->tid, record->name, record->pid,
					  record->process_name);
}

static void note_renaming(struct thread *thread, const struct thread *before)
{
	bool of_process = strcmp(before->process_name, thread->process_name);

	if (before->space_id != thread->space_id)
		return;
	thread->process_was_renamed = before->process_was_renamed || of_process;
	thread->nr_renames =
		before->nr_renames + (of_process || strcmp(before->name, thread->name));
}

static struct load_client client_of(const struct jfrprof_thread_record *record)
{
	struct jfrprof_thread_record whole = { 0 };

	/* A record may end at its released size. */
	memcpy(&whole, record, MIN(record->header.body, sizeof(whole)));
	return (struct load_client){
		.pid = whole.pid,
		.inner_pid = whole.inner_pid,
		.uid = whole.uid,
		.gid = whole.gid,
		.pid_namespace = whole.pid_namespace,
		.start_ns = whole.process_start_boot_ns,
	};
}

struct known_thread *processes_set_thread(struct processes *processes, struct jfr_writer *writer,
					  const struct jfrprof_thread_record *record)
{
	struct known_thread *previous = map_get(&processes->threads, record->thread_id);
	struct space *space = find_or_add_space(processes, record->space_id);
	struct known_thread *thread = mem_calloc(MEM_THREADS, 1, sizeof(*thread));

	if (!space || !thread || map_put(&processes->threads, record->thread_id, thread)) {
		mem_free(MEM_THREADS, thread);
		return NULL;
	}
	describe(&thread->thread, writer, record);
	if (previous)
		note_renaming(&thread->thread, &previous->thread);
	thread->client = client_of(record);
	thread->space = space_hold(space);
	processes->threads_seen += !previous;
	known_thread_release(previous);
	return known_thread_hold(thread);
}

void processes_forget_thread(struct processes *processes, uint64_t id)
{
	known_thread_release(map_get(&processes->threads, id));
	map_remove(&processes->threads, id);
}

void processes_free(struct processes *processes)
{
	map_for_each(slot, &processes->threads) known_thread_release(slot->pointer);
	map_for_each(slot, &processes->spaces) space_release(slot->pointer);
	map_free(&processes->threads);
	map_free(&processes->spaces);
}
