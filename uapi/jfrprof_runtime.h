/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Since version 2. The frames of an interpreter. The module knows no language: it follows a layout
 * that the reader has given to the file that holds the interpreter. In a process,
 *
 *   root -> instance -> thread -> thread ...     each thread is known by its thread pointer
 *   thread [-> call -> call ...] -> frame -> frame ...
 *   frame -> function -> its name, its file's name and its table of lines
 *
 * Each native call of the interpreter runs a group of frames, which ends with an entry frame. The
 * group takes the place of the native frame that holds its anchor: the call, if the layout has
 * calls, and otherwise the entry frame.
 */
#ifndef _UAPI_JFRPROF_RUNTIME_H
#define _UAPI_JFRPROF_RUNTIME_H

#include "jfrprof_ring.h"

#define JFRPROF_LAYOUT_HAS_CALLS (1U << 0)
/* Addresses and the version do not tell a function from one that was freed: its names must. */
#define JFRPROF_LAYOUT_COMPARE_NAMES (1U << 1)
#define JFRPROF_LAYOUT_ENTRY_IS_MARK (1U << 2) /* an entry frame runs no function */

/* Offsets in bytes, of 64-bit words unless noted. Any values are safe. */
struct jfrprof_runtime_layout {
	/* Added to the address that file offset 0 would have in the file's first code mapping. */
	__aligned_u64 root;
	__u32 root_bytes; /* a futex within so many is the interpreter's lock */
	__u32 language;	  /* only passed on to FUNCTION records */
	__u32 flags;	  /* JFRPROF_LAYOUT_* */
	__u16 root_instance, instance_threads;
	__u16 thread_next, thread_pointer, thread_top;
	__u16 call_frame, call_previous;
	__u8 frame_previous, frame_function, frame_position;
	__u8 frame_kind, least_entry_kind; /* a byte, and its least value in an entry frame */
	__u8 function_type, function_name, function_file, function_lines;
	__u8 function_first_line, function_version; /* 32 bits each, then 32 that never change */
	__u8 type_words;
	/* A string has a byte of flags, in which three bits give the bytes per character. */
	__u8 string_length, string_flags, string_width_shift;
	__u8 string_plain_mask; /* of the flags: one byte each, from string_plain_start on */
	__u8 string_plain_start, string_other_start;
	__u8 lines_length, lines_start;
	__u8 string_digest; /* a hash of its characters, unless that is -1 */
	__u8 reserved[9];
};

/* Gives a file its layout, for good. Fails with ENOENT (unknown id) or EEXIST (it has one). */
struct jfrprof_load_runtime {
	__u32 size;
	__u32 flags;
	__u32 file_id;
	__u32 reserved;
	struct jfrprof_runtime_layout layout;
};
#define JFRPROF_LOAD_RUNTIME_SIZE_V1 80

/*
 * Among a stack's user frames, the top three bits mark
 *
 *   a frame: its function's identity, and its position less the function's address
 *   a gap: the frames that follow found no place among the native ones
 *   an anchor, which begins a group and counts its frames. Only pending stacks have any, after
 *   their gap.
 */
#define JFRPROF_MARK(word) ((word) & (7ULL << 61))
#define JFRPROF_MARK_FRAME (5ULL << 61)
#define JFRPROF_MARK_ANCHOR (6ULL << 61)
#define JFRPROF_MARK_GAP (7ULL << 61)
#define JFRPROF_ANCHOR_IS_CUT 1ULL /* the group's outer frames found no room */
#define JFRPROF_ANCHOR_BITS 48
#define JFRPROF_ANCHOR_ADDRESS(word) ((word) & ((1ULL << JFRPROF_ANCHOR_BITS) - 8))
#define JFRPROF_ANCHOR_COUNT(word) (((word) & ~(7ULL << 61)) >> JFRPROF_ANCHOR_BITS)

#define JFRPROF_IDENTITY_BITS 41
#define JFRPROF_POSITION_BITS 20
#define JFRPROF_NO_POSITION ((1U << JFRPROF_POSITION_BITS) - 1)
#define JFRPROF_FRAME_POSITION(word) ((__u32)(word)&JFRPROF_NO_POSITION)
/* 0 if the function could not be read. */
#define JFRPROF_FRAME_IDENTITY(word) (((word) & ~(7ULL << 61)) >> JFRPROF_POSITION_BITS)

