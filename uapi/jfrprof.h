/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * The recorder's side of /dev/jfrprof: the ioctls of a session.
 *
 * A recording goes CREATE, CONFIGURE, ATTACH, then draining, with mmap() of each new ring, until
 * STOP, FLUSH and a last drain. The last close() and munmap() free everything.
 *
 * Every argument starts with its size and its flags. The size is not part of the command number,
 * so a struct can grow: the kernel zero-fills a short one and writes back no more than it was
 * given. *_SIZE_V1 is the size that a struct was first released with, which every later kernel
 * accepts. Fields named out_* are results. Errors that any call can return:
 *
 *   EPERM       the caller lacks CAP_PERFMON or CAP_SYS_PTRACE in the initial user namespace
 *   EBADFD      the descriptor is not a session yet
 *   EINVAL      size is below the struct's *_SIZE_V1, or a field makes no sense
 *   E2BIG       non-zero bytes follow the fields that this kernel knows
 *   EOPNOTSUPP  unknown flag
 *   ENOTTY      unknown command
 *   ENOMEM, EFAULT, EINTR
 */
#ifndef _UAPI_JFRPROF_H
#define _UAPI_JFRPROF_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "jfrprof_ring.h"
#include "jfrprof_runtime.h"

#define JFRPROF_DEVICE "/dev/jfrprof"
#define JFRPROF_IOC_MAGIC 0xDF

/* Rises when a call, flag, field or record is added. Nothing is ever taken away. */
#define JFRPROF_ABI_VERSION 2

#define JFRPROF_SESSION_NAME_SIZE 64
#define JFRPROF_MAX_STACK_COPY (256 * 1024)
#define JFRPROF_MAX_PERIOD_NS (3600ULL * 1000 * 1000 * 1000)
#define JFRPROF_MIN_STALL_NS 100000ULL

#define JFRPROF_CREATE_STACK_CHANGES (1U << 0) /* allows JFRPROF_PENDING_CHANGES_ONLY */

/*
 * Turns an open file into a session. Whoever opened the file needs the capabilities too.
 * Fails with EBUSY (a session already), EUSERS (max_sessions reached) or ERANGE.
 */
struct jfrprof_create {
	__u32 size;
	__u32 flags;			      /* JFRPROF_CREATE_* */
	char name[JFRPROF_SESSION_NAME_SIZE]; /* for listings; NUL-terminated, may be empty */
	__u32 max_depth; /* user frames; 0 for the max_stack_depth tunable, which is the limit */
	__u32 stack_copy_bytes; /* most that a pending stack carries; cut to an eighth of a ring */
	__u32 out_abi_version;
	__u32 out_unwind_version; /* the JFRPROF_UNWIND_VERSION that LOAD_TABLE takes */
	__u32 out_session_id;
	__u32 out_nr_cpus;    /* ring numbers are below this; not each exists */
	__u32 out_ring_bytes; /* of a ring's data area: a power of two */
	__u32 out_max_depth;
};
#define JFRPROF_CREATE_SIZE_V1 104
#define JFRPROF_IOC_CREATE _IO(JFRPROF_IOC_MAGIC, 0x01)

#define JFRPROF_CONFIG_KERNEL_FRAMES (1U << 0) /* ignored under lockdown: see out_flags */
#define JFRPROF_CONFIG_FREES (1U << 1)	       /* report frees of sampled blocks */
#define JFRPROF_CONFIG_SCOPES (1U << 2)
#define JFRPROF_CONFIG_EXITS (1U << 3) /* PROCESS_EXIT and FATAL_SIGNAL records */
/* Since version 2, and only while stalls are on. SHORT_WAITS and WAKEUPS need the first. */
#define JFRPROF_CONFIG_WEIGHTED_WAITS (1U << 4) /* sample stalls; see jfrprof_ring.h */
#define JFRPROF_CONFIG_SHORT_WAITS (1U << 5)
#define JFRPROF_CONFIG_WAKEUPS (1U << 6) /* and the sender of a local packet counts as a waker */
#define JFRPROF_CONFIG_TITLES (1U << 7)
/* Since version 2. A FREE record that finds no room waits for FLUSH, in place of a HEAP_GAP. */
#define JFRPROF_CONFIG_LATE_FREES (1U << 8)
/* Since version 2, and only with EXITS: HANDLED_SIGNAL records, and THREAD_STACK for dying threads. */
#define JFRPROF_CONFIG_INCIDENTS (1U << 9)

