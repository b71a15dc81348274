// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/session_note.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "recorder/feature.h"
#include "service/control.h"

#define SUFFIX ".session"

/* The file's contents. It may be another user's, so nothing in it is trusted. */
struct note {
	uint32_t pid;
	uint32_t target_kind;
	uint32_t nr_pids;
	uint32_t pids[JFRPROF_MAX_LISTED_PIDS];
	uint64_t started_ns;
	char name[JFRPROF_SESSION_NAME_SIZE];
	char cgroup[JFRPROF_MAX_CGROUP_PATH];
	struct jfrprof_config config;
	struct jfrprof_status status;
};

struct note_keeper {
	struct recorder *recorder;
	int directory, fd;
	char file_name[32];
	struct note note;
};

static void configure(void *state, struct jfrprof_config *config)
{
	((struct note_keeper *)state)->note.config = *config;
}

static void tick(void *state)
{
	struct note_keeper *keeper = state;

	keeper->note.status = *recorder_status(keeper->recorder);
	if (keeper->fd >= 0 && pwrite(keeper->fd, &keeper->note, sizeof(keeper->note), 0) < 0)
		unlinkat(keeper->directory, keeper->file_name, 0);
}

static void describe(struct note *note, const struct recorder *recorder)
{
	const struct recorder_options *options = recorder_options(recorder);
	const struct target_options *target = &options->target;

	note->pid = getpid();
	note->started_ns = recorder_now(recorder);
	note->target_kind = target->kind == TARGET_ALL	  ? JFRPROF_TARGET_ALL :
			    target->kind == TARGET_CGROUP ? JFRPROF_TARGET_CGROUP :
							    JFRPROF_TARGET_PROCESS;
	if (target->kind == TARGET_COMMAND)
		note->pids[note->nr_pids++] = recorder_command_pid(recorder);
	for (size_t i = 0; i < MIN(target->nr_pids, ARRAY_SIZE(note->pids)); i++)
		note->pids[note->nr_pids++] = target->pids[i];
	snprintf(note->name, sizeof(note->name), "%s", options->name ?: "");
	snprintf(note->cgroup, sizeof(note->cgroup), "%s", target->cgroup ?: "");
	note->config.out_flags = note->config.flags;
	if (!recorder_can(recorder, SOURCE_KERNEL_FRAMES))
		note->config.out_flags &= ~JFRPROF_CONFIG_KERNEL_FRAMES;
}

/* The command has been forked by now, so it holds no copy of the lock. */
static void started(void *state)
{
	struct note_keeper *keeper = state;

	describe(&keeper->note, keeper->recorder);
	snprintf(keeper->file_name, sizeof(keeper->file_name), "%u" SUFFIX, keeper->note.pid);
	keeper->directory = control_open_directory();
	if (keeper->directory < 0)
		return;
	keeper->fd = openat(keeper->directory, keeper->file_name,
			    O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (keeper->fd >= 0)
		flock(keeper->fd, LOCK_EX | LOCK_NB);
	tick(keeper);
}

static void destroy(void *state)
{
	struct note_keeper *keeper = state;

	if (keeper->fd >= 0) {
		unlinkat(keeper->directory, keeper->file_name, 0);
		close(keeper->fd);
	}
	if (keeper->directory >= 0)
		close(keeper->directory);
	mem_free(MEM_RECORDER, keeper);
}

int session_note_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.configure = configure, .started = started, .tick = tick, .destroy = destroy
	};
	struct note_keeper *keeper;

	if (recorder_can(recorder, SOURCE_LISTING))
		return 0;
	keeper = mem_calloc(MEM_RECORDER, 1, sizeof(*keeper));
	if (keeper) {
		keeper->recorder = recorder;
		keeper->directory = keeper->fd = -1;
	}
	if (!keeper || recorder_add_feature(recorder, &feature, keeper))
		return refuse(error, "out of memory");
	return 0;
}

static void visit_note(const struct session_visitor *visitor, struct note *note, uid_t owner)
{
	struct session_info session = {
		.command = JFRPROF_CMD_LIST,
		.id = note->pid,
		.is_on_perf_events = true,
		.name = note->name,
		.owner_uid = owner,
		.owner_pid = note->pid,
		.age_ns = note->status.out_now_ns - note->started_ns,
		.target_kind = note->target_kind,
		.nr_pids = MIN(note->nr_pids, ARRAY_SIZE(note->pids)),
		.cgroup = note->cgroup,
		.config = note->config,
		.status = note->status,
	};

	note->name[sizeof(note->name) - 1] = note->cgroup[sizeof(note->cgroup) - 1] = '\0';
	memcpy(session.pids, note->pids, sizeof(session.pids));
	visitor->visit(visitor->context, &session);
}

/* Root must not follow a path that another user can point elsewhere. */
static bool is_in_own_directory(const char *path)
{
	return geteuid() || !strncmp(path, CONTROL_ROOT_DIRECTORY, strlen(CONTROL_ROOT_DIRECTORY));
}

static void read_note(const struct session_visitor *visitor, const char *path)
{
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	struct note note;

	if (fd < 0)
		return;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size == sizeof(note)) {
		/* A killed recorder leaves its note behind, but not its lock. */
		bool is_stale = !flock(fd, LOCK_SH | LOCK_NB);

		if (!is_stale && read(fd, &note, sizeof(note)) == sizeof(note))
			visit_note(visitor, &note, status.st_uid);
		else if (is_stale && status.st_uid == geteuid() && is_in_own_directory(path))
			unlink(path);
	}
	close(fd);
}

void session_notes_list(const struct session_visitor *visitor)
{
	glob_t found;

	if (!glob("{" CONTROL_ROOT_DIRECTORY "," CONTROL_USER_DIRECTORY "[0-9]*}/*" SUFFIX,
		  GLOB_BRACE, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			read_note(visitor, found.gl_pathv[i]);
	globfree(&found);
}