/* A function that is in use is described again within this time. */
#define JFRPROF_DESCRIPTION_SECONDS 64
#define JFRPROF_MAX_STRING_BYTES 1024
#define JFRPROF_MAX_LINES_BYTES 16384

/*
 * Comes before the stacks that have the identity, unless there was no room or time for it. The
 * variable part has the name, the file's name and the lines, each perhaps cut short. All of it is
 * the target's, and not trusted.
 */
struct jfrprof_function_record {
	struct jfrprof_record header;
	__aligned_u64 space_id;
	__aligned_u64 identity;
	__aligned_u64 type_words[2];
	__u32 language;
	__u32 first_line;
	__u16 name_bytes, file_bytes, lines_bytes;
	__u8 name_width, file_width;
};
#define JFRPROF_FUNCTION_RECORD_SIZE_V1 64

struct jfrprof_placing {
	/* Native frame n lies from pointers[n] up to pointers[n + 1] on the stack. */
	const __u64 *native, *pointers;
	__u32 nr_native;
	const __u64 *groups; /* each begins with its anchor */
	__u32 nr_group_words;
	__u64 *frames;
	__u32 nr_frames, max_frames;
};

#ifndef JFRPROF_COPY_WORDS
#define JFRPROF_COPY_WORDS(to, from, count) __builtin_memcpy(to, from, (count) * sizeof(__u64))
#endif

/* Returns whether there was room for all. */
static inline __attribute__((__always_inline__)) int
jfrprof_place_words(struct jfrprof_placing *placing, const __u64 *words, __u64 count)
{
	const __u64 room = placing->max_frames - placing->nr_frames,
		    placed = count < room ? count : room;

	JFRPROF_COPY_WORDS(placing->frames + placing->nr_frames, words, placed);
	placing->nr_frames += placed;
	return placed == count;
}

/* The anchor's count of frames, as far as they are there before @last. */
static inline __u64 jfrprof_group_size(const __u64 *anchor, const __u64 *last)
{
	const __u64 count = JFRPROF_ANCHOR_COUNT(*anchor), there = last - anchor - 1;

	return count < there ? count : there;
}

/*
 * Makes one stack of a native walk that ended with @end and of the groups, and returns its end.
 * For a pending one there must be room for all, with the gap.
 */
static inline __u32 jfrprof_place_groups(struct jfrprof_placing *placing, __u32 end, int is_pending)
{
	const __u64 *anchor = placing->groups, *last = anchor + placing->nr_group_words;
	const __u64 gap = JFRPROF_MARK_GAP;
	__u32 i, done = 0;

	for (i = 0; anchor < last && i < placing->nr_native; i++) {
		const __u64 address = JFRPROF_ANCHOR_ADDRESS(*anchor);

		if (address >= placing->pointers[i + 1] || address < placing->pointers[i])
			continue;
		if (!jfrprof_place_words(placing, placing->native + done, i - done) ||
		    !jfrprof_place_words(placing, anchor + 1, jfrprof_group_size(anchor, last)) ||
		    (*anchor & JFRPROF_ANCHOR_IS_CUT))
			return JFRPROF_STACK_DEPTH_LIMIT;
		anchor += 1 + jfrprof_group_size(anchor, last);
		done = i + 1;
	}
	if (!jfrprof_place_words(placing, placing->native + done, placing->nr_native - done))
		return JFRPROF_STACK_DEPTH_LIMIT;
	if (anchor == last || end == JFRPROF_STACK_COMPLETE || end == JFRPROF_STACK_DEPTH_LIMIT ||
	    !jfrprof_place_words(placing, &gap, 1))
		return end;
	for (; anchor < last; anchor += 1 + jfrprof_group_size(anchor, last))
		jfrprof_place_words(placing, anchor + !is_pending,
				    jfrprof_group_size(anchor, last) + !!is_pending);
	return end;
}

#endif /* _UAPI_JFRPROF_RUNTIME_H */
