/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The method for one frame. Each returns a reference, or NULL when out of memory. */
#ifndef JFRPROF_RESOLVE_FRAME_NAMES_H
#define JFRPROF_RESOLVE_FRAME_NAMES_H

#include "resolve/files.h"

struct frame_place {
	uint64_t start; /* the function's address in its file; 0 if unknown */
	uint32_t within;
	uint32_t size; /* so many bytes from the start are surely the function's */
};

/* For both, @file may be NULL, or have no symbols. */
struct frame_place file_frame_place(const struct file *file, uint64_t offset);
struct jfr_method *file_frame_method(struct jfr_writer *writer, const struct file *file,
				     uint64_t offset, struct frame_place place);

struct jfr_method *kernel_frame_method(struct jfr_writer *writer, struct source *source,
				       uint64_t address);

#endif
