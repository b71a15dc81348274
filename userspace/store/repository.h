/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A directory of chunks that a writer fills, trimmed to an age and a size. */
#ifndef JFRPROF_STORE_REPOSITORY_H
#define JFRPROF_STORE_REPOSITORY_H

#include "jfr/write/writer.h"

#define REPOSITORY_MIN_SIZE ((uint64_t)64 << 10)

struct repository;

struct repository_options {
	const char *path; /* absolute; must outlive the repository */
	/* 0 is no limit. Age is recorded time, so a recorder that was down keeps what it had. */
	uint64_t max_age_ns;
	uint64_t max_size;
	uint64_t chunk_duration_ns; /* 0 to derive it from the age */
	/* Told once when trouble begins, and once when it ends. */
	void (*warn)(void *context, const char *text);
	void *context;
};

/* What struct jfr_writer_options needs to carry on from the chunks already there. */
struct repository_start {
	int fd;
	uint64_t origin_epoch_ns;
};

/* Creates the directory if need be, and locks it. Returns 0, or -errno with @error set. */
int repository_open(struct repository **repository, const struct repository_options *options,
		    struct repository_start *start, struct error *error);

/*
 * Flushes @writer, making the directory again if it is gone. Then rotates if it is time, or
 * finishes the file if this is the @last flush, and trims. Returns 0 or -errno.
 */
int repository_flush(struct repository *repository, struct jfr_writer *writer, uint64_t now,
		     bool last);

/* Keeps the size limit between flushes, when events come fast. Costs a comparison otherwise. */
void repository_keep_limit(struct repository *repository, struct jfr_writer *writer, uint64_t now);

/* A new descriptor of the directory, which does not hold the lock; or -errno. */
int repository_directory(const struct repository *repository);

/* Accepts NULL. */
void repository_close(struct repository *repository);

#endif
