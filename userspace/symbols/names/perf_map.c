// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/names/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "symbols/elf/rooted_path.h"
#include "symbols/names/symbol_list.h"

/* File times lag the clock by up to a tick, and some file systems keep only whole seconds. */
#define FILE_TIME_SLACK_NS ((int64_t)NSEC_PER_SEC)
/* A map is read in blocks of this size, and a longer line is left out. */
#define BLOCK_BYTES 65536

static bool skip_blanks(struct cursor *line)
{
	const uint8_t *start = line->at;

	while (cursor_left(line) && isblank(*line->at))
		line->at++;
	return line->at != start;
}

/* A number and the blanks that must follow it. */
static bool read_hex(struct cursor *line, uint64_t *value)
{
	const uint8_t *digits;

	if (cursor_left(line) > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
		line->at += 2;
	digits = line->at;
	for (*value = 0; cursor_left(line) && isxdigit(*line->at); line->at++) {
		if (*value >> 60)
			return false;
		*value = *value << 4 |
			 (isdigit(*line->at) ? *line->at - '0' : tolower(*line->at) - 'a' + 10);
	}
	return line->at != digits && skip_blanks(line);
}

static void parse_line(struct symbol_table *table, struct cursor line)
{
	uint64_t address, size;
	size_t length;

	skip_blanks(&line);
	if (!read_hex(&line, &address) || !read_hex(&line, &size) || !size)
		return;
	length = strnlen((const char *)line.at, cursor_left(&line));
	while (length && isspace(line.at[length - 1]))
		length--;
	if (length)
		symbol_list_add(table, address, size, (const char *)line.at, length);
}

/* Code that newer code overlaps is gone. Names are stored in the order of their lines. */
static void drop_replaced(struct symbol_table *table)
{
	struct function_symbol *functions = table->functions.items;
	size_t kept = 0;

	for (size_t i = 0; i < table->functions.count; i++) {
		struct function_symbol *last = kept ? &functions[kept - 1] : NULL;

		if (!last || functions[i].address - last->address >= last->size)
			functions[kept++] = functions[i];
		else if (functions[i].name > last->name)
			*last = functions[i];
	}
	table->functions.count = kept;
}

/* Returns the length of the whole lines in @text, which it adds to @table. */
static size_t parse_lines(struct symbol_table *table, const char *text, size_t size)
{
	struct cursor rest = cursor_over((const uint8_t *)text, size, 0);
	const uint8_t *newline;

	while (cursor_left(&rest) && (newline = memchr(rest.at, '\n', cursor_left(&rest))))
		parse_line(table, cursor_take(&rest, newline + 1 - rest.at));
	return size - cursor_left(&rest);
}

static int finish(struct symbol_table *table, struct symbol_table **result)
{
	table->is_perf_map = true;
	symbol_list_sort(table);
	drop_replaced(table);
	return symbol_list_finish(table, result);
}

int perf_map_parse(const char *text, size_t size, struct symbol_table **result)
{
	struct symbol_table *table = symbol_list_create();

	if (!table)
		return -ENOMEM;
	parse_lines(table, text, size);
	return finish(table, result);
}

static int read_map(int fd, uint64_t file_size, struct symbol_table **result)
{
	uint64_t offset = file_size - MIN(file_size, PERF_MAP_MAX_BYTES);
	struct symbol_table *table = symbol_list_create();
	bool is_inside_line = offset;
	char block[BLOCK_BYTES];
	ssize_t got;

	if (!table)
		return -ENOMEM;
	while (!table->out_of_memory &&
	       (got = pread(fd, block, MIN(sizeof(block), file_size - offset), (off_t)offset)) >
		       0) {
		const char *newline = memchr(block, '\n', got);
		size_t skipped = newline && is_inside_line ? newline + 1 - block : 0;

		offset += newline ? skipped + parse_lines(table, block + skipped, got - skipped) :
				    (size_t)got;
		is_inside_line = !newline;
	}
	return finish(table, result);
}

static int load_if_changed(int fd, const struct perf_map_author *author,
			   struct perf_map_version *version, struct symbol_table **table)
{
	struct perf_map_version now;
	struct stat status;
	int err;

	if (fstat(fd, &status))
		return -errno;
	if (status.st_uid != author->uid && status.st_uid != 0)
		return -EPERM;
	now = (struct perf_map_version){
		.inode = status.st_ino,
		.size = status.st_size,
		.mtime_ns =
			(int64_t)(status.st_mtim.tv_sec * NSEC_PER_SEC + status.st_mtim.tv_nsec),
	};
	/* A map that was taken once stays good, whatever is done to the clock since. */
	if (now.inode != version->inode &&
	    now.mtime_ns < author->start_epoch_ns - FILE_TIME_SLACK_NS)
		return -ESTALE;
	if (!memcmp(&now, version, sizeof(now)))
		return -EALREADY;
	err = read_map(fd, now.size, table);
	if (!err)
		*version = now;
	return err;
}

int perf_map_load(int root_fd, const struct perf_map_author *author,
		  struct perf_map_version *version, struct symbol_table **table)
{
	char path[32];
	int fd, err;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", author->inner_pid);
	fd = rooted_path_open(root_fd < 0 ? AT_FDCWD : root_fd, path);
	if (fd < 0)
		return fd;
	err = load_if_changed(fd, author, version, table);
	close(fd);
	return err;
}
