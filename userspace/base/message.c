// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"

#define MAX_MESSAGE 8192

void message(const char *format, ...)
{
	int saved_errno = errno;
	char text[MAX_MESSAGE], escaped[MAX_MESSAGE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	escape_text(escaped, sizeof(escaped), text, KEEP_ALL_PLANES);
	fprintf(stderr, "jfrprof: %s\n", escaped);
	errno = saved_errno;
}