/* For each process, unless stalls_per_second is higher. Past it, unusual stalls are sampled too. */
#define JFRPROF_KEPT_STALLS_PER_SECOND 500

/*
 * Says what to record, before or during a recording. Each call replaces every setting.
 * Fails with ERANGE (period outside min_period_ns..JFRPROF_MAX_PERIOD_NS, stall threshold under
 * JFRPROF_MIN_STALL_NS, resident interval outside the limits of jfrprof_pages.h) or ESHUTDOWN (stopped).
 */
struct jfrprof_config {
	__u32 size;
	__u32 flags;			    /* JFRPROF_CONFIG_* */
	__aligned_u64 cpu_period_ns;	    /* a thread's CPU time per sample; 0 is off */
	__aligned_u64 alloc_interval_bytes; /* mean distance between samples; 0 is off */
	__aligned_u64 scope_threshold_ns;
	__aligned_u64 stall_threshold_ns; /* 0 is off */
	__u32 stalls_per_second;	  /* the excess is counted; 0 is no limit */
	__u32 stackless_types;		  /* bit 1 << JFRPROF_RECORD_*: take no stack for these */
	__u32 out_flags;		  /* the flags in effect */
	__u32 reserved;
	/*
	 * Since version 2. Past so many in a second, or sooner if the ring fills up, a process's
	 * events are thinned: a record then stands for several. 0 writes every one that finds room.
	 */
	__u32 unthinned_scopes;
	__u32 unthinned_allocs;
	/* With JFRPROF_CONFIG_WEIGHTED_WAITS, under which stalls_per_second is an average. */
	__aligned_u64 kept_stall_ns;  /* one this long is kept, and may end a poll(); 0 is none */
	__u32 short_waits_per_second; /* likewise an average; 0 is no limit */
	__u32 reserved_2;
	__aligned_u64 resident_interval_bytes; /* a power of two; 0 is off */
	/* The largest anonymous page short of a huge one that the kernel may use: a power of two, or 0. */
	__aligned_u64 largest_folio_bytes;
};
#define JFRPROF_CONFIG_SIZE_V1 56
#define JFRPROF_IOC_CONFIGURE _IO(JFRPROF_IOC_MAGIC, 0x02)

enum jfrprof_target_kind {
	JFRPROF_TARGET_NONE = 0,
	JFRPROF_TARGET_PROCESS = 1, /* id: a pid in the namespace of the session's creator */
	JFRPROF_TARGET_CGROUP = 2,  /* id: a descriptor of a cgroup v2 directory */
	JFRPROF_TARGET_ALL = 3,
};

/* For processes only. */
#define JFRPROF_ATTACH_CHILDREN (1U << 0) /* follow the processes that it starts from now on */
#define JFRPROF_ATTACH_AT_EXEC (1U << 1)  /* record nothing of it until its next exec */

#define JFRPROF_MAX_CGROUP_PATH 1024 /* with its NUL */

/*
 * Adds a target and starts recording it. A session has any number of processes, or one cgroup,
 * or the whole machine. Fails with ESRCH (no such live process), EBADF (not a cgroup v2
 * directory), EBUSY (does not go with the targets so far), ENAMETOOLONG or ESHUTDOWN.
 */
struct jfrprof_attach {
	__u32 size;
	__u32 flags; /* JFRPROF_ATTACH_* */
	__u32 kind;  /* enum jfrprof_target_kind */
	__s32 id;
	/*
	 * Since version 2; for cgroups only. 0, or a const char * such as "a/b": the target is then
	 * whichever cgroup has that path below the directory, now or later. No part may be empty.
	 */
	__aligned_u64 path_below;
};
#define JFRPROF_ATTACH_SIZE_V1 16
#define JFRPROF_IOC_ATTACH _IO(JFRPROF_IOC_MAGIC, 0x03)

/* The argument of calls that need no other. */
struct jfrprof_command {
	__u32 size;
	__u32 flags;
};
#define JFRPROF_COMMAND_SIZE_V1 8

