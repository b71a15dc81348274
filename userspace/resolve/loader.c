// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "symbols/unwind/table_compiler.h"

/* Each holds two descriptors, and the usual limit is 1,024. */
#define MAX_LOADS_IN_FLIGHT 256

struct loader {
	struct source *source;
	int done_fd;
	size_t in_flight; /* the draining thread's */
	atomic_bool cancelled;
	struct worker opener;
	struct worker reader;
	struct worker downloader;
	pthread_mutex_t done_lock;
	struct job_queue done;
};

static void finish(struct load *load)
{
	struct loader *loader = load->loader;

	if (load->fd >= 0)
		close(load->fd);
	if (load->root_fd >= 0)
		close(load->root_fd);
	pthread_mutex_lock(&loader->done_lock);
	STAILQ_INSERT_TAIL(&loader->done, &load->job, link);
	eventfd_write(loader->done_fd, 1);
	pthread_mutex_unlock(&loader->done_lock);
}

static void open_root(struct load *load)
{
	char path[sizeof("/proc/-2147483648/root")];
	struct stat process;

	snprintf(path, sizeof(path), "/proc/%d/root", load->pid);
	load->root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (load->steps != LOAD_PERF_MAP)
		return;
	*strrchr(path, '/') = '\0';
	if (load->root_fd >= 0 && !stat(path, &process))
		load->owner = process.st_uid;
	/* It has exited. If it was not in a container, its map is still in our own /tmp. */
	if (load->root_fd < 0 && load->pid == load->inner_pid)
		load->root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int claim(struct load *load)
{
	char path[PATH_MAX] = "";

	load->fd = source_call(load->loader->source, claim_file, load->file_id, path);
	load->path = mem_strdup(MEM_SYMBOLS, path);
	return MIN(load->fd, 0);
}

static void run_opener(struct job *job)
{
	struct load *load = container_of(job, struct load, job);
	struct loader *loader = load->loader;
	bool reads_file = load->steps & (LOAD_TABLE | LOAD_SYMBOLS | LOAD_DOWNLOAD);

	if (loader->cancelled)
		load->error = -ECANCELED;
	else if (reads_file && load->file_id != JFRPROF_FILE_VDSO)
		load->error = claim(load);
	if (!load->error) {
		int err;

		open_root(load);
		err = worker_submit(
			load->steps == LOAD_DOWNLOAD ? &loader->downloader : &loader->reader, job);
		/* Once it is handed on, it may already have been finished and freed. */
		if (!err)
			return;
		load->error = err;
	}
	finish(load);
}

static void upload(struct load *load)
{
	struct jfrprof_load_table request = {
		.size = sizeof(request),
		.file_id = load->file_id,
		.version = JFRPROF_UNWIND_VERSION,
		.nr_rows = load->table->nr_rows,
		.nr_rules = load->table->nr_rules,
		.starts = (uintptr_t)load->table->starts,
		.rule_of_row = (uintptr_t)load->table->rule_of_row,
		.rules = (uintptr_t)load->table->rules,
	};

	load->upload_error = source_call(load->loader->source, load_table, &request);
}

static int read_elf(struct load *load, struct elf_file *file)
{
	struct file_origin origin = { .root_fd = load->root_fd, .path = load->path };
	int err = 0;

	snprintf(load->build_id, sizeof(load->build_id), "%s", elf_file_build_id(file));
	if (load->steps & LOAD_DOWNLOAD)
		origin.cancel_download = &load->loader->cancelled;
	if (load->steps & LOAD_TABLE)
		err = unwind_table_compile(file, &origin, &load->table);
	/* Before the symbols: until the kernel has the table, each sample copies its stack. */
	if (!err && (load->steps & LOAD_UPLOAD))
		upload(load);
	if (!err && (load->steps & (LOAD_SYMBOLS | LOAD_DOWNLOAD)))
		err = symbol_table_load(file, &origin, &load->symbols);
	if (!err && (load->steps & LOAD_DOWNLOAD) && symbol_table_is_stripped(load->symbols))
		return -ENOENT;
	return err;
}

static int perform(struct load *load)
{
	struct elf_file *file;
	int err;

	if (load->steps == LOAD_PERF_MAP)
		return load->root_fd < 0 ?
			       -ENOENT :
			       perf_map_load(load->root_fd, load->inner_pid, load->owner,
					     &load->version, &load->symbols);
	if (load->steps == LOAD_UPLOAD) {
		upload(load);
		return 0;
	}
	err = load->file_id == JFRPROF_FILE_VDSO ? elf_file_open_vdso(&file) :
						   elf_file_open(load->fd, &file);
	if (err)
		return err;
	err = read_elf(load, file);
	elf_file_close(file);
	return err;
}

static void run_reader(struct job *job)
{
	struct load *load = container_of(job, struct load, job);
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	load->error = load->loader->cancelled ? -ECANCELED : perform(load);
	load->duration_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	finish(load);
}

int loader_create(struct loader **result, struct source *source)
{
	struct loader *loader = mem_calloc(MEM_RECORDER, 1, sizeof(*loader));

	if (!loader)
		return -ENOMEM;
	worker_init(&loader->opener, "jfrprof-open", run_opener);
	worker_init(&loader->reader, "jfrprof-read", run_reader);
	worker_init(&loader->downloader, "jfrprof-fetch", run_reader);
	pthread_mutex_init(&loader->done_lock, NULL);
	STAILQ_INIT(&loader->done);
	loader->source = source;
	loader->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loader->done_fd < 0) {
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
	loader->cancelled = true;
	/* The opener goes first, since it feeds the other two. */
	if (!worker_stop(&loader->opener) || !worker_stop(&loader->reader) ||
	    !worker_stop(&loader->downloader))
		return false;
	while ((load = loader_next_done(loader)))
		load_free(load);
	if (loader->done_fd >= 0)
		close(loader->done_fd);
	mem_free(MEM_RECORDER, loader);
	return true;
}

int loader_done_fd(const struct loader *loader)
{
	return loader->done_fd;
}

bool loader_is_full(const struct loader *loader)
{
	return loader->in_flight >= MAX_LOADS_IN_FLIGHT;
}

int loader_submit(struct loader *loader, const struct load *request)
{
	struct load *load = mem_alloc(MEM_RECORDER, sizeof(*load));
	int err;

	if (!load)
		return -ENOMEM;
	*load = *request;
	load->loader = loader;
	load->fd = load->root_fd = -1;
	err = worker_submit(&loader->opener, &load->job);
	if (err)
		load_free(load);
	else
		loader->in_flight++;
	return err;
}

struct load *loader_next_done(struct loader *loader)
{
	struct job *job;
	eventfd_t ignored;

	if (!loader->in_flight)
		return NULL;
	pthread_mutex_lock(&loader->done_lock);
	job = STAILQ_FIRST(&loader->done);
	if (job) {
		STAILQ_REMOVE_HEAD(&loader->done, link);
		loader->in_flight--;
		if (STAILQ_EMPTY(&loader->done))
			eventfd_read(loader->done_fd, &ignored);
	}
	pthread_mutex_unlock(&loader->done_lock);
	return job ? container_of(job, struct load, job) : NULL;
}

void load_free(struct load *load)
{
	if (load->steps & LOAD_TABLE)
		unwind_table_free(load->table);
	symbol_table_free(load->symbols);
	mem_free(MEM_SYMBOLS, load->path);
	mem_free(MEM_RECORDER, load);
}
