/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes the profiles of one finished chunk file: one for each view, or more if it is large. */
#ifndef JFRPROF_PUSH_STRETCH_H
#define JFRPROF_PUSH_STRETCH_H

#include "push/place.h"

/*
 * Fills in @request with the profile at @cursor, or leaves its body empty if there is none more,
 * and moves @cursor on. Returns 0, or with a whole message in @error: -EINVAL if the file is
 * damaged, and another -errno if a later try may work.
 */
int stretch_next_request(const char *name, int fd, struct push_cursor *cursor,
			 struct push_request *request, struct error *error);

#endif
