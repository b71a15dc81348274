// SPDX-License-Identifier: GPL-2.0-or-later
/* Gets libjfrprof-malloc into the command, and warns about the targets that run without it. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/map.h"
#include "recorder/heap.h"
#include "uapi/jfrprof_emit.h"

#define LIBRARY "libjfrprof-malloc.so"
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

struct preload {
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

/* In a build tree or a prefix, or in a distribution's directory for libraries. */
static char *find_library(void)
{
	static const char *const directories[] = { "lib", "lib/x86_64-linux-gnu", "lib64" };
	char prefix[PATH_MAX], path[PATH_MAX + 64];

	if (!realpath("/proc/self/exe", prefix))
		return NULL;
	for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
		*strrchr(prefix, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		snprintf(path, sizeof(path), "%s/%s/" LIBRARY, prefix, directories[i]);
		if (!access(path, R_OK))
			return mem_strdup(MEM_ALLOCATIONS, path);
	}
	return NULL;
}

/* Puts @item first in a list, without any older entry that contains @replaces. */
static int prepend(struct recorder *recorder, const char *variable, const char *item,
		   const char *separators, const char *replaces)
{
	struct buffer list = BUFFER_INIT(MEM_ALLOCATIONS);
	int err;

	buffer_printf(&list, "%s", item);
	for (const char *rest = getenv(variable) ?: ""; *rest;) {
		int length = strcspn(rest, separators);

		if (!replaces || !memmem(rest, length, replaces, strlen(replaces)))
			buffer_printf(&list, ":%.*s", length, rest);
		rest += length + !!rest[length];
	}
	err = list.failed ? -ENOMEM :
			    recorder_set_command_variable(recorder, variable, (char *)list.data);
	buffer_free(&list);
	return err;
}

/* The library must come first, ahead of an allocator that is preloaded already. */
static int set_variables(struct recorder *recorder, const char *path)
{
	char directory[PATH_MAX];
	int err;

	/* AddressSanitizer works behind the library, but would refuse to start. */
	err = prepend(recorder, "ASAN_OPTIONS", "verify_asan_link_order=0", "", NULL);
	if (!err && strchr(path, ' ')) {
		/* A blank would end the entry in LD_PRELOAD. */
		snprintf(directory, sizeof(directory), "%.*s", (int)(strrchr(path, '/') - path),
			 path);
		err = prepend(recorder, "LD_LIBRARY_PATH", directory, "", NULL);
		path = LIBRARY;
	}
	return err ?: prepend(recorder, "LD_PRELOAD", path, ": ", LIBRARY);
}

static const char *library_path(const struct preload *preload)
{
	return preload->path ?: LIBRARY;
}

/* Also true when the maps cannot be read: there is then nothing certain to warn about. */
static bool maps_library(pid_t pid)
{
	char text[PATH_MAX + 128];
	bool found = false;
	FILE *maps;

	snprintf(text, sizeof(text), "/proc/%d/maps", pid);
	maps = fopen(text, "re");
	if (!maps)
		return true;
	while (!found && fgets(text, sizeof(text), maps))
		found = strstr(text, "/" LIBRARY);
	fclose(maps);
	return found;
}

/* An idle process says hello only when it next allocates, so look for the library instead. */
static void check_attached(struct preload *preload, pid_t pid)
{
	char device[64];

	snprintf(device, sizeof(device), "/proc/%d/root" JFRPROF_DEVICE, pid);
	if (!maps_library(pid))
		recorder_warn(
			preload->recorder,
			"process %d runs without libjfrprof-malloc, so its allocations and leaks are not recorded; start it with LD_PRELOAD=%s",
			pid, library_path(preload));
	else if (access(device, F_OK) && errno == ENOENT)
		recorder_warn(
			preload->recorder,
			"process %d has no " JFRPROF_DEVICE
			" in its root, so its allocations and leaks may not be recorded; give its container that device",
			pid);
}

/* Returns whether the name is new. */
static bool settle(struct preload *preload, struct space *space)
{
	uint64_t key = hash_bytes(space->name, strlen(space->name));

	space->settled = true;
	if (map_find(&preload->settled_names, key) || preload->settled_names.count == MAX_NAMES)
		return false;
	return map_insert(&preload->settled_names, key);
}

static void check_silent(struct preload *preload, struct space *space)
{
	if (!space->settled && settle(preload, space) && preload->warnings++ < MAX_WARNINGS)
		recorder_warn(
			preload->recorder,
			"%s (pid %u) did not load libjfrprof-malloc or cannot open " JFRPROF_DEVICE
			", so its allocations and leaks are not recorded; static, setuid and 32-bit programs ignore LD_PRELOAD=%s",
			space->name, space->pid, library_path(preload));
}

