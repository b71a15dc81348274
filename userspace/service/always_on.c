// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/always_on.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "base/message.h"
#include "recorder/feature.h"
#include "service/control.h"
#include "store/private_directory.h"

/* With flushes a whole second apart, a kill could cost a little more than a second. */
#define FLUSH_INTERVAL_NS (NSEC_PER_SEC / 2)
#define MAX_CLIENTS 32
#define CLIENT_PATIENCE_NS (5 * NSEC_PER_SEC)

struct client {
	int fd;
	uint64_t since_ns;
	bool awaits_stop;
};

struct always_on {
	struct recorder *recorder;
	struct recorder_output output;
	struct feature feature;
	struct control_name name;
	struct repository *repository;
	char path[PATH_MAX];
	struct client clients[MAX_CLIENTS]; /* oldest first */
	size_t nr_clients;
	int last_error; /* of the last flush */
	bool was_stopped;
};

static int flush(struct recorder_output *output, struct recorder *recorder, bool last)
{
	struct always_on *service = container_of(output, struct always_on, output);

	service->last_error = repository_flush(service->repository, recorder_writer(recorder),
					       recorder_now(recorder), last);
	return service->last_error;
}

static void drained(void *state)
{
	struct always_on *service = state;

	repository_keep_limit(service->repository, recorder_writer(service->recorder),
			      recorder_now(service->recorder));
}

static void drop_client(struct always_on *service, struct client *client)
{
	recorder_unwatch(service->recorder, client->fd);
	close(client->fd);
	service->nr_clients--;
	memmove(client, client + 1,
		(service->clients + service->nr_clients - client) * sizeof(*client));
}

static void drop_silent_clients(struct always_on *service, uint64_t patience_ns, size_t at_most)
{
	size_t dropped = 0;

	for (size_t i = 0; i < service->nr_clients && dropped < at_most;) {
		struct client *client = &service->clients[i];

		if (client->awaits_stop ||
		    recorder_now(service->recorder) - client->since_ns < patience_ns) {
			i++;
			continue;
		}
		drop_client(service, client);
		dropped++;
	}
	if (dropped)
		recorder_warn(service->recorder,
			      "disconnected %zu stuck client%s that sent no request", dropped,
			      dropped == 1 ? "" : "s");
}

static void tick(void *service)
{
	drop_silent_clients(service, CLIENT_PATIENCE_NS, MAX_CLIENTS);
}

static void serve_dump(struct always_on *service, int client)
{
	struct recorder *recorder = service->recorder;
	int directory, err;

	recorder_prepare_dump(recorder);
	jfr_write(recorder_writer(recorder), dump_reason, .time = recorder_now(recorder),
		  .reason = "request", .recording_id = recorder_session_id(recorder));
	err = flush(&service->output, recorder, false);
	directory = repository_directory(service->repository);
	control_reply(client, err, directory);
	if (directory >= 0)
		close(directory);
}

