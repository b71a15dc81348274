/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf events as a source, for machines without the module. It needs Linux 5.10. */
#ifndef JFRPROF_SOURCE_PERF_PERF_H
#define JFRPROF_SOURCE_PERF_PERF_H

#include "source/source.h"

extern const struct source_operations perf_source;

#endif
