// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/chunk_index.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jfr/chunk.h"

#define PREFIX "chunk-"
/* A chunk may follow a separator, so a file has more than one header. */
#define MAX_HEADERS 8

char *chunk_file_name(uint64_t number, char name[CHUNK_NAME_SIZE])
{
	snprintf(name, CHUNK_NAME_SIZE, PREFIX "%012" PRIu64 ".jfr", number);
	return name;
}

char *chunk_draft_name(uint64_t number, char name[CHUNK_NAME_SIZE])
{
	snprintf(name, CHUNK_NAME_SIZE, PREFIX "%012" PRIu64 ".new", number);
	return name;
}

static bool is_chunk_name(const char *name, uint64_t *number)
{
	char expected[CHUNK_NAME_SIZE];

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	*number = strtoull(name + strlen(PREFIX), NULL, 10);
	return !strcmp(name, chunk_file_name(*number, expected));
}

int chunk_file_open(int directory, uint64_t number)
{
	char name[CHUNK_NAME_SIZE];
	struct stat status;
	int fd = openat(directory, chunk_file_name(number, name),
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return fd;
	close(fd);
	return -EINVAL;
}

void chunk_file_describe(struct chunk_file *file, int fd)
{
	uint8_t bytes[JFR_CHUNK_HEADER_SIZE];
	struct jfr_chunk_header header;
	struct stat status;
	uint64_t offset = 0;

	*file = (struct chunk_file){ .number = file->number,
				     .size = fstat(fd, &status) ? 0 : status.st_size };
	file->used = file->size;
	for (int i = 0; i < MAX_HEADERS && offset < file->size; i++, offset += header.size) {
		if (pread(fd, bytes, sizeof(bytes), (off_t)offset) != sizeof(bytes))
			return;
		if (!jfr_chunk_header_decode(&header, bytes)) {
			file->used = offset;
			return;
		}
		file->origin_epoch_ns = header.start_epoch_ns - header.start_ticks;
		file->start_epoch_ns = header.start_epoch_ns;
		file->end_epoch_ns = header.start_epoch_ns + header.duration;
	}
}

static int add_entry(struct chunk_index *index, int directory, const char *name)
{
	struct chunk_file *file;
	uint64_t number;
	int fd;

	if (!is_chunk_name(name, &number)) {
		index->has_other_files |= strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
		return 0;
	}
	file = array_push(&index->files, MEM_OUTPUT);
	if (!file)
		return -ENOMEM;
	file->number = number;
	fd = chunk_file_open(directory, number);
	if (fd >= 0) {
		chunk_file_describe(file, fd);
		close(fd);
	}
	return 0;
}

static int by_number(const void *a, const void *b)
{
	const struct chunk_file *first = a, *second = b;

	return (first->number > second->number) - (first->number < second->number);
}

int chunk_index_read(struct chunk_index *index, int directory)
{
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, NULL, NULL), err = 0;

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		if (!err)
			err = add_entry(index, directory, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	if (index->files.count)
		qsort(index->files.items, index->files.count, sizeof(struct chunk_file), by_number);
	return err;
}

void chunk_index_free(struct chunk_index *index)
{
	array_free(&index->files, MEM_OUTPUT);
	index->has_other_files = false;
}

const struct chunk_file *chunk_index_newest(const struct chunk_index *index)
{
	for (size_t i = index->files.count; i--;)
		if (index->files.items[i].end_epoch_ns)
			return &index->files.items[i];
	return NULL;
}
