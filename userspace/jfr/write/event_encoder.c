// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/event_encoder.h"

#include <endian.h>

#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/encode.h"

/* One member of an event's struct. */
union member {
	uint64_t number;
	double fraction;
	const char *text;
	const struct jfr_ints *ints;
	void *pointer;
};

static union member member_at(const void *fields, size_t index)
{
	union member member;

	memcpy(&member, (const char *)fields + index * sizeof(member), sizeof(member));
	return member;
}

static uint8_t *put_float(uint8_t *out, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	bits = htobe32(bits);
	return mempcpy(out, &bits, sizeof(bits));
}

/* async-profiler's converter reads these, and crashes on a stack that is null. */
static bool needs_stack(enum jfr_event event)
{
	return event == JFR_EXECUTION_SAMPLE || event == JFR_CPU_TIME_SAMPLE ||
	       event == JFR_ALLOCATION_SAMPLE;
}

/* The integer that stands in the file for any field but a string or a percentage. */
static uint64_t wire_number(struct jfr_event_encoder *encoder, enum jfr_event event,
			    enum jfr_field_kind kind, union member member)
{
	switch (kind) {
	case JFR_KIND_TIME:
		return MIN(member.number, encoder->latest) + encoder->tick_offset;
	case JFR_KIND_DATE:
		return (member.number + encoder->tick_offset + encoder->origin_epoch_ns) /
		       NSEC_PER_MSEC;
	case JFR_KIND_LIMIT:
		return member.number ? member.number / NSEC_PER_MSEC : JFR_FOREVER;
	case JFR_KIND_BOOL:
		return member.number != 0;
	case JFR_KIND_INT:
		return (uint32_t)member.number;
	case JFR_KIND_STACK:
		if (member.pointer && encoder->settings.event[event].stack_trace)
			return jfr_pools_key(&encoder->pools, member.pointer);
		return needs_stack(event) ? jfr_pools_empty_stack_key(&encoder->pools) : 0;
	case JFR_KIND_THREAD:
	case JFR_KIND_MODULE:
	case JFR_KIND_METHOD:
		return jfr_pools_key(&encoder->pools, member.pointer);
	case JFR_KIND_CLASS:
		return jfr_pools_class_key(&encoder->pools, member.text);
	case JFR_KIND_OLD_OBJECT:
		return jfr_pools_old_object_key(&encoder->pools, member.pointer);
	case JFR_KIND_THREAD_STATE:
		return JFR_THREAD_STATE_KEY;
	case JFR_KIND_NO_INT:
		return (uint32_t)INT32_MIN;
	case JFR_KIND_NO_ROOT:
		return 0;
	default:
		return member.number;
	}
}

static size_t event_bound(const struct jfr_event_info *info, const void *fields)
{
	size_t bound = JFR_SIZE_WIDTH + 1 + info->field_count * JFR_VARINT_MAX;

	for (size_t i = 0; i < info->field_count; i++)
		if (info->fields[i].kind == JFR_KIND_STRING)
			bound += jfr_text_bound(member_at(fields, i).text);
		else if (info->fields[i].kind == JFR_KIND_INTS)
			bound += member_at(fields, i).ints->size;
	return bound;
}

/* The event was written behind room for a size of one byte, which is enough for nearly all. */
static size_t put_size(uint8_t *start, size_t size)
{
	if (size < 0x80) {
		*start = size;
		return size;
	}
	memmove(start + JFR_SIZE_WIDTH, start + 1, size - 1);
	size += JFR_SIZE_WIDTH - 1;
	jfr_put_padded(start, size, JFR_SIZE_WIDTH);
	return size;
}

bool jfr_encode_event(struct jfr_event_encoder *encoder, enum jfr_event event, const void *fields)
{
	const struct jfr_event_info *info = &jfr_event_table[event];
	uint8_t *start = buffer_reserve(&encoder->out, event_bound(info, fields)), *out;

	if (!start)
		return false;
	out = jfr_put_varint(start + 1, jfr_event_type_id(event));
	for (size_t i = 0; i < info->field_count; i++) {
		enum jfr_field_kind kind = info->fields[i].kind;
		union member member = member_at(fields, i);

		if (kind == JFR_KIND_STRING)
			out = jfr_put_text(out, member.text);
		else if (kind == JFR_KIND_INTS)
			out = mempcpy(jfr_put_varint(out, member.ints->count), member.ints->bytes,
				      member.ints->size);
		else if (kind == JFR_KIND_PERCENT)
			out = put_float(out, (float)member.fraction);
		else
			out = jfr_put_varint(out, wire_number(encoder, event, kind, member));
	}
	encoder->out.size += put_size(start, out - start);
	return true;
}

const struct jfr_stack *jfr_encoded_stack(const struct jfr_event_encoder *encoder,
					  enum jfr_event event, const void *fields)
{
	const struct jfr_event_info *info = &jfr_event_table[event];

	for (size_t i = 0; i < info->field_count; i++)
		if (info->fields[i].kind == JFR_KIND_STACK &&
		    encoder->settings.event[event].stack_trace)
			return member_at(fields, i).pointer;
	return NULL;
}
