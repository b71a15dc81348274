/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel module as a source: one session of /dev/jfrprof. */
#ifndef JFRPROF_SOURCE_MODULE_H
#define JFRPROF_SOURCE_MODULE_H

#include "source/source.h"

extern const struct source_operations module_source;

#endif
