/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The method for one frame. Each returns a reference, or NULL when out of memory. */
#ifndef JFRPROF_RESOLVE_FRAME_NAMES_H
#define JFRPROF_RESOLVE_FRAME_NAMES_H

#include "resolve/files.h"

/* @file may be NULL, or have no symbols. */
struct jfr_method *file_frame_method(struct jfr_writer *writer, const struct file *file,
				     uint64_t offset);

struct jfr_method *kernel_frame_method(struct jfr_writer *writer, struct source *source,
				       uint64_t address);

#endif
