// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/message.h"

#define ANSWER_SIZE (2 * PATH_MAX)

/* Reads "systemctl show" of @unit, with a newline in front of each property. */
static int show_unit(const char *unit, char answer[ANSWER_SIZE], struct error *error)
{
	const char *arguments[] = {
		"systemctl", "show", "--property=Id,LoadState,Slice,ControlGroup", "--", unit, NULL
	};
	posix_spawn_file_actions_t actions;
	int ends[2], status = 0, err;
	size_t length = 0;
	ssize_t got;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return refuse(error, "--unit: cannot run systemctl: %s", strerror(errno));
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ?:
		      posix_spawnp(&child, arguments[0], &actions, NULL, (char **)arguments,
				   environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	answer[length++] = '\n';
	while ((got = read(ends[0], answer + length, ANSWER_SIZE - 1 - length)) > 0)
		length += got;
	answer[length] = '\0';
	close(ends[0]);
	if (!err)
		waitpid(child, &status, 0);
	if (err || status)
		return refuse(
			error,
			"--unit: cannot ask systemd about '%s': %s%s; name its cgroup with --cgroup",
			unit, err ? "systemctl: " : "systemctl failed", err ? strerror(err) : "");
	return 0;
}

/* @key is like "\nId=". A property that is absent is empty. */
static void read_property(const char *answer, const char *key, char value[PATH_MAX])
{
	const char *found = strstr(answer, key), *start = found ? found + strlen(key) : "";

	snprintf(value, PATH_MAX, "%.*s", (int)strcspn(start, "\n"), start);
}

/* systemd puts an underscore before a name that could be one of the kernel's files. */
static bool needs_underscore(const char *name, size_t stem_length)
{
	static const char *const controllers[] = {
		"cpu",
		"cpuacct",
		"cpuset",
		"io",
		"blkio",
		"memory",
		"devices",
		"pids",
		"bpf-firewall",
		"bpf-devices",
		"bpf-foreign",
		"bpf-socket-bind",
		"bpf-restrict-network-interfaces",
		"cgroup",
	};

	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		if (strlen(controllers[i]) == stem_length &&
		    !strncmp(name, controllers[i], stem_length))
			return true;
	return *name == '_' || *name == '.' || !strncmp(name, "cgroup.", strlen("cgroup."));
}

static void append_name(struct buffer *path, const char *name, size_t stem_length,
			const char *suffix)
{
	buffer_printf(path, "/%s%.*s%s", needs_underscore(name, stem_length) ? "_" : "",
		      (int)stem_length, name, suffix);
}

/* "a-b.slice" lies in "a.slice", and "-.slice" is the root. */
static void append_slice(struct buffer *path, const char *slice)
{
	const char *suffix = strrchr(slice, '.');

	if (!suffix || *slice == '-')
		return;
	for (const char *end = slice; end <= suffix; end++)
		if (*end == '-' || end == suffix)
			append_name(path, slice, end - slice, suffix);
}

/* A unit that is not running has no ControlGroup, so this works it out as systemd will. */
static int predict_cgroup(const char *slice, const char *id, char path[PATH_MAX],
			  struct error *error)
{
	const char *suffix = strrchr(id, '.') ?: id + strlen(id);
	struct buffer text = BUFFER_INIT(MEM_SETTINGS);
	char answer[ANSWER_SIZE];
	int err = show_unit("-.slice", answer, error);

	if (err)
		return err;
	read_property(answer, "\nControlGroup=", path);
	buffer_printf(&text, "%s", strcmp(path, "/") ? path : "");
	append_slice(&text, slice);
	append_name(&text, id, suffix - id, suffix);
	if (text.failed)
		err = refuse(error, "out of memory");
	else
		snprintf(path, PATH_MAX, "%s", text.data);
	buffer_free(&text);
	return err;
}

int systemd_find_cgroup(const char *unit, char path[PATH_MAX], struct error *error)
{
	char answer[ANSWER_SIZE], slice[PATH_MAX], id[PATH_MAX];
	int err = show_unit(unit, answer, error);

	if (err)
		return err;
	read_property(answer, "\nControlGroup=", path);
	if (*path)
		return 0;
	read_property(answer, "\nSlice=", slice);
	read_property(answer, "\nId=", id);
	if (*slice && !strstr(answer, "\nLoadState=not-found"))
		return predict_cgroup(slice, id, path, error);
	refuse(error, "--unit: systemd has no service '%s'; 'systemctl list-unit-files' lists them",
	       unit);
	return -ENOENT;
}

/* The protocol of sd_notify(3), which is one datagram. */
void systemd_notify_ready(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *name = getenv("NOTIFY_SOCKET");
	size_t length = name ? strlen(name) : 0;
	int fd;

	if (!length || length > sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, name, length);
	if (*name == '@')
		address.sun_path[0] = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || sendto(fd, "READY=1", strlen("READY=1"), 0, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + length) < 0)
		message("cannot tell systemd that recording has begun: %s", strerror(errno));
	if (fd >= 0)
		close(fd);
}