/* Ends recording for good: no event follows. The rings and the calls below stay usable. */
#define JFRPROF_IOC_STOP _IO(JFRPROF_IOC_MAGIC, 0x04)

/*
 * Writes CPU_LOST, FREE and HEAP_GAP records that are still owed. It visits every thread, so call it
 * when STATUS shows new losses or late frees. Fails with ENOSPC when a ring filled up: drain and repeat.
 */
#define JFRPROF_IOC_FLUSH _IO(JFRPROF_IOC_MAGIC, 0x05)

/* Indexes of jfrprof_status.out_counters, summed since CREATE. */
enum jfrprof_counter {
	JFRPROF_COUNT_PERIODS = 0, /* fell due; equals those in CPU_SAMPLE records plus the lost */
	JFRPROF_COUNT_SAMPLES = 1, /* CPU_SAMPLE records written */
	JFRPROF_COUNT_PERIODS_LOST = 2, /* CPU_LOST records say whose they were */
	JFRPROF_COUNT_ALLOCS_LOST = 3,
	JFRPROF_COUNT_FREES_LOST = 4,
	JFRPROF_COUNT_SCOPES_LOST = 5,
	JFRPROF_COUNT_STALLS_LOST = 6,
	JFRPROF_COUNT_STALLS_LIMITED = 7, /* over stalls_per_second, without weights */
	JFRPROF_COUNT_EXITS_LOST = 8, /* PROCESS_EXIT, FATAL_SIGNAL and HANDLED_SIGNAL records */
	JFRPROF_COUNT_THREADS_MISSED = 9,   /* never recorded, for lack of memory */
	JFRPROF_COUNT_STACKS_COMPLETE = 10, /* user stacks that the kernel walked to their end */
	JFRPROF_COUNT_STACKS_PENDING = 11,  /* left to the reader */
	JFRPROF_COUNT_STACKS_TRUNCATED = 12,
	JFRPROF_COUNT_STACKS_NO_USER = 13,
	JFRPROF_COUNT_BACKOFFS = 14, /* samples put off so that interrupts cannot fill a CPU */
	JFRPROF_COUNT_BUSY_NS = 15,  /* spent taking samples and events, interrupts off */
	JFRPROF_COUNT_SNAPSHOTS = 16,
	JFRPROF_COUNT_TABLES_EVICTED = 17,
	JFRPROF_COUNT_SHORT_WAITS_LOST = 18,
	JFRPROF_COUNT_WAKEUPS_LOST = 19,
	JFRPROF_COUNT_FAULTS_LOST = 20,
	JFRPROF_COUNT_FREES_LATE = 21, /* not lost: FLUSH writes them */
	JFRPROF_COUNT_THREAD_STACKS_LOST = 22,
	JFRPROF_NR_COUNTERS
};
#define JFRPROF_MAX_COUNTERS 32

/* The module's memory for one session. */
enum jfrprof_memory_kind {
	JFRPROF_MEMORY_SESSION = 0, /* fixed: hash tables and per-CPU state */
	JFRPROF_MEMORY_RINGS = 1,
	JFRPROF_MEMORY_THREADS = 2,
	JFRPROF_MEMORY_MAPPINGS = 3, /* address spaces, snapshots and files */
	JFRPROF_MEMORY_TABLES = 4,
	JFRPROF_NR_MEMORY_KINDS
};
#define JFRPROF_MAX_MEMORY_KINDS 8

struct jfrprof_status {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_now_ns; /* the clock of the records, whatever the time namespace */
	__u32 out_nr_threads;	  /* live threads being recorded */
	__u32 out_nr_rings;	  /* rises when a CPU gets its ring: map it */
	__aligned_u64 out_longest_event_ns; /* the longest that records kept interrupts off */
	__aligned_u64 out_counters[JFRPROF_MAX_COUNTERS];
	__aligned_u64 out_memory_bytes[JFRPROF_MAX_MEMORY_KINDS];
	__aligned_u64 out_memory_peak_bytes[JFRPROF_MAX_MEMORY_KINDS];
};
#define JFRPROF_STATUS_SIZE_V1 416
#define JFRPROF_IOC_STATUS _IO(JFRPROF_IOC_MAGIC, 0x06)

