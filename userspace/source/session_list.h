/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's sessions, as its generic netlink family describes them. */
#ifndef JFRPROF_SOURCE_SESSION_LIST_H
#define JFRPROF_SOURCE_SESSION_LIST_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "uapi/jfrprof.h"
#include "uapi/jfrprof_netlink.h"

/* Valid during the call that passes it. */
struct session_info {
	enum jfrprof_genl_command command;
	uint32_t id;
	const char *name; /* any bytes */
	uint32_t owner_uid;
	uint32_t owner_pid;
	uint64_t age_ns;
	bool stopped;
	bool is_on_perf_events; /* and so not in the kernel's list */
	enum jfrprof_target_kind target_kind;
	uint32_t pids[JFRPROF_MAX_LISTED_PIDS];
	unsigned int nr_pids;
	const char *cgroup; /* any bytes */
	struct jfrprof_config config;
	struct jfrprof_status status;
};

struct session_visitor {
	void (*visit)(void *context, const struct session_info *session);
	/* For sessions_monitor(): nothing that happens from now on will be missed. */
	void (*listening)(void *context);
	void *context;
};

/* Visits each session. Returns 0, or -errno with @error set: -ENODEV without the module. */
int sessions_list(const struct session_visitor *visitor, struct error *error);

/* Visits a session whenever it starts, stops or loses events. Returns only on an error. */
int sessions_monitor(const struct session_visitor *visitor, struct error *error);

#endif
