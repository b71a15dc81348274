/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Downloads of debug files, which happen only when the user asks for them. */
#ifndef JFRPROF_SYMBOLS_ELF_DEBUGINFOD_H
#define JFRPROF_SYMBOLS_ELF_DEBUGINFOD_H

#include <stdatomic.h>

/* Returns 0, -ENOSYS without libdebuginfod, or -EDESTADDRREQ without $DEBUGINFOD_URLS. */
int debuginfod_check(void);

/*
 * Returns a descriptor of the debug file, from a server or from libdebuginfod's own cache, or
 * -errno. Waits for the network, so it needs a thread of its own; it gives up within about a
 * second of @cancel being set.
 */
int debuginfod_fetch(const char *build_id, const atomic_bool *cancel);

#endif
