/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the records of uapi/ go that this source makes up. */
#ifndef JFRPROF_SOURCE_PERF_OUTPUT_H
#define JFRPROF_SOURCE_PERF_OUTPUT_H

#include "source/source.h"

struct record_output {
	record_reader *read; /* set during a drain */
	void *context;
	uint64_t time_ns; /* for the next record */
	uint64_t now_ns;  /* when the drain began */
};

static inline void output_record(const struct record_output *output, struct jfrprof_record *record,
				 enum jfrprof_record_type type, size_t body, size_t size)
{
	*record = (struct jfrprof_record){ type, body, size, output->time_ns };
	output->read(output->context, record);
}

/* For a record without a variable part. */
#define output_plain(output, TYPE, record)                                                 \
	output_record(output, &(record)->header, JFRPROF_RECORD_##TYPE, sizeof(*(record)), \
		      sizeof(*(record)))

#endif
