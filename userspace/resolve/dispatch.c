// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/dispatch.h"

#include <errno.h>
#include <malloc.h>

#include "base/macros.h"
#include "base/memory_ceiling.h"
#include "resolve/eviction.h"
#include "resolve/jit_names.h"
#include "source/records.h"

/* The source holds a file from just before the record that needs it. */
#define HOLD_LEAD_NS (10 * NSEC_PER_MSEC)
/* The module builds the snapshot in a worker, and not at all once the process is exiting. */
#define MAPPINGS_PATIENCE_NS (2 * NSEC_PER_SEC)

struct parked {
	STAILQ_ENTRY(parked) link;
	enum {
		PARKED_AWAITS_MAPPINGS,
		PARKED_AWAITS_FILE,
		PARKED_READY,
	} state;
	uint32_t awaited_file_id;
	struct known_thread *thread;
	struct mappings *mappings;
	struct named_stack stack;
	size_t bytes;
	struct jfrprof_record *record; /* once it is ready, without its variable part */
	struct shared_part *shared;    /* what is left out of the record until then, or NULL */
};

static const struct named_stack no_stack;

int dispatcher_init(struct dispatcher *dispatcher, const struct dispatcher_options *options)
{
	struct source *source = options->source;
	struct files *files = &dispatcher->files;
	int err;

	*dispatcher = (struct dispatcher){
		.processes = PROCESSES_INIT,
		.parked_stacks = SHARED_STACKS_INIT,
		.files.by_id = MAP_INIT(MEM_SYMBOLS),
		.files.now_ns = &source->status.out_now_ns,
		.files.may_download = options->spawner->may_download,
		.files.wants_python = !options->no_python && source->operations->load_runtime,
		.files.warn = options->warn,
		.files.warn_context = options->warn_context,
	};
	TAILQ_INIT(&dispatcher->blocked);
	err = stacks_init(&dispatcher->stacks, files, source);
	if (!err)
		err = files_add(files, JFRPROF_FILE_VDSO, 0);
	return err ? err : loader_create(&files->loader, options->spawner, source);
}

void dispatcher_set_writer(struct dispatcher *dispatcher, struct jfr_writer *writer)
{
	dispatcher->files.writer = writer;
	dispatcher->stacks.offset_bits = jfr_writer_takes(writer, JFR_FUNCTION) ? UINT32_MAX : 0;
}

int dispatcher_add_handlers(struct dispatcher *dispatcher, event_handler *const *handlers,
			    void *state)
{
	for (size_t type = 0; type < JFRPROF_NR_RECORD_TYPES; type++) {
		struct handler *handler;

		if (!handlers[type])
			continue;
		handler = array_push(&dispatcher->handlers[type], MEM_RECORDER);
		if (!handler)
			return -ENOMEM;
		*handler = (struct handler){ handlers[type], state };
	}
	return 0;
}

static inline void call_handlers(const struct dispatcher *dispatcher, unsigned int type,
				 const struct event *event)
{
	for (size_t i = 0; i < dispatcher->handlers[type].count; i++) {
		const struct handler *handler = &dispatcher->handlers[type].items[i];

		handler->handle(handler->state, event);
	}
}

static void deliver(struct dispatcher *dispatcher, const struct jfrprof_record *record,
		    struct known_thread *thread, struct named_stack stack)
{
	struct event event = { .record = record,
			       .stack = stack.base,
			       .leaf_offset = stack.leaf_offset };
	struct jfr_stack *whole = NULL;

	if (stack.leaf_offset && record->type != JFRPROF_RECORD_CPU_SAMPLE) {
		whole = jfr_stack_get_variant(dispatcher->files.writer, stack.base,
					      stack.leaf_offset);
		event = (struct event){ .record = record, .stack = whole };
	}
	if (thread) {
		thread->thread.last_event_ns = record->time_ns;
		event.thread = &thread->thread;
		event.space_id = thread->thread.space_id;
	} else {
		event.space_id = record_subject_id(record);
	}
	call_handlers(dispatcher, record->type, &event);
	jfr_release(whole);
	/* Only now, so that a perf map that is being read can still find its space. */
	if (record->type == JFRPROF_RECORD_SPACE_END)
		processes_forget_space(&dispatcher->processes, event.space_id);
}

