/* SPDX-License-Identifier: MIT */
/*
 * Finds functions in the loaded objects' dynamic symbol tables. dlsym() would not do: it may call
 * malloc(), it wipes the message that dlerror() is about to return, and RTLD_NEXT does not see a
 * C++ runtime that came with a plugin.
 */
#ifndef JFRPROF_LIB_LOOKUP_H
#define JFRPROF_LIB_LOOKUP_H

#include <stdbool.h>

struct definition {
	void *address; /* NULL if there is none */
	const char *object_path;
	unsigned int object_index; /* in the order of loading */
	bool object_defines_malloc;
	bool overridden; /* an object ahead of this library defines the name too */
};

/* The first definition of @name in an object loaded after this library. */
struct definition lookup_next(const char *name);

unsigned int lookup_count_objects(void);

#endif
