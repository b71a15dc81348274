// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIGNATURE "FLR"
#define GZIP_SIGNATURE "\x1f\x8b"

int input_check_signature(const struct input *input, struct error *error)
{
	char start[sizeof(SIGNATURE)] = { 0 };
	ssize_t size = pread(input->fd, start, sizeof(start), 0);

	if (size < 0)
		return refuse(error, "cannot read %s: %s", input->name, strerror(errno));
	if (size == sizeof(start) && !memcmp(start, SIGNATURE, sizeof(start)))
		return 0;
	if (!memcmp(start, GZIP_SIGNATURE, strlen(GZIP_SIGNATURE)))
		return refuse(
			error,
			"%s is not a JFR recording: it is compressed; try zcat FILE | jfrprof report -",
			input->name);
	return refuse(error, "%s is not a JFR recording%s", input->name,
		      size ? "" : ": it is empty");
}

/* Stops early at what is no recording, which may be as endless as /dev/zero. */
static int copy_stream(FILE *from, FILE *to)
{
	char block[BUFSIZ];
	size_t size = fread(block, 1, sizeof(block), from);
	bool is_recording =
		size >= sizeof(SIGNATURE) && !memcmp(block, SIGNATURE, sizeof(SIGNATURE));

	while (size && fwrite(block, 1, size, to) == size && is_recording)
		size = fread(block, 1, sizeof(block), from);
	return ferror(from) || ferror(to) || fflush(to) ? -errno : 0;
}

/* Replaces @input->fd by a seekable copy of all that it delivers. */
static int spool(struct input *input, struct error *error)
{
	FILE *from = fdopen(input->fd, "r");
	FILE *to = from ? tmpfile() : NULL;
	int err = to ? copy_stream(from, to) : -errno;

	if (from)
		fclose(from);
	else
		close(input->fd);
	if (!err) {
		input->size = ftello(to);
		input->fd = dup(fileno(to));
		err = input->fd < 0 ? -errno : 0;
	}
	if (to)
		fclose(to);
	if (err)
		return refuse(error,
			      "cannot copy %s to a temporary file: %s; save it and name the file",
			      input->name, strerror(-err));
	return 0;
}

int input_open(struct input *input, const char *path, struct error *error)
{
	bool is_stdin = !strcmp(path, "-");
	struct stat status = { 0 };

	*input = (struct input){ .name = is_stdin ? "standard input" : path };
	input->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0)
		return refuse(
			error, "cannot open %s: %s%s", input->name, strerror(errno),
			errno == EACCES ?
				"; recordings are private to their owner, so use sudo or chown" :
				"");
	fstat(input->fd, &status);
	input->size = status.st_size;
	if (S_ISREG(status.st_mode))
		return 0;
	if (!S_ISDIR(status.st_mode))
		return spool(input, error);
	close(input->fd);
	return refuse(
		error,
		"%s is a directory; if it is a repository, run 'jfrprof dump %s/ -o FILE' first",
		path, path);
}
