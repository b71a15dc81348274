/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * A session's per-CPU rings and the records in them.
 *
 * Mapping. A ring is one control page and then out_ring_bytes of data. Map it whole, shared and
 * writable, at offset cpu * (page size + out_ring_bytes). ENODEV means that this CPU has no ring
 * yet: it gets one soon after a target's first event there. Until then it writes to a shared ring,
 * which always exists and has the number out_nr_cpus - 1.
 *
 * Reading. Load head with acquire, read the records from tail to head (at position modulo
 * out_ring_bytes; none wraps), store tail with release. Skip types that you do not know.
 *
 * Order. Times never fall within a ring, and a record is written after those that define its
 * ids, though perhaps in another ring. So take STATUS's out_now_ns first, then load every head,
 * and merge by time up to that moment: nothing is then seen before what it refers to.
 *
 * Waking. poll() gives POLLIN once a ring is a quarter full, and soon after a FILE, FATAL_SIGNAL
 * or PROCESS_EXIT record, a pending stack or a new ring; the next STATUS call clears it. It gives
 * POLLRDHUP while all the targeted processes are gone, or the targeted cgroup is empty.
 * Their last records can come a moment later: stop the session, and drain once more.
 */
#ifndef _UAPI_JFRPROF_RING_H
#define _UAPI_JFRPROF_RING_H

#include <linux/types.h>

#include "jfrprof_pages.h"

struct jfrprof_ring_page {
	__aligned_u64 head; /* bytes ever written; the kernel's */
	__aligned_u64 lost; /* records refused for lack of room; the kernel's */
	__aligned_u64 reserved[6];
	__aligned_u64 tail; /* bytes ever read; the reader's, on a cache line of its own */
};

enum jfrprof_record_type {
	JFRPROF_RECORD_PAD = 0, /* fills the end of the data area; may be too short for a time */
	JFRPROF_RECORD_THREAD = 1,
	JFRPROF_RECORD_THREAD_END = 2,
	JFRPROF_RECORD_FILE = 3,
	JFRPROF_RECORD_FILE_END = 4,
	JFRPROF_RECORD_MAPPINGS = 5,
	JFRPROF_RECORD_SPACE_END = 6,
	JFRPROF_RECORD_CPU_SAMPLE = 7,
	JFRPROF_RECORD_CPU_LOST = 8,
	JFRPROF_RECORD_ALLOC = 9,
	JFRPROF_RECORD_FREE = 10,
	JFRPROF_RECORD_HEAP_GAP = 11,
	JFRPROF_RECORD_HELLO = 12,
	JFRPROF_RECORD_SCOPE = 13,
	JFRPROF_RECORD_STALL = 14,
	JFRPROF_RECORD_FATAL_SIGNAL = 15,
	JFRPROF_RECORD_PROCESS_EXIT = 16,
	JFRPROF_RECORD_SHORT_WAIT = 17,
	JFRPROF_RECORD_WAIT_TOTALS = 18,
	JFRPROF_RECORD_WAKEUP = 19,
	JFRPROF_RECORD_TITLE = 20,
	JFRPROF_RECORD_FAULT = 21,
	JFRPROF_RECORD_THREAD_STACK = 22,
	JFRPROF_RECORD_HANDLED_SIGNAL = 23,
	JFRPROF_RECORD_FUNCTION = 24, /* see jfrprof_runtime.h */
	JFRPROF_NR_RECORD_TYPES
};

/*
 * Starts every record. A record's struct may grow, so find what follows it through body. body is
 * at least the struct's *_SIZE_V1; read a field that was added later only if body covers it.
 */
struct jfrprof_record {
	__u16 type; /* enum jfrprof_record_type */
	__u16 body; /* offset of the variable part, a multiple of 8; equals size if there is none */
	__u32 size; /* of the whole record, a multiple of 8 */
	__aligned_u64 time_ns; /* CLOCK_MONOTONIC of the initial time namespace */
};

