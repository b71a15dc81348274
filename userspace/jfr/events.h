/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The event types of event_table.h, as an enum, as a struct each, and as data. */
#ifndef JFR_EVENTS_H
#define JFR_EVENTS_H

#include <stddef.h>
#include <stdint.h>

/* Values of jfrprof.Stall's state. */
#define JFR_STALL_SLEEPING "sleeping"
#define JFR_STALL_IO "waiting on I/O"
#define JFR_STALL_CPU "waiting for a CPU"

/* Values of the kind of jfrprof.Stall and jfrprof.ShortWait. A reader must expect others. */
#define JFR_WAIT_CPU "CPU"
#define JFR_WAIT_QUOTA "CPU quota"
#define JFR_WAIT_LOCK "lock"
#define JFR_WAIT_CONDITION "condition"
#define JFR_WAIT_IO "I/O"
#define JFR_WAIT_SOCKET "socket or pipe"
#define JFR_WAIT_POLL "poll"
#define JFR_WAIT_SLEEP "sleep"
#define JFR_WAIT_CHILD "child"
#define JFR_WAIT_STOPPED "stopped"
#define JFR_WAIT_KERNEL "kernel"
#define JFR_WAIT_GIL "GIL"
#define JFR_WAIT_OTHER "other"

/* The two values of jfrprof.StackQuality's reason that do not mean a truncated stack. */
#define JFR_STACK_COMPLETE "complete"
#define JFR_STACK_NO_USER "no user stack"

/* Values of jfrprof.ResidentPages's kind, and of its ending. */
#define JFR_PAGES_ANONYMOUS "anonymous"
#define JFR_PAGES_FILE "file"
#define JFR_PAGES_SHARED "shared"
#define JFR_ENDING_EXITED "exited"
#define JFR_ENDING_OUT_OF_MEMORY "out of memory"

struct jfr_method;
struct jfr_module;
struct jfr_stack;
struct jfr_thread;

struct jfr_old_object {
	uint64_t address;
	const char *class_name;
};

/* An array whose items are already encoded. It must be the last field of its event. */
struct jfr_ints {
	size_t count;
	const uint8_t *bytes;
	size_t size;
};

enum jfr_field_kind {
	JFR_KIND_TIME,	   /* CLOCK_MONOTONIC ns */
	JFR_KIND_DATE,	   /* the same, written as milliseconds since the epoch */
	JFR_KIND_DURATION, /* ns */
	JFR_KIND_LIMIT,	   /* ns, written as milliseconds; 0 reads as "Forever" */
	JFR_KIND_BOOL,
	JFR_KIND_INT,
	JFR_KIND_LONG,
	JFR_KIND_COUNT,
	JFR_KIND_BYTES,
	JFR_KIND_ADDRESS,
	JFR_KIND_PERCENT, /* a fraction: 0.25 is 25% */
	JFR_KIND_STRING,  /* any bytes, or NULL */
	JFR_KIND_THREAD,  /* may be NULL */
	JFR_KIND_STACK,	  /* may be NULL */
	JFR_KIND_MODULE,
	JFR_KIND_METHOD,
	JFR_KIND_INTS,
	JFR_KIND_CLASS, /* a short word such as "malloc" */
	JFR_KIND_OLD_OBJECT,
	/* The JDK's layouts need these three. Their value is fixed, and the member is not read. */
	JFR_KIND_THREAD_STATE,
	JFR_KIND_NO_INT,
	JFR_KIND_NO_ROOT,
};

/* Every member is eight bytes wide, so that the writer finds a field by its position. */
#define JFR_MEMBER_TIME uint64_t
#define JFR_MEMBER_DATE uint64_t
#define JFR_MEMBER_DURATION uint64_t
#define JFR_MEMBER_LIMIT uint64_t
#define JFR_MEMBER_BOOL uint64_t
#define JFR_MEMBER_INT int64_t
#define JFR_MEMBER_LONG int64_t
#define JFR_MEMBER_COUNT uint64_t
#define JFR_MEMBER_BYTES uint64_t
#define JFR_MEMBER_ADDRESS uint64_t
#define JFR_MEMBER_PERCENT double
#define JFR_MEMBER_STRING const char *
#define JFR_MEMBER_THREAD struct jfr_thread *
#define JFR_MEMBER_STACK struct jfr_stack *
#define JFR_MEMBER_MODULE struct jfr_module *
#define JFR_MEMBER_METHOD struct jfr_method *
#define JFR_MEMBER_INTS const struct jfr_ints *
#define JFR_MEMBER_CLASS const char *
#define JFR_MEMBER_OLD_OBJECT const struct jfr_old_object *
#define JFR_MEMBER_THREAD_STATE uint64_t
#define JFR_MEMBER_NO_INT uint64_t
#define JFR_MEMBER_NO_ROOT uint64_t

enum jfr_event {
#define EVENT(id, ...) JFR_##id,
#include "jfr/event_table.h"
#undef EVENT
	JFR_EVENT_COUNT
};

#define FIELD(kind, member, ...) JFR_MEMBER_##kind member;
#define EVENT(id, tag, name, label, description, settings, fields) \
	struct jfr_##tag {                                         \
		uint64_t time;                                     \
		fields                                             \
	};                                                         \
	enum {                                                     \
		JFR_EVENT_OF_##tag = JFR_##id                      \
	};
#include "jfr/event_table.h"
#undef EVENT
#undef FIELD

enum jfr_setting {
	JFR_SETTING_ENABLED,
	JFR_SETTING_STACK_TRACE,
	JFR_SETTING_THRESHOLD,
	JFR_SETTING_PERIOD,
	JFR_SETTING_THROTTLE,
	JFR_SETTING_INTERVAL,
	JFR_SETTING_QUEUE_SIZE,
	JFR_SETTING_COUNT
};

enum jfr_preset {
	JFR_PRESET_DEFAULT,
	JFR_PRESET_PROFILE,
	JFR_PRESET_COUNT
};

struct jfr_field_info {
	enum jfr_field_kind kind;
	const char *name;
	const char *label;
	const char *description;
};

struct jfr_event_info {
	const char *name;
	const char *label;
	const char *description;
	/* NULL where the event has no such setting. */
	const char *presets[JFR_SETTING_COUNT][JFR_PRESET_COUNT];
	const struct jfr_field_info *fields; /* startTime first */
	size_t field_count;
};

extern const struct jfr_event_info jfr_event_table[JFR_EVENT_COUNT];

/* An event's type id in the file. Ids 0 and 1 are the metadata and the checkpoint. */
static inline unsigned int jfr_event_type_id(enum jfr_event event)
{
	return event + 2;
}

#endif
