/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells idle waits from trouble. No system call does: a pool waits for work where a client waits
 * for its answer. So the evidence is the kind of call, an open scope, what the waker was doing, and
 * who else was waiting.
 */
#ifndef JFRPROF_REPORT_MODEL_IDLE_H
#define JFRPROF_REPORT_MODEL_IDLE_H

#include "report/model/history.h"

/* Sets the concern of each wait in the sorted @history that has one. Returns 0 or -ENOMEM. */
int judge_idleness(struct history *history, const struct catalog *catalog, int64_t recorded_ns);

#endif
