/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Targets decide how many snapshots and files there are, but the recorder's cgroup pays for them. */
#ifndef JFRPROF_KMOD_TRACK_MAPPING_BUDGET_H
#define JFRPROF_KMOD_TRACK_MAPPING_BUDGET_H

#include <linux/sizes.h>
#include <linux/types.h>

#define JFRPROF_MAX_MAPPING_BYTES SZ_64M

/*
 * Whether a user who has @own of the @used bytes may have a snapshot of @size. Each must leave as
 * much free as it has, so there is always room for another user. Large snapshots are refused long
 * before small ones, so there is room for that user's ordinary programs too.
 */
static inline bool jfrprof_snapshot_fits_budget(long used, long own, long size)
{
	return own + 128 * size < JFRPROF_MAX_MAPPING_BYTES - used;
}

#endif
