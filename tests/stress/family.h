/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The module's netlink family, on a socket that raw messages can be sent through. */
#ifndef JFRPROF_STRESS_FAMILY_H
#define JFRPROF_STRESS_FAMILY_H

struct family {
	int fd, id, group;
};

struct family family_open(void);
/* Returns the number of sessions, or -errno. */
int family_list(const struct family *family);

#endif
