// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"

#define SIGNATURE "FLR"
/* Recordings shrink to about a fifth. */
#define MAX_UNPACKED_RATIO 100
#define UNPACKED_BYTES_FREE ((uint64_t)64 << 20)

static bool has_signature(int fd)
{
	char start[sizeof(SIGNATURE)];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       !memcmp(start, SIGNATURE, sizeof(start));
}

int input_check_signature(const struct input *input, struct error *error)
{
	if (has_signature(input->fd))
		return 0;
	return refuse(error, "%s is not a JFR recording%s", input->name,
		      input->size ? "" : ": it is empty");
}

static int refuse_copy(const struct input *input, struct error *error)
{
	return refuse(error,
		      "cannot copy %s to a temporary file: %s; save it unpacked, and name the file",
		      input->name, strerror(errno));
}

/*
 * Stops early at what is no recording, which may be as endless as /dev/zero. A gzipped file that is
 * cut short gives what it has, like any other.
 */
static int copy_stream(struct input *input, gzFile from, FILE *to, struct error *error)
{
	char block[BUFSIZ];
	int size = gzread(from, block, sizeof(block)), cause;
	bool is_recording =
		size >= (int)sizeof(SIGNATURE) && !memcmp(block, SIGNATURE, sizeof(SIGNATURE));
	uint64_t most = UNPACKED_BYTES_FREE + input->size * MAX_UNPACKED_RATIO;
	bool is_limited = input->size > 0; /* a pipe has no size */

	for (input->size = 0; size > 0;
	     size = is_recording ? gzread(from, block, sizeof(block)) : 0) {
		if (fwrite(block, size, 1, to) != 1)
			return refuse_copy(input, error);
		input->size += size;
		if (is_limited && input->size > most)
			return refuse(error,
				      "%s unpacks to over %d times its size, as no recording does",
				      input->name, MAX_UNPACKED_RATIO);
	}
	if (size < 0)
		return refuse(error, "cannot read %s:%s", input->name,
			      strchr(gzerror(from, &cause), ' ') ?: " out of memory");
	return fflush(to) ? refuse_copy(input, error) : 0;
}

/* Replaces @input->fd by a seekable, unpacked copy of all that it delivers. */
static int spool(struct input *input, struct error *error)
{
	gzFile from = gzdopen(input->fd, "r");
	FILE *to = from ? tmpfile() : NULL;
	int err = to ? copy_stream(input, from, to, error) : refuse_copy(input, error);

	if (from)
		gzclose(from);
	else
		close(input->fd);
	input->fd = to && !err ? dup(fileno(to)) : -1;
	if (!err && input->fd < 0)
		err = refuse_copy(input, error);
	if (to)
		fclose(to);
	return err;
}

static bool is_gzipped(int fd)
{
	uint8_t start[2];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) && start[0] == 0x1f &&
	       start[1] == 0x8b;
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
	input->can_reopen = S_ISREG(status.st_mode) && !is_stdin;
	if (S_ISREG(status.st_mode) && !is_gzipped(input->fd))
		return 0;
	if (!S_ISDIR(status.st_mode))
		return spool(input, error);
	close(input->fd);
	return refuse(error, "cannot read %s: %s", input->name, strerror(EISDIR));
}

void input_park(struct input *input)
{
	if (!input->can_reopen)
		return;
	close(input->fd);
	input->fd = -1;
}

int input_borrow(const struct input *input, struct input *copy, struct error *error)
{
	int err = 0;

	*copy = *input;
	if (input->fd < 0)
		err = input_open(copy, input->name, error);
	copy->is_chunk_file = input->is_chunk_file;
	copy->continues = input->continues;
	/* What has been added since it was first opened is left out, as it is for any input. */
	copy->size = MIN(copy->size, input->size);
	return err;
}

void input_give_back(const struct input *input, const struct input *copy)
{
	if (input->fd < 0)
		close(copy->fd);
}
