/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The terminal while "top" has it: a screen of its own, single keys, and messages held back. */
#ifndef JFRPROF_CLI_SCREEN_H
#define JFRPROF_CLI_SCREEN_H

#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

struct screen {
	bool is_open;
	bool reads_keys;
	struct termios usual_modes;
	int usual_stderr, held_messages; /* or -1 */
};

/* Leaves @screen closed unless standard output is a terminal that can be drawn on. */
void screen_open(struct screen *screen);
/* Gives the terminal back, and then prints the messages. It may be repeated. */
void screen_close(struct screen *screen);

size_t screen_lines(void);

/* Replaces what is shown. Lines that are too long are cut. */
void screen_show(const char *text);

/* The latest message that was held back, or "". */
const char *screen_last_message(const struct screen *screen, char *text, size_t size);

#endif
