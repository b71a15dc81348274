// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/dump.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "jfr/write/chunk_copy.h"
#include "store/chunk_index.h"

static size_t first_wanted(const struct chunk_index *index, uint64_t from_epoch_ns,
			   uint64_t max_size)
{
	size_t first = index->files.count;
	uint64_t size = 0;

	while (first) {
		const struct chunk_file *file = &index->files.items[first - 1];

		if ((file->end_epoch_ns && file->end_epoch_ns <= from_epoch_ns) ||
		    (max_size && size && size + file->size > max_size))
			break;
		size += file->size;
		first--;
	}
	return first;
}

static int copy_file(const struct dump_request *request, const struct chunk_file *file,
		     struct jfr_copy *copy, struct dump_result *result)
{
	int fd = chunk_file_open(request->repository, file->number), err = 0;
	off_t intact = 0;

	if (fd >= 0) {
		err = jfr_copy_chunks(copy, fd, &intact);
		close(fd);
	} else if (fd != -ENOENT && fd != -EINVAL && fd != -ELOOP) {
		return fd;
	}
	/* A file that has just been trimmed is no damage, nor is one whose first flush never came. */
	if (fd >= 0 && (uint64_t)intact < file->size)
		result->damaged_files++;
	copy->after_gap |= !intact;
	return err;
}

static int copy_files(const struct dump_request *request, const struct chunk_index *index,
		      struct jfr_copy *copy, struct dump_result *result)
{
	const struct chunk_file *newest = chunk_index_newest(index), *files = index->files.items;
	int err = 0;

	if (newest && request->last_ns && request->last_ns < newest->end_epoch_ns)
		copy->from_epoch_ns = newest->end_epoch_ns - request->last_ns;
	for (size_t i = first_wanted(index, copy->from_epoch_ns, request->max_size);
	     !err && i < index->files.count; i++) {
		copy->after_gap |= i && files[i].number != files[i - 1].number + 1;
		err = copy_file(request, &files[i], copy, result);
	}
	return err;
}

int dump_write(const struct dump_request *request, int fd, struct dump_result *result,
	       struct error *error)
{
	struct jfr_copy copy = { .fd = fd };
	struct chunk_index index = { 0 };
	int err;

	*result = (struct dump_result){ 0 };
	err = chunk_index_read(&index, request->repository);
	if (!err)
		err = copy_files(request, &index, &copy, result);
	if (err) {
		refuse(error, "cannot dump %s: %s", request->name, strerror(-err));
	} else if (!copy.size) {
		err = refuse(
			error, "cannot dump %s: %s", request->name,
			index.files.count ?
				"none of its chunks is intact" :
				"it holds no chunks; give the directory that 'jfrprof start' used as its --repository");
	}
	chunk_index_free(&index);
	result->bytes = copy.size;
	result->span_ns = copy.end_epoch_ns - copy.start_epoch_ns;
	return err;
}
