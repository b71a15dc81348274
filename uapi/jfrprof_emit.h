/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * The target's side of /dev/jfrprof. Anyone may open the device, map the settings page and emit
 * events, which are always about the calling thread. No call here blocks, and one that no session
 * wants, or that finds a ring full, still succeeds: the kernel counts the loss.
 *
 * Arguments follow the conventions of jfrprof.h.
 */
#ifndef _UAPI_JFRPROF_EMIT_H
#define _UAPI_JFRPROF_EMIT_H

#include "jfrprof.h"

#define JFRPROF_MAX_SESSIONS 16 /* the most that the max_sessions tunable accepts */

/* Map one page, PROT_READ and MAP_SHARED, at this offset. It survives fork() and close(). */
#define JFRPROF_SETTINGS_OFFSET (1ULL << 48)

struct jfrprof_settings_page {
	/* Changes whenever some process's answer to QUERY may have; never 0. */
	__u32 generation;
};

/*
 * A way to say "I could not report a free" that needs no descriptor, since having none is the
 * usual reason. Map one page, PROT_NONE and MAP_SHARED, at this offset; munmap() of it sends
 * HEAP_GAP. It survives fork() and close(), and exit and exec do not trip it.
 */
#define JFRPROF_TRIPWIRE_OFFSET (1ULL << 49)

/*
 * The doorbell takes the calls below through a page fault, so it needs no descriptor and no system
 * call. Map two pages, PROT_READ, at this offset, which a regular file would refuse. The mapping
 * survives fork() and close().
 *
 * The first page is a settings page of the process's own. Its generation changes only when a
 * session that has the process does, and in a forked child. Read it before QUERY, and take it in
 * place of out_generation.
 *
 * The second page is the doorbell. On x86-64 a ring is "test %eax, (%rdi)" with
 *	rdi	the doorbell's address
 *	rsi	a JFRPROF_IOC_* of this file, or JFRPROF_DOORBELL_CLOCK
 *	rdx	the argument's address
 *	rcx	the address of the instruction itself
 * and leaves the result, or -errno, in rax. EFAULT also means that the argument was not resident:
 * write to it and ring again. Like any page fault, a ring may wait for the mmap lock. A ring of
 * EMIT_ALLOC leaves JFRPROF_DOORBELL_DROPPED if it wrote no record: that session needs no free.
 *
 * Any other read of that page by the process, as under an emulator, jams the doorbell for good:
 * rings then leave rax as it was, and sessions get HEAP_GAP and JFRPROF_THREAD_JAMMED. The kernel's
 * own reads, for a debugger or a system call, fail and change nothing.
 */
#define JFRPROF_DOORBELL_OFFSET (1ULL << 63)
#define JFRPROF_DOORBELL_DISTANCE 4096 /* from the start of the mapping */
#define JFRPROF_DOORBELL_DROPPED 1
#define JFRPROF_DOORBELL_CLOCK 0 /* gives the caller's CLOCK_MONOTONIC, in nanoseconds */

#define JFRPROF_LIBRARY_MALLOC (1U << 0) /* the interposer */
#define JFRPROF_LIBRARY_API (1U << 1)	 /* scopes and arenas */
/* Since version 2. Calls go around the interposer, to a malloc() that comes before it: */
#define JFRPROF_LIBRARY_OWN_MALLOC (1U << 2)   /* the program's own */
#define JFRPROF_LIBRARY_MALLOC_AHEAD (1U << 3) /* that of another library */

#define JFRPROF_SCOPES_OFF (~0ULL)

#define JFRPROF_SAMPLER_FREES (1U << 0) /* report the free of each block sampled for it */

struct jfrprof_alloc_sampler {
	__u32 session_id; /* never 0 */
	__u32 flags;	  /* JFRPROF_SAMPLER_* */
	__aligned_u64 interval_bytes;
};

/* Asks what applies to the caller, and says hello. Ask again after fork(). */
struct jfrprof_query {
	__u32 size;
	__u32 flags;	      /* JFRPROF_LIBRARY_*: who is asking */
	__u32 out_generation; /* the answer holds while the page shows this */
	__u32 out_nr_samplers;
	__aligned_u64 out_scope_threshold_ns; /* the lowest, or JFRPROF_SCOPES_OFF */
	struct jfrprof_alloc_sampler out_samplers[JFRPROF_MAX_SESSIONS];
};
#define JFRPROF_QUERY_SIZE_V1 280
#define JFRPROF_IOC_QUERY _IO(JFRPROF_IOC_MAGIC, 0x40)

enum jfrprof_alloc_kind {
	JFRPROF_ALLOC_MALLOC = 0,
	JFRPROF_ALLOC_CALLOC = 1,
	JFRPROF_ALLOC_REALLOC = 2,
	JFRPROF_ALLOC_ALIGNED = 3,
	JFRPROF_ALLOC_NEW = 4,
	JFRPROF_ALLOC_NEW_ARRAY = 5,
	JFRPROF_ALLOC_ARENA = 6,
	JFRPROF_NR_ALLOC_KINDS
};

#define JFRPROF_ALLOC_UNTRACKED (1U << 0) /* its free will not be reported */

/* One sampled block, for one session. Fails with EINVAL for an unknown kind or interval 0. */
struct jfrprof_emit_alloc {
	__u32 size;
	__u32 flags; /* JFRPROF_ALLOC_UNTRACKED */
	__u32 session_id;
	__u32 kind;		/* enum jfrprof_alloc_kind */
	__aligned_u64 block_id; /* the caller's choice: not 0, unique in its address space */
	__aligned_u64 address;
	__aligned_u64 bytes;
	__aligned_u64 interval_bytes; /* the mean that this sample's distance was drawn with */
	/* Leading frames whose sp is below this are left out: pass the entry point's CFA. */
	__aligned_u64 skip_below;
};
#define JFRPROF_EMIT_ALLOC_SIZE_V1 56
#define JFRPROF_IOC_EMIT_ALLOC _IO(JFRPROF_IOC_MAGIC, 0x41)

/* Since version 2. The free itself went unseen: the block's address has been given out again. */
#define JFRPROF_FREE_UNSEEN (1U << 0)

/* A sampled block is gone. For every session that wants frees. */
struct jfrprof_emit_free {
	__u32 size;
	__u32 flags; /* JFRPROF_FREE_* */
	__aligned_u64 block_id;
};
#define JFRPROF_EMIT_FREE_SIZE_V1 16
#define JFRPROF_IOC_EMIT_FREE _IO(JFRPROF_IOC_MAGIC, 0x42)

/* duration_ns holds the scope's start instead, on the clock of end_ns. */
#define JFRPROF_SCOPE_FROM_START (1U << 0)

/* For every session whose threshold it meets. */
struct jfrprof_emit_scope {
	__u32 size;
	__u32 flags; /* JFRPROF_SCOPE_FROM_START */
	__aligned_u64 duration_ns;
	/* The caller's CLOCK_MONOTONIC. The kernel undoes its time namespace; 0 means now. */
	__aligned_u64 end_ns;
	__aligned_u64 skip_below;	    /* as in struct jfrprof_emit_alloc */
	char name[JFRPROF_SCOPE_NAME_SIZE]; /* cut at the first NUL, or to 127 bytes */
};
#define JFRPROF_EMIT_SCOPE_SIZE_V1 160
#define JFRPROF_IOC_EMIT_SCOPE _IO(JFRPROF_IOC_MAGIC, 0x43)

#endif /* _UAPI_JFRPROF_EMIT_H */
