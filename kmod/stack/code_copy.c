// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hash.h>

#include "stack/code_copy.h"
#include "track/user_memory.h"

#define BYTES_BEFORE_IP 256
#define BYTES_AFTER_IP 768
#define LONGEST_CALL 7
#define BYTES_AFTER_GENERATED_CALL 128
/* Around ip, and the call that a wild ip came from. */
#define FEW_LINES ((BYTES_BEFORE_IP + BYTES_AFTER_IP) / JFRPROF_CODE_LINE_SIZE + 3)
#define MAX_LINES 512
/* Bounds the time with interrupts off. */
#define MAX_SCANNED_WORDS 8192
#define RECENT_BITS 6

struct copier {
	struct jfrprof_code_copy *code;
	struct mm_struct *mm;
	u32 nr_lines, tries_left;
	u32 recent[1 << RECENT_BITS]; /* lines that were tried: a recursion repeats its addresses */
};

u32 jfrprof_code_copy_room(const struct jfrprof_session *session,
			   const struct jfrprof_snapshot *snapshot)
{
	const u32 lines = snapshot && snapshot->has_generated_code ? MAX_LINES : FEW_LINES;

	return min_t(u32, jfrprof_most_code_bytes(session),
		     sizeof(struct jfrprof_code_copy) + lines * sizeof(struct jfrprof_code_line));
}

static void copy_line(struct copier *copier, unsigned long address)
{
	struct jfrprof_code_line *line = &copier->code->lines[copier->nr_lines];
	const u32 number = address / JFRPROF_CODE_LINE_SIZE;
	u32 *recent = &copier->recent[hash_32(number, RECENT_BITS)];

	if (*recent == number || !copier->tries_left)
		return;
	*recent = number;
	copier->tries_left--;
	line->address = address;
	if (jfrprof_copy_from_target(copier->mm, line->bytes, address, sizeof(line->bytes)))
		copier->nr_lines++;
}

static void copy_around(struct copier *copier, unsigned long address, unsigned int before,
			unsigned int after)
{
	unsigned long at = round_down(address - before, JFRPROF_CODE_LINE_SIZE);

	for (; address < TASK_SIZE_MAX && at < address + after; at += JFRPROF_CODE_LINE_SIZE)
		copy_line(copier, at);
}

u32 jfrprof_copy_code(const struct jfrprof_pending *pending, const u8 *bytes,
		      const struct jfrprof_stack_window *window, void *to, u32 room,
		      const struct jfrprof_snapshot *snapshot, struct mm_struct *mm)
{
	const u64 *words = (const u64 *)bytes;
	const u64 first = (pending->registers.gpr[JFRPROF_REG_SP] - pending->address) / sizeof(u64);
	const u64 count = snapshot && snapshot->has_generated_code ? MAX_SCANNED_WORDS : 1;
	struct copier copier = { to, mm };
	u64 i;

	copier.tries_left = (room - sizeof(*copier.code)) / sizeof(struct jfrprof_code_line);
	copy_around(&copier, pending->registers.ip, BYTES_BEFORE_IP, BYTES_AFTER_IP);
	for (i = first; snapshot && i - first < count && i < pending->nr_bytes / sizeof(u64); i++) {
		const u64 word =
			window ? jfrprof_window_word(window, pending->address + i * sizeof(u64)) :
				 READ_ONCE(words[i]);
		const struct jfrprof_region *region = jfrprof_snapshot_find(snapshot, word - 1);

		if (region)
			copy_around(&copier, word, LONGEST_CALL,
				    region->file ? 0 : BYTES_AFTER_GENERATED_CALL);
	}
	*copier.code = (struct jfrprof_code_copy){ .nr_lines = copier.nr_lines };
	return struct_size(copier.code, lines, copier.nr_lines);
}