static void client_ready(void *context, int fd, short revents)
{
	struct always_on *service = context;
	struct client *client = service->clients;
	char request = 0;

	(void)revents;
	while (client->fd != fd)
		client++;
	if (recv(fd, &request, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
		return;
	if (request == CONTROL_STOP) {
		client->awaits_stop = service->was_stopped = true;
		recorder_unwatch(service->recorder, fd);
		recorder_request_stop(service->recorder, "Stopped by 'jfrprof stop'");
		return;
	}
	if (request == CONTROL_DUMP)
		serve_dump(service, fd);
	drop_client(service, client);
}

static void listener_ready(void *context, int listener, short revents)
{
	struct always_on *service = context;
	/* cppcheck-suppress nullPointer */
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)revents;
	if (fd < 0)
		return;
	if (service->nr_clients == MAX_CLIENTS)
		drop_silent_clients(service, 0, 1);
	if (service->nr_clients == MAX_CLIENTS ||
	    recorder_watch(service->recorder, fd, POLLIN, client_ready, service)) {
		close(fd);
		return;
	}
	/* The time of the latest drain may be a second old; the patience allows for that. */
	service->clients[service->nr_clients++] =
		(struct client){ .fd = fd, .since_ns = recorder_now(service->recorder) };
}

static void warn(void *recorder, const char *text)
{
	recorder_warn(recorder, "%s", text);
}

static int open_repository(struct always_on *service, struct repository_options options,
			   struct error *error)
{
	const char *given = options.path, *name = service->name.name;
	int err = given ? absolute_path(given, service->path, sizeof(service->path)) :
			  control_default_repository(name, service->path);
	struct repository_start start;

	if (err)
		return refuse(
			error,
			"cannot find a place for the repository: %s; name one with --repository",
			strerror(-err));
	options.path = service->path;
	options.warn = warn;
	options.context = service->recorder;
	err = repository_open(&service->repository, &options, &start, error);
	if (err == -EROFS && !given) {
		snprintf(service->path, sizeof(service->path), "%s/%s.repository",
			 service->name.directory_path, name);
		message("the usual place for repositories is read-only, so this one is in %s and will not outlast a reboot",
			service->path);
		err = repository_open(&service->repository, &options, &start, error);
	}
	if (err)
		return err;
	service->output = (struct recorder_output){
		.fd = start.fd,
		.origin_epoch_ns = start.origin_epoch_ns,
		.destination = service->path,
		.max_age_ns = options.max_age_ns,
		.max_size = options.max_size,
		.flush_interval_ns = FLUSH_INTERVAL_NS,
		.is_dumped = true,
		.flush = flush,
	};
	control_note_repository(&service->name, service->path);
	return 0;
}

/* Making a removed repository again takes a capability only in someone else's directory. */
static uint64_t capabilities_needed(const char *path)
{
	char copy[PATH_MAX];
	struct stat parent;

	snprintf(copy, sizeof(copy), "%s", path);
	return !stat(dirname(copy), &parent) && parent.st_uid == geteuid() ?
		       0 :
		       1ULL << CAP_DAC_OVERRIDE;
}

int always_on_open(struct always_on **result, struct recorder *recorder,
		   const struct always_on_options *options, struct error *error)
{
	struct always_on *service = mem_calloc(MEM_RECORDER, 1, sizeof(*service));
	int err;

	*result = service;
	if (!service)
		return refuse(error, "out of memory");
	service->recorder = recorder;
	err = control_claim(&service->name, recorder_options(recorder)->name, error);
	if (!err)
		err = open_repository(service, options->repository, error);
	if (err)
		return err;
	service->feature = (struct feature){ .drained = drained,
					     .tick = tick,
					     .capabilities = capabilities_needed(service->path) };
	if (recorder_add_feature(recorder, &service->feature, service) ||
	    recorder_watch(recorder, service->name.listener, POLLIN, listener_ready, service))
		return refuse(error, "out of memory");
	return triggers_install(recorder, &options->triggers, &service->output, service->repository,
				error);
}

struct recorder_output *always_on_output(struct always_on *service)
{
	return &service->output;
}

int always_on_open_log(const struct always_on *service)
{
	return control_open_log(&service->name);
}

bool always_on_was_stopped(const struct always_on *service)
{
	return service->was_stopped;
}

void always_on_release(struct always_on *service)
{
	int directory = service->repository ? repository_directory(service->repository) : -1;

	repository_close(service->repository);
	service->repository = NULL;
	control_release(&service->name);
	/* A dump that was asked for as the recording ended gets all of it, too. */
	for (; service->nr_clients; service->nr_clients--) {
		int fd = service->clients[service->nr_clients - 1].fd;
		char request;

		recv(fd, &request, 1, MSG_DONTWAIT);
		control_reply(fd, service->last_error, directory);
		close(fd);
	}
	if (directory >= 0)
		close(directory);
}

void always_on_close(struct always_on *service)
{
	if (!service)
		return;
	always_on_release(service);
	mem_free(MEM_RECORDER, service);
}
