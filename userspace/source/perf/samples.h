/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a perf sample apart, and writes an event with its stack left for the reader to walk. */
#ifndef JFRPROF_SOURCE_PERF_SAMPLES_H
#define JFRPROF_SOURCE_PERF_SAMPLES_H

#include "source/perf/code_lines.h"
#include "source/perf/tasks.h"

/* Holds any event with its stack. */
#define EVENT_ROOM_BYTES (65536 + 2048 + MAX_CODE_COPY_BYTES)

/* It points into the kernel's record. */
struct sample {
	bool is_in_kernel;
	bool has_stack;
	uint64_t address, ip; /* of a fault */
	const __u64 *kernel_frames;
	size_t nr_kernel_frames;
	const void *raw; /* a tracepoint's fields */
	size_t raw_bytes;
	uint64_t abi;
	struct jfrprof_registers registers;
	const void *stack;
	size_t stack_bytes;
	bool stack_is_capped;
	bool stack_is_unread; /* and there may be no registers either */
};

enum sample_part {
	SAMPLE_STACK = 1 << 0,
	SAMPLE_RAW = 1 << 1,
	SAMPLE_FAULT = 1 << 2,
};

/* @parts are those that its event asked for. Returns false if the record is too short for them. */
bool sample_parse(const struct perf_event_header *record, unsigned int parts,
		  struct sample *sample);

/* For a sample of nothing but registers. Returns false if it has none of a 64-bit thread. */
bool sample_parse_registers(const struct perf_event_header *record,
			    struct jfrprof_registers *registers);

/* @event has EVENT_ROOM_BYTES, of which the first @body are filled in but for the header and id. */
void sample_write(struct tasks *tasks, struct perf_thread *thread, const struct sample *sample,
		  struct jfrprof_event *event, enum jfrprof_record_type type, size_t body);

#endif
