// SPDX-License-Identifier: GPL-2.0-or-later
#include "push/place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/whole_file.h"
#include "store/private_directory.h"

/* Three lines of text, and then the request's body. */
#define HEAD(d, u) "jfrprof push 1\n%" u " %" d " %" d " %" d " %u %" d " %" d " %zu"
#define MAX_BODY_BYTES ((size_t)256 << 20)

void place_init(struct push_place *place, const char *server_identity)
{
	*place = (struct push_place){ .pending.body = BUFFER_INIT(MEM_REPORT),
				      .directory = -1,
				      .lock = -1 };
	snprintf(place->name, sizeof(place->name), "push-%08lx",
		 crc32_z(0, (const uint8_t *)server_identity, strlen(server_identity)));
}

static void detach(struct push_place *place)
{
	if (place->directory >= 0)
		close(place->directory);
	if (place->lock >= 0)
		close(place->lock);
	place->directory = place->lock = -1;
}

void place_free(struct push_place *place)
{
	detach(place);
	buffer_free(&place->pending.body);
}

static bool parse(struct push_place *place, FILE *file)
{
	struct push_request *pending = &place->pending;
	struct push_cursor *cursor = &place->cursor;
	size_t size;

	buffer_clear(&pending->body);
	if (fscanf(file, HEAD(SCNd64, SCNu64), &cursor->number, &cursor->start_ns, &cursor->end_ns,
		   &cursor->from_ns, &cursor->view, &pending->from_ns, &pending->until_ns,
		   &size) != 8 ||
	    getc(file) != '\n' || !fgets(pending->series, sizeof(pending->series), file) ||
	    size > MAX_BODY_BYTES || !buffer_reserve(&pending->body, size + 1))
		return false;
	pending->series[strcspn(pending->series, "\n")] = '\0';
	pending->body.size = fread(pending->body.data, 1, size + 1, file);
	return pending->body.size == size;
}

/* A repository that was made again has no place saved, and the one in memory still holds. */
static int load(struct push_place *place, const char *path, struct error *error)
{
	int fd = openat(place->directory, place->name,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	bool is_whole;

	if (!file)
		return errno == ENOENT ? 0 :
					 refuse(error, "cannot read %s/%s: %s", path, place->name,
						strerror(errno));
	is_whole = parse(place, file);
	fclose(file);
	if (is_whole)
		return 0;
	return refuse(error, "%s/%s is damaged; remove it to send the whole repository again", path,
		      place->name);
}

static int lock(struct push_place *place, const char *path, struct error *error)
{
	char name[sizeof(place->name) + sizeof(".lock")];

	snprintf(name, sizeof(name), "%s.lock", place->name);
	place->lock =
		openat(place->directory, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (place->lock >= 0 && !flock(place->lock, LOCK_EX | LOCK_NB))
		return 0;
	if (errno == EWOULDBLOCK)
		return refuse(error, "another push is sending %s to this server already", path);
	return refuse(error, "cannot keep the place in %s: %s; run push as the repository's owner",
		      path, strerror(errno));
}

static bool is_same_file(int first, int second)
{
	struct stat one, other;

	return !fstat(first, &one) && !fstat(second, &other) && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

int place_attach(struct push_place *place, const char *path, struct error *error)
{
	struct error cause;
	int fd = directory_open(path, false, &cause), err;

	if (fd < 0) {
		refuse(error, "cannot open the repository %s: %s%s", path, cause.text,
		       fd == -EACCES ? "; run push as its owner" : "");
		return fd;
	}
	if (is_same_file(fd, place->directory)) {
		close(fd);
		return 0;
	}
	detach(place);
	place->directory = fd;
	err = lock(place, path, error) ?: load(place, path, error);
	if (err)
		detach(place);
	return err;
}

static int write_place(const struct push_place *place, int fd)
{
	const struct push_request *pending = &place->pending;
	const struct push_cursor *cursor = &place->cursor;
	FILE *file = fdopen(dup(fd), "w");
	bool failed;

	if (!file)
		return -errno;
	fprintf(file, HEAD(PRId64, PRIu64) "\n%s\n", cursor->number, cursor->start_ns,
		cursor->end_ns, cursor->from_ns, cursor->view, pending->from_ns, pending->until_ns,
		pending->body.size, pending->series);
	if (pending->body.size)
		fwrite(pending->body.data, 1, pending->body.size, file);
	failed = ferror(file);
	return fclose(file) || failed ? -errno : 0;
}

int place_save(const struct push_place *place, const char *path, struct error *error)
{
	char inside[PATH_MAX];
	struct whole_file file;
	int err;

	snprintf(inside, sizeof(inside), "/proc/self/fd/%d/%s", place->directory, place->name);
	err = whole_file_create(&file, inside, 0600);
	if (!err) {
		err = write_place(place, file.fd);
		if (err)
			whole_file_discard(&file);
		else
			err = whole_file_commit(&file);
	}
	if (err)
		refuse(error, "cannot keep the place in %s: %s", path, strerror(-err));
	return err;
}
