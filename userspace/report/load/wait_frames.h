/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a wait's stack says of its kind, where the system call does not tell or the file does not say. */
#ifndef JFRPROF_REPORT_LOAD_WAIT_FRAMES_H
#define JFRPROF_REPORT_LOAD_WAIT_FRAMES_H

#include "report/model/catalog.h"
#include "report/model/wait.h"

/* @memo, which starts empty, keeps what each stack showed. */
enum wait_kind kind_by_frames(const struct catalog *catalog, const struct wait *wait,
			      struct map *memo);

#endif
