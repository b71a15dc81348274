/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Resident memory is sampled by address. An address space is cut into spans of one interval, and
 * one page in each span is watched and stands for all of it. A fault that may make a watched page
 * resident gives a FAULT record, so the latest record about a page says who touched it first,
 * however often its address has been given back and used again.
 */
#ifndef _UAPI_JFRPROF_PAGES_H
#define _UAPI_JFRPROF_PAGES_H

#include <linux/types.h>

#define JFRPROF_MIN_RESIDENT_INTERVAL 4096ULL
#define JFRPROF_MAX_RESIDENT_INTERVAL (1ULL << 40)

enum jfrprof_page_state {
	JFRPROF_PAGE_UNKNOWN = 0,
	JFRPROF_PAGE_ABSENT = 1,  /* or not counted as resident: zeros, a device, hugetlbfs */
	JFRPROF_PAGE_SWAPPED = 2, /* or being moved; it comes back without a FAULT record */
	JFRPROF_PAGE_ANONYMOUS = 3,
	JFRPROF_PAGE_FILE = 4,
	JFRPROF_PAGE_SHARED = 5, /* of tmpfs, or shared anonymous memory */
};

/* RssAnon, RssFile and RssShmem of /proc/PID/status. */
struct jfrprof_resident {
	__aligned_u64 anonymous_bytes;
	__aligned_u64 file_bytes;
	__aligned_u64 shared_bytes;
};

#define JFRPROF_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* its fraction, times 2 to the 64th */

/*
 * The watched page of the span of @address. Multiples of the golden ratio spread those pages evenly
 * over neighbouring spans and over forked processes, and no pattern of allocations stays in step
 * with them.
 */
static inline __u64 jfrprof_watched_page(__u64 space_id, __u64 address, __u32 interval_bits)
{
	const __u64 span = address >> interval_bits << interval_bits;
	const __u64 fraction =
		span * (JFRPROF_GOLDEN_RATIO >> interval_bits) + space_id * JFRPROF_GOLDEN_RATIO;

	return span | (fraction >> (64 - interval_bits) & ~(JFRPROF_MIN_RESIDENT_INTERVAL - 1));
}

#endif /* _UAPI_JFRPROF_PAGES_H */
