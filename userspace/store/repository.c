// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "store/repository_files.h"

/* A chunk is the unit of trimming, so it is a small part of what is kept. */
#define CHUNKS_PER_AGE 10
#define CHUNKS_PER_SIZE 8
#define USUAL_CHUNK_NS (60 * NSEC_PER_SEC)
#define MAX_CHUNKS_PER_AGE 1000
/* Twice what a chunk's metadata and settings take. */
#define MIN_CHUNK_BYTES ((uint64_t)24 << 10)
/* Flushes are half a second apart, give or take: do not miss one by a hair. */
#define ROTATION_SLACK_NS (NSEC_PER_SEC / 4)

/* Says once when @action begins to fail, and once when it works again. */
static void report_directory_error(struct repository *repository, int *reported, int err,
				   const char *action)
{
	if (err && err != *reported)
		warn(repository,
		     "cannot %s in %s: %s; the current chunk grows up to --max-size, and what is dropped after that is counted",
		     action, repository->options.path, strerror(-err));
	else if (!err && *reported)
		warn(repository, "can %s in %s again", action, repository->options.path);
	*reported = err;
}

static void report_creation(struct repository *repository, int err)
{
	report_directory_error(repository, &repository->create_error, err, "create a chunk");
}

static uint64_t chunk_bytes_limit(const struct repository *repository)
{
	const struct history *history = &repository->history;

	return MAX(MIN(history->max_size ?: JFR_FOREVER, history->room ?: JFR_FOREVER) /
			   CHUNKS_PER_SIZE,
		   MIN_CHUNK_BYTES);
}

/* Where files cannot be made or removed, only the writer can keep the size. */
static uint64_t current_file_limit(const struct repository *repository)
{
	uint64_t max_size = repository->history.max_size, others;

	if (!max_size || (!repository->create_error && !repository->remove_error))
		return 0;
	others = history_size(&repository->history);
	return others < max_size ? max_size - others : 1;
}

static void trim_for_growth(struct repository *repository, struct jfr_writer *writer)
{
	struct chunk_file current = repository_current_file(repository);
	uint64_t earlier_bytes = repository->at_trim.bytes;
	int err;

	jfr_writer_stats(writer, &repository->at_trim);
	err = history_trim(&repository->history, &current,
			   chunk_bytes_limit(repository) +
				   (repository->at_trim.bytes - earlier_bytes));
	report_directory_error(repository, &repository->remove_error, err, "remove an old chunk");
	jfr_writer_limit_file(writer, current_file_limit(repository));
}

/* History makes way only on a disk that it has filled itself: others would take all that it freed. */
static bool make_room(struct repository *repository)
{
	struct chunk_file current = repository_current_file(repository);

	if (!repository->history.index.files.count ||
	    !history_fills_disk(&repository->history, &current))
		return false;
	if (!repository->has_filled_disk)
		warn(repository,
		     "%s has filled its disk, so the oldest chunks make way for new ones; lower --max-size",
		     repository->options.path);
	repository->has_filled_disk = true;
	return !history_remove_oldest(&repository->history);
}

static void name_current_file(struct repository *repository)
{
	int err;

	if (!repository->is_draft || repository->misplaced ||
	    !repository_current_file(repository).used)
		return;
	err = repository_name_draft(repository, repository->number);
	repository->is_draft = err;
	report_creation(repository, err);
}

static int flush_making_room(struct repository *repository, struct jfr_writer *writer, uint64_t now)
{
	int err = jfr_writer_flush(writer, now);
	bool made_room = false;

	while (err == -ENOSPC && make_room(repository)) {
		made_room = true;
		err = jfr_writer_flush(writer, now);
	}
	name_current_file(repository);
	if (made_room && !err) {
		struct jfr_writer_stats stats;

		/* That is how such a disk is trimmed, and no news. */
		jfr_writer_stats(writer, &stats);
		repository->at_report.failed_flushes = stats.failed_flushes;
	}
	return err;
}

/* A file that cannot be cut is valid as it is. */
static void cut_blank_end(struct chunk_index *index, const struct chunk_file *file, int fd)
{
	struct chunk_file *newest =
		index->files.count ? &index->files.items[index->files.count - 1] : NULL;

	if (!ftruncate(fd, (off_t)file->used) && newest && newest->number == file->number)
		newest->size = file->used;
}

static int move_to_file(struct repository *repository, struct jfr_writer *writer, int fd,
			uint64_t now)
{
	int old_fd = repository->fd, err;
	struct chunk_file old, current;

	jfr_writer_rotate(writer, fd, now);
	old = repository_retire_current_file(repository);
	repository->fd = fd;
	repository->number++;
	repository->is_draft = true;
	repository->misplaced = repository->history.directory < 0;
	current = repository_current_file(repository);
	history_note_room(&repository->history, &current);
	trim_for_growth(repository, writer);
	err = flush_making_room(repository, writer, now);
	/* Until the recording goes on in the new file, the old one's blank end says that it broke off. */
	if (!repository->is_draft)
		cut_blank_end(&repository->history.index, &old, old_fd);
	syncer_add(repository->syncer, old_fd);
	close(old_fd);
	return err;
}

/* @err is that of the flush before. Returns the same for the chunk that is current afterwards. */
static int rotate(struct repository *repository, struct jfr_writer *writer, uint64_t now, int err)
{
	int fd;

	if (repository->is_draft && !repository->misplaced) {
		jfr_writer_rotate(writer, repository->fd, now);
		return flush_making_room(repository, writer, now);
	}
	fd = repository_create_next_file(repository);
	report_creation(repository, MIN(fd, 0));
	return fd < 0 ? err : move_to_file(repository, writer, fd, now);
}

