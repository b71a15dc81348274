// SPDX-License-Identifier: GPL-2.0-or-later
#include "push/follow.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/message.h"
#include "jfr/chunk.h"
#include "push/place.h"
#include "push/stretch.h"
#include "report/formats/units.h"
#include "store/chunk_index.h"

#define LOOK_INTERVAL_NS (2 * NSEC_PER_SEC)
#define FIRST_DELAY_NS (NSEC_PER_SEC / 2)
#define LONGEST_DELAY_NS (60 * NSEC_PER_SEC)
#define LONGEST_RETRY_AFTER_NS (600 * NSEC_PER_SEC)
#define TRIES_ONCE 6
/* Pyroscope gives a failure of its own the same status as a profile that is too old. */
#define TRIES_REJECTED 3

struct follower {
	const struct follow_options *options;
	struct server *server;
	struct push_place place;
	struct error trouble; /* the last that was reported, until something works */
	uint64_t sent, given_up;
};

static void pause_for(uint64_t ns)
{
	struct timespec time = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };

	nanosleep(&time, NULL);
}

static void report_once(struct follower *follower, const struct error *trouble)
{
	if (strcmp(trouble->text, follower->trouble.text) != 0)
		message("%s; trying again", trouble->text);
	follower->trouble = *trouble;
}

/* Spread out, so that a fleet does not come back all at once. */
static uint64_t delay_after(unsigned int tries, const struct server_answer *answer)
{
	uint64_t ns = MIN(FIRST_DELAY_NS << MIN(tries - 1, 16u), LONGEST_DELAY_NS);

	return MAX(ns, MIN(answer->retry_after_ns, LONGEST_RETRY_AFTER_NS)) +
	       hash_u64(clock_ns(CLOCK_MONOTONIC)) % (ns / 2);
}

/* Returns 0 once the pending request is settled, for better or worse. */
static int deliver(struct follower *follower, struct error *error)
{
	const struct push_request *request = &follower->place.pending;
	struct server_answer answer;
	unsigned int rejections = 0;

	for (unsigned int tries = 1;; tries++) {
		server_send(follower->server, request, &answer);
		if (answer.verdict == SERVER_ACCEPTED)
			break;
		refuse(error, "cannot send the profile of %s: %s", as_date(request->from_ns).text,
		       answer.cause.text);
		if (answer.verdict == SERVER_REJECTED && ++rejections == TRIES_REJECTED) {
			message("%s; it is left out", error->text);
			follower->given_up++;
			return 0;
		}
		if (follower->options->once &&
		    (tries == TRIES_ONCE || answer.verdict == SERVER_MISCONFIGURED))
			return -EIO;
		report_once(follower, error);
		pause_for(delay_after(tries, &answer));
	}
	if (*follower->trouble.text)
		message("sending works again");
	*follower->trouble.text = '\0';
	follower->sent++;
	return 0;
}

static int settle_pending(struct follower *follower, struct error *error)
{
	struct push_place *place = &follower->place;
	int err = place_save(place, follower->options->path, error);

	if (err || !place->pending.body.size)
		return err;
	err = deliver(follower, error);
	if (err)
		return err;
	buffer_clear(&place->pending.body);
	return place_save(place, follower->options->path, error);
}

/* Its numbers start again if a repository is emptied. */
static bool was_renumbered(const struct push_cursor *cursor, const struct chunk_index *index)
{
	for (size_t i = 0; i < index->files.count; i++) {
		const struct chunk_file *file = &index->files.items[i];

		if (file->number >= cursor->number)
			return file->number == cursor->number &&
			       (int64_t)file->start_epoch_ns != cursor->start_ns;
	}
	return true;
}

/* The file that the cursor is in, or else the one after it; NULL if there is none yet. */
static const struct chunk_file *next_file(const struct push_cursor *cursor,
					  const struct chunk_index *index)
{
	uint64_t first = cursor->number + (cursor->view == PUSH_CURSOR_DONE);

	if (was_renumbered(cursor, index))
		first = 0;
	for (size_t i = 0; i < index->files.count; i++)
		if (index->files.items[i].number >= first)
			return &index->files.items[i];
	return NULL;
}

