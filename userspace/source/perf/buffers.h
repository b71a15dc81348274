/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's buffers, read as one stream in time order. Each CPU has several, so that a flood of
 * samples cannot push out the forks, mappings and exits that give them their meaning.
 */
#ifndef JFRPROF_SOURCE_PERF_BUFFERS_H
#define JFRPROF_SOURCE_PERF_BUFFERS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum buffer_kind {
	BUFFER_CHANGES,
	BUFFER_SAMPLES,
	BUFFER_SWITCHES, /* only while stalls are recorded */
	BUFFER_FAULTS,	 /* or resident memory */
	NR_BUFFER_KINDS
};

/* Whose a record is, and when it was written. It ends every record but a sample. */
struct perf_origin {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t event_id; /* of the event that was opened, also where a child has inherited it */
};
#define PERF_ORIGIN_FIELDS \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)

/* Starts every sample. */
struct perf_sample_head {
	struct perf_event_header header;
	uint64_t event_id;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time_ns;
};

struct perf_buffer {
	int fd; /* of an idle event that only owns the buffer, and so never hangs up */
	int cpu;
	enum buffer_kind kind;
	struct perf_event_mmap_page *page;
	size_t bytes;
	uint64_t head, tail;
	struct perf_event_header next;
	struct perf_origin next_origin;
};

struct perf_buffers {
	struct perf_buffer *all; /* for each CPU, one of each kind */
	struct perf_buffer **merge_heap;
	size_t nr_cpus;
	size_t sample_bytes; /* of each CPU */
	size_t total_bytes;
	unsigned int kinds; /* bit 1 << BUFFER_*: those that are mapped */
	void *whole;	    /* room for a record that wraps around */
	int poll_fd;
	int changes_poll_fd, pause_timer_fd, reminder_fd;
	bool has_reminder;
	uint64_t paused_until_ns; /* 0 while changes wake the reader */
	uint64_t nr_broken;
};

typedef void perf_record_reader(void *context, enum buffer_kind kind,
				const struct perf_event_header *record,
				const struct perf_origin *origin);

/* What every event that writes to these buffers has in common. */
struct perf_event_attr perf_common_attributes(void);

/* Returns a descriptor or -errno. */
int perf_open(struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);

/* As large as the limits on locked memory allow. Close them after a failure too. */
int perf_buffers_open(struct perf_buffers *buffers);
/* Before any event is opened. The others may have to shrink for it. */
int perf_buffers_add(struct perf_buffers *buffers, enum buffer_kind kind);
void perf_buffers_close(struct perf_buffers *buffers);

static inline struct perf_buffer *perf_buffer_of(const struct perf_buffers *buffers, size_t index,
						 enum buffer_kind kind)
{
	return &buffers->all[index * NR_BUFFER_KINDS + kind];
}

/* Makes poll_fd ask for a drain after @delay_ns, under a second; 0 cancels that. */
void perf_buffers_remind(struct perf_buffers *buffers, uint64_t delay_ns);

/* Whether the kernel may have dropped records of this kind. It says so only after the next one. */
bool perf_buffers_may_overflow(const struct perf_buffers *buffers, enum buffer_kind kind);

/* Passes every record up to @horizon_ns to @read. */
void perf_buffers_drain(struct perf_buffers *buffers, uint64_t horizon_ns, perf_record_reader *read,
			void *context);

#endif