static void free_first_parked(struct dispatcher *dispatcher, struct space *space)
{
	struct parked *parked = STAILQ_FIRST(&space->parked);

	STAILQ_REMOVE_HEAD(&space->parked, link);
	dispatcher->nr_parked--;
	dispatcher->parked_bytes -= parked->bytes;
	known_thread_release(parked->thread);
	mappings_release(parked->mappings);
	jfr_release(parked->stack.base);
	shared_part_free(&dispatcher->parked_stacks, parked->shared);
	mem_free(MEM_PARKED, parked->record);
	mem_free(MEM_PARKED, parked);
}

static void unblock(struct dispatcher *dispatcher, struct space *space)
{
	TAILQ_REMOVE(&dispatcher->blocked, space, blocked_link);
	space_release(space);
}

static void mark_ready(struct dispatcher *dispatcher, struct parked *parked,
		       struct named_stack stack)
{
	size_t variable_part = parked->bytes - sizeof(*parked) - parked->record->body;
	struct jfrprof_record *cut = mem_realloc(MEM_PARKED, parked->record, parked->record->body);

	parked->state = PARKED_READY;
	parked->stack = stack;
	jfr_hold(stack.base);
	shared_part_free(&dispatcher->parked_stacks, parked->shared);
	parked->shared = NULL;
	if (!cut)
		return;
	parked->record = cut;
	parked->bytes -= variable_part;
	dispatcher->parked_bytes -= variable_part;
}

/* Gives @mappings, which may be NULL, to a record that waited for them. */
static void supply_mappings(struct space *space, struct parked *parked, struct mappings *mappings)
{
	parked->mappings = mappings_hold(mappings);
	parked->state = PARKED_AWAITS_FILE;
	space->nr_awaiting_mappings--;
}

static void supply_mappings_to_all(struct space *space, struct mappings *mappings)
{
	for (struct parked *parked = STAILQ_FIRST(&space->parked); space->nr_awaiting_mappings;
	     parked = STAILQ_NEXT(parked, link))
		if (parked->state == PARKED_AWAITS_MAPPINGS)
			supply_mappings(space, parked, mappings);
}

static void retry(struct dispatcher *dispatcher, struct space *space, struct parked *parked,
		  bool force)
{
	uint64_t waited_ns = *dispatcher->files.now_ns - parked->record->time_ns;
	struct stack_query query = {
		.record = parked->record,
		.thread = parked->thread,
		.mappings = parked->mappings,
		.must_answer = force || waited_ns > FILE_PATIENCE_NS,
	};

	if (parked->state == PARKED_AWAITS_MAPPINGS && (force || waited_ns > MAPPINGS_PATIENCE_NS))
		supply_mappings(space, parked, NULL);
	if (parked->state != PARKED_AWAITS_FILE)
		return;
	if (!query.must_answer && files_is_awaited(&dispatcher->files, parked->awaited_file_id))
		return;
	if (parked->shared) {
		query.record = dispatcher->whole_record;
		shared_part_put_back(parked->shared, parked->record, dispatcher->whole_record);
	}
	if (stacks_resolve(&dispatcher->stacks, &query))
		mark_ready(dispatcher, parked, query.answer);
	parked->awaited_file_id = query.awaited_file_id;
}

static void deliver_ready(struct dispatcher *dispatcher, struct space *space)
{
	struct parked *parked;

	while ((parked = STAILQ_FIRST(&space->parked)) && parked->state == PARKED_READY) {
		deliver(dispatcher, parked->record, parked->thread, parked->stack);
		free_first_parked(dispatcher, space);
	}
	if (!parked)
		unblock(dispatcher, space);
}

/* When memory is short, stacks are cut short rather than events lost: a lost free is a leak. */
static void force_first(struct dispatcher *dispatcher, struct space *space)
{
	retry(dispatcher, space, STAILQ_FIRST(&space->parked), true);
	deliver_ready(dispatcher, space);
}

static void deliver_without_waiting(struct dispatcher *dispatcher, struct space *space,
				    const struct jfrprof_record *record, const struct parked *how)
{
	struct jfr_stack *stack = jfr_hold(how->stack.base);

	while (!STAILQ_EMPTY(&space->parked))
		force_first(dispatcher, space);
	deliver(dispatcher, record, how->thread, how->stack);
	jfr_release(stack);
}

