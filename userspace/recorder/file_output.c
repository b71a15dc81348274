// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/file_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "base/syncer.h"
#include "recorder/feature.h"

#define RECORDING_MODE 0600

/* A device such as /dev/null keeps its mode, and has no size. */
static int empty_file(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return 0;
	/* This fails for another user's file, whose mode is that user's choice. */
	fchmod(fd, RECORDING_MODE);
	return ftruncate(fd, 0) ? -errno : 0;
}

static int write_out(struct file_output *file, struct recorder *recorder, bool last)
{
	struct jfr_writer *writer = recorder_writer(recorder);
	uint64_t now = recorder_now(recorder);
	int err = file->begun ? 0 : empty_file(file->output.fd);

	if (err)
		return err;
	file->begun = true;
	if (last)
		return jfr_writer_finish(writer, now);
	err = jfr_writer_flush(writer, now);
	if (err || !jfr_writer_wants_new_chunk(writer))
		return err;
	return jfr_writer_rotate(writer, file->output.fd, now);
}

/* The writer also flushes by itself, so trouble can begin and end between two of our flushes. */
static void report_writes(struct file_output *file, struct recorder *recorder, int err, bool last)
{
	const char *path = file->output.destination;
	struct jfr_writer_stats stats;

	jfr_writer_stats(recorder_writer(recorder), &stats);
	if (err && last) {
		recorder_warn(recorder,
			      "cannot write '%s': %s; the end of the recording is missing", path,
			      strerror(-err));
	} else if (err && !file->failing) {
		recorder_warn(recorder,
			      "cannot write '%s': %s; free some space, and recording will carry on",
			      path, strerror(-err));
	} else if (!err && stats.failed_flushes > file->failures_reported) {
		recorder_warn(recorder, "writing '%s' works again; failed writes: %" PRIu64 " (%s)",
			      path, stats.failed_flushes - file->failures_reported,
			      strerror(-stats.last_failure));
		file->failures_reported = stats.failed_flushes;
	}
	file->failing = err;
}

/* A new file outlasts a power loss only once its directory does. */
static void sync_directory(struct file_output *file)
{
	char path[PATH_MAX];
	int directory;

	snprintf(path, sizeof(path), "%s", file->output.destination);
	directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return;
	syncer_add(file->syncer, directory);
	close(directory);
}

static void sync_if_due(struct file_output *file, struct recorder *recorder, bool last)
{
	const char *news = syncer_news(file->syncer);

	if (news)
		recorder_warn(recorder,
			      "cannot sync '%s': %s; a power loss may cost more than five seconds",
			      file->output.destination, news);
	if (!last && !syncer_is_due(file->syncer))
		return;
	syncer_add(file->syncer, file->output.fd);
	if (file->created && !file->was_synced)
		sync_directory(file);
	file->was_synced = true;
}

static int flush(struct recorder_output *output, struct recorder *recorder, bool last)
{
	struct file_output *file = container_of(output, struct file_output, output);
	int err = write_out(file, recorder, last);

	report_writes(file, recorder, err, last);
	sync_if_due(file, recorder, last);
	return err;
}

static bool read_id(const char *variable, uint64_t *id)
{
	const char *text = getenv(variable);
	struct error ignored;

	return text && !jfr_parse_count(text, 0, (uid_t)-2, id, &ignored);
}

bool give_to_sudo_user(int fd)
{
	uint64_t uid, gid;

	return !getuid() && read_id("SUDO_UID", &uid) && read_id("SUDO_GID", &gid) &&
	       !fchown(fd, uid, gid);
}

/* Returns NULL, or why the file will not do. */
static const char *find_fault(const struct file_output *file)
{
	int fd = file->output.fd;
	struct statvfs file_system;
	struct stat status;

	if (fstat(fd, &status) || lseek(fd, 0, SEEK_CUR) < 0)
		return "a recording is updated in place, so it cannot go to a pipe or a terminal";
	if (!S_ISREG(status.st_mode))
		return NULL;
	if (!status.st_size && !fstatvfs(fd, &file_system) && file_system.f_blocks &&
	    !file_system.f_bfree)
		return strerror(ENOSPC);
	return NULL;
}

int file_output_open(struct file_output *file, const char *path, struct error *error)
{
	/* O_NONBLOCK, so that a FIFO is refused instead of waited on. */
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	int fd = open(path, flags | O_EXCL, RECORDING_MODE);
	const char *fault;

	*file = (struct file_output){
		.output = { .destination = path,
			    .flush_interval_ns = NSEC_PER_SEC,
			    .flush = flush },
		.created = fd >= 0,
	};
	if (fd < 0 && errno == EEXIST)
		fd = open(path, flags, RECORDING_MODE);
	file->output.fd = fd;
	fault = fd < 0 ? strerror(errno) : find_fault(file);
	if (!fault && !(file->syncer = syncer_create()))
		fault = strerror(ENOMEM);
	if (fault) {
		refuse(error, "cannot write '%s': %s; name another file with -o", path, fault);
		file_output_close(file);
		return -EINVAL;
	}
	if (file->created)
		give_to_sudo_user(fd);
	return 0;
}

void file_output_close(struct file_output *file)
{
	const char *news = syncer_destroy(file->syncer);

	if (news)
		message("cannot sync '%s': %s; a power loss may cost its end",
			file->output.destination, news);
	file->syncer = NULL;
	if (file->created && !file->begun)
		unlink(file->output.destination);
	if (file->output.fd >= 0)
		close(file->output.fd);
	file->output.fd = -1;
	file->created = false;
}