/*
 * Stacks
 *
 * A user frame is a file id and an offset in that file, or for code that has no file (a JIT's)
 * JFRPROF_FRAME_ANONYMOUS and an address. A kernel frame is an address. Either kind points into
 * the instruction that was running: a return address has had 1 taken off.
 */
#define JFRPROF_FRAME_ANONYMOUS (1ULL << 63)
#define JFRPROF_FRAME_OFFSET_BITS 36
#define JFRPROF_FRAME(file_id, offset) ((__u64)(file_id) << JFRPROF_FRAME_OFFSET_BITS | (offset))
#define JFRPROF_FRAME_FILE(frame) ((__u32)((frame) >> JFRPROF_FRAME_OFFSET_BITS))
#define JFRPROF_FRAME_OFFSET(frame) ((frame) & ((1ULL << JFRPROF_FRAME_OFFSET_BITS) - 1))

/* Reserved file ids. They have no FILE record. */
#define JFRPROF_FILE_ANONYMOUS 0
#define JFRPROF_FILE_VDSO 1 /* the 64-bit one, which the reader has mapped too */

#define JFRPROF_MAX_KERNEL_FRAMES 64

/* Why the user frames end where they do. Take a value that you do not know as truncated. */
enum jfrprof_stack_end {
	JFRPROF_STACK_CONTINUES = 0, /* only between two steps, never in a record */
	JFRPROF_STACK_COMPLETE = 1,
	JFRPROF_STACK_NO_USER = 2,   /* a kernel or io_uring thread, or during exec or exit */
	JFRPROF_STACK_NOT_TAKEN = 3, /* see stackless_types */
	/* A struct jfrprof_pending follows the frames; the reader finishes the walk. */
	JFRPROF_STACK_NEEDS_TABLE = 4,	  /* with the space's mappings as they are */
	JFRPROF_STACK_NEEDS_MAPPINGS = 5, /* with its next MAPPINGS record, if one comes */
	/* Truncated. */
	JFRPROF_STACK_DEPTH_LIMIT = 6,
	JFRPROF_STACK_NO_RULE = 7,
	JFRPROF_STACK_UNKNOWN_REGISTER = 8,
	JFRPROF_STACK_UNREADABLE =
		9, /* the stack is not mapped, not resident or not plain memory */
	JFRPROF_STACK_NO_PROGRESS = 10,
	JFRPROF_STACK_BAD_ADDRESS = 11, /* a return address outside executable memory */
	JFRPROF_STACK_32_BIT = 12,	/* only the leaf is taken */
	JFRPROF_NR_STACK_ENDS
};

/* The variable part of the records that carry a stack. */
struct jfrprof_stack {
	__u16 nr_kernel;
	__u16 nr_user;
	__u32 end;		/* enum jfrprof_stack_end */
	__aligned_u64 frames[]; /* leaf first: the kernel's, then the user's */
};

/* x86-64 registers, by their DWARF numbers. */
#define JFRPROF_NR_REGS 16
#define JFRPROF_REG_BX 3
#define JFRPROF_REG_BP 6
#define JFRPROF_REG_SP 7

#define JFRPROF_REGS_EXACT_IP (1U << 0) /* ip was interrupted; it is not a return address */

struct jfrprof_registers {
	__aligned_u64 gpr[JFRPROF_NR_REGS];
	__aligned_u64 ip;
	__u32 known; /* bit n: gpr[n] holds this frame's value */
	__u32 flags; /* JFRPROF_REGS_* */
};

#define JFRPROF_PENDING_LEAF_ONLY (1U << 0)	/* a 32-bit task: take one frame and stop */
#define JFRPROF_PENDING_BYTES_DROPPED (1U << 1) /* the ring was over half full */
#define JFRPROF_PENDING_BYTES_CAPPED (1U << 2)	/* the stack goes on past stack_copy_bytes */
#define JFRPROF_PENDING_HAS_CODE (1U << 3)	/* a struct jfrprof_code_copy follows the bytes */
#define JFRPROF_PENDING_CHANGES_ONLY (1U << 4)

