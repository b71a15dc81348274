// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/clock.h"
#include "base/memory.h"
#include "symbols/elf/rooted_path.h"
#include "symbols/layout/joined_tables.h"
#include "uapi/jfrprof_ring.h"

/* A reader that is stuck, or spins on a crafted file, ends itself after this long if it can. */
#define MAX_REQUEST_SECONDS 120
#define MEMORY_STEP_BYTES ((size_t)256 << 10)

/* A reader has one thread, and serves one request at a time. */
static struct {
	int socket;
	size_t free_bytes; /* what was inherited, and READER_BASE_BYTES */
	struct reader_reply reply;
	bool was_refused_memory;
} reader;

static size_t extra_bytes_after(size_t growth)
{
	size_t total = mem_usage_total().bytes + growth;

	return total - MIN(total, reader.free_bytes);
}

static int send_reply(enum reader_reply_kind kind, size_t extra_bytes)
{
	reader.reply.kind = kind;
	reader.reply.extra_bytes = extra_bytes;
	return channel_send(reader.socket, &reader.reply, sizeof(reader.reply));
}

/* A mem_gate: the reader's memory counts against the recorder's ceiling. */
static bool ask_for_memory(enum mem_category category, size_t bytes)
{
	size_t granted = reader.reply.extra_bytes, needed = extra_bytes_after(bytes);
	bool is_granted;

	(void)category;
	if (needed <= granted)
		return true;
	if (send_reply(READER_WANTS_MEMORY, needed + MEMORY_STEP_BYTES) ||
	    channel_receive(reader.socket, &is_granted, sizeof(is_granted)))
		_exit(0);
	if (!is_granted) {
		reader.reply.extra_bytes = granted;
		reader.was_refused_memory = true;
	}
	return is_granted;
}

/* The parsers take a section that found no room for a missing one, which must not last. */
static int check_memory(int err)
{
	bool was_refused = reader.was_refused_memory;

	reader.was_refused_memory = false;
	return was_refused ? -ENOMEM : err;
}

static int send_table(struct elf_file *file, const struct code_layout *layout,
		      const struct file_origin *origin)
{
	struct unwind_table *table = NULL;
	int err = check_memory(joined_table_compile(file, layout, origin, &table));

	if (!err)
		err = send_reply(READER_HAS_TABLE, extra_bytes_after(0)) ?:
			      unwind_table_send(table, reader.socket);
	unwind_table_free(table);
	return err;
}

/* Sends @symbols unless loading them gave @err, and frees them. */
static int send_symbols(struct symbol_table *symbols, int err)
{
	err = check_memory(err);
	if (!err)
		err = send_reply(READER_HAS_SYMBOLS, extra_bytes_after(0)) ?:
			      symbol_table_send(symbols, reader.socket);
	symbol_table_free(symbols);
	return err;
}

/* First of all: a frame that the kernel has not taken is gone for good. */
static void send_python(const struct elf_file *file, const char *path)
{
	reader.reply.outcome.python = python_interpreter_find(file, path);
	if (reader.reply.outcome.python.has_layout)
		send_reply(READER_HAS_PYTHON, reader.reply.extra_bytes);
}

static int read_elf(const struct reader_request *request, struct elf_file *file, int root_fd)
{
	unsigned int steps = request->load.steps;
	struct file_origin origin = { .root_fd = root_fd,
				      .path = request->path,
				      .may_download = steps & LOAD_DOWNLOAD };
	struct symbol_table *symbols = NULL;
	struct code_layout layout;
	int table_err = 0, err;

	code_layout_find(file, &request->load.moved, &layout);
	reader.reply.outcome.holds_generated_code = !layout.count;
	snprintf(reader.reply.outcome.build_id, BUILD_ID_TEXT_SIZE, "%s", elf_file_build_id(file));
	if (!request->load.moved.bytes)
		reader.reply.outcome.code = elf_file_code(file);
	if ((steps & LOAD_TABLE) && request->load.wants_python && !request->load.moved.bytes)
		send_python(file, request->path);
	/* Before the symbols: until the kernel has the table, each sample copies its stack. */
	if (steps & LOAD_TABLE)
		table_err = send_table(file, &layout, &origin);
	if (!(steps & (LOAD_SYMBOLS | LOAD_DOWNLOAD)))
		return table_err;
	err = joined_symbols_load(file, &layout, &origin, &symbols);
	if (!err && origin.may_download && symbol_table_is_stripped(symbols))
		err = -ENOENT;
	return send_symbols(symbols, err) ?: table_err;
}

static int read_file(const struct reader_request *request, int handle, int root_fd)
{
	struct elf_file *file;
	int fd = -1, err;

	if (request->load.file_id == JFRPROF_FILE_VDSO) {
		err = elf_file_open_vdso(&file);
	} else {
		fd = plain_file_reopen(handle);
		err = fd < 0 ? fd : elf_file_open(fd, &file);
	}
	if (!err) {
		err = read_elf(request, file, root_fd);
		elf_file_close(file);
	}
	if (fd >= 0)
		close(fd);
	return err;
}

static int read_perf_map(const struct load_request *request, int root_fd)
{
	const struct load_client *client = &request->client;
	struct perf_map_author author = {
		.inner_pid = client->inner_pid,
		.uid = client->uid,
		.start_epoch_ns =
			clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_BOOTTIME) - client->start_ns),
	};
	struct symbol_table *symbols = NULL;
	int err;

	/* The map of a process that has exited is in our own /tmp, unless it was in a container. */
	if (root_fd < 0 && client->pid != client->inner_pid)
		return -ENOENT;
	reader.reply.outcome.version = request->version;
	err = perf_map_load(root_fd, &author, &reader.reply.outcome.version, &symbols);
	return send_symbols(symbols, err);
}

static int perform(const struct reader_request *request, int handle)
{
	char path[sizeof("/proc/-2147483648/root")];
	int root_fd, err;

	snprintf(path, sizeof(path), "/proc/%d/root", request->load.client.pid);
	root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	err = request->load.steps == LOAD_PERF_MAP ? read_perf_map(&request->load, root_fd) :
						     read_file(request, handle, root_fd);
	if (root_fd >= 0)
		close(root_fd);
	return check_memory(err);
}

static void serve(const struct reader_request *request, int handle)
{
	struct load_outcome *outcome = &reader.reply.outcome;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	*outcome = (struct load_outcome){ 0 };
	/* A download has libdebuginfod's own time limits. */
	alarm(request->load.steps == LOAD_DOWNLOAD ? 0 : MAX_REQUEST_SECONDS);
	outcome->error = perform(request, handle);
	if (handle >= 0)
		close(handle);
	alarm(0);
	if (reader.reply.extra_bytes)
		malloc_trim(0);
	outcome->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	send_reply(READER_DONE, 0);
}

void reader_serve(int socket)
{
	struct reader_request request;
	int handle;

	reader.socket = socket;
	reader.free_bytes = mem_usage_total().bytes + READER_BASE_BYTES;
	reader.reply.pid = getpid();
	/* The next file reuses the pages of a small one, which saves faulting them in again. */
	mallopt(M_MMAP_THRESHOLD, READER_BASE_BYTES / 2);
	mallopt(M_TRIM_THRESHOLD, 2 * READER_BASE_BYTES);
	mem_set_gate(ask_for_memory);
	send_reply(READER_STARTED, 0);
	while (!channel_receive_with_fd(socket, &request, sizeof(request), &handle))
		serve(&request, handle);
}
