/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files of a repository. Each is named chunk-NNNNNNNNNNNN.jfr, numbered in the order written,
 * and is a recording of its own. Other files in the directory are never read or removed.
 */
#ifndef JFRPROF_STORE_CHUNK_INDEX_H
#define JFRPROF_STORE_CHUNK_INDEX_H

#include "base/buffer.h"

#define CHUNK_NAME_SIZE 40

struct chunk_file {
	uint64_t number;
	uint64_t size;
	uint64_t used; /* without the blank chunk at its end, if it has one */
	/* By its headers, which a crash may leave a flush behind. All 0 if it has none. */
	uint64_t origin_epoch_ns;
	uint64_t start_epoch_ns;
	uint64_t end_epoch_ns;
};

static inline uint64_t chunk_file_span(const struct chunk_file *file)
{
	return file->end_epoch_ns - file->start_epoch_ns;
}

struct chunk_index {
	ARRAY(struct chunk_file) files; /* oldest first */
	bool has_other_files;
};

/* Fills in a zeroed @index. Returns 0 or -errno; free it either way. */
int chunk_index_read(struct chunk_index *index, int directory);
void chunk_index_free(struct chunk_index *index);

/* The newest file that has a header, or NULL. */
const struct chunk_file *chunk_index_newest(const struct chunk_index *index);

char *chunk_file_name(uint64_t number, char name[CHUNK_NAME_SIZE]);
/* Its name until it is a valid recording. */
char *chunk_draft_name(uint64_t number, char name[CHUNK_NAME_SIZE]);

/* Opens it for reading if it is a regular file. Returns a descriptor or -errno. */
int chunk_file_open(int directory, uint64_t number);

/* Fills in all but the number. */
void chunk_file_describe(struct chunk_file *file, int fd);

#endif
