// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"

#define DOWNLOAD_PATIENCE_NS (5 * NSEC_PER_SEC)
#define STALE_RETRY_NS (50 * NSEC_PER_MSEC)
#define FAILURE_RETRY_NS (10 * NSEC_PER_SEC)
#define UPLOAD_INTERVAL_NS NSEC_PER_SEC
/* The kernel has its own copy of a table; ours only serves the stacks that it leaves pending. */
#define TABLE_IDLE_NS (60 * NSEC_PER_SEC)
/* Above the budget, files go in order of last use, except those that are in use right now. */
#define MEMORY_BUDGET (64 << 20)
#define IN_USE_NS (3 * NSEC_PER_SEC)

int files_add(struct files *files, uint32_t id)
{
	struct file *file;

	if (files_find(files, id))
		return 0;
	file = mem_calloc(MEM_SYMBOLS, 1, sizeof(*file));
	if (!file || map_put(&files->by_id, id, file)) {
		mem_free(MEM_SYMBOLS, file);
		return -ENOMEM;
	}
	file->id = id;
	return 0;
}

void files_end(struct files *files, uint32_t id)
{
	struct file *file = files_find(files, id);

	if (file)
		file->ended_at_ns = *files->now_ns;
}

static void drop_table(struct file *file)
{
	unwind_table_free(file->table);
	file->table = NULL;
}

static void drop_contents(struct file *file)
{
	drop_table(file);
	symbol_table_free(file->symbols);
	file->symbols = NULL;
}

static void free_file(struct file *file)
{
	drop_contents(file);
	jfr_release(file->module);
	mem_free(MEM_SYMBOLS, file->name);
	mem_free(MEM_SYMBOLS, file);
}

void files_free(struct files *files, bool tables_in_use)
{
	map_for_each(slot, &files->by_id)
	{
		struct file *file = slot->pointer;

		if (tables_in_use)
			file->table = NULL;
		free_file(file);
	}
	map_free(&files->by_id);
}

static enum file_answer start_load(struct files *files, struct file *file, pid_t pid,
				   unsigned int steps)
{
	struct load load = {
		.steps = steps,
		.file_id = file->id,
		.pid = pid,
		.table = steps == LOAD_UPLOAD ? file->table : NULL,
	};

	if (file->loading)
		return *files->now_ns < file->wait_until_ns ? FILE_WAIT : FILE_UNAVAILABLE;
	if (*files->now_ns < file->retry_at_ns)
		return FILE_UNAVAILABLE;
	if (loader_is_full(files->loader))
		return FILE_WAIT;
	if (loader_submit(files->loader, &load))
		return FILE_UNAVAILABLE;
	file->loading = true;
	file->wait_until_ns = *files->now_ns + FILE_PATIENCE_NS;
	return FILE_WAIT;
}

enum file_answer files_need_table(struct files *files, struct file *file, pid_t pid)
{
	if (!file)
		return FILE_UNAVAILABLE;
	file->used_at_ns = file->table_used_at_ns = *files->now_ns;
	if (file->table)
		return FILE_READY;
	return start_load(files, file, pid,
			  LOAD_TABLE | LOAD_UPLOAD | (file->symbols ? 0 : LOAD_SYMBOLS));
}

enum file_answer files_need_symbols(struct files *files, struct file *file, pid_t pid)
{
	if (!file)
		return FILE_UNAVAILABLE;
	file->used_at_ns = *files->now_ns;
	if (!file->symbols)
		return start_load(files, file, pid, LOAD_SYMBOLS);
	return file->downloading && *files->now_ns < file->wait_until_ns ? FILE_WAIT : FILE_READY;
}

bool files_is_awaited(const struct files *files, uint32_t id)
{
	const struct file *file = files_find(files, id);

	return file && file->loading && *files->now_ns < file->wait_until_ns;
}

void files_kernel_missed_table(struct files *files, uint32_t id, uint64_t time_ns)
{
	struct file *file = files_find(files, id);

	if (file && file->table && !file->kernel_refused_table &&
	    time_ns > file->uploaded_at_ns + UPLOAD_INTERVAL_NS)
		start_load(files, file, 0, LOAD_UPLOAD);
}

/* The kernel marks the path of a file that is gone; the file's name has not changed by that. */
static void strip_deleted_mark(char *name)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(name), mark_length = sizeof(mark) - 1;

	if (length > mark_length && !strcmp(name + length - mark_length, mark))
		name[length - mark_length] = '\0';
}

