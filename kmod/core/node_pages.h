/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Zeroed pages of one node, mapped in a row and charged to the active cgroup. Context: may sleep. */
#ifndef JFRPROF_KMOD_CORE_NODE_PAGES_H
#define JFRPROF_KMOD_CORE_NODE_PAGES_H

#include <linux/types.h>

/* Takes other nodes' pages where @node has none to spare, and returns NULL rather than kill. */
void *jfrprof_node_pages_alloc(size_t bytes, int node);
/* Accepts NULL. */
void jfrprof_node_pages_free(void *start, size_t bytes);

#endif
