// SPDX-License-Identifier: GPL-2.0-or-later
/* Warns about the targets that run without libjfrprof-malloc, which says hello in the others. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/map.h"
#include "features/heap/heap.h"
#include "uapi/jfrprof_emit.h"

#define HELLO_PATIENCE_NS (3 * NSEC_PER_SEC)
#define MAX_WARNINGS 8
#define MAX_NAMES 4096

/* An address space of the command or of its descendants. */
struct space {
	uint64_t seen_at;
	uint32_t pid;
	char name[JFRPROF_COMM_SIZE];
	bool settled; /* it said hello, or was warned about */
	bool slow;    /* it has the library, and is only judged when it ends */
};

struct watch {
	struct recorder *recorder;
	const struct target_options *target;
	char *path;	   /* NULL if the library was not found */
	struct map spaces; /* id -> struct space */
	/* A child that only forks need not say hello, so each program name is judged once. */
	struct map settled_names;
	uint64_t started_at;
	unsigned int warnings;
	bool heard_any;
};

static const char *library_path(const struct watch *watch)
{
	return watch->path ?: MALLOC_LIBRARY;
}

/* Also true when the maps cannot be read: there is then nothing certain to warn about. */
static bool maps_library(pid_t pid)
{
	char text[PATH_MAX + 128];
	bool found = true; /* the maps of a process that has just ended are empty */
	FILE *maps;

	snprintf(text, sizeof(text), "/proc/%d/maps", pid);
	maps = fopen(text, "re");
	if (!maps)
		return true;
	while (fgets(text, sizeof(text), maps)) {
		found = strstr(text, "/" MALLOC_LIBRARY);
		if (found)
			break;
	}
	fclose(maps);
	return found;
}

/* An idle process says hello only when it next allocates, so look for the library instead. */
static void check_attached(struct watch *watch, pid_t pid)
{
	char device[64];

	snprintf(device, sizeof(device), "/proc/%d/root" JFRPROF_DEVICE, pid);
	if (!maps_library(pid))
		recorder_warn(
			watch->recorder,
			"process %d runs without libjfrprof-malloc, so its allocations and leaks are not recorded; start it with LD_PRELOAD=%s",
			pid, library_path(watch));
	else if (access(device, F_OK) && errno == ENOENT)
		recorder_warn(
			watch->recorder,
			"process %d has no " JFRPROF_DEVICE
			" in its root, so its allocations and leaks may not be recorded; give its container that device",
			pid);
}

/* Returns whether the name is new. */
static bool settle(struct watch *watch, struct space *space)
{
	uint64_t key = hash_bytes(space->name, strlen(space->name));

	space->settled = true;
	if (map_find(&watch->settled_names, key) || watch->settled_names.count == MAX_NAMES)
		return false;
	return map_insert(&watch->settled_names, key);
}

static void check_silent(struct watch *watch, struct space *space)
{
	if (!space->settled && settle(watch, space) && watch->warnings++ < MAX_WARNINGS)
		recorder_warn(
			watch->recorder,
			"%s (pid %u) did not load libjfrprof-malloc or cannot open " JFRPROF_DEVICE
			", so its allocations and leaks are not recorded; static, setuid and 32-bit programs ignore LD_PRELOAD=%s",
			space->name, space->pid, library_path(watch));
}

static void handle_thread(void *state, const struct event *event)
{
	struct watch *watch = state;
	struct space *space = map_get(&watch->spaces, event->space_id);

	if (space || !event->space_id || watch->target->kind != TARGET_COMMAND)
		return;
	space = mem_calloc(MEM_ALLOCATIONS, 1, sizeof(*space));
	if (!space || map_put(&watch->spaces, event->space_id, space)) {
		mem_free(MEM_ALLOCATIONS, space);
		return;
	}
	space->seen_at = event->record->time_ns;
	space->pid = event->thread->pid;
	memcpy(space->name, event->thread->process_name, sizeof(space->name) - 1);
}

static void handle_hello(void *state, const struct event *event)
{
	const struct jfrprof_hello_record *hello = (const void *)event->record;
	struct watch *watch = state;
	struct space *space = map_get(&watch->spaces, event->space_id);

	if (!(hello->libraries & JFRPROF_LIBRARY_MALLOC))
		return;
	watch->heard_any = true;
	if (space)
		settle(watch, space);
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct watch *watch = state;
	struct space *space = map_get(&watch->spaces, end->space_id);

	if (!space)
		return;
	if (!(end->flags & JFRPROF_SPACE_ENDED_BY_EXEC))
		check_silent(watch, space);
	map_remove(&watch->spaces, end->space_id);
	mem_free(MEM_ALLOCATIONS, space);
}

/* Most processes of a cgroup or a machine are not expected to have the library. */
static void check_any_heard(struct watch *watch)
{
	if (watch->target->kind != TARGET_CGROUP && watch->target->kind != TARGET_ALL)
		return;
	if (!watch->heard_any && !watch->warnings++)
		recorder_warn(
			watch->recorder,
			"no target has reported an allocation yet; only programs started with LD_PRELOAD=%s do",
			library_path(watch));
}

static void drained(void *state)
{
	struct watch *watch = state;

	if (watch->started_at)
		return;
	watch->started_at = recorder_now(watch->recorder);
	for (size_t i = 0; i < watch->target->nr_pids; i++)
		check_attached(watch, watch->target->pids[i]);
}

static void tick(void *state)
{
	struct watch *watch = state;
	uint64_t now = recorder_now(watch->recorder);

	map_for_each(slot, &watch->spaces)
	{
		struct space *space = slot->pointer;

		if (space->settled || space->slow || now < space->seen_at + HELLO_PATIENCE_NS)
			continue;
		space->slow = maps_library(space->pid);
		if (!space->slow)
			check_silent(watch, space);
	}
	if (watch->started_at && now > watch->started_at + HELLO_PATIENCE_NS)
		check_any_heard(watch);
}

static void before_dump(void *state, bool last)
{
	struct watch *watch = state;

	if (!last)
		return;
	map_for_each(slot, &watch->spaces)
	{
		struct space *space = slot->pointer;

		/* A younger one may still be loading. */
		if (recorder_now(watch->recorder) > space->seen_at + HELLO_PATIENCE_NS)
			check_silent(watch, space);
	}
	check_any_heard(watch);
}

static void destroy(void *state)
{
	struct watch *watch = state;

	map_for_each(slot, &watch->spaces) mem_free(MEM_ALLOCATIONS, slot->pointer);
	map_free(&watch->spaces);
	map_free(&watch->settled_names);
	mem_free(MEM_ALLOCATIONS, watch->path);
	mem_free(MEM_ALLOCATIONS, watch);
}

int missing_library_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_THREAD] = handle_thread,
		.handle[JFRPROF_RECORD_HELLO] = handle_hello,
		.handle[JFRPROF_RECORD_SPACE_END] = handle_space_end,
		.drained = drained,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	const struct recorder_options *options = recorder_options(recorder);
	struct watch *watch;

	if (!samples_heap(recorder))
		return 0;
	watch = mem_alloc(MEM_ALLOCATIONS, sizeof(*watch));
	if (watch)
		*watch = (struct watch){
			.recorder = recorder,
			.target = &options->target,
			.path = preload_find_library(),
			.spaces = MAP_INIT(MEM_ALLOCATIONS),
			.settled_names = MAP_INIT(MEM_ALLOCATIONS),
		};
	if (!watch || recorder_add_feature(recorder, &feature, watch))
		return refuse(error, "cannot record allocations: out of memory");
	return 0;
}