static struct shared_part *share_stack(struct dispatcher *dispatcher,
				       const struct jfrprof_record *record)
{
	if (record->size > dispatcher->whole_record_bytes) {
		void *room = mem_realloc(MEM_RECORDER, dispatcher->whole_record, record->size);

		if (!room)
			return NULL;
		dispatcher->whole_record = room;
		dispatcher->whole_record_bytes = record->size;
	}
	return shared_part_take(&dispatcher->parked_stacks, record);
}

/* Parks a copy of @record in the state that @how describes, taking references to its parts. */
static void park(struct dispatcher *dispatcher, struct space *space,
		 const struct jfrprof_record *record, const struct parked *how)
{
	bool is_ready = how->state == PARKED_READY;
	struct shared_part *shared = is_ready ? NULL : share_stack(dispatcher, record);
	size_t size = is_ready ? record->body : record->size - (shared ? shared->bytes : 0);
	struct parked *parked = mem_alloc(MEM_PARKED, sizeof(*parked));
	struct jfrprof_record *copy = mem_alloc(MEM_PARKED, size);

	if (!parked || !copy) {
		mem_free(MEM_PARKED, parked);
		mem_free(MEM_PARKED, copy);
		shared_part_free(&dispatcher->parked_stacks, shared);
		deliver_without_waiting(dispatcher, space, record, how);
		return;
	}
	*parked = *how;
	parked->record = copy;
	parked->shared = shared;
	if (shared)
		shared_part_leave_out(shared, record, copy);
	else
		memcpy(copy, record, size);
	parked->bytes = sizeof(*parked) + size;
	known_thread_hold(parked->thread);
	mappings_hold(parked->mappings);
	jfr_hold(parked->stack.base);
	if (STAILQ_EMPTY(&space->parked)) {
		space_hold(space);
		TAILQ_INSERT_TAIL(&dispatcher->blocked, space, blocked_link);
	}
	STAILQ_INSERT_TAIL(&space->parked, parked, link);
	space->nr_awaiting_mappings += parked->state == PARKED_AWAITS_MAPPINGS;
	dispatcher->nr_parked++;
	dispatcher->parked_bytes += parked->bytes;
	while (dispatcher->parked_bytes + dispatcher->parked_stacks.bytes > memory_ceiling() / 8)
		force_first(dispatcher, TAILQ_FIRST(&dispatcher->blocked));
}

/* For a record that needs nothing more. @space and @thread may be NULL. */
static inline void deliver_in_turn(struct dispatcher *dispatcher, struct space *space,
				   const struct jfrprof_record *record, struct known_thread *thread,
				   struct named_stack stack)
{
	if (likely(!space || STAILQ_EMPTY(&space->parked)))
		deliver(dispatcher, record, thread, stack);
	else
		park(dispatcher, space, record,
		     &(struct parked){ .state = PARKED_READY, .thread = thread, .stack = stack });
}

static void resolve_or_park(struct dispatcher *dispatcher, const struct jfrprof_record *record,
			    struct known_thread *thread)
{
	const struct jfrprof_stack *raw = record_body(record);
	struct space *space = thread->space;
	struct stack_query query = { .record = record,
				     .thread = thread,
				     .mappings = space->mappings };

	dispatcher->source_holds_files |=
		raw_stack_is_pending(raw) && dispatcher->stacks.source->operations->release_files;
	if (raw->end == JFRPROF_STACK_NEEDS_MAPPINGS)
		park(dispatcher, space, record,
		     &(struct parked){ .state = PARKED_AWAITS_MAPPINGS, .thread = thread });
	else if (stacks_resolve(&dispatcher->stacks, &query))
		deliver_in_turn(dispatcher, space, record, thread, query.answer);
	else
		park(dispatcher, space, record,
		     &(struct parked){ .state = PARKED_AWAITS_FILE,
				       .awaited_file_id = query.awaited_file_id,
				       .thread = thread,
				       .mappings = space->mappings });
}

