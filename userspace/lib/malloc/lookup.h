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
	bool in_plugin;
	bool object_defines_malloc;
	bool overridden; /* an object ahead of this library defines the name too */
};

/*
 * The first definition after this library's, among the objects that came with the program. It
 * takes no lock and calls no function, so it works while a sanitizer or libc is being set up.
 */
struct definition lookup_next(const char *name);

/* The last definition among those objects, which is the C library's if it has one. */
struct definition lookup_last(const char *name);

/* Whether the program itself defines @name. */
bool lookup_in_program(const char *name);

/* The first definition among the objects that dlopen() has loaded. */
struct definition lookup_in_plugins(const char *name);

#endif
