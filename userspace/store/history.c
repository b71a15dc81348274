// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/history.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/macros.h"

/* With less than this free, the disk counts as full, and its room as taken by others. */
#define MIN_FREE_BYTES ((uint64_t)64 << 10)
/* A flush can fail for lack of room while this much is free. */
#define MAX_FLUSH_BYTES ((uint64_t)2 << 20)
/* Blocks that are partly used, and a little that others write, may take this part of the room. */
#define SLACK_DIVISOR 16

uint64_t history_size(const struct history *history)
{
	uint64_t size = 0;

	for (size_t i = 0; i < history->index.files.count; i++)
		size += history->index.files.items[i].size;
	return size;
}

int history_remove_oldest(struct history *history)
{
	struct chunk_file *files = history->index.files.items;
	char name[CHUNK_NAME_SIZE];

	/* A directory that bears a chunk's name is not ours, and takes none of our size. */
	if (unlinkat(history->directory, chunk_file_name(files[0].number, name), 0) &&
	    errno != ENOENT && errno != EISDIR)
		return -errno;
	memmove(files, files + 1, --history->index.files.count * sizeof(*files));
	return 0;
}

int history_trim(struct history *history, const struct chunk_file *current, uint64_t headroom)
{
	uint64_t size = history_size(history) + current->size, span_ns = chunk_file_span(current);
	int err = 0;

	/* Each chunk has its own length, so a clock that was set does not age the others. */
	for (size_t i = 0; i < history->index.files.count; i++)
		span_ns += chunk_file_span(&history->index.files.items[i]);
	while (!err && history->index.files.count) {
		const struct chunk_file *oldest = history->index.files.items;
		uint64_t needed = size + (history->index.files.count > 1 ? headroom : 0);
		bool too_large = history->max_size && needed > history->max_size;
		bool too_old = history->max_age_ns &&
			       span_ns - chunk_file_span(oldest) >= history->max_age_ns;

		if (!too_large && !too_old)
			break;
		size -= oldest->size;
		span_ns -= chunk_file_span(oldest);
		err = history_remove_oldest(history);
	}
	return err;
}

struct disk_use {
	uint64_t own, free;
};

static struct disk_use look_at_disk(const struct history *history, const struct chunk_file *current)
{
	struct disk_use use = { 0 };
	struct statvfs disk;

	if (fstatvfs(history->directory, &disk) || !disk.f_frsize)
		return use;
	use.free = disk.f_bavail * disk.f_frsize;
	use.own = current->size;
	/* Files take whole pages at least. */
	for (size_t i = 0; i < history->index.files.count; i++)
		use.own += roundup(history->index.files.items[i].size, 4096);
	return use;
}

void history_note_room(struct history *history, const struct chunk_file *current)
{
	struct disk_use use = look_at_disk(history, current);

	if (use.free >= MIN_FREE_BYTES)
		history->room = MAX(history->room, use.own + use.free);
}

bool history_fills_disk(const struct history *history, const struct chunk_file *current)
{
	struct disk_use use = look_at_disk(history, current);

	return history->room && use.free <= MAX_FLUSH_BYTES &&
	       use.own + use.free >= history->room - history->room / SLACK_DIVISOR;
}
