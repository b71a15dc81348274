/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The draining thread's loop. */
#ifndef JFRPROF_RECORDER_LOOP_H
#define JFRPROF_RECORDER_LOOP_H

#include "recorder/core.h"

/* Watches the source, the loader and the signals. Returns 0 or -ENOMEM. */
int loop_prepare(struct recorder *recorder);

/* Records until the end, and returns what the last flush did. */
int loop_run(struct recorder *recorder);

#endif