/* Since version 2. Give an O_PATH descriptor: the call then never waits for a file system. */
#define JFRPROF_CLAIM_PATH_ONLY (1U << 0)

/*
 * Opens the file behind a FILE record, read-only, O_NONBLOCK and O_CLOEXEC, with the caller's
 * rights. That can block on the file system, beyond any signal, with the session still open.
 *
 * A claim works while some target has the file mapped, or while the module holds it. A pending
 * stack makes the module hold those of its process's files that have no table, each until it is
 * claimed or released, or for five seconds. A held file keeps its mount busy.
 * Fails with ENOENT (unknown id), ESTALE (neither held nor mapped) or EMFILE; otherwise the path
 * is filled in even if the file cannot be opened.
 */
struct jfrprof_claim_file {
	__u32 size;
	__u32 flags;
	__u32 file_id;
	__u32 path_size;    /* PATH_MAX is enough; 0 for no path */
	__aligned_u64 path; /* char *: as /proc/PID/maps would show it, for display */
	__s32 out_fd;	    /* a descriptor, or -errno */
	__u32 reserved;
};
#define JFRPROF_CLAIM_FILE_SIZE_V1 32
#define JFRPROF_IOC_CLAIM_FILE _IO(JFRPROF_IOC_MAGIC, 0x07)

/*
 * Gives a file (or JFRPROF_FILE_VDSO) its unwind table; see jfrprof_unwind.h. A table without
 * rows says that the file has no rules. Under max_table_bytes the least recently used tables are
 * evicted, and stacks in them are pending again.
 * Fails with EPROTO (other version), EINVAL (malformed), EFBIG (larger than max_table_bytes),
 * ENOENT (unknown id) or EEXIST (it has one).
 */
struct jfrprof_load_table {
	__u32 size;
	__u32 flags;
	__u32 file_id;
	__u32 version; /* JFRPROF_UNWIND_VERSION */
	__u32 nr_rows;
	__u32 nr_rules;
	__aligned_u64 starts;	   /* const __u32[nr_rows] */
	__aligned_u64 rule_of_row; /* const __u16[nr_rows] */
	__aligned_u64 rules;	   /* const struct jfrprof_unwind_rule[nr_rules] */
};
#define JFRPROF_LOAD_TABLE_SIZE_V1 48
#define JFRPROF_IOC_LOAD_TABLE _IO(JFRPROF_IOC_MAGIC, 0x08)

/* Since version 2. Takes the struct jfrprof_load_runtime of jfrprof_runtime.h. */
#define JFRPROF_IOC_LOAD_RUNTIME _IO(JFRPROF_IOC_MAGIC, 0x10)

/* Names a kernel frame. Fails with ENOENT (no symbol there) or EACCES (lockdown). */
struct jfrprof_kernel_symbol {
	__u32 size;
	__u32 flags;
	__aligned_u64 address;
	char out_name[256];
	char out_module[64]; /* empty for the kernel itself */
};
#define JFRPROF_KERNEL_SYMBOL_SIZE_V1 336
#define JFRPROF_IOC_KERNEL_SYMBOL _IO(JFRPROF_IOC_MAGIC, 0x09)

#define JFRPROF_BLOCKED_CONTINUE (1U << 0) /* skip the threads that the last call reported */

/*
 * Writes an ongoing STALL record for each thread that has been off the CPU for longer than the
 * stall threshold. Takes a struct jfrprof_command, before STOP. Fails with ENOSPC when a ring
 * filled up: drain, and repeat with JFRPROF_BLOCKED_CONTINUE. ESHUTDOWN after STOP.
 * It also writes the WAIT_TOTALS records that have changed.
 */
#define JFRPROF_IOC_REPORT_BLOCKED _IO(JFRPROF_IOC_MAGIC, 0x0a)

/*
 * Since version 2. Writes a THREAD_STACK record for each thread, whatever it is doing, and stops
 * none. It is called, continued and fails as REPORT_BLOCKED; finish one before starting the other.
 */
#define JFRPROF_IOC_REPORT_THREADS _IO(JFRPROF_IOC_MAGIC, 0x0e)

