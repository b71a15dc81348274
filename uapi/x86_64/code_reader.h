/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * A target's code as a walk sees it. The headers of this folder are compiled into both the module
 * and the reader, so that the two walk alike; they are not part of the interface.
 */
#ifndef _UAPI_JFRPROF_X86_64_CODE_READER_H
#define _UAPI_JFRPROF_X86_64_CODE_READER_H

#include "../jfrprof_unwind.h"

enum jfrprof_code_kind {
	JFRPROF_CODE_NONE, /* not in an executable mapping */
	JFRPROF_CODE_OF_FILE,
	JFRPROF_CODE_GENERATED,
};

struct jfrprof_code_reader {
	/* Set by the walker. */
	enum jfrprof_code_kind (*kind_at)(void *context, __u64 address);
	/* Fills in the bytes at line->address. Returns 0 on success. */
	int (*read_line)(void *context, struct jfrprof_code_line *line);
	jfrprof_unwind_read_fn read_stack;
	void *context;
	int effort_left; /* in stack words looked at; bounds a whole walk */

	struct jfrprof_code_line line; /* the last that was read; its address is 0 before that */
};

/* Returns the byte at @address, or -1 if it cannot be read. */
static inline int jfrprof_code_byte(struct jfrprof_code_reader *code, __u64 address)
{
	const __u64 line_address = address - address % JFRPROF_CODE_LINE_SIZE;

	if (line_address != code->line.address) {
		code->line.address = line_address;
		if (line_address && code->read_line(code->context, &code->line))
			code->line.address = 0;
	}
	return code->line.address ? code->line.bytes[address - line_address] : -1;
}

#endif
