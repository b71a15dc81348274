// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/fit.h"

#include <ctype.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/escape.h"
#include "base/macros.h"

#define ELLIPSIS "..."
#define LEAST_WIDTH 40
#define LEAST_ROOM 24
#define MAX_NESTING 64

int fit_width_of(int fd)
{
	int columns = atoi(getenv("COLUMNS") ?: "0");
	struct winsize size;

	if (columns <= 0 && !ioctl(fd, TIOCGWINSZ, &size))
		columns = size.ws_col;
	return columns > 0 ? MAX(columns, LEAST_WIDTH) : 0;
}

/* How many bytes at the start of @text take at most @room columns. */
static size_t bytes_within(const char *text, int room)
{
	const char *at = text;

	while (*at) {
		uint32_t code = '?';
		size_t size = utf8_decode(at, &code) ?: 1;

		room -= abs(wcwidth(code));
		if (room < 0)
			break;
		at += size;
	}
	return at - text;
}

static bool fits(const char *text, int room)
{
	return !text[bytes_within(text, room)];
}

/* The '<' of "operator<<" and of "callee < caller" opens nothing. */
static bool opens_template(const char *line, const char *at, char next)
{
	size_t length = strlen("operator");

	/* Of those that follow a blank, Rust's "<T as Trait>" does and "<0.1%" does not. */
	if (at == line || at[-1] == ' ')
		return next != ' ' && !isdigit((unsigned char)next);
	if (at[-1] == '.') /* Java's "<init>" and Python's "<locals>" */
		return false;
	at -= at[-1] == '<';
	return (size_t)(at - line) < length || strncmp(at - length, "operator", length) != 0;
}

/* Cuts the arguments of the templates that are nested @depth deep. Returns the deepest nesting. */
static int shorten_templates(char *line, int depth)
{
	char *opened[MAX_NESTING], *out = line;
	int nesting = 0, deepest = 0;

	for (const char *in = line; *in; in++) {
		*out++ = *in;
		if (*in == '<' && nesting < MAX_NESTING && opens_template(line, out - 1, in[1])) {
			opened[nesting++] = out;
		} else if (*in == '>' && nesting && out[-2] != '-') {
			deepest = MAX(deepest, nesting);
			if (nesting-- == depth && out - 1 - opened[nesting] > (int)strlen(ELLIPSIS))
				out = mempcpy(opened[nesting], ELLIPSIS ">", strlen(ELLIPSIS ">"));
		}
	}
	*out = '\0';
	return deepest;
}

/* Where the last column begins: after the last two blanks that leave it some room. */
static int hanging_indent(const char *line, int width)
{
	int indent = 0;

	for (int i = 0; line[i] && line[i + 1] && i + 2 <= width - LEAST_ROOM; i++)
		if (line[i] == ' ' && line[i + 1] == ' ' && line[i + 2] != ' ')
			indent = i + 2;
	return indent;
}

static void write_wrapped(const char *line, int width, FILE *out)
{
	int indent = hanging_indent(line, width), room = width;
	size_t least = indent;

	while (!fits(line, room)) {
		size_t size = bytes_within(line, room), blank = size;

		while (blank > least && line[blank] != ' ')
			blank--;
		size = blank > least ? blank : size;
		fprintf(out, "%.*s\n%*s", (int)size, line, indent, "");
		line += size + strspn(line + size, " ");
		room = width - indent;
		least = 0;
	}
	fprintf(out, "%s\n", line);
}

static void write_fitted(char *text, int width, FILE *out)
{
	locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);

	for (char *line; (line = strsep(&text, "\n")) && (text || *line);) {
		for (int depth = shorten_templates(line, 0); depth && !fits(line, width); depth--)
			shorten_templates(line, depth);
		write_wrapped(line, width, out);
	}
	uselocale(before);
	if (unicode)
		freelocale(unicode);
}

struct fitter {
	FILE *out;
	int width;
	struct buffer text;
};

static ssize_t collect(void *cookie, const char *bytes, size_t size)
{
	struct fitter *fitter = cookie;

	return buffer_append(&fitter->text, bytes, size) ? 0 : size;
}

static int finish(void *cookie)
{
	struct fitter *fitter = cookie;
	bool failed = buffer_append(&fitter->text, "", 1);

	if (!failed)
		write_fitted((char *)fitter->text.data, fitter->width, fitter->out);
	failed |= ferror(fitter->out);
	failed |= fclose(fitter->out) != 0;
	buffer_free(&fitter->text);
	mem_free(MEM_REPORT, fitter);
	return failed ? EOF : 0;
}

FILE *fit_open(int fd, int width)
{
	FILE *plain = fdopen(dup(fd), "w"), *fitted = NULL;
	struct fitter *fitter;

	if (!plain || !width)
		return plain;
	fitter = mem_alloc(MEM_REPORT, sizeof(*fitter));
	if (fitter) {
		*fitter = (struct fitter){ plain, width, BUFFER_INIT(MEM_REPORT) };
		fitted = fopencookie(fitter, "w",
				     (cookie_io_functions_t){ .write = collect, .close = finish });
	}
	if (fitted)
		return fitted; /* cppcheck-suppress resourceLeak ; finish() closes it */
	mem_free(MEM_REPORT, fitter);
	return plain;
}