#define JFRPROF_MAX_WAITERS 262144
#define JFRPROF_WAITER_TIMED (1U << 0) /* its wait for the mutex has a time-out */

struct jfrprof_waiter {
	__aligned_u64 thread_id;   /* perhaps one that no THREAD record has named yet */
	__aligned_u64 start_ns;	   /* as its STALL record will say; 0 while the wait is no stall */
	__aligned_u64 nr_switches; /* the same in two calls only if the thread has not run */
	__aligned_u64 lock;	   /* the mutex's address, or 0 */
	__u32 tid;
	__u32 holder_tid; /* as in struct jfrprof_stall_record */
	__u32 flags;	  /* JFRPROF_WAITER_* */
	__u32 reserved;
};

/*
 * Since version 2. Lists the threads that wait for a mutex or uninterruptibly, with stalls on or
 * off. It takes no stack and writes no record. Fails with ESHUTDOWN after STOP.
 */
struct jfrprof_list_waiters {
	__u32 size;
	__u32 flags;
	__aligned_u64 waiters; /* struct jfrprof_waiter[capacity] */
	__u32 capacity;
	__u32 out_nr_waiters; /* up to JFRPROF_MAX_WAITERS, even if that is above capacity */
};
#define JFRPROF_LIST_WAITERS_SIZE_V1 24
#define JFRPROF_IOC_LIST_WAITERS _IO(JFRPROF_IOC_MAGIC, 0x0f)

#define JFRPROF_MIN_LOAD_NS 10000000ULL

/* CPU time that no earlier call has reported. */
struct jfrprof_load {
	__u32 pid;
	__u32 tid; /* 0: the whole process, with its threads that have ended */
	__aligned_u64 user_ns;
	__aligned_u64 system_ns;
	__aligned_u64 resident_bytes; /* of a process */
	char name[JFRPROF_COMM_SIZE];
};

/*
 * Since version 2. Lists the recorded threads and processes that have JFRPROF_MIN_LOAD_NS or more
 * to report; those that find no room wait for the next call. The time of one that is older than the
 * previous call counts from the first call that sees it. Unlike a read of /proc/PID/stat, this takes
 * no lock that a target can hold.
 */
struct jfrprof_measure {
	__u32 size;
	__u32 flags;
	__aligned_u64 loads; /* struct jfrprof_load[capacity] */
	__u32 capacity;
	__u32 out_nr_loads;
	__aligned_u64 out_resident_bytes; /* of all recorded processes, idle ones too */
};
#define JFRPROF_MEASURE_SIZE_V1 32
#define JFRPROF_IOC_MEASURE _IO(JFRPROF_IOC_MAGIC, 0x0b)

/* Since version 2. Lets go of the held files that no pending stack has needed since before_ns. */
struct jfrprof_release_files {
	__u32 size;
	__u32 flags;
	__aligned_u64 before_ns; /* on the records' clock */
};
#define JFRPROF_RELEASE_FILES_SIZE_V1 16
#define JFRPROF_IOC_RELEASE_FILES _IO(JFRPROF_IOC_MAGIC, 0x0c)

/* Tries the mmap lock for a few milliseconds, and not just once. */
#define JFRPROF_CHECK_INSIST (1U << 0)

/*
 * Since version 2. Gives an address space's resident memory, and the state of some of its pages.
 * It never waits for the target: while the mmap lock is busy, states are JFRPROF_PAGE_UNKNOWN.
 * Fails with ESRCH once the memory is gone or is being taken away, whatever states it has written.
 */
struct jfrprof_check_pages {
	__u32 size;
	__u32 flags; /* JFRPROF_CHECK_* */
	__aligned_u64 space_id;
	__aligned_u64 addresses; /* const __u64[nr_pages] */
	__aligned_u64 states;	 /* __u8[nr_pages]: each gets an enum jfrprof_page_state */
	__u32 nr_pages;
	__u32 reserved;
	struct jfrprof_resident out_resident;
	struct jfrprof_resident out_at_start; /* when the session first saw the address space */
};
#define JFRPROF_CHECK_PAGES_SIZE_V1 88
#define JFRPROF_IOC_CHECK_PAGES _IO(JFRPROF_IOC_MAGIC, 0x0d)

#endif /* _UAPI_JFRPROF_H */
