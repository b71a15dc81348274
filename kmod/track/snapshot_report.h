/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the reader of an address space's mappings. */
#ifndef JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H
#define JFRPROF_KMOD_TRACK_SNAPSHOT_REPORT_H

#include "track/snapshot.h"

/* The most FILE records at a time, and the most mappings that an event writes by itself. */
#define JFRPROF_REPORT_BATCH 256

/*
 * Writes @snapshot as a MAPPINGS record, after FILE records for its files that the reader lacks.
 * Fails with ENOSPC, or with EAGAIN after one batch of files. Context: the session's lock.
 */
int jfrprof_snapshot_write(struct jfrprof_session *session, u64 space_id,
			   struct jfrprof_snapshot *snapshot, enum jfrprof_fill fill);

/* Whether a record may name any of @snapshot's files. */
static inline bool jfrprof_snapshot_files_announced(const struct jfrprof_snapshot *snapshot)
{
	/* The FILE records before the caller's. Pairs with the release in announce_files(). */
	return smp_load_acquire(&snapshot->nr_announced) == snapshot->nr_regions;
}

#endif