static bool is_chunk_done(const struct repository *repository, const struct jfr_writer *writer,
			  uint64_t now)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	return stats.chunk_bytes >= chunk_bytes_limit(repository) ||
	       jfr_writer_wants_new_chunk(writer) ||
	       now + ROTATION_SLACK_NS >= stats.chunk_start + repository->options.chunk_duration_ns;
}

/*
 * While writes fail, rotating gives up the writer's backlog. That pays if the backlog has
 * overflowed and holds old events rather than new ones, or if the fault may be a large file's own.
 */
static bool should_give_up_backlog(const struct repository *repository,
				   const struct jfr_writer *writer, int err)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	return stats.events_lost > repository->at_trim.events_lost ||
	       (err != -ENOSPC && err != -EDQUOT && stats.chunk_bytes >= 2 * MIN_CHUNK_BYTES);
}

/* The writer also flushes by itself, so trouble can begin and end between two of our flushes. */
static void report_writes(struct repository *repository, const struct jfr_writer *writer, int err)
{
	struct jfr_writer_stats stats, *before = &repository->at_report;
	int trouble = err ?: repository->write_error;

	jfr_writer_stats(writer, &stats);
	if (!trouble && (stats.failed_flushes > before->failed_flushes ||
			 stats.events_lost > before->events_lost))
		trouble = stats.last_failure;
	if (trouble != repository->write_error)
		warn(repository,
		     "cannot write to %s: %s; its history is kept, and what is dropped until writing works is counted",
		     repository->options.path, strerror(-trouble));
	repository->write_error = err;
	if (err)
		return;
	if (trouble)
		warn(repository,
		     "writing to %s works again; failed writes: %" PRIu64
		     ", events dropped: %" PRIu64,
		     repository->options.path, stats.failed_flushes - before->failed_flushes,
		     stats.events_lost - before->events_lost);
	*before = stats;
}

static void sync_if_due(struct repository *repository, bool last)
{
	const char *news = syncer_news(repository->syncer);

	if (last || syncer_is_due(repository->syncer))
		repository_sync(repository);
	if (news)
		warn(repository, "cannot sync %s: %s; a power loss may cost more than five seconds",
		     repository->options.path, news);
}

int repository_flush(struct repository *repository, struct jfr_writer *writer, uint64_t now,
		     bool last)
{
	bool is_due = false;
	int err;

	if (repository->history.directory < 0 ||
	    (!repository->misplaced && !repository_is_in_place(repository)))
		repository_restore_directory(repository);
	err = flush_making_room(repository, writer, now);
	if (repository->misplaced && repository->history.directory >= 0)
		is_due = true;
	else if (!last && (err || !repository->is_draft || repository->misplaced))
		is_due = err ? should_give_up_backlog(repository, writer, err) :
			       is_chunk_done(repository, writer, now);
	if (is_due)
		err = rotate(repository, writer, now, err);
	if (last) {
		err = jfr_writer_finish(writer, now);
		name_current_file(repository);
	}
	trim_for_growth(repository, writer);
	report_writes(repository, writer, err);
	sync_if_due(repository, last);
	if (err || repository->misplaced)
		return err ?: -ENOENT;
	return repository->is_draft ? repository->create_error : 0;
}

void repository_keep_limit(struct repository *repository, struct jfr_writer *writer, uint64_t now)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(writer, &stats);
	if (stats.bytes - repository->at_trim.bytes >= chunk_bytes_limit(repository) / 2 ||
	    stats.failed_flushes > repository->at_trim.failed_flushes)
		repository_flush(repository, writer, now, false);
}

int repository_directory(const struct repository *repository)
{
	int fd = openat(repository->history.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return repository->history.directory < 0 ? -ENOENT : -errno;
	return fd;
}

static void derive_limits(struct repository *repository)
{
	struct repository_options *options = &repository->options;
	uint64_t age = options->max_age_ns ?: CHUNKS_PER_AGE * USUAL_CHUNK_NS;

	if (!options->chunk_duration_ns)
		options->chunk_duration_ns = MIN(MAX(age / CHUNKS_PER_AGE, NSEC_PER_SEC),
						 MAX(age / MAX_CHUNKS_PER_AGE, USUAL_CHUNK_NS));
	repository->history.max_age_ns = options->max_age_ns;
	repository->history.max_size = options->max_size;
}

static int open_first_file(struct repository *repository, struct error *cause)
{
	int err = repository_open_directory(repository, cause);

	if (err)
		return err;
	history_note_room(&repository->history, &(struct chunk_file){ 0 });
	repository->fd = repository_create_draft(repository, ++repository->number);
	repository->is_draft = true;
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
		*repository = (struct repository){ .options = *options,
						   .history.directory = -1,
						   .syncer = syncer_create(),
						   .fd = -1 };
		derive_limits(repository);
		if (repository->syncer)
			err = open_first_file(repository, &cause);
	}
	if (err) {
		refuse(error,
		       "cannot use %s as the repository: %s; choose another with --repository",
		       options->path, cause.text);
		repository_close(repository);
		return err;
	}
	newest = chunk_index_newest(&repository->history.index);
	*start = (struct repository_start){
		.fd = repository->fd,
		.origin_epoch_ns = newest ? newest->origin_epoch_ns : 0,
	};
	*result = repository;
	return 0;
}

void repository_close(struct repository *repository)
{
	const char *news;

	if (!repository)
		return;
	if (repository->fd >= 0) {
		if (repository->is_draft)
			repository_remove_draft(repository, repository->number);
		close(repository->fd);
	}
	news = syncer_destroy(repository->syncer);
	if (news)
		message("cannot sync %s: %s; a power loss may cost its end",
			repository->options.path, news);
	repository_close_directory(repository);
	mem_free(MEM_OUTPUT, repository);
}