static void take_with_stack(struct dispatcher *dispatcher, const struct jfrprof_record *record)
{
	struct known_thread *thread =
		map_get(&dispatcher->processes.threads, record_subject_id(record));
	const struct jfrprof_stack *raw = record_body(record);

	if (unlikely(!thread || raw->nr_user > dispatcher->stacks.max_depth ||
		     raw->nr_kernel > JFRPROF_MAX_KERNEL_FRAMES)) {
		dispatcher->nr_malformed++;
		return;
	}
	dispatcher->last_thread = thread;
	resolve_or_park(dispatcher, record, thread);
}

static void take_about_thread(struct dispatcher *dispatcher, const struct jfrprof_record *record)
{
	struct processes *processes = &dispatcher->processes;
	uint64_t id = record_subject_id(record);
	struct known_thread *thread;

	dispatcher->last_thread = NULL;
	if (record->type == JFRPROF_RECORD_THREAD &&
	    !processes_set_thread(processes, dispatcher->files.writer, (const void *)record)) {
		dispatcher->nr_out_of_memory++;
		return;
	}
	thread = map_get(&processes->threads, id);
	if (thread)
		deliver_in_turn(dispatcher, thread->space, record, thread, no_stack);
	else if (record->type == JFRPROF_RECORD_CPU_LOST)
		deliver(dispatcher, record, NULL, no_stack);
	else
		dispatcher->nr_malformed++;
	if (record->type == JFRPROF_RECORD_THREAD_END)
		processes_forget_thread(processes, id);
}

static void take_about_space(struct dispatcher *dispatcher, const struct jfrprof_record *record)
{
	struct space *space;

	if (record->type == JFRPROF_RECORD_MAPPINGS) {
		space = processes_set_mappings(&dispatcher->processes, (const void *)record);
		if (space)
			supply_mappings_to_all(space, space->mappings);
		else
			dispatcher->nr_out_of_memory++;
		return;
	}
	space = map_get(&dispatcher->processes.spaces, record_subject_id(record));
	if (space && record->type == JFRPROF_RECORD_SPACE_END)
		supply_mappings_to_all(space, NULL);
	deliver_in_turn(dispatcher, space, record, NULL, no_stack);
}

static void take_about_session(struct dispatcher *dispatcher, const struct jfrprof_record *record)
{
	const struct jfrprof_file_record *file = (const void *)record;
	const struct jfrprof_file_end_record *file_end = (const void *)record;

	if (record->type == JFRPROF_RECORD_FUNCTION)
		stacks_take_function(&dispatcher->stacks, (const void *)record);
	else if (record->type == JFRPROF_RECORD_FILE_END)
		files_end(&dispatcher->files, file_end->file_id);
	else if (files_add(&dispatcher->files, file->file_id, file->device))
		dispatcher->nr_out_of_memory++;
	else if (record->body >= offsetof(typeof(*file), moved) + sizeof(file->moved))
		files_find(&dispatcher->files, file->file_id)->moved = file->moved;
}

static __attribute__((noinline)) void take_any(struct dispatcher *dispatcher,
					       const struct jfrprof_record *record)
{
	if (record->type >= JFRPROF_NR_RECORD_TYPES)
		return; /* from a newer module */
	if (!record_is_valid(record))
		dispatcher->nr_malformed++;
	else if (likely(record_layouts[record->type].has_stack))
		take_with_stack(dispatcher, record);
	else if (record_layouts[record->type].subject == RECORD_ABOUT_THREAD)
		take_about_thread(dispatcher, record);
	else if (record_layouts[record->type].subject == RECORD_ABOUT_SPACE)
		take_about_space(dispatcher, record);
	else
		take_about_session(dispatcher, record);
}

/* Nearly every record is a sample whose stack is complete and known, and can be delivered at once. */
void dispatcher_take(void *context, const struct jfrprof_record *record)
{
	const struct jfrprof_stack *raw = record_complete_sample(record);
	struct dispatcher *dispatcher = context;
	struct known_thread *thread = dispatcher->last_thread;
	struct named_stack known = no_stack;

	if (likely(raw)) {
		if (!thread || thread->thread.id != record_subject_id(record))
			dispatcher->last_thread = thread =
				map_get(&dispatcher->processes.threads, record_subject_id(record));
		if (likely(thread && thread->space && STAILQ_EMPTY(&thread->space->parked)))
			known = stacks_find_known(&dispatcher->stacks, raw);
	}
	if (unlikely(!known.base)) {
		take_any(dispatcher, record);
		return;
	}
	thread->thread.last_event_ns = record->time_ns;
	call_handlers(dispatcher, JFRPROF_RECORD_CPU_SAMPLE,
		      &(struct event){ record, &thread->thread, thread->thread.space_id, known.base,
				       known.leaf_offset });
}

