// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define MAX_MESSAGE 8192

/* The controls U+0080 to U+009F, which some terminals obey in their UTF-8 form too. */
static int is_c1_control(const unsigned char *text)
{
	return text[0] == 0xc2 && text[1] >= 0x80 && text[1] <= 0x9f;
}

void message(const char *format, ...)
{
	int saved_errno = errno;
	char text[MAX_MESSAGE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (unsigned char *c = (unsigned char *)text; *c; c++) {
		if (is_c1_control(c))
			c[0] = c[1] = '?';
		else if (*c < 0x80 && iscntrl(*c))
			*c = '?';
	}
	fprintf(stderr, "jfrprof: %s\n", text);
	errno = saved_errno;
}