/*
 * With JFRPROF_PENDING_CHANGES_ONLY, bytes[] holds only the words that the reader lacks, which is
 * how a burst fits in a ring. Keep a window for each ring, all zeros at first, in which the byte
 * of an address lies at that address modulo the window's size. address and nr_bytes are whole
 * groups. For each group bytes[] has a __u64 with a bit for each of its words, and then the words
 * whose bits are set. Store those, of every such record; the window then holds the stack.
 */
#define JFRPROF_STACK_WINDOW_BYTES (128 * 1024)
#define JFRPROF_STACK_GROUP_BYTES 512

/*
 * The rest of a walk. The registers are those of the first frame that is not among the record's
 * frames. The bytes are the target's own data: never store them. Pages that could not be read
 * are zeros. A snapshot is only rebuilt while its process lives, so do not wait for ever.
 */
struct jfrprof_pending {
	struct jfrprof_registers registers;
	__aligned_u64 skip_below; /* leave out leading frames whose sp is below this */
	__aligned_u64 address;	  /* of the copy: sp less the red zone, or below */
	__u32 nr_bytes;		  /* a multiple of 8 */
	__u32 flags;		  /* JFRPROF_PENDING_* */
	__u8 bytes[];
};

#define JFRPROF_CODE_LINE_SIZE 64

struct jfrprof_code_line {
	__aligned_u64 address; /* a multiple of the size */
	__u8 bytes[JFRPROF_CODE_LINE_SIZE];
};

/*
 * The target's code around the ip and, where it has generated code, around the addresses on its
 * stack. The lines are in no order, and any may be missing. Like the bytes, never store them.
 */
struct jfrprof_code_copy {
	__u32 nr_lines;
	__u32 reserved;
	struct jfrprof_code_line lines[];
};

/*
 * Threads, address spaces and files
 *
 * Ids are issued by the module, start at 1 and are not reused within a session. Pids are those of
 * the namespace of the session's creator, and 0 where the thread is not visible there.
 */
#define JFRPROF_COMM_SIZE 16

#define JFRPROF_THREAD_KERNEL (1U << 0)
/*
 * The rest describe the thread's address space, and are never taken back. When one is added, only
 * the thread that caused it is sure to get a new record. While a session samples allocations or
 * page faults, it gets a THREAD record for each program that it finds running or sees start, even an idle one.
 */
#define JFRPROF_THREAD_MALLOC_LIBRARY (1U << 1) /* JFRPROF_LIBRARY_MALLOC has sent QUERY */
#define JFRPROF_THREAD_JAMMED (1U << 2)		/* its doorbell; see jfrprof_emit.h */
#define JFRPROF_THREAD_32_BIT (1U << 3)
#define JFRPROF_THREAD_STATIC (1U << 4) /* exec loaded no interpreter */
#define JFRPROF_THREAD_SETUID (1U << 5) /* or anything else that sets AT_SECURE */
/* These two come with JFRPROF_THREAD_MALLOC_LIBRARY, as the JFRPROF_LIBRARY_* of their names. */
#define JFRPROF_THREAD_OWN_MALLOC (1U << 6)
#define JFRPROF_THREAD_MALLOC_AHEAD (1U << 7)

