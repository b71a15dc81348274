// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/screen.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/macros.h"

/* The alternate screen, without a cursor and without wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"
#define USUAL_LINES 24
#define USUAL_COLUMNS 80

static void take_keys(struct screen *screen)
{
	struct termios modes;

	/* A background job would be stopped for it. */
	if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &screen->usual_modes))
		return;
	modes = screen->usual_modes;
	modes.c_lflag &= ~(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VSUSP] = _POSIX_VDISABLE;
	screen->reads_keys = !tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void screen_open(struct screen *screen)
{
	*screen = (struct screen){ .usual_stderr = -1, .held_messages = -1 };
	if (!isatty(STDOUT_FILENO) || !strcmp(getenv("TERM") ?: "dumb", "dumb"))
		return;
	screen->is_open = true;
	take_keys(screen);
	if (isatty(STDERR_FILENO))
		screen->held_messages = memfd_create("jfrprof-messages", MFD_CLOEXEC);
	if (screen->held_messages >= 0)
		screen->usual_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (screen->usual_stderr >= 0)
		dup2(screen->held_messages, STDERR_FILENO);
	fputs(ENTER, stdout);
}

static void release_messages(struct screen *screen)
{
	char text[4096];
	ssize_t size;

	if (screen->usual_stderr >= 0) {
		dup2(screen->usual_stderr, STDERR_FILENO);
		close(screen->usual_stderr);
	}
	if (screen->held_messages < 0)
		return;
	for (off_t at = 0; (size = pread(screen->held_messages, text, sizeof(text), at)) > 0;
	     at += size)
		fwrite(text, 1, size, stderr);
	close(screen->held_messages);
}

void screen_close(struct screen *screen)
{
	if (!screen->is_open)
		return;
	screen->is_open = false;
	fputs(LEAVE, stdout);
	fflush(stdout);
	if (screen->reads_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->usual_modes);
	release_messages(screen);
}

static struct winsize size_now(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
		return (struct winsize){ .ws_row = USUAL_LINES, .ws_col = USUAL_COLUMNS };
	return size;
}

size_t screen_lines(void)
{
	return size_now().ws_row;
}

/* Our own attributes take no room. The terminal itself cuts characters that take two columns. */
static void show_line(const char *line, const char *end, size_t columns)
{
	uint32_t code;

	for (size_t length; line < end; line += length) {
		length = *line == '\033' ? strcspn(line, "m\n") + 1 :
					   MAX(utf8_decode(line, &code), 1);
		if (*line == '\033' || columns)
			fwrite(line, 1, length, stdout);
		columns -= *line != '\033' && columns;
	}
}

void screen_show(const char *text)
{
	struct winsize size = size_now();

	fputs(HOME, stdout);
	for (size_t row = 0; *text && row < size.ws_row; row++) {
		const char *end = strchrnul(text, '\n');

		fputs(row ? "\r\n" CLEAR_LINE : CLEAR_LINE, stdout);
		show_line(text, end, size.ws_col);
		text = end + !!*end;
	}
	fputs(CLEAR_BELOW, stdout);
	fflush(stdout);
}

const char *screen_last_message(const struct screen *screen, char *text, size_t size)
{
	off_t end = screen->held_messages < 0 ? 0 : lseek(screen->held_messages, 0, SEEK_END);
	size_t wanted = MIN((size_t)MAX(end, 0), size);
	const char *start;

	if (!wanted || pread(screen->held_messages, text, wanted, end - wanted) != (ssize_t)wanted)
		return "";
	text[wanted - 1] = '\0';
	start = strrchr(text, '\n');
	return start ? start + 1 : text;
}
