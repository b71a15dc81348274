// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/dump.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "jfr/write/chunk_copy.h"
#include "store/chunk_index.h"

/*
 * Counts back through recorded time, as the repository's age does, so that neither a clock that
 * was set nor a recorder that was down takes anything from the dump.
 */
static size_t first_wanted(const struct dump_request *request, const struct chunk_index *index,
			   uint64_t *from_epoch_ns)
{
	uint64_t size = 0, span_ns = 0, last_ns = request->last_ns ?: UINT64_MAX;
	size_t first = index->files.count;

	while (first && span_ns < last_ns) {
		const struct chunk_file *file = &index->files.items[first - 1];

		if (request->max_size && size && size + file->size > request->max_size)
			break;
		size += file->size;
		span_ns += chunk_file_span(file);
		if (span_ns > last_ns)
			*from_epoch_ns = file->start_epoch_ns + (span_ns - last_ns);
		first--;
	}
	return first;
}

static int copy_open_file(int fd, struct jfr_copy *copy, struct dump_result *result)
{
	/* Asked first: a file that is not being written now will not change while it is read. */
	bool is_growing = jfr_is_being_written(fd);
	off_t size = lseek(fd, 0, SEEK_END), intact;
	int err = jfr_copy_chunks(copy, fd, &intact);

	copy->after_gap |= !intact;
	result->breaks_off =
		!err && !is_growing && !copy->ended_outside && (!intact || intact < size);
	if (!result->breaks_off)
		return err;
	result->damaged_files += size && !copy->ended_open;
	return jfr_copy_mark_unfinished(copy);
}

static int copy_file(const struct dump_request *request, const struct chunk_file *file,
		     struct jfr_copy *copy, struct dump_result *result)
{
	int fd = chunk_file_open(request->repository, file->number), err;

	if (fd < 0) {
		/* A file that has just been trimmed is no damage. */
		copy->after_gap = true;
		return fd == -ENOENT || fd == -EINVAL || fd == -ELOOP ? 0 : fd;
	}
	err = copy_open_file(fd, copy, result);
	close(fd);
	return err;
}

static int copy_files(const struct dump_request *request, const struct chunk_index *index,
		      struct jfr_copy *copy, struct dump_result *result)
{
	const struct chunk_file *files = index->files.items;
	int err = 0;

	for (size_t i = first_wanted(request, index, &copy->from_epoch_ns);
	     !err && i < index->files.count; i++) {
		copy->after_gap |= i && files[i].number != files[i - 1].number + 1;
		err = copy_file(request, &files[i], copy, result);
		copy->from_epoch_ns = request->from_epoch_ns;
	}
	return err;
}

static int refuse_empty(const struct dump_request *request, const struct chunk_index *index,
			struct error *error)
{
	return refuse(
		error, "cannot dump %s: %s", request->name,
		index->files.count ?
			"none of its chunks is intact" :
			"it holds no chunks; give the directory that 'jfrprof start' used as its --repository");
}

int dump_find_span(const struct dump_request *request, uint64_t *start_epoch_ns,
		   uint64_t *end_epoch_ns, struct error *error)
{
	struct chunk_index index = { 0 };
	int err = chunk_index_read(&index, request->repository);

	*start_epoch_ns = UINT64_MAX;
	for (size_t i = 0; i < index.files.count; i++)
		if (index.files.items[i].end_epoch_ns)
			*start_epoch_ns = MIN(*start_epoch_ns, index.files.items[i].start_epoch_ns);
	if (err)
		refuse(error, "cannot dump %s: %s", request->name, strerror(-err));
	else if (chunk_index_newest(&index))
		*end_epoch_ns = chunk_index_newest(&index)->end_epoch_ns;
	else
		err = refuse_empty(request, &index, error);
	chunk_index_free(&index);
	return err;
}

int dump_write(const struct dump_request *request, int fd, struct dump_result *result,
	       struct error *error)
{
	struct jfr_copy copy = { .fd = fd,
				 .from_epoch_ns = request->from_epoch_ns,
				 .to_epoch_ns = request->to_epoch_ns };
	struct chunk_index index = { 0 };
	int err;

	*result = (struct dump_result){ 0 };
	err = chunk_index_read(&index, request->repository);
	if (!err)
		err = copy_files(request, &index, &copy, result);
	/* Flushes that turned out to be of no use may lie beyond the end. */
	if (!err && lseek(fd, 0, SEEK_END) > copy.size && ftruncate(fd, copy.size))
		err = -errno;
	if (err)
		refuse(error, "cannot dump %s: %s", request->name, strerror(-err));
	else if (!copy.duration_ns && (request->from_epoch_ns || request->to_epoch_ns))
		err = -ENODATA;
	else if (!copy.size)
		err = refuse_empty(request, &index, error);
	chunk_index_free(&index);
	result->bytes = copy.size;
	result->span_ns = copy.duration_ns;
	return err;
}
