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
	const __u64 *kernel_frames;
	size_t nr_kernel_frames;
	const void *raw; /* a tracepoint's fields */
	size_t raw_bytes;
	uint64_t abi;
	struct jfrprof_registers registers;
	const void *stack;
	size_t stack_bytes;
	bool stack_is_capped;
};

/* Returns false if the record is shorter than its fields say. */
bool sample_parse(const struct perf_event_header *record, bool has_stack, bool has_raw,
		  struct sample *sample);

/* @event has EVENT_ROOM_BYTES, of which the first @body are filled in but for the header and id. */
void sample_write(struct tasks *tasks, struct perf_thread *thread, const struct sample *sample,
		  struct jfrprof_event *event, enum jfrprof_record_type type, size_t body);

#endif