/* Comes before a thread's first event, and again when any field has changed (a rename, exec). */
struct jfrprof_thread_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 space_id; /* 0 for a thread without user memory */
	__u32 pid;
	__u32 tid;
	__u32 inner_pid;	      /* as the process sees itself: the one in perf-PID.map */
	__u32 flags;		      /* JFRPROF_THREAD_* */
	char name[JFRPROF_COMM_SIZE]; /* both NUL-terminated */
	char process_name[JFRPROF_COMM_SIZE];
	/* Since version 2. */
	__aligned_u64 process_start_ns;
	__u32 parent_pid;
	__u32 pid_namespace;		     /* its inode number */
	__aligned_u64 process_start_boot_ns; /* by CLOCK_BOOTTIME, which counts a suspension */
	__u32 uid;			     /* both effective */
	__u32 gid;
};
#define JFRPROF_THREAD_RECORD_SIZE_V1 80

/* The last record of a thread that had a THREAD record, if it ended before STOP. */
struct jfrprof_thread_end_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
};
#define JFRPROF_THREAD_END_RECORD_SIZE_V1 24

#define JFRPROF_MOVED_TEXT_SAMPLES 16

/*
 * Anonymous code that lies where a file's own would, as after a move to huge pages. It has a file id
 * of its own, whose offsets count from the start of that code, and a claim gives the file that is
 * mapped after it. The reader compares the samples with that file before it uses the file's rules.
 */
struct jfrprof_moved_text {
	__aligned_u64 bytes;	   /* of the code; 0 for an ordinary file */
	__aligned_u64 distance;	   /* from its start to the file's next mapping */
	__aligned_u64 next_offset; /* of that mapping in the file */
	/* Words of the code, evenly spaced from its start; 0 where it could not be read. */
	__aligned_u64 samples[JFRPROF_MOVED_TEXT_SAMPLES];
};

/* Comes before the first MAPPINGS record that names the file. */
struct jfrprof_file_record {
	struct jfrprof_record header;
	__u32 file_id;
	__u32 generation;
	__aligned_u64 device; /* as in struct stat, but of the real inode under an overlay */
	__aligned_u64 inode;
	__aligned_u64 size;
	__s64 ctime_ns;
	struct jfrprof_moved_text moved;
};
#define JFRPROF_FILE_RECORD_SIZE_V1 56

/* The module has forgotten the file. If it is mapped again it gets a new id. */
struct jfrprof_file_end_record {
	struct jfrprof_record header;
	__u32 file_id;
	__u32 reserved;
};
#define JFRPROF_FILE_END_RECORD_SIZE_V1 24

struct jfrprof_mapping {
	__aligned_u64 start;
	__aligned_u64 end;
	__aligned_u64 offset; /* in the file */
	__u32 file_id;
	__u32 reserved;
};

/* Replaces a space's executable mappings. Its variable part holds them, by rising address. */
struct jfrprof_mappings_record {
	struct jfrprof_record header;
	__aligned_u64 space_id;
	__u32 nr_mappings;
	__u32 reserved;
};
#define JFRPROF_MAPPINGS_RECORD_SIZE_V1 32

#define JFRPROF_SPACE_ENDED_BY_EXEC (1U << 0)

/* The last record of an address space that any record named, if it ended before STOP. */
struct jfrprof_space_end_record {
	struct jfrprof_record header;
	__aligned_u64 space_id;
	__u32 flags; /* JFRPROF_SPACE_* */
	__u32 reserved;
};
#define JFRPROF_SPACE_END_RECORD_SIZE_V1 32

/*
 * Events
 *
 * CPU_SAMPLE, ALLOC, SCOPE, STALL, SHORT_WAIT, WAKEUP and FATAL_SIGNAL have a struct jfrprof_stack
 * as their variable part. Like all with a thread_id, they start as struct jfrprof_event does.
 */
struct jfrprof_event {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
};

struct jfrprof_cpu_sample_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 period_ns;
	__u32 periods; /* more than 1 when the sample is late */
	__u32 reserved;
};
#define JFRPROF_CPU_SAMPLE_RECORD_SIZE_V1 40

/* Periods whose samples found no room. */
struct jfrprof_cpu_lost_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id; /* 0: threads that ended before they could be announced */
	__aligned_u64 periods;
};
#define JFRPROF_CPU_LOST_RECORD_SIZE_V1 32

