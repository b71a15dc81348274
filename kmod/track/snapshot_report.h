/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the reader of an address space's mappings. */
#ifndef JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H
#define JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H

#include "track/space.h"

/*
 * Makes sure that the reader has the space's newest snapshot and its files; false if there is no
 * room. Context: interrupts off.
 */
bool jfrprof_snapshot_report(struct jfrprof_session *session, struct jfrprof_space *space,
			     enum jfrprof_fill fill);

#endif