static void enter_file(struct push_cursor *cursor, const struct chunk_file *file)
{
	uint64_t missed_from = cursor->number + (cursor->view == PUSH_CURSOR_DONE);
	bool is_inside = cursor->view != PUSH_CURSOR_DONE;

	if (file->number == cursor->number && (int64_t)file->start_epoch_ns == cursor->start_ns)
		return;
	if (cursor->number && file->number > missed_from)
		message("%s, from %s to %s, had been trimmed from the repository before %s could be sent",
			as_counted(file->number - missed_from, "chunk").text,
			as_date(is_inside ? cursor->start_ns : cursor->end_ns).text,
			as_date(file->start_epoch_ns).text, is_inside ? "all of it" : "any of it");
	else if (!cursor->number && file->number > 1)
		message("what was recorded before %s had been trimmed from the repository already",
			as_date(file->start_epoch_ns).text);
	*cursor = (struct push_cursor){ .number = file->number,
					.start_ns = file->start_epoch_ns,
					.end_ns = file->end_epoch_ns };
}

/* Returns 1 if it got through @file, 0 if that is not finished or has gone, or -errno. */
static int send_file(struct follower *follower, struct chunk_file file, struct error *error)
{
	struct push_place *place = &follower->place;
	int fd = chunk_file_open(place->directory, file.number), err = 0;
	char name[CHUNK_NAME_SIZE];

	if (fd == -ENOENT)
		return 0;
	if (fd >= 0 && jfr_is_being_written(fd)) {
		close(fd);
		return 0;
	}
	chunk_file_name(file.number, name);
	if (fd < 0 && fd != -EINVAL && fd != -ELOOP)
		return refuse(error, "cannot open %s/%s: %s", follower->options->path, name,
			      strerror(-fd));
	/* Its last flush may have come since the index was read. */
	chunk_file_describe(&file, fd);
	enter_file(&place->cursor, &file);
	while (!err && place->cursor.view != PUSH_CURSOR_DONE) {
		err = stretch_next_request(name, fd, &place->cursor, &place->pending, error);
		if (err == -EINVAL) {
			message("%s; it is left out", error->text);
			follower->given_up++;
			place->cursor.view = PUSH_CURSOR_DONE;
			err = 0;
		}
		err = err ?: settle_pending(follower, error);
	}
	if (fd >= 0)
		close(fd);
	return err ?: 1;
}

static int send_finished(struct follower *follower, struct error *error)
{
	struct push_place *place = &follower->place;
	struct chunk_index index = { 0 };
	const struct chunk_file *file;
	int result = place->pending.body.size ? settle_pending(follower, error) : 0;

	if (result)
		return result;
	result = chunk_index_read(&index, place->directory);
	if (result)
		refuse(error, "cannot read %s: %s", follower->options->path, strerror(-result));
	else if (follower->options->once && !index.files.count)
		result = refuse(
			error,
			"%s holds no chunks; give the directory that 'jfrprof start' used as its --repository",
			follower->options->path);
	while (!result && (file = next_file(&place->cursor, &index))) {
		result = send_file(follower, *file, error);
		if (result != 1)
			break;
		result = 0;
	}
	chunk_index_free(&index);
	return result;
}

bool follow_repository(const struct follow_options *options, struct server *server)
{
	struct follower follower = { .options = options, .server = server };
	struct error error;
	int err;

	place_init(&follower.place, server_identity(server));
	for (;; pause_for(LOOK_INTERVAL_NS)) {
		err = place_attach(&follower.place, options->path, &error);
		/* The recorder may not have made its repository yet, or may be making it again. */
		if (err && err != -ENOENT)
			break;
		err = err ?: send_finished(&follower, &error);
		if (options->once)
			break;
		if (err)
			report_once(&follower, &error);
	}
	if (err)
		message("%s", error.text);
	if (!err || follower.sent)
		message("sent %s", as_counted(follower.sent, "profile").text);
	place_free(&follower.place);
	return !err && !follower.given_up;
}