struct jfrprof_alloc_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	/* The fields below are the target's, and not trusted; see struct jfrprof_emit_alloc. */
	__aligned_u64 block_id;
	__aligned_u64 address;
	__aligned_u64 bytes;
	__aligned_u64 interval_bytes;
	__u32 kind;
	__u32 flags;
	/* Since version 2: how many others of about this size the module thinned out for it. */
	__aligned_u64 nr_thinned;
};
#define JFRPROF_ALLOC_RECORD_SIZE_V1 64

/* The block need not have been sampled for this session. */
struct jfrprof_free_record {
	struct jfrprof_record header;
	__aligned_u64 space_id; /* may be one that no THREAD record has named */
	__aligned_u64 block_id; /* from the target, and not trusted */
	/* Since version 2. */
	__u32 flags; /* JFRPROF_FREE_* of jfrprof_emit.h */
	__u32 reserved;
};
#define JFRPROF_FREE_RECORD_SIZE_V1 32

/* Frees were lost: any block of this space that was sampled before now may be gone. */
struct jfrprof_heap_gap_record {
	struct jfrprof_record header;
	__aligned_u64 space_id;
};
#define JFRPROF_HEAP_GAP_RECORD_SIZE_V1 24

/* The thread's address space has these libraries. Sent when one more is heard of. */
struct jfrprof_hello_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__u32 libraries; /* JFRPROF_LIBRARY_* of jfrprof_emit.h */
	__u32 reserved;
};
#define JFRPROF_HELLO_RECORD_SIZE_V1 32

#define JFRPROF_SCOPE_NAME_SIZE 128

struct jfrprof_scope_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 start_ns; /* on the records' clock; may precede the recording */
	__aligned_u64 duration_ns;
	char name[JFRPROF_SCOPE_NAME_SIZE]; /* any bytes, NUL-terminated */
	/* Since version 2: how many others of about this duration the module thinned out for it. */
	__aligned_u64 nr_thinned;
};
#define JFRPROF_SCOPE_RECORD_SIZE_V1 168

/* How the thread left the CPU. */
enum jfrprof_stall_state {
	JFRPROF_STALL_RUNNABLE = 0, /* preempted, or yielded */
	JFRPROF_STALL_SLEEPING = 1,
	JFRPROF_STALL_IO = 2, /* what the kernel counts as iowait */
	JFRPROF_STALL_UNINTERRUPTIBLE = 3,
	JFRPROF_STALL_STOPPED = 4, /* by a signal, a debugger or the freezer */
};

#define JFRPROF_STALL_ONGOING (1U << 0)
#define JFRPROF_STALL_BEGAN_EARLIER (1U << 1) /* start_ns is only when recording began */
#define JFRPROF_STALL_HAS_WAKER (1U << 2)     /* woken by a thread rather than by an interrupt */
#define JFRPROF_STALL_UNUSUAL (1U << 3) /* far longer than the thread's others; only with weights */
#define JFRPROF_STALL_SIGNALLED (1U << 4) /* it ended with a signal pending; likewise */

/* What the thread waited for. Take a value that you do not know as unknown. */
enum jfrprof_wait_kind {
	JFRPROF_WAIT_UNKNOWN = 0,
	JFRPROF_WAIT_CPU = 1,
	JFRPROF_WAIT_QUOTA = 2,	    /* a CPU, because its cgroup had used up cpu.max */
	JFRPROF_WAIT_LOCK = 3,	    /* a mutex or a file lock */
	JFRPROF_WAIT_CONDITION = 4, /* any other futex, or a semaphore */
	JFRPROF_WAIT_IO = 5,
	JFRPROF_WAIT_SOCKET = 6, /* or a pipe */
	JFRPROF_WAIT_POLL = 7,
	JFRPROF_WAIT_SLEEP = 8, /* a time or a signal */
	JFRPROF_WAIT_CHILD = 9, /* the end of a process or a thread */
	JFRPROF_WAIT_STOPPED = 10,
	JFRPROF_WAIT_KERNEL = 11, /* anything else that is uninterruptible */
	JFRPROF_WAIT_OTHER = 12,
	JFRPROF_WAIT_INTERPRETER = 13, /* its lock; tries that follow each other are one wait */
};

