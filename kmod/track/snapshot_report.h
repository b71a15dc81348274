/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the reader of an address space's mappings. */
#ifndef JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H
#define JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H

#include "track/snapshot.h"

/*
 * Writes @snapshot as a MAPPINGS record, after FILE records for its files that the reader lacks.
 * Returns false if there is no room. Context: the session's lock.
 */
bool jfrprof_snapshot_write(struct jfrprof_session *session, u64 space_id,
			    const struct jfrprof_snapshot *snapshot, enum jfrprof_fill fill);

#endif
