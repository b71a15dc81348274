// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/loader.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/map.h"
#include "resolve/reader_link.h"
#include "resolve/reader_pool.h"

/* Each holds a descriptor, and the usual limit is 1,024. */
#define MAX_LOADS 512
#define MAX_LOADS_PER_USER 192

struct loader {
	struct source *source;
	struct worker claimer;
	struct reader_pool *readers;

	/* The draining thread's. */
	size_t nr_loads;
	struct map loads_by_user; /* counts, by uid */

	/* Is queued while the time is not 0. The claimer takes the time. */
	struct job release;
	_Atomic uint64_t release_before_ns;

	int done_fd;
	pthread_mutex_t done_lock;
	struct job_queue done;
};

static void finish(struct load *load)
{
	struct loader *loader = load->loader;

	if (load->fd >= 0)
		close(load->fd);
	pthread_mutex_lock(&loader->done_lock);
	STAILQ_INSERT_TAIL(&loader->done, &load->job, link);
	eventfd_write(loader->done_fd, 1);
	pthread_mutex_unlock(&loader->done_lock);
}

static int claim(struct load *load)
{
	char path[PATH_MAX] = "";

	if (load->request.steps == LOAD_PERF_MAP || load->request.file_id == JFRPROF_FILE_VDSO)
		return 0;
	load->fd = source_call(load->loader->source, claim_file, load->request.file_id, path);
	load->path = mem_strdup(MEM_SYMBOLS, path);
	return MIN(load->fd, 0);
}

static void begin_load(struct job *job)
{
	struct load *load = container_of(job, struct load, job);

	if (load->request.steps == LOAD_UPLOAD) {
		load_upload(load, load->loader->source);
		finish(load);
	} else if ((load->outcome.error = claim(load))) {
		finish(load);
	} else {
		reader_pool_submit(load->loader->readers, load);
	}
}

static void release_files(struct job *job)
{
	struct loader *loader = container_of(job, struct loader, release);

	source_call(loader->source, release_files, atomic_exchange(&loader->release_before_ns, 0));
}

int loader_create(struct loader **result, const struct reader_spawner *spawner,
		  struct source *source)
{
	struct loader *loader = mem_alloc(MEM_RECORDER, sizeof(*loader));

	if (!loader)
		return -ENOMEM;
	*loader = (struct loader){
		.source = source,
		.readers = reader_pool_create(spawner, source, finish),
		.loads_by_user = MAP_INIT(MEM_RECORDER),
		.release.run = release_files,
		.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.done_lock = PTHREAD_MUTEX_INITIALIZER,
		.done = STAILQ_HEAD_INITIALIZER(loader->done),
	};
	worker_init(&loader->claimer, "jfrprof-claim");
	if (!loader->readers || loader->done_fd < 0) {
		loader_destroy(loader);
		return -EMFILE;
	}
	*result = loader;
	return 0;
}

bool loader_destroy(struct loader *loader)
{
	struct load *load;

	if (!loader)
		return true;
	if (!worker_stop(&loader->claimer))
		return false;
	reader_pool_destroy(loader->readers);
	while ((load = loader_next_done(loader)))
		load_free(load);
	if (loader->done_fd >= 0)
		close(loader->done_fd);
	map_free(&loader->loads_by_user);
	mem_free(MEM_RECORDER, loader);
	return true;
}

int loader_done_fd(const struct loader *loader)
{
	return loader->done_fd;
}

bool loader_is_full(const struct loader *loader, uid_t uid)
{
	const struct map_slot *count = map_find(&loader->loads_by_user, uid);

	return loader->nr_loads >= MAX_LOADS || (count && count->value >= MAX_LOADS_PER_USER);
}

static void uncount(struct loader *loader, const struct load *load)
{
	uid_t uid = load->request.client.uid;

	loader->nr_loads--;
	if (!--map_find(&loader->loads_by_user, uid)->value)
		map_remove(&loader->loads_by_user, uid);
}

const struct load *loader_submit(struct loader *loader, const struct load_request *request,
				 struct unwind_table *table)
{
	struct load *load = mem_alloc(MEM_RECORDER, sizeof(*load));
	struct map_slot *count =
		load ? map_insert(&loader->loads_by_user, request->client.uid) : NULL;

	if (!count) {
		mem_free(MEM_RECORDER, load);
		return NULL;
	}
	*load = (struct load){ .request = *request,
			       .table = table,
			       .job.run = begin_load,
			       .loader = loader,
			       .fd = -1 };
	count->value++;
	loader->nr_loads++;
	if (!worker_submit(&loader->claimer, &load->job))
		return load;
	uncount(loader, load);
	load_free(load);
	return NULL;
}

void loader_release_files(struct loader *loader, uint64_t time_ns)
{
	if (!atomic_exchange(&loader->release_before_ns, time_ns) &&
	    worker_submit(&loader->claimer, &loader->release))
		loader->release_before_ns = 0;
}

struct load *loader_next_done(struct loader *loader)
{
	struct load *load;
	struct job *job;
	eventfd_t ignored;

	if (!loader->nr_loads)
		return NULL;
	pthread_mutex_lock(&loader->done_lock);
	job = STAILQ_FIRST(&loader->done);
	if (job) {
		STAILQ_REMOVE_HEAD(&loader->done, link);
		if (STAILQ_EMPTY(&loader->done))
			eventfd_read(loader->done_fd, &ignored);
	}
	pthread_mutex_unlock(&loader->done_lock);
	if (!job)
		return NULL;
	load = container_of(job, struct load, job);
	uncount(loader, load);
	return load;
}

void load_free(struct load *load)
{
	if (load->request.steps & LOAD_TABLE)
		unwind_table_free(load->table);
	symbol_table_free(load->symbols);
	mem_free(MEM_SYMBOLS, load->path);
	mem_free(MEM_RECORDER, load);
}
