// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "store/chunk_index.h"
#include "store/private_directory.h"

/* A chunk is the unit of trimming, so it is a small part of what is kept. */
#define CHUNKS_PER_AGE 10
#define CHUNKS_PER_SIZE 8
#define USUAL_CHUNK_NS (60 * NSEC_PER_SEC)
#define MAX_CHUNKS_PER_AGE 1000
/* Twice what a chunk's metadata and settings take. */
#define MIN_CHUNK_BYTES ((uint64_t)24 << 10)
/* Flushes are half a second apart, give or take: do not miss one by a hair. */
#define ROTATION_SLACK_NS (NSEC_PER_SEC / 4)

struct repository {
	struct repository_options options;
	uint64_t chunk_bytes_limit;
	int directory;		     /* locked; -1 while it is gone */
	struct chunk_index finished; /* all but the current file */
	uint64_t number;	     /* of the current file */
	int fd;
	bool misplaced;			     /* the current file is not in the directory */
	uint64_t bytes_at_trim, events_lost; /* the writer's totals at the last trim */
	int write_error;		     /* the one that has been reported */
	bool was_full;
};

#define warn(repository, ...)                                                            \
	do {                                                                             \
		struct error warning;                                                    \
                                                                                         \
		refuse(&warning, __VA_ARGS__);                                           \
		(repository)->options.warn((repository)->options.context, warning.text); \
	} while (0)

/* A directory that holds nothing else is taken to be meant for us, whatever mkdir made it. */
static void make_private_if_dedicated(const struct repository *repository)
{
	struct stat status;

	if (!repository->finished.has_other_files && !fstat(repository->directory, &status) &&
	    status.st_uid == geteuid() && !(status.st_mode & S_ISVTX))
		fchmod(repository->directory, 0700);
}

static int lock_and_index(struct repository *repository, struct error *cause)
{
	int err;

	if (flock(repository->directory, LOCK_EX | LOCK_NB))
		err = -errno;
	else
		err = chunk_index_read(&repository->finished, repository->directory);
	if (err) {
		refuse(cause, "%s",
		       err == -EWOULDBLOCK ? "another recorder is using it" : strerror(-err));
		return err;
	}
	make_private_if_dedicated(repository);
	return directory_check_private(repository->directory, cause);
}

static void close_directory(struct repository *repository)
{
	if (repository->directory >= 0)
		close(repository->directory);
	repository->directory = -1;
	chunk_index_free(&repository->finished);
}

static int open_directory(struct repository *repository, struct error *cause)
{
	const struct chunk_index *index = &repository->finished;
	int fd = directory_open(repository->options.path, true, cause), err;

	if (fd < 0)
		return fd;
	repository->directory = fd;
	err = lock_and_index(repository, cause);
	if (err)
		close_directory(repository);
	else if (index->files.count)
		repository->number =
			MAX(repository->number, index->files.items[index->files.count - 1].number);
	return err;
}

static int create_file(const struct repository *repository, uint64_t number)
{
	char name[CHUNK_NAME_SIZE];
	int fd = openat(repository->directory, chunk_file_name(number, name),
			O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	return fd;
}

static void remove_file(const struct repository *repository, uint64_t number)
{
	char name[CHUNK_NAME_SIZE];

	unlinkat(repository->directory, chunk_file_name(number, name), 0);
}

static void remove_oldest(struct repository *repository)
{
	struct chunk_file *files = repository->finished.files.items;

	remove_file(repository, files[0].number);
	memmove(files, files + 1, --repository->finished.files.count * sizeof(*files));
}

static uint64_t span_of(const struct chunk_file *file)
{
	return file->end_epoch_ns - file->start_epoch_ns;
}

/* The sum of the sizes and of the spans of all files. */
static struct chunk_file measure(const struct repository *repository)
{
	struct chunk_file total = { 0 };

	chunk_file_describe(&total, repository->fd);
	for (size_t i = 0; i < repository->finished.files.count; i++) {
		total.size += repository->finished.files.items[i].size;
		total.end_epoch_ns += span_of(&repository->finished.files.items[i]);
	}
	return total;
}

/* Leaves @headroom free for what comes before the next call, but not at the cost of all history. */
static void trim(struct repository *repository, uint64_t headroom)
{
	const struct repository_options *options = &repository->options;
	struct chunk_file total = measure(repository);

	while (repository->finished.files.count) {
		const struct chunk_file *oldest = repository->finished.files.items;
		uint64_t needed =
			total.size + (repository->finished.files.count > 1 ? headroom : 0);
		bool too_large = options->max_size && needed > options->max_size;
		bool too_old = options->max_age_ns &&
			       span_of(&total) - span_of(oldest) >= options->max_age_ns;

		if (!too_large && !too_old)
			break;
		total.size -= oldest->size;
		total.end_epoch_ns -= span_of(oldest);
		remove_oldest(repository);
	}
}

static void trim_for_growth(struct repository *repository, const struct jfr_writer *writer)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	trim(repository, repository->chunk_bytes_limit + (stats.bytes - repository->bytes_at_trim));
	repository->bytes_at_trim = stats.bytes;
	repository->events_lost = stats.events_lost;
}

