// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/events.h"

#define FIELD(kind, member, name, label, description) { JFR_KIND_##kind, name, label, description },
#define EVENT(id, tag, name, label, description, settings, fields)                   \
	static const struct jfr_field_info tag##_fields[] = {                        \
		{ JFR_KIND_TIME, "startTime", "Start Time", "" }, fields             \
	};                                                                           \
	_Static_assert(sizeof(struct jfr_##tag) / sizeof(uint64_t) ==                \
			       sizeof(tag##_fields) / sizeof(struct jfr_field_info), \
		       "every member is eight bytes wide");
#include "jfr/event_table.h"
#undef EVENT

#define SETTING(key, in_default, in_profile) [JFR_SETTING_##key] = { in_default, in_profile },
#define EVENT(id, tag, name, label, description, settings, fields) \
	{ name,		label,	      description,                 \
	  { settings }, tag##_fields, sizeof(tag##_fields) / sizeof(struct jfr_field_info) },
const struct jfr_event_info jfr_event_table[JFR_EVENT_COUNT] = {
#include "jfr/event_table.h"
};
