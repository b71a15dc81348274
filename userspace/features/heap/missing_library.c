// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Records which targets' allocations are not measured, and why. All of it comes from the flags of
 * the module's THREAD records: reading /proc would let a target block the draining thread.
 */
#include <string.h>

#include "base/macros.h"
#include "base/map.h"
#include "features/heap/heap.h"
#include "uapi/jfrprof_emit.h"

/* A new program has this long to load the library; less if a report is due. */
#define PATIENCE_NS (10 * NSEC_PER_SEC)
#define PATIENCE_AT_DUMP_NS (NSEC_PER_SEC / 4)
#define SILENCE_NS (3 * NSEC_PER_SEC)
#define MAX_WARNINGS 8
/* Every chunk repeats the programs, so the later ones share one entry with no name. */
#define MAX_PROGRAMS 64

#define IGNORES_PRELOAD (JFRPROF_THREAD_32_BIT | JFRPROF_THREAD_STATIC | JFRPROF_THREAD_SETUID)
#define MALLOC_ELSEWHERE (JFRPROF_THREAD_OWN_MALLOC | JFRPROF_THREAD_MALLOC_AHEAD)

/* An address space that is not known to be measured, or a program that is known not to be. */
struct process {
	uint64_t awaited_space; /* while the library may yet arrive there, else 0 */
	uint64_t loading_since; /* 0 if it was running before the recording */
	uint32_t pid;
	struct heap_sight sight;
	char name[JFRPROF_COMM_SIZE];
};

struct library_check {
	struct recorder *recorder;
	enum target_kind target_kind;
	char *path;	      /* NULL if the library was not found */
	struct map undecided; /* space id -> struct process */
	struct process unmeasured[MAX_PROGRAMS + 1];
	size_t nr_unmeasured;
	uint64_t started_at;
	bool heard_any;
	bool warned_of_silence;
};

static const char *library_path(const struct library_check *check)
{
	return check->path ?: MALLOC_LIBRARY;
}

void heap_sight_take(struct heap_sight *sight, const struct jfrprof_record *record)
{
	if (record->type == JFRPROF_RECORD_THREAD)
		sight->flags |= ((const struct jfrprof_thread_record *)record)->flags;
	else if (((const struct jfrprof_alloc_record *)record)->kind == JFRPROF_ALLOC_MALLOC)
		sight->malloc_reaches_library = true;
}

const char *heap_unmeasured_reason(const struct heap_sight *sight)
{
	/* Another malloc() may only be a wrapper that passes each call on. */
	uint32_t flags = sight->flags & ~(sight->malloc_reaches_library ? MALLOC_ELSEWHERE : 0);

	if (flags & JFRPROF_THREAD_JAMMED)
		return "it runs under an emulator such as valgrind, or has read all its own mappings";
	if (flags & JFRPROF_THREAD_OWN_MALLOC)
		return "it has an allocator linked in, whose malloc() goes around libjfrprof-malloc";
	if (flags & JFRPROF_THREAD_MALLOC_AHEAD)
		return "an allocator was loaded ahead of libjfrprof-malloc, and gets the calls";
	if (flags & JFRPROF_THREAD_MALLOC_LIBRARY)
		return NULL;
	if (flags & JFRPROF_THREAD_32_BIT)
		return "it is a 32-bit program, and did not load libjfrprof-malloc";
	if (flags & JFRPROF_THREAD_STATIC)
		return "it is a static program, and did not load libjfrprof-malloc";
	if (flags & JFRPROF_THREAD_SETUID)
		return "it is setuid or has capabilities, and did not load libjfrprof-malloc";
	return "it did not load libjfrprof-malloc, or could not open " JFRPROF_DEVICE
	       " when it started";
}

static const char *reason_of(const struct process *process)
{
	if (!process->pid && !process->name[0])
		return "there are too many to list";
	return heap_unmeasured_reason(&process->sight);
}

