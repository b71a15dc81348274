// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/macros.h"

#define READ_STEP 4096
#define PATH_SIZE 64
/* The inode number that the kernel reserves for it. */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
/* The kernel's PF_EXITING and PF_KTHREAD. */
#define TASK_IS_EXITING 0x4
#define TASK_IS_KERNEL_THREAD 0x200000

/* Numbered as in proc(5). */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_START_TIME = 22,
	STAT_RESIDENT = 24,
	STAT_EXIT_CODE = 52,
};

bool proc_read_now(const char *path, struct buffer *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t before = text->size;
	uint8_t *room;
	ssize_t got;

	if (fd < 0)
		return false;
	while ((room = buffer_reserve(text, READ_STEP)) && (got = read(fd, room, READ_STEP)) > 0)
		text->size += got;
	close(fd);
	if (room)
		*room = '\0';
	return room && text->size > before;
}

static void read_requested_file(const struct buffer *path, struct buffer *text)
{
	proc_read_now((const char *)path->data, text);
}

char *proc_read(struct errands *errands, uint64_t obstacle, const char *format, ...)
{
	struct buffer *request = errand_begin(errands, obstacle), *text;
	char path[PATH_SIZE];
	va_list arguments;

	if (!request)
		return NULL;
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	buffer_printf(request, "%s", path);
	text = errand_finish(errands, read_requested_file);
	return text && text->size ? (char *)text->data : NULL;
}

/* The name may hold any byte, so it reaches to the last parenthesis. */
static bool parse_stat(const char *text, struct task_stat *stat)
{
	const char *name = text ? strchr(text, '(') : NULL,
		   *rest = name ? strrchr(name, ')') : NULL;
	uint64_t tick_ns = NSEC_PER_SEC / sysconf(_SC_CLK_TCK), fields[STAT_EXIT_CODE + 1];
	char *next;

	if (!rest || strlen(rest) < sizeof(") S"))
		return false;
	next = (char *)rest + strlen(") S");
	for (size_t i = STAT_PARENT; i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(next, &next, 10);
	*stat = (struct task_stat){
		.state = rest[2],
		.is_exiting = fields[STAT_FLAGS] & TASK_IS_EXITING,
		.is_kernel_thread = fields[STAT_FLAGS] & TASK_IS_KERNEL_THREAD,
		.parent_pid = fields[STAT_PARENT],
		.user_ns = fields[STAT_USER_TIME] * tick_ns,
		.system_ns = fields[STAT_SYSTEM_TIME] * tick_ns,
		.start_boot_ns = fields[STAT_START_TIME] * tick_ns,
		.resident_bytes = fields[STAT_RESIDENT] * getpagesize(),
		.exit_status = fields[STAT_EXIT_CODE],
	};
	memcpy(stat->name, name + 1, MIN((size_t)(rest - name - 1), sizeof(stat->name) - 1));
	return true;
}

static const char *stat_path(pid_t pid, pid_t tid, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, tid ? "/proc/%d/task/%d/stat" : "/proc/%d/stat", pid, tid);
	return path;
}

bool proc_stat_now(pid_t pid, pid_t tid, struct task_stat *stat)
{
	struct buffer text = BUFFER_INIT(MEM_RECORDER);
	char path[PATH_SIZE];
	bool found = proc_read_now(stat_path(pid, tid, path), &text) &&
		     parse_stat((char *)text.data, stat);

	buffer_free(&text);
	return found;
}

bool proc_stat(struct errands *errands, pid_t pid, pid_t tid, struct task_stat *stat)
{
	char path[PATH_SIZE];

	return parse_stat(
		proc_read(errands, OBSTACLE_EXEC_LOCK(pid), "%s", stat_path(pid, tid, path)), stat);
}

/* Takes the number at @index on the line of @key, or the line's last. */
static void take_status_field(const char *text, const char *key, unsigned int index,
			      uint32_t *value)
{
	char *at = strstr(text, key);

	if (!at)
		return;
	at += strlen(key);
	for (unsigned int i = 0; i <= index && *at == '\t'; i++)
		*value = strtoul(at, &at, 10);
}

void proc_identity(struct errands *errands, pid_t pid, struct task_identity *identity)
{
	const char *text = proc_read(errands, OBSTACLE_EXEC_LOCK(pid), "/proc/%d/status", pid);
	char path[PATH_SIZE];
	struct stat namespace;

	if (!text)
		return;
	take_status_field(text, "\nUid:", 1, &identity->uid);
	take_status_field(text, "\nGid:", 1, &identity->gid);
	take_status_field(text, "\nNStgid:", UINT32_MAX, &identity->inner_pid);
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	if (!stat(path, &namespace))
		identity->pid_namespace = namespace.st_ino;
}

pid_t proc_process_of(struct errands *errands, pid_t id)
{
	const char *text = proc_read(errands, OBSTACLE_EXEC_LOCK(id), "/proc/%d/status", id);
	uint32_t pid = id;

	if (text)
		take_status_field(text, "\nTgid:", 0, &pid);
	return pid;
}

int proc_list(pid_t pid, pid_list *list)
{
	const struct dirent *entry;
	char path[PATH_SIZE];
	DIR *directory;
	int err = 0;

	list->count = 0;
	snprintf(path, sizeof(path), pid ? "/proc/%d/task" : "/proc", pid);
	directory = opendir(path);
	if (!directory)
		return errno == ENOENT ? -ESRCH : -errno;
	/* cppcheck-suppress readdirCalled ; the stream is our own */
	while (!err && (entry = readdir(directory))) {
		pid_t id = atoi(entry->d_name);

		if (id > 0 && !(err = array_reserve(list, list->count + 1, MEM_RECORDER)))
			list->items[list->count++] = id;
	}
	closedir(directory);
	return err;
}

bool kernel_is_at_least(const char *release)
{
	struct utsname machine;

	return !uname(&machine) && strverscmp(machine.release, release) >= 0;
}

bool proc_has_initial_pids(void)
{
	struct stat namespace;

	return !stat("/proc/self/ns/pid", &namespace) && namespace.st_ino == INITIAL_PID_NAMESPACE;
}

long proc_number(const char *path, long otherwise)
{
	struct buffer text = BUFFER_INIT(MEM_RECORDER);
	long number = proc_read_now(path, &text) ? atol((char *)text.data) : otherwise;

	buffer_free(&text);
	return number;
}