/*
 * With JFRPROF_CONFIG_WEIGHTED_WAITS, each thread's waits are sampled by length in three lanes.
 * The sum of weight_ns estimates the time waited. For an exact sum, follow each lane's total, which
 * has the waits that were sampled or skipped, but not those that were sure to be written.
 */
enum jfrprof_wait_lane_id {
	JFRPROF_LANE_OTHER = 0,
	JFRPROF_LANE_INTERRUPT = 1, /* sleeps that a timer or a device ended */
	JFRPROF_LANE_SHORT = 2,	    /* under the threshold: SHORT_WAIT records */
};
#define JFRPROF_WAIT_LANES 3

/* Of STALL and SHORT_WAIT. Kernel threads and io_uring workers have neither. */
struct jfrprof_stall_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 start_ns;
	__aligned_u64 duration_ns;
	__aligned_u64 runnable_ns; /* the part of it spent waiting for a CPU */
	__u32 state;		   /* enum jfrprof_stall_state */
	__u32 flags;		   /* JFRPROF_STALL_* */
	__u32 waker_pid;	   /* the waker need not be a target */
	__u32 waker_tid;
	char waker_name[JFRPROF_COMM_SIZE];
	char waker_process_name[JFRPROF_COMM_SIZE];
	/* Since version 2. */
	__u32 kind;		    /* enum jfrprof_wait_kind */
	__u32 lane;		    /* enum jfrprof_wait_lane_id */
	__aligned_u64 lock_address; /* of the futex, of whatever kind; else 0 */
	/*
	 * Of a lock: its waker, if an unlock ended the wait. Otherwise the thread of the same process
	 * that the mutex names as its owner, which a target can forge. 0 if unknown. In a dying
	 * process the owner may be gone already: its id is then given unchecked, with no name.
	 */
	__u32 holder_pid;
	__u32 holder_tid;
	char holder_name[JFRPROF_COMM_SIZE];
	__aligned_u64 weight_ns;     /* the time that the record stands for; 0 for just its own */
	__aligned_u64 lane_total_ns; /* so far; 0 if the wait is no part of it */
	__u32 lane_count;	     /* likewise, for stalls; it wraps */
	__u32 reserved;
};
#define JFRPROF_STALL_RECORD_SIZE_V1 96
#define JFRPROF_SHORT_WAIT_RECORD_SIZE_V1 160

/* Since version 2. A thread's lanes, at REPORT_BLOCKED and at its end. */
struct jfrprof_wait_totals_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 total_ns[JFRPROF_WAIT_LANES];
	__aligned_u64 ended_ns[JFRPROF_WAIT_LANES]; /* no wait of the lane is later */
	__u32 count[JFRPROF_WAIT_LANES];
	__u32 reserved;
};
#define JFRPROF_WAIT_TOTALS_RECORD_SIZE_V1 88

/*
 * Since version 2. A target is ending stalls: those that name it as their waker, and that became
 * runnable at woken_ns. Its stack has no kernel frames.
 */
struct jfrprof_wakeup_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 woken_ns;
	__aligned_u64 waited_ns; /* the longest of them */
};
#define JFRPROF_WAKEUP_RECORD_SIZE_V1 40

#define JFRPROF_TITLE_SIZE 128

/* Since version 2. A process's first argument, after one of its waits or wakeups, if it is new. */
struct jfrprof_title_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	char title[JFRPROF_TITLE_SIZE]; /* any bytes, NUL-terminated */
};
#define JFRPROF_TITLE_RECORD_SIZE_V1 152

