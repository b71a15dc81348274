/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Downloads of debug files, which happen only when the user asks for them. */
#ifndef JFRPROF_SYMBOLS_ELF_DEBUGINFOD_H
#define JFRPROF_SYMBOLS_ELF_DEBUGINFOD_H

/* Returns 0, -ENOSYS without libdebuginfod, or -EDESTADDRREQ without $DEBUGINFOD_URLS. */
int debuginfod_check(void);

/*
 * Returns a descriptor of the debug file, from a server or from libdebuginfod's own cache, or
 * -errno. Waits for the network.
 */
int debuginfod_fetch(const char *build_id);

#endif
