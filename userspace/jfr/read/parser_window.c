// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the file through one buffer, so that small events cost no system call each. */
#include <errno.h>
#include <unistd.h>

#include "base/macros.h"
#include "jfr/read/parser_internal.h"

static int fill_window(struct jfr_parser *parser, uint64_t offset, size_t size)
{
	struct buffer *window = &parser->window;

	buffer_clear(window);
	parser->window_offset = offset;
	if (!buffer_reserve(window, size))
		return -ENOMEM;
	while (window->size < size) {
		ssize_t got = pread(parser->fd, window->data + window->size, size - window->size,
				    offset + window->size);

		if (got > 0)
			window->size += got;
		else if (!got)
			return -ENODATA; /* the file shrank */
		else if (errno != EINTR)
			return -errno;
	}
	if (parser->on_read)
		parser->on_read(parser->on_read_context, size);
	return 0;
}

int jfr_parser_fetch(struct jfr_parser *parser, uint64_t offset, size_t size,
		     struct jfr_cursor *cursor)
{
	const uint8_t *start;

	if (offset >= parser->file_size || size > parser->file_size - offset)
		return -EBADMSG;
	if (offset < parser->window_offset ||
	    offset + size > parser->window_offset + parser->window.size) {
		int err = fill_window(
			parser, offset,
			MIN(MAX(size, JFR_PARSER_WINDOW_BYTES), parser->file_size - offset));

		if (err)
			return err;
	}
	start = parser->window.data + (offset - parser->window_offset);
	*cursor = (struct jfr_cursor){ .at = start, .end = start + size };
	return 0;
}
