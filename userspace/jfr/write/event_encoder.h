/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns an event's struct into bytes, by its row in the event table. Private to the writer. */
#ifndef JFR_EVENT_ENCODER_H
#define JFR_EVENT_ENCODER_H

#include "jfr/write/pools.h"

struct jfr_event_encoder {
	struct buffer out;
	struct jfr_pools pools;
	struct jfr_settings settings;
	uint64_t tick_offset;	  /* added to CLOCK_MONOTONIC, modulo 2^64 */
	uint64_t origin_epoch_ns; /* the wall time of tick 0 */
	uint64_t latest;	  /* any later time is written as this one */
};

/* Appends the event to @encoder->out and defines its constants. False when out of memory. */
bool jfr_encode_event(struct jfr_event_encoder *encoder, enum jfr_event event, const void *fields);

/* The stack that jfr_encode_event() writes for this event, or NULL. */
const struct jfr_stack *jfr_encoded_stack(const struct jfr_event_encoder *encoder,
					  enum jfr_event event, const void *fields);

#endif
