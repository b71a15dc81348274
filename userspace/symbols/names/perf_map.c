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
	struct function *functions = table->functions.items;
	size_t kept = 0;

	for (size_t i = 0; i < table->functions.count; i++) {
		struct function *last = kept ? &functions[kept - 1] : NULL;

		if (!last || functions[i].address - last->address >= last->size)
			functions[kept++] = functions[i];
		else if (functions[i].name > last->name)
			*last = functions[i];
	}
	table->functions.count = kept;
}

int perf_map_parse(const char *text, size_t size, struct symbol_table **result)
{
	struct cursor rest = cursor_over((const uint8_t *)text, size, 0);
	struct symbol_table *table = symbol_list_create();
	const uint8_t *newline;

	if (!table)
		return -ENOMEM;
	table->is_perf_map = true;
	while (cursor_left(&rest) && (newline = memchr(rest.at, '\n', cursor_left(&rest))))
		parse_line(table, cursor_take(&rest, newline + 1 - rest.at));
	symbol_list_sort(table);
	drop_replaced(table);
	return symbol_list_finish(table, result);
}

static int read_map(int fd, uint64_t file_size, struct symbol_table **table)
{
	size_t size = MIN(file_size, PERF_MAP_MAX_BYTES);
	char *text = mem_alloc(MEM_SYMBOLS, size + 1);
	size_t skipped = 0;
	ssize_t got;
	int err;

	if (!text)
		return -ENOMEM;
	got = pread(fd, text, size, (off_t)(file_size - size));
	if (got > 0 && size < file_size) {
		const char *newline = memchr(text, '\n', got);

		skipped = newline ? newline - text : got;
	}
	err = got < 0 ? -errno : perf_map_parse(text + skipped, got - skipped, table);
	mem_free(MEM_SYMBOLS, text);
	return err;
}

static int load_if_changed(int fd, uid_t owner, struct perf_map_version *version,
			   struct symbol_table **table)
{
	struct perf_map_version now;
	struct stat status;
	int err;

	if (fstat(fd, &status))
		return -errno;
	if (status.st_uid != owner && status.st_uid != 0)
		return -EPERM;
	now = (struct perf_map_version){
		.inode = status.st_ino,
		.size = status.st_size,
		.mtime_ns =
			(int64_t)(status.st_mtim.tv_sec * NSEC_PER_SEC + status.st_mtim.tv_nsec),
	};
	if (!memcmp(&now, version, sizeof(now)))
		return -EALREADY;
	err = read_map(fd, now.size, table);
	if (!err)
		*version = now;
	return err;
}

int perf_map_load(int root_fd, pid_t inner_pid, uid_t owner, struct perf_map_version *version,
		  struct symbol_table **table)
{
	char path[32];
	int fd, err;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", inner_pid);
	fd = rooted_path_open(root_fd < 0 ? AT_FDCWD : root_fd, path);
	if (fd < 0)
		return fd;
	err = load_if_changed(fd, owner, version, table);
	close(fd);
	return err;
}
