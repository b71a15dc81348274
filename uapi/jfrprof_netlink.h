/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * The generic netlink family, in the initial network namespace. Listing needs CAP_PERFMON and
 * CAP_SYS_PTRACE, joining the group CAP_SYS_ADMIN. Every message describes one session in full.
 */
#ifndef _UAPI_JFRPROF_NETLINK_H
#define _UAPI_JFRPROF_NETLINK_H

#define JFRPROF_GENL_NAME "jfrprof"
#define JFRPROF_GENL_VERSION 1
#define JFRPROF_GENL_GROUP "events"

#define JFRPROF_MAX_LISTED_PIDS 32

enum jfrprof_genl_command {
	JFRPROF_CMD_UNSPEC = 0,
	JFRPROF_CMD_LIST = 1,	 /* a dump request without attributes */
	JFRPROF_CMD_STARTED = 2, /* to the group, at the first ATTACH */
	JFRPROF_CMD_STOPPED = 3, /* at STOP, or at the last close */
	JFRPROF_CMD_LOSS = 4,	 /* a ring has refused events; at most once a second */
};

enum jfrprof_genl_attribute {
	JFRPROF_ATTR_UNSPEC = 0,
	JFRPROF_ATTR_PAD = 1,
	JFRPROF_ATTR_SESSION_ID = 2,	 /* u32 */
	JFRPROF_ATTR_NAME = 3,		 /* string */
	JFRPROF_ATTR_OWNER_UID = 4,	 /* u32 */
	JFRPROF_ATTR_OWNER_PID = 5,	 /* u32: the creator, in the initial pid namespace */
	JFRPROF_ATTR_AGE_NS = 6,	 /* u64: since CREATE */
	JFRPROF_ATTR_STOPPED = 7,	 /* flag */
	JFRPROF_ATTR_TARGET_KIND = 8,	 /* u32: enum jfrprof_target_kind */
	JFRPROF_ATTR_TARGET_PIDS = 9,	 /* u32[]: the first JFRPROF_MAX_LISTED_PIDS attached */
	JFRPROF_ATTR_TARGET_CGROUP = 10, /* string: its path from the hierarchy's root */
	JFRPROF_ATTR_CONFIG = 11,	 /* struct jfrprof_config; may be longer than you know */
	JFRPROF_ATTR_STATUS = 12,	 /* struct jfrprof_status; likewise */
	JFRPROF_NR_ATTRS
};

#endif /* _UAPI_JFRPROF_NETLINK_H */