static bool is_disk_full(int err)
{
	return err == -ENOSPC || err == -EDQUOT;
}

/* Smaller chunks from now on, so that the next time the disk is full costs less history. */
static void note_full_disk(struct repository *repository)
{
	if (repository->was_full)
		return;
	repository->was_full = true;
	repository->chunk_bytes_limit =
		MIN(repository->chunk_bytes_limit,
		    MAX(measure(repository).size / CHUNKS_PER_SIZE, MIN_CHUNK_BYTES));
	warn(repository,
	     "the disk of %s is full, so the oldest chunks make way for new ones; free some space or lower --max-size",
	     repository->options.path);
}

static int flush_making_room(struct repository *repository, struct jfr_writer *writer, uint64_t now)
{
	int err = jfr_writer_flush(writer, now);

	if (is_disk_full(err))
		note_full_disk(repository);
	while (is_disk_full(err) && repository->finished.files.count) {
		remove_oldest(repository);
		err = jfr_writer_flush(writer, now);
	}
	return err;
}

/* What is in a misplaced file is put back as a finished one, if the directory is there again. */
static void retire_current_file(struct repository *repository)
{
	struct chunk_file file = { .number = repository->number }, *slot;
	int copy = repository->misplaced ? create_file(repository, file.number) : -1;

	for (off_t offset = 0; copy >= 0 && sendfile(copy, repository->fd, &offset, INT_MAX) > 0;)
		continue;
	chunk_file_describe(&file, repository->fd);
	slot = repository->directory < 0 ? NULL :
					   array_push(&repository->finished.files, MEM_OUTPUT);
	if (slot)
		*slot = file;
	if (copy >= 0)
		close(copy);
	close(repository->fd);
}

/* With no directory, one chunk at a time is kept in memory until there is one again. */
static int rotate(struct repository *repository, struct jfr_writer *writer, uint64_t now)
{
	int fd = repository->directory < 0 ? memfd_create("jfrprof-chunk", MFD_CLOEXEC) :
					     create_file(repository, repository->number + 1);

	if (fd < 0)
		return 0; /* the current chunk grows until the next try */
	jfr_writer_rotate(writer, fd, now);
	retire_current_file(repository);
	repository->fd = fd;
	repository->number++;
	repository->misplaced = repository->directory < 0;
	trim_for_growth(repository, writer);
	return flush_making_room(repository, writer, now);
}

static bool is_in_place(const struct repository *repository)
{
	char name[CHUNK_NAME_SIZE], path[PATH_MAX + CHUNK_NAME_SIZE];
	struct stat named, open_file;

	snprintf(path, sizeof(path), "%s/%s", repository->options.path,
		 chunk_file_name(repository->number, name));
	if (stat(path, &named))
		return errno != ENOENT && errno != ENOTDIR;
	return !fstat(repository->fd, &open_file) && named.st_dev == open_file.st_dev &&
	       named.st_ino == open_file.st_ino;
}

static void restore_directory(struct repository *repository)
{
	const char *path = repository->options.path;
	bool is_news = !repository->misplaced;
	struct error cause;

	repository->misplaced = true;
	close_directory(repository);
	if (!open_directory(repository, &cause)) {
		repository->number++;
		warn(repository,
		     "the repository %s was removed, and its older chunks with it; it has been made again",
		     path);
	} else if (is_news) {
		warn(repository,
		     "the repository %s was removed and cannot be made again: %s; until it can, only the newest chunk is kept, in memory",
		     path, cause.text);
	}
}

static bool is_chunk_done(const struct repository *repository, const struct jfr_writer *writer,
			  uint64_t now)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	return stats.chunk_bytes >= repository->chunk_bytes_limit ||
	       jfr_writer_chunk_full(writer) ||
	       now + ROTATION_SLACK_NS >= stats.chunk_start + repository->options.chunk_duration_ns;
}