static void name_module(struct files *files, struct file *file, const struct load *load)
{
	const char *path = file->id == JFRPROF_FILE_VDSO ? "vdso" : load->path;
	const char *last_slash = path ? strrchr(path, '/') : NULL;

	if (!path || !*path)
		return;
	mem_free(MEM_SYMBOLS, file->name);
	file->name = mem_strdup(MEM_SYMBOLS, last_slash && last_slash[1] ? last_slash + 1 : path);
	if (!file->name)
		return;
	strip_deleted_mark(file->name);
	jfr_release(file->module);
	file->module = jfr_module_get(files->writer, file->name, path, load->build_id);
}

static void start_download(struct files *files, struct file *file, const struct load *loaded)
{
	struct load load = { .steps = LOAD_DOWNLOAD, .file_id = file->id, .pid = loaded->pid };

	if (file->download_tried || !loaded->build_id[0] || loader_is_full(files->loader) ||
	    !symbol_table_is_stripped(file->symbols))
		return;
	file->download_tried = true;
	file->downloading = !loader_submit(files->loader, &load);
	file->wait_until_ns = *files->now_ns + DOWNLOAD_PATIENCE_NS;
}

static void take_symbols(struct file *file, struct load *load)
{
	symbol_table_free(file->symbols);
	file->symbols = load->symbols;
	load->symbols = NULL;
}

static void take_table(struct files *files, struct file *file, struct load *load)
{
	file->table = load->table;
	load->table = NULL;
	file->uploaded_at_ns = file->table_used_at_ns = *files->now_ns;
	file->kernel_refused_table = load->upload_error == -EFBIG || load->upload_error == -EINVAL;
}

bool files_take_load(struct files *files, struct load *load)
{
	struct file *file = files_find(files, load->file_id);

	if (load->steps == LOAD_DOWNLOAD) {
		file->downloading = false;
		/* Downloaded names that are evicted come back by the same way, from the cache. */
		file->download_tried = load->error;
		if (!load->error)
			take_symbols(file, load);
		return !load->error;
	}
	file->loading = false;
	file->used_at_ns = *files->now_ns;
	/* A file that nobody has mapped now may be mapped again by the next process. */
	if (load->error)
		file->retry_at_ns = *files->now_ns +
				    (load->error == -ESTALE ? STALE_RETRY_NS : FAILURE_RETRY_NS);
	if (!file->module || load->symbols)
		name_module(files, file, load);
	if (load->table)
		take_table(files, file, load);
	if (load->symbols) {
		take_symbols(file, load);
		if (files->may_download)
			start_download(files, file, load);
	}
	return false;
}

struct trim {
	uint64_t now_ns;
	uint64_t oldest_record_ns;
};

static bool trim_file(struct map_slot *slot, void *context)
{
	const struct trim *trim = context;
	struct file *file = slot->pointer;

	if (file->loading || file->downloading)
		return false;
	if (file->ended_at_ns && file->ended_at_ns < trim->oldest_record_ns) {
		free_file(file);
		return true;
	}
	if (file->table && trim->now_ns > file->table_used_at_ns + TABLE_IDLE_NS)
		drop_table(file);
	return false;
}

static bool over_budget(void)
{
	return mem_usage(MEM_SYMBOLS).bytes + mem_usage(MEM_UNWIND_TABLES).bytes > MEMORY_BUDGET;
}

static int by_last_use(const void *left, const void *right)
{
	const struct file *a = *(struct file *const *)left, *b = *(struct file *const *)right;

	return (a->used_at_ns > b->used_at_ns) - (a->used_at_ns < b->used_at_ns);
}

static void evict(struct files *files)
{
	ARRAY(struct file *) idle = { 0 };

	if (array_reserve(&idle, files->by_id.count + 1, MEM_RECORDER))
		return;
	map_for_each(slot, &files->by_id)
	{
		struct file *file = slot->pointer;

		if (!file->loading && *files->now_ns > file->used_at_ns + IN_USE_NS)
			idle.items[idle.count++] = file;
	}
	qsort(idle.items, idle.count, sizeof(struct file *), by_last_use);
	for (size_t i = 0; i < idle.count && over_budget(); i++)
		drop_contents(idle.items[i]);
	array_free(&idle, MEM_RECORDER);
}

void files_trim(struct files *files, uint64_t oldest_record_ns)
{
	struct trim trim = { *files->now_ns, oldest_record_ns };

	map_remove_if(&files->by_id, trim_file, &trim);
	if (over_budget())
		evict(files);
}
