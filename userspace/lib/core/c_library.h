/* SPDX-License-Identifier: MIT */
/*
 * One file of each library serves glibc and musl. So a symbol that only one of them has is weak,
 * and none may come from glibc's loader or need a recent glibc.
 */
#ifndef JFRPROF_LIB_C_LIBRARY_H
#define JFRPROF_LIB_C_LIBRARY_H

#include <link.h>
#include <stdbool.h>

/* Where each loader keeps its list of objects for debuggers. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

static inline bool c_library_is_musl(void)
{
	return &_dl_debug_addr;
}

/* The program, which starts the list of loaded objects. */
static inline const struct link_map *c_library_first_object(void)
{
	return c_library_is_musl() ? _dl_debug_addr->r_map : _r_debug.r_map;
}

#endif