static void write_unmeasured(struct jfr_writer *writer, const struct process *process, uint64_t now)
{
	jfr_write(writer, unmeasured_heap, .time = now, .pid = process->pid, .name = process->name,
		  .reason = reason_of(process));
}

/* Most processes of a cgroup or a machine are not expected to have the library. */
static bool names_its_targets(const struct library_check *check)
{
	return check->target_kind != TARGET_CGROUP && check->target_kind != TARGET_ALL;
}

static void warn(const struct library_check *check, const struct process *process)
{
	uint32_t flags = process->sight.flags;
	bool curable =
		!(flags & (IGNORES_PRELOAD | JFRPROF_THREAD_JAMMED | JFRPROF_THREAD_OWN_MALLOC));
	const char *cure = flags & JFRPROF_THREAD_MALLOC_AHEAD ?
				   "; or start it with this first in LD_PRELOAD: " :
				   "; or load the module, then start it with LD_PRELOAD=";

	recorder_warn(
		check->recorder,
		"the allocations and leaks of %s (pid %u) are not measured: %s; --resident 1M needs no library%s%s",
		process->name, process->pid, reason_of(process), curable ? cure : "",
		curable ? library_path(check) : "");
}

/* One process stands for all that have its name and its reason. */
static void add_unmeasured(struct library_check *check, const struct process *process)
{
	struct process *entry = check->unmeasured + check->nr_unmeasured;

	if (check->nr_unmeasured > MAX_PROGRAMS || !reason_of(process))
		return;
	for (struct process *known = check->unmeasured; known < entry; known++) {
		if (strcmp(known->name, process->name) ||
		    strcmp(reason_of(known), reason_of(process)))
			continue;
		if (!process->awaited_space)
			known->awaited_space = 0;
		return;
	}
	if (check->nr_unmeasured++ < MAX_PROGRAMS)
		*entry = *process;
	write_unmeasured(recorder_writer(check->recorder), entry, recorder_now(check->recorder));
	if (names_its_targets(check) && check->nr_unmeasured <= MAX_WARNINGS)
		warn(check, entry);
}

/* The program was only slow to start, so later chunks do not list it. */
static void withdraw(struct library_check *check, uint64_t space_id)
{
	for (size_t i = 0; check->nr_unmeasured <= MAX_PROGRAMS && i < check->nr_unmeasured; i++) {
		if (check->unmeasured[i].awaited_space == space_id) {
			check->unmeasured[i] = check->unmeasured[--check->nr_unmeasured];
			check->unmeasured[check->nr_unmeasured] = (struct process){ 0 };
		}
	}
}

static void forget(struct library_check *check, uint64_t space_id)
{
	mem_free(MEM_ALLOCATIONS, map_get(&check->undecided, space_id));
	map_remove(&check->undecided, space_id);
}

static void await_library(struct library_check *check, uint64_t space_id,
			  const struct process *seen)
{
	struct process *process = map_get(&check->undecided, space_id);

	if (process) {
		process->sight.flags |= seen->sight.flags;
		return;
	}
	process = mem_alloc(MEM_ALLOCATIONS, sizeof(*process));
	if (process && !map_put(&check->undecided, space_id, process)) {
		*process = *seen;
		process->awaited_space = space_id;
		return;
	}
	mem_free(MEM_ALLOCATIONS, process);
	add_unmeasured(check, seen);
}

static void handle_thread(void *state, const struct event *event)
{
	const struct jfrprof_thread_record *thread = (const void *)event->record;
	struct library_check *check = state;
	bool found_running = !check->started_at && check->target_kind != TARGET_COMMAND;
	struct process seen = {
		.loading_since = found_running ? 0 : thread->header.time_ns,
		.pid = thread->pid,
		.sight.flags = thread->flags,
	};

	if (!thread->space_id)
		return;
	memcpy(seen.name, thread->process_name, sizeof(seen.name) - 1);
	check->heard_any |= thread->flags & (JFRPROF_THREAD_MALLOC_LIBRARY | JFRPROF_THREAD_JAMMED);
	if (!heap_unmeasured_reason(&seen.sight) || (thread->flags & JFRPROF_THREAD_JAMMED)) {
		withdraw(check, thread->space_id);
		forget(check, thread->space_id);
	} else {
		await_library(check, thread->space_id, &seen);
	}
	if (thread->flags & JFRPROF_THREAD_JAMMED)
		add_unmeasured(check, &seen);
}

