/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why something was refused, as a sentence for the user. The command line prints it, once. */
#ifndef JFRPROF_BASE_ERROR_H
#define JFRPROF_BASE_ERROR_H

struct error {
	char text[1024];
};

/* Sets the message, escaped, and returns -EINVAL. */
int refuse(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
