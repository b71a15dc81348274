// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/reader_link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/macros.h"
#include "base/memory.h"
#include "resolve/reader.h"

/* A reader is stuck once it has used no CPU time at so many looks in a row. */
#define LOOK_INTERVAL_MS 250
#define LOOKS_UNTIL_STUCK (READER_STUCK_SECONDS * 1000 / LOOK_INTERVAL_MS)

/* Returns 0 once the socket has news, -ECANCELED or -ETIMEDOUT. */
static int wait_for_news(const struct reader_link *link, int timeout_ms)
{
	struct pollfd polled[] = { { link->socket, POLLIN, 0 }, { link->cancel_fd, POLLIN, 0 } };

	if (TEMP_FAILURE_RETRY(poll(polled, ARRAY_SIZE(polled), timeout_ms)) <= 0)
		return -ETIMEDOUT;
	return polled[1].revents ? -ECANCELED : 0;
}

static int wait_while_it_works(const struct reader_link *link)
{
	struct timespec before = { 0 }, now = { 0 };
	int idle_looks = 0, err;

	while ((err = wait_for_news(link, LOOK_INTERVAL_MS)) == -ETIMEDOUT) {
		clock_gettime(link->cpu_clock, &now);
		if (now.tv_sec != before.tv_sec || now.tv_nsec != before.tv_nsec)
			idle_looks = 0;
		if (++idle_looks == LOOKS_UNTIL_STUCK)
			break;
		before = now;
	}
	return err;
}

/* Returns false if the ceiling has no room for that. */
static bool grant(struct reader_link *link, size_t bytes)
{
	if (bytes <= link->granted_bytes)
		mem_account(MEM_READERS, -(ssize_t)(link->granted_bytes - bytes));
	else if (!mem_reserve(MEM_READERS, bytes - link->granted_bytes))
		return false;
	link->granted_bytes = bytes;
	return true;
}

int reader_link_open(struct reader_link *link, const struct reader_spawner *spawner,
		     const struct load_client *user)
{
	/* For a reader that is stopped in the middle of a reply, as its user can do. */
	static const struct timeval patience = { .tv_sec = READER_STUCK_SECONDS };
	struct reader_reply reply;
	int socket = reader_spawn(spawner, user), err;

	if (socket < 0)
		return socket;
	link->socket = socket;
	mem_account(MEM_READERS, READER_BASE_BYTES);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	err = wait_for_news(link, -1) ?: channel_receive(socket, &reply, sizeof(reply));
	if (!err && clock_getcpuclockid(reply.pid, &link->cpu_clock))
		err = -EPIPE;
	if (err)
		reader_link_close(link);
	return err;
}

void reader_link_close(struct reader_link *link)
{
	if (link->socket < 0)
		return;
	close(link->socket);
	link->socket = -1;
	grant(link, 0);
	mem_account(MEM_READERS, -(ssize_t)READER_BASE_BYTES);
}

void load_upload(struct load *load, struct source *source)
{
	const struct jfrprof_load_table request = {
		.size = sizeof(request),
		.file_id = load->request.file_id,
		.version = JFRPROF_UNWIND_VERSION,
		.nr_rows = load->table->nr_rows,
		.nr_rules = load->table->nr_rules,
		.starts = (uintptr_t)load->table->starts,
		.rule_of_row = (uintptr_t)load->table->rule_of_row,
		.rules = (uintptr_t)load->table->rules,
	};

	if (source->operations->load_table)
		load->upload_error = source_call(source, load_table, &request);
}

static void upload_python(struct load *load, struct source *source)
{
	const struct jfrprof_load_runtime request = { .size = sizeof(request),
						      .file_id = load->request.file_id,
						      .layout = load->outcome.python.layout };

	if (load->request.wants_python)
		source_call(source, load_runtime, &request);
}

static int take_reply(struct reader_link *link, const struct reader_reply *reply, struct load *load,
		      struct source *source)
{
	bool is_granted = grant(link, reply->extra_bytes);
	int err = 0;

	load->outcome = reply->outcome;
	load->outcome.build_id[BUILD_ID_TEXT_SIZE - 1] = '\0';
	if (reply->kind == READER_WANTS_MEMORY)
		return channel_send(link->socket, &is_granted, sizeof(is_granted));
	if (reply->kind == READER_HAS_SYMBOLS)
		return symbol_table_receive(link->socket, &load->symbols);
	if (reply->kind == READER_HAS_PYTHON)
		upload_python(load, source);
	if (reply->kind == READER_HAS_TABLE) {
		err = unwind_table_receive(link->socket, &load->table);
		if (!err)
			load_upload(load, source);
	}
	return err;
}

int reader_link_perform(struct reader_link *link, struct load *load, struct source *source)
{
	bool uses_network = load->request.steps == LOAD_DOWNLOAD;
	struct reader_request request = { .load = load->request };
	struct reader_reply reply = { 0 };
	int err;

	snprintf(request.path, sizeof(request.path), "%s", load->path ?: "");
	err = channel_send_with_fd(link->socket, &request, sizeof(request), load->fd);
	while (!err && reply.kind != READER_DONE) {
		err = uses_network ? wait_for_news(link, -1) : wait_while_it_works(link);
		if (!err)
			err = channel_receive(link->socket, &reply, sizeof(reply));
		if (!err)
			err = take_reply(link, &reply, load, source);
	}
	if (err)
		load->outcome.error = err;
	return err;
}

void reader_link_await_release(struct reader_link *link)
{
	wait_for_news(link, -1);
}