static void handle_thread(void *state, const struct event *event)
{
	struct preload *preload = state;
	struct space *space = map_get(&preload->spaces, event->space_id);

	if (space || !event->space_id || preload->target->kind != TARGET_COMMAND)
		return;
	space = mem_calloc(MEM_ALLOCATIONS, 1, sizeof(*space));
	if (!space || map_put(&preload->spaces, event->space_id, space)) {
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
	struct preload *preload = state;
	struct space *space = map_get(&preload->spaces, event->space_id);

	if (!(hello->libraries & JFRPROF_LIBRARY_MALLOC))
		return;
	preload->heard_any = true;
	if (space)
		settle(preload, space);
}

static void handle_space_end(void *state, const struct event *event)
{
	const struct jfrprof_space_end_record *end = (const void *)event->record;
	struct preload *preload = state;
	struct space *space = map_get(&preload->spaces, end->space_id);

	if (!space)
		return;
	if (!(end->flags & JFRPROF_SPACE_ENDED_BY_EXEC))
		check_silent(preload, space);
	map_remove(&preload->spaces, end->space_id);
	mem_free(MEM_ALLOCATIONS, space);
}

/* Most processes of a cgroup or a machine are not expected to have the library. */
static void check_any_heard(struct preload *preload)
{
	if (preload->target->kind != TARGET_CGROUP && preload->target->kind != TARGET_ALL)
		return;
	if (!preload->heard_any && !preload->warnings++)
		recorder_warn(
			preload->recorder,
			"no target has reported an allocation yet; only programs started with LD_PRELOAD=%s do",
			library_path(preload));
}

static void drained(void *state)
{
	struct preload *preload = state;

	if (preload->started_at)
		return;
	preload->started_at = recorder_now(preload->recorder);
	for (size_t i = 0; i < preload->target->nr_pids; i++)
		check_attached(preload, preload->target->pids[i]);
}

static void tick(void *state)
{
	struct preload *preload = state;
	uint64_t now = recorder_now(preload->recorder);

	map_for_each(slot, &preload->spaces)
	{
		struct space *space = slot->pointer;

		if (space->settled || space->slow || now < space->seen_at + HELLO_PATIENCE_NS)
			continue;
		space->slow = maps_library(space->pid);
		if (!space->slow)
			check_silent(preload, space);
	}
	if (preload->started_at && now > preload->started_at + HELLO_PATIENCE_NS)
		check_any_heard(preload);
}

static void before_dump(void *state, bool last)
{
	struct preload *preload = state;

	if (!last)
		return;
	map_for_each(slot, &preload->spaces) check_silent(preload, slot->pointer);
	check_any_heard(preload);
}

static void destroy(void *state)
{
	struct preload *preload = state;

	map_for_each(slot, &preload->spaces) mem_free(MEM_ALLOCATIONS, slot->pointer);
	map_free(&preload->spaces);
	map_free(&preload->settled_names);
	mem_free(MEM_ALLOCATIONS, preload->path);
	mem_free(MEM_ALLOCATIONS, preload);
}

static int preload_into_command(struct preload *preload, struct jfr_error *error)
{
	if (!preload->path)
		return jfr_refuse(
			error,
			"cannot record allocations: " LIBRARY
			" is not in ../lib beside this program; build it with 'make libs' or install the package that has it");
	if (strchr(preload->path, ':'))
		return jfr_refuse(
			error,
			"cannot preload %s: the loader takes no path with a colon; install jfrprof elsewhere",
			preload->path);
	if (set_variables(preload->recorder, preload->path))
		return jfr_refuse(error, "cannot preload " LIBRARY ": out of memory");
	return 0;
}

int preload_install(struct recorder *recorder, struct jfr_error *error)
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
	struct preload *preload;

	if (!jfr_settings_wants(&options->settings, JFR_ALLOCATION_SAMPLE) &&
	    !jfr_settings_wants_leaks(&options->settings))
		return 0;
	preload = mem_alloc(MEM_ALLOCATIONS, sizeof(*preload));
	if (preload)
		*preload = (struct preload){
			.recorder = recorder,
			.target = &options->target,
			.path = find_library(),
			.spaces = MAP_INIT(MEM_ALLOCATIONS),
			.settled_names = MAP_INIT(MEM_ALLOCATIONS),
		};
	if (!preload || recorder_add_feature(recorder, &feature, preload))
		return jfr_refuse(error, "cannot record allocations: out of memory");
	return options->target.kind == TARGET_COMMAND ? preload_into_command(preload, error) : 0;
}