#define JFRPROF_THREAD_STACK_RUNNING (1U << 0)
#define JFRPROF_THREAD_STACK_DYING (1U << 1)

/*
 * Since version 2. Where a thread is, at REPORT_THREADS or as its process ends with a status other
 * than 0. A thread that sends FATAL_SIGNAL, or that calls exit itself, sends none as it dies.
 * It has a struct jfrprof_stack as its variable part.
 */
struct jfrprof_thread_stack_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__u32 flags;	   /* JFRPROF_THREAD_STACK_* */
	__u32 exit_status; /* if it is dying; as wait() will give it */
	/* The rest is set only without either flag, and as in struct jfrprof_stall_record. */
	__u32 state;
	__u32 kind;
	__aligned_u64 lock_address;
	__u32 holder_tid;
	__u32 reserved;
	char holder_name[JFRPROF_COMM_SIZE];
};
#define JFRPROF_THREAD_STACK_RECORD_SIZE_V1 72

#define JFRPROF_SIGNAL_HAS_ADDRESS (1U << 0)

/*
 * FATAL_SIGNAL: a signal is about to end the process. Sent by the first of its threads to act on it.
 *
 * HANDLED_SIGNAL, since version 2, has the same form: a handler is about to run for SIGSEGV, SIGBUS,
 * SIGILL, SIGFPE, SIGABRT, SIGTRAP or SIGSYS. None is sent for a signal that is raised within five
 * seconds of a fault, nor, past 64 in a second, for most at an instruction that has had one.
 */
struct jfrprof_fatal_signal_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__u32 signal;
	__s32 code; /* si_code */
	/* Since version 2. */
	__aligned_u64 address; /* si_addr */
	__u32 flags;	       /* JFRPROF_SIGNAL_* */
	__u32 reserved;
};
#define JFRPROF_FATAL_SIGNAL_RECORD_SIZE_V1 32
#define JFRPROF_HANDLED_SIGNAL_RECORD_SIZE_V1 48

#define JFRPROF_EXIT_OOM_KILLED (1U << 0)
/* Only with JFRPROF_CONFIG_INCIDENTS. */
#define JFRPROF_EXIT_PARENT_OUTSIDE (1U << 1) /* of the targeted cgroup */
#define JFRPROF_EXIT_HANDLED_SIGNAL (1U << 2) /* one of those of HANDLED_SIGNAL, since its exec */
#define JFRPROF_EXIT_LAST_SIGNAL_UNSENT (1U << 3) /* the last of them has no record */

/* Sent by the last thread of a process. */
struct jfrprof_process_exit_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__u32 status; /* as wait() gives it */
	__u32 flags;  /* JFRPROF_EXIT_* */
};
#define JFRPROF_PROCESS_EXIT_RECORD_SIZE_V1 32

/*
 * Since version 2. A fault is about to be handled that may make watched pages resident; see
 * jfrprof_pages.h. Whether it did, and whether they still are, is for CHECK_PAGES to say. It has a
 * struct jfrprof_stack as its variable part.
 */
struct jfrprof_fault_record {
	struct jfrprof_record header;
	__aligned_u64 thread_id;
	__aligned_u64 address; /* of the first page */
	__u32 nr_pages;	       /* the others are the watched pages of the spans that follow */
	__u32 interval_bits;   /* each stands for 2 to this power of bytes */
	/* What came of the thread's last such record, in case the process ends before any check. */
	__aligned_u64 previous_address; /* 0 if there was none */
	__u32 previous_state;		/* enum jfrprof_page_state, of its first page */
	__u32 previous_nr_pages;
	struct jfrprof_resident resident;
	struct jfrprof_resident at_start; /* when the session first saw the address space */
};
#define JFRPROF_FAULT_RECORD_SIZE_V1 104

#endif /* _UAPI_JFRPROF_RING_H */
