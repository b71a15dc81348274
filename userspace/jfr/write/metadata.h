/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The schema that each chunk carries. */
#ifndef JFR_METADATA_H
#define JFR_METADATA_H

#include "base/buffer.h"

/* Type ids, above those of the events. A repository outlives a release: never renumber them. */
enum jfr_type_id {
	JFR_TYPE_BOOLEAN = 90,
	JFR_TYPE_CHAR,
	JFR_TYPE_FLOAT,
	JFR_TYPE_DOUBLE,
	JFR_TYPE_BYTE,
	JFR_TYPE_SHORT,
	JFR_TYPE_INT,
	JFR_TYPE_LONG,
	JFR_TYPE_STRING,
	JFR_TYPE_THREAD,
	JFR_TYPE_THREAD_GROUP,
	JFR_TYPE_THREAD_STATE,
	JFR_TYPE_CLASS,
	JFR_TYPE_CLASS_LOADER,
	JFR_TYPE_PACKAGE,
	JFR_TYPE_METHOD,
	JFR_TYPE_SYMBOL,
	JFR_TYPE_STACK_TRACE,
	JFR_TYPE_STACK_FRAME,
	JFR_TYPE_FRAME_TYPE,
	JFR_TYPE_OLD_OBJECT,
	JFR_TYPE_REFERENCE,
	JFR_TYPE_GC_ROOT,
	JFR_TYPE_CONTENT_TYPE,
	JFR_TYPE_LABEL,
	JFR_TYPE_DESCRIPTION,
	JFR_TYPE_TIMESTAMP,
	JFR_TYPE_TIMESPAN,
	JFR_TYPE_DATA_AMOUNT,
	JFR_TYPE_PERCENTAGE,
	JFR_TYPE_MEMORY_ADDRESS,
};

/* Appends the whole metadata event to @out. Returns 0 or -ENOMEM. */
int jfr_metadata_append(struct buffer *out, long seconds_east_of_utc);

#endif
