/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps what has been read of files and perf maps within its share of the memory ceiling. */
#ifndef JFRPROF_RESOLVE_EVICTION_H
#define JFRPROF_RESOLVE_EVICTION_H

#include "resolve/files.h"
#include "resolve/processes.h"

/* What goes is read again when a stack next needs it. */
void evict_contents(struct files *files, struct processes *processes);

/* Drops what can best be spared, for a load that found no room. Returns whether that helps. */
bool evict_for_load(struct files *files, struct processes *processes);

#endif
