// SPDX-License-Identifier: GPL-2.0-or-later
/* libdebuginfod brings in curl and a TLS library, so it is loaded only when it is asked for. */
#include "symbols/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct debuginfod_client;

/* Written once, under pthread_once(). */
static struct {
	struct debuginfod_client *(*begin)(void);
	void (*end)(struct debuginfod_client *client);
	int (*find)(struct debuginfod_client *client, const char *build_id, int size, char **path);
	void *handle; /* never closed */
	bool loaded;
} library;

static void load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!handle)
		return;
	library.handle = handle;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.end = dlsym(handle, "debuginfod_end");
	library.find = dlsym(handle, "debuginfod_find_debuginfo");
	library.loaded = library.begin && library.end && library.find;
}

int debuginfod_check(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[0])
		return -EDESTADDRREQ;
	pthread_once(&once, load_library);
	return library.loaded ? 0 : -ENOSYS;
}

int debuginfod_fetch(const char *build_id)
{
	struct debuginfod_client *client;
	int err = debuginfod_check(), fd;

	if (err)
		return err;
	if (!build_id[0])
		return -ENOENT;
	client = library.begin();
	if (!client)
		return -ENOMEM;
	/* A size of 0 says that the id is in hex. */
	fd = library.find(client, build_id, 0, NULL);
	library.end(client);
	return fd;
}