/* The process stays among the undecided, so that its later THREAD records change nothing. */
static void handle_alloc(void *state, const struct event *event)
{
	struct library_check *check = state;
	struct process *process = map_get(&check->undecided, event->space_id);

	if (!process || !reason_of(process))
		return;
	heap_sight_take(&process->sight, event->record);
	if (!reason_of(process))
		withdraw(check, event->space_id);
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct library_check *check = state;
	struct process *process = map_get(&check->undecided, end->space_id);

	/* What goes on to run another program is a wrapper, and leaves no leak. */
	if (process && !(end->flags & JFRPROF_SPACE_ENDED_BY_EXEC)) {
		process->awaited_space = 0;
		add_unmeasured(check, process);
	}
	forget(check, end->space_id);
}

static void judge_silent(struct library_check *check, uint64_t patience_ns, uint32_t without_delay)
{
	uint64_t now = recorder_now(check->recorder);

	map_for_each(slot, &check->undecided)
	{
		const struct process *process = slot->pointer;

		if (!process->loading_since || now >= process->loading_since + patience_ns ||
		    (process->sight.flags & without_delay))
			add_unmeasured(check, process);
	}
}

static void check_any_heard(struct library_check *check)
{
	if (names_its_targets(check) || check->heard_any || check->warned_of_silence)
		return;
	check->warned_of_silence = true;
	recorder_warn(
		check->recorder,
		"no target has reported an allocation yet; only programs started with LD_PRELOAD=%s do",
		library_path(check));
}

static void chunk_begun(void *state, struct jfr_writer *writer, uint64_t now)
{
	const struct library_check *check = state;

	for (size_t i = 0; i < check->nr_unmeasured; i++)
		write_unmeasured(writer, &check->unmeasured[i], now);
}

static void drained(void *state)
{
	struct library_check *check = state;

	if (!check->started_at)
		check->started_at = recorder_now(check->recorder);
}

static void tick(void *state)
{
	struct library_check *check = state;

	judge_silent(check, PATIENCE_NS, 0);
	if (check->started_at && recorder_now(check->recorder) > check->started_at + SILENCE_NS)
		check_any_heard(check);
}

static void before_dump(void *state, bool last)
{
	judge_silent(state, PATIENCE_AT_DUMP_NS, IGNORES_PRELOAD | MALLOC_ELSEWHERE);
	if (last)
		check_any_heard(state);
}

static void destroy(void *state)
{
	struct library_check *check = state;

	map_for_each(slot, &check->undecided) mem_free(MEM_ALLOCATIONS, slot->pointer);
	map_free(&check->undecided);
	mem_free(MEM_ALLOCATIONS, check->path);
	mem_free(MEM_ALLOCATIONS, check);
}

int missing_library_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_THREAD] = handle_thread,
		.handle[JFRPROF_RECORD_ALLOC] = handle_alloc,
		.handle[JFRPROF_RECORD_SPACE_END] = handle_space_end,
		.chunk_begun = chunk_begun,
		.drained = drained,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	struct library_check *check;

	if (!samples_heap(recorder))
		return 0;
	check = mem_alloc(MEM_ALLOCATIONS, sizeof(*check));
	if (check)
		*check = (struct library_check){
			.recorder = recorder,
			.target_kind = recorder_options(recorder)->target.kind,
			.path = preload_find_library(),
			.undecided = MAP_INIT(MEM_ALLOCATIONS),
		};
	if (!check || recorder_add_feature(recorder, &feature, check))
		return refuse(error, "cannot record allocations: out of memory");
	return 0;
}
