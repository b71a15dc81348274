/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One profile, as it goes to the server each time that it is tried. */
#ifndef JFRPROF_PUSH_REQUEST_H
#define JFRPROF_PUSH_REQUEST_H

#include "base/buffer.h"

#define REQUEST_SERIES_SIZE 8192

struct push_request {
	char series[REQUEST_SERIES_SIZE]; /* Pyroscope's APP{KEY=VALUE,...} */
	int64_t from_ns, until_ns;
	struct buffer body; /* pprof; empty while there is no request */
};

#endif
