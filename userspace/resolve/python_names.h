/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Python functions that the source has described, by their identities. */
#ifndef JFRPROF_RESOLVE_PYTHON_NAMES_H
#define JFRPROF_RESOLVE_PYTHON_NAMES_H

#include "base/map.h"
#include "jfr/write/writer.h"
#include "uapi/jfrprof_runtime.h"

struct python_names {
	struct map by_identity;
	size_t bytes;
	uint64_t trimmed_at_ns;
};

#define PYTHON_NAMES_INIT                            \
	{                                            \
		.by_identity = MAP_INIT(MEM_SYMBOLS) \
	}

/* Returns whether names given earlier are now in doubt. */
bool python_names_take(struct python_names *names, struct jfr_writer *writer,
		       const struct jfrprof_function_record *record);

/* For a marked word of a stack. The method is a reference. Sets @lasting if it has its name. */
struct jfr_frame python_names_frame(const struct python_names *names, struct jfr_writer *writer,
				    __u64 word, bool *lasting);

/* Whether @word is a frame that the interpreter has made up, and that no traceback shows. */
bool python_names_is_shim(const struct python_names *names, __u64 word);

/* Forgets the functions that are long out of use, or whose space is not among @spaces. */
void python_names_trim(struct python_names *names, const struct map *spaces, uint64_t now_ns);
void python_names_free(struct python_names *names);

#endif
