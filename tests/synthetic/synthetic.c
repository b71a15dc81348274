// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/synthetic/synthetic.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "features/install.h"
#include "recorder/file_output.h"
#include "source/session.h"
#include "uapi/jfrprof_unwind.h"

static struct synthetic *current;
static struct jfrprof_ring_page **rings;
static unsigned int next_round;
static bool producing;

/* It is always readable, so the recorder drains without a pause. */
int session_open(void)
{
	return eventfd(1, EFD_CLOEXEC);
}

struct jfrprof_ring_page *session_map_ring(int fd, unsigned int cpu, size_t ring_bytes)
{
	(void)fd;
	rings[cpu] = calloc(1, getpagesize() + ring_bytes);
	return rings[cpu];
}

void session_unmap_ring(struct jfrprof_ring_page *page, size_t ring_bytes)
{
	(void)ring_bytes;
	free(page);
}

static int create(struct jfrprof_create *request)
{
	request->out_abi_version = JFRPROF_ABI_VERSION;
	request->out_unwind_version = JFRPROF_UNWIND_VERSION;
	request->out_session_id = 1;
	request->out_nr_cpus = current->nr_cpus;
	request->out_ring_bytes = current->ring_bytes;
	request->out_max_depth = SYNTHETIC_MAX_DEPTH;
	return 0;
}

static int read_status(struct jfrprof_status *status)
{
	if (producing && !current->produce(current, next_round++)) {
		producing = false;
		recorder_request_stop(current->recorder, "The script ended");
	}
	current->now_ns += current->clock_step_ns;
	status->out_now_ns = current->now_ns;
	status->out_nr_rings = current->nr_cpus;
	return 0;
}

static int claim(struct jfrprof_claim_file *request)
{
	while (current->claims_hang)
		usleep(1000);
	if (!current->file_path)
		return -ESTALE;
	snprintf((char *)(uintptr_t)request->path, request->path_size, "%s", current->file_path);
	request->out_fd = open(current->file_path, O_PATH | O_CLOEXEC);
	return 0;
}

int session_call(int fd, unsigned long request, void *argument)
{
	(void)fd;
	switch (request) {
	case JFRPROF_IOC_CREATE:
		return create(argument);
	case JFRPROF_IOC_CONFIGURE:
		current->config = *(struct jfrprof_config *)argument;
		return 0;
	case JFRPROF_IOC_STATUS:
		return read_status(argument);
	case JFRPROF_IOC_CLAIM_FILE:
		return claim(argument);
	case JFRPROF_IOC_LOAD_TABLE:
		current->tables_loaded++;
		return 0;
	case JFRPROF_IOC_KERNEL_SYMBOL:
		return -ENOENT;
	default:
		return 0;
	}
}

static void *reserve(unsigned int cpu, size_t size)
{
	struct jfrprof_ring_page *page = rings[cpu];
	char *data = (char *)page + getpagesize();
	size_t offset = page->head % current->ring_bytes;
	size_t padding = offset + size > current->ring_bytes ? current->ring_bytes - offset : 0;
	struct jfrprof_record pad = { .type = JFRPROF_RECORD_PAD, .size = padding };

	if (page->head + padding + size - page->tail > current->ring_bytes)
		return NULL;
	if (padding)
		memcpy(data + offset, &pad, offsetof(struct jfrprof_record, time_ns));
	page->head += padding + size;
	return padding ? data : data + offset;
}

bool synthetic_write(unsigned int cpu, const struct jfrprof_record *record)
{
	void *place = reserve(cpu, record->size);

	if (place)
		memcpy(place, record, record->size);
	return place;
}

bool synthetic_emit(unsigned int cpu, enum jfrprof_record_type type, const void *fixed,
		    size_t fixed_size, const void *variable, size_t variable_size)
{
	struct jfrprof_record *record = reserve(cpu, fixed_size + variable_size);

	if (!record)
		return false;
	memcpy(record, fixed, fixed_size);
	if (variable_size)
		memcpy((char *)record + fixed_size, variable, variable_size);
	*record = (struct jfrprof_record){ .type = type,
					   .body = fixed_size,
					   .size = fixed_size + variable_size,
					   .time_ns = ++current->now_ns };
	return true;
}

static int run(struct synthetic *session, struct file_output *file, struct error *error)
{
	int err = recorder_create(&session->recorder, &session->options, error);

	file->output.max_size = session->max_size;
	if (!err)
		err = features_install(session->recorder, error);
	if (!err && session->probe)
		err = recorder_add_feature(session->recorder, session->probe, session->context);
	if (!err)
		err = recorder_start(session->recorder, &file->output, error);
	if (!err) {
		producing = true;
		err = recorder_run(session->recorder);
		recorder_summarize(session->recorder, &session->summary);
	}
	recorder_destroy(session->recorder);
	return err;
}

int synthetic_record(struct synthetic *session)
{
	const char *path = session->output_path ? session->output_path : "/dev/null";
	struct error error = { "the recording failed" };
	struct file_output file;
	int err;

	current = session;
	next_round = 0;
	rings = calloc(session->nr_cpus, sizeof(struct jfrprof_ring_page *));
	session->now_ns = clock_ns(CLOCK_MONOTONIC);
	session->options.target.kind = TARGET_ALL;
	err = file_output_open(&file, path, &error);
	if (!err)
		err = run(session, &file, &error);
	if (err)
		fprintf(stderr, "%s\n", error.text);
	file_output_close(&file);
	free(rings);
	return err;
}