/*
 * While writes fail, rotating gives up the writer's backlog. That pays only if it lets a large
 * chunk be freed, or if the backlog has overflowed and holds old events rather than new ones.
 */
static bool should_give_up_backlog(const struct repository *repository,
				   const struct jfr_writer *writer)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	return stats.chunk_bytes >= 2 * MIN_CHUNK_BYTES ||
	       stats.events_lost > repository->events_lost;
}

static void report_write_error(struct repository *repository, int err)
{
	if (err == repository->write_error)
		return;
	repository->write_error = err;
	if (err)
		warn(repository,
		     "cannot write to %s: %s; recording goes on, and what is dropped is counted",
		     repository->options.path, strerror(-err));
	else
		warn(repository, "writing to %s works again", repository->options.path);
}

int repository_flush(struct repository *repository, struct jfr_writer *writer, uint64_t now,
		     bool last)
{
	bool is_due = false;
	int err;

	if (repository->directory < 0 || (!repository->misplaced && !is_in_place(repository)))
		restore_directory(repository);
	err = flush_making_room(repository, writer, now);
	if (repository->misplaced && repository->directory >= 0)
		is_due = true;
	else if (!last)
		is_due = err ? should_give_up_backlog(repository, writer) :
			       is_chunk_done(repository, writer, now);
	if (is_due)
		err = rotate(repository, writer, now);
	trim_for_growth(repository, writer);
	report_write_error(repository, err);
	return err ?: repository->misplaced ? -ENOENT : 0;
}

void repository_keep_limit(struct repository *repository, struct jfr_writer *writer, uint64_t now)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	if (stats.bytes - repository->bytes_at_trim >= repository->chunk_bytes_limit / 2)
		repository_flush(repository, writer, now, false);
}

int repository_directory(const struct repository *repository)
{
	int fd = openat(repository->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return repository->directory < 0 ? -ENOENT : -errno;
	return fd;
}

static void derive_limits(struct repository *repository)
{
	struct repository_options *options = &repository->options;
	uint64_t age = options->max_age_ns ?: CHUNKS_PER_AGE * USUAL_CHUNK_NS;

	if (!options->chunk_duration_ns)
		options->chunk_duration_ns = MIN(MAX(age / CHUNKS_PER_AGE, NSEC_PER_SEC),
						 MAX(age / MAX_CHUNKS_PER_AGE, USUAL_CHUNK_NS));
	repository->chunk_bytes_limit =
		MAX((options->max_size ?: JFR_FOREVER) / CHUNKS_PER_SIZE, MIN_CHUNK_BYTES);
}

static int open_first_file(struct repository *repository, struct error *cause)
{
	int err = open_directory(repository, cause);

	if (err)
		return err;
	repository->fd = create_file(repository, ++repository->number);
	if (repository->fd >= 0)
		return 0;
	refuse(cause, "%s", strerror(-repository->fd));
	return repository->fd;
}

int repository_open(struct repository **result, const struct repository_options *options,
		    struct repository_start *start, struct error *error)
{
	struct repository *repository = mem_alloc(MEM_OUTPUT, sizeof(*repository));
	struct error cause = { "out of memory" };
	const struct chunk_file *newest;
	int err = -ENOMEM;

	if (repository) {
		*repository = (struct repository){ .options = *options, .directory = -1, .fd = -1 };
		derive_limits(repository);
		err = open_first_file(repository, &cause);
	}
	if (err) {
		refuse(error,
		       "cannot use %s as the repository: %s; choose another with --repository",
		       options->path, cause.text);
		repository_close(repository);
		return err;
	}
	newest = chunk_index_newest(&repository->finished);
	*start = (struct repository_start){
		.fd = repository->fd,
		.origin_epoch_ns = newest ? newest->origin_epoch_ns : 0,
		.previous_end_epoch_ns = newest ? newest->end_epoch_ns : 0,
	};
	*result = repository;
	return 0;
}

void repository_close(struct repository *repository)
{
	if (!repository)
		return;
	if (repository->fd >= 0) {
		if (lseek(repository->fd, 0, SEEK_END) == 0)
			remove_file(repository, repository->number);
		fdatasync(repository->fd);
		close(repository->fd);
	}
	close_directory(repository);
	mem_free(MEM_OUTPUT, repository);
}
