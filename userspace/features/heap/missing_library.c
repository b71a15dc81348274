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
struct listened_space {
	uint64_t seen_at;
	uint32_t pid;
	char name[JFRPROF_COMM_SIZE];
	bool settled; /* it said hello, or was warned about */
	bool slow;    /* it has the library, and is only judged when it ends */
};

struct library_check {
	struct recorder *recorder;
	const struct target_options *target;
	char *path;	   /* NULL if the library was not found */
	struct map spaces; /* id -> struct listened_space */
	/* A child that only forks need not say hello, so each program name is judged once. */
	struct map settled_names;
	uint64_t started_at;
	unsigned int warnings;
	bool heard_any;
};

static const char *library_path(const struct library_check *check)
{
	return check->path ?: MALLOC_LIBRARY;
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
static void check_attached(struct library_check *check, pid_t pid)
{
	char device[64];

	snprintf(device, sizeof(device), "/proc/%d/root" JFRPROF_DEVICE, pid);
	if (!maps_library(pid))
		recorder_warn(
			check->recorder,
			"process %d runs without libjfrprof-malloc, so its allocations and leaks are not recorded; start it with LD_PRELOAD=%s",
			pid, library_path(check));
	else if (access(device, F_OK) && errno == ENOENT)
		recorder_warn(
			check->recorder,
			"process %d has no " JFRPROF_DEVICE
			" in its root, so its allocations and leaks may not be recorded; give its container that device",
			pid);
}

/* Returns whether the name is new. */
static bool settle(struct library_check *check, struct listened_space *space)
{
	uint64_t key = hash_bytes(space->name, strlen(space->name));

	space->settled = true;
	if (map_find(&check->settled_names, key) || check->settled_names.count == MAX_NAMES)
		return false;
	return map_insert(&check->settled_names, key);
}

static void check_silent(struct library_check *check, struct listened_space *space)
{
	if (!space->settled && settle(check, space) && check->warnings++ < MAX_WARNINGS)
		recorder_warn(
			check->recorder,
			"%s (pid %u) did not load libjfrprof-malloc or cannot open " JFRPROF_DEVICE
			", so its allocations and leaks are not recorded; static, setuid and 32-bit programs ignore LD_PRELOAD=%s",
			space->name, space->pid, library_path(check));
}

static void handle_thread(void *state, const struct event *event)
{
	struct library_check *check = state;
	struct listened_space *space = map_get(&check->spaces, event->space_id);

	if (space || !event->space_id || check->target->kind != TARGET_COMMAND)
		return;
	space = mem_calloc(MEM_ALLOCATIONS, 1, sizeof(*space));
	if (!space || map_put(&check->spaces, event->space_id, space)) {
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
	struct library_check *check = state;
	struct listened_space *space = map_get(&check->spaces, event->space_id);

	if (!(hello->libraries & JFRPROF_LIBRARY_MALLOC))
		return;
	check->heard_any = true;
	if (space)
		settle(check, space);
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct library_check *check = state;
	struct listened_space *space = map_get(&check->spaces, end->space_id);

	if (!space)
		return;
	if (!(end->flags & JFRPROF_SPACE_ENDED_BY_EXEC))
		check_silent(check, space);
	map_remove(&check->spaces, end->space_id);
	mem_free(MEM_ALLOCATIONS, space);
}

/* Most processes of a cgroup or a machine are not expected to have the library. */
static void check_any_heard(struct library_check *check)
{
	if (check->target->kind != TARGET_CGROUP && check->target->kind != TARGET_ALL)
		return;
	if (!check->heard_any && !check->warnings++)
		recorder_warn(
			check->recorder,
			"no target has reported an allocation yet; only programs started with LD_PRELOAD=%s do",
			library_path(check));
}

static void drained(void *state)
{
	struct library_check *check = state;

	if (check->started_at)
		return;
	check->started_at = recorder_now(check->recorder);
	for (size_t i = 0; i < check->target->nr_pids; i++)
		check_attached(check, check->target->pids[i]);
}

static void tick(void *state)
{
	struct library_check *check = state;
	uint64_t now = recorder_now(check->recorder);

	map_for_each(slot, &check->spaces)
	{
		struct listened_space *space = slot->pointer;

		if (space->settled || space->slow || now < space->seen_at + HELLO_PATIENCE_NS)
			continue;
		space->slow = maps_library(space->pid);
		if (!space->slow)
			check_silent(check, space);
	}
	if (check->started_at && now > check->started_at + HELLO_PATIENCE_NS)
		check_any_heard(check);
}

static void before_dump(void *state, bool last)
{
	struct library_check *check = state;

	if (!last)
		return;
	map_for_each(slot, &check->spaces)
	{
		struct listened_space *space = slot->pointer;

		/* A younger one may still be loading. */
		if (recorder_now(check->recorder) > space->seen_at + HELLO_PATIENCE_NS)
			check_silent(check, space);
	}
	check_any_heard(check);
}

static void destroy(void *state)
{
	struct library_check *check = state;

	map_for_each(slot, &check->spaces) mem_free(MEM_ALLOCATIONS, slot->pointer);
	map_free(&check->spaces);
	map_free(&check->settled_names);
	mem_free(MEM_ALLOCATIONS, check->path);
	mem_free(MEM_ALLOCATIONS, check);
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
	struct library_check *check;

	if (!samples_heap(recorder))
		return 0;
	check = mem_alloc(MEM_ALLOCATIONS, sizeof(*check));
	if (check)
		*check = (struct library_check){
			.recorder = recorder,
			.target = &options->target,
			.path = preload_find_library(),
			.spaces = MAP_INIT(MEM_ALLOCATIONS),
			.settled_names = MAP_INIT(MEM_ALLOCATIONS),
		};
	if (!check || recorder_add_feature(recorder, &feature, check))
		return refuse(error, "cannot record allocations: out of memory");
	return 0;
}