static void take_load(struct dispatcher *dispatcher, struct load *load)
{
	struct space *space = map_get(&dispatcher->processes.spaces, load->request.space_id);

	if (load->outcome.error == -ENOMEM &&
	    evict_for_load(&dispatcher->files, &dispatcher->processes))
		load->outcome.error = -EAGAIN;
	if (load->request.steps != LOAD_PERF_MAP) {
		if (files_take_load(&dispatcher->files, load))
			stacks_forget_names(&dispatcher->stacks);
	} else if (space && space->jit) {
		jit_names_take_load(space->jit, &dispatcher->files, load);
	}
	load_free(load);
}

/* A file that is held keeps its mount busy, so each goes as soon as no stack can need it. */
static void release_files(struct dispatcher *dispatcher)
{
	uint64_t oldest_ns = dispatcher_oldest_parked(dispatcher);

	dispatcher->source_holds_files = oldest_ns != UINT64_MAX;
	loader_release_files(dispatcher->files.loader, dispatcher->source_holds_files ?
							       oldest_ns - HOLD_LEAD_NS :
							       *dispatcher->files.now_ns);
}

void dispatcher_resume(struct dispatcher *dispatcher, uint64_t force_until_ns)
{
	struct space *space, *next;
	struct parked *parked;
	bool any_load = false;
	struct load *load;

	for (; (load = loader_next_done(dispatcher->files.loader)); any_load = true)
		take_load(dispatcher, load);
	for (space = TAILQ_FIRST(&dispatcher->blocked); space; space = next) {
		next = TAILQ_NEXT(space, blocked_link);
		for (parked = STAILQ_FIRST(&space->parked); parked;
		     parked = STAILQ_NEXT(parked, link))
			retry(dispatcher, space, parked, parked->record->time_ns <= force_until_ns);
		deliver_ready(dispatcher, space);
	}
	if (dispatcher->source_holds_files)
		release_files(dispatcher);
	/* Only now that the records which waited for the loads have their names. */
	if (any_load)
		evict_contents(&dispatcher->files, &dispatcher->processes);
}

uint64_t dispatcher_oldest_parked(const struct dispatcher *dispatcher)
{
	uint64_t oldest = UINT64_MAX;
	struct space *space;

	for (space = TAILQ_FIRST(&dispatcher->blocked); space;
	     space = TAILQ_NEXT(space, blocked_link))
		oldest = MIN(oldest, STAILQ_FIRST(&space->parked)->record->time_ns);
	return oldest;
}

void dispatcher_trim(struct dispatcher *dispatcher)
{
	files_trim(&dispatcher->files, dispatcher_oldest_parked(dispatcher));
	evict_contents(&dispatcher->files, &dispatcher->processes);
	python_names_trim(&dispatcher->stacks.python, &dispatcher->processes.spaces,
			  *dispatcher->files.now_ns);
	/* free() alone keeps the pages that lie between blocks in use. */
	if (stacks_age(&dispatcher->stacks))
		malloc_trim(0);
}

bool dispatcher_free(struct dispatcher *dispatcher)
{
	bool loader_stopped = loader_destroy(dispatcher->files.loader);
	struct space *space;

	while ((space = TAILQ_FIRST(&dispatcher->blocked))) {
		while (!STAILQ_EMPTY(&space->parked))
			free_first_parked(dispatcher, space);
		unblock(dispatcher, space);
	}
	mem_free(MEM_RECORDER, dispatcher->whole_record);
	processes_free(&dispatcher->processes);
	stacks_free(&dispatcher->stacks);
	files_free(&dispatcher->files, !loader_stopped);
	for (size_t type = 0; type < JFRPROF_NR_RECORD_TYPES; type++)
		array_free(&dispatcher->handlers[type], MEM_RECORDER);
	*dispatcher = (struct dispatcher){ 0 };
	return loader_stopped;
}
