// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"

#define DOWNLOAD_PATIENCE_NS (5 * NSEC_PER_SEC)
#define STALE_RETRY_NS (50 * NSEC_PER_MSEC)
#define STUCK_RETRY_NS NSEC_PER_SEC
/* After any other failure; it doubles with each, so many times. */
#define FAILURE_RETRY_NS (2 * NSEC_PER_SEC)
#define MAX_RETRY_DOUBLINGS 8
#define MAX_WARNINGS 16
#define UPLOAD_INTERVAL_NS NSEC_PER_SEC
/* The kernel has its own copy of a table; ours only serves the stacks that it leaves pending. */
#define TABLE_IDLE_NS (60 * NSEC_PER_SEC)

int files_add(struct files *files, uint32_t id, uint64_t device)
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
	file->device = device;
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

size_t file_content_bytes(const struct file *file)
{
	return (file->table ? unwind_table_bytes(file->table) : 0) +
	       (file->symbols ? symbol_table_bytes(file->symbols) : 0);
}

void file_drop_contents(struct file *file)
{
	drop_table(file);
	symbol_table_free(file->symbols);
	file->symbols = NULL;
}

static void free_file(struct file *file)
{
	file_drop_contents(file);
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

/* The kernel marks the path of a file that is gone; the file's name has not changed by that. */
static void strip_deleted_mark(char *name)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(name), mark_length = sizeof(mark) - 1;

	if (length > mark_length && !strcmp(name + length - mark_length, mark))
		name[length - mark_length] = '\0';
}

static void name_module(struct files *files, struct file *file, const struct load *load,
			const char *build_id, struct elf_code code)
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
	file->code = code;
	file->module = jfr_module_get_with_code(
		files->writer, file->name, path, build_id,
		(struct jfr_code_range){ code.address, code.offset, code.size });
}

static struct load_request request_for(const struct files *files, const struct file *file,
				       const struct load_client *client, unsigned int steps)
{
	return (struct load_request){
		.steps = steps,
		.client = *client,
		.file_id = file->id,
		.device = file->device,
		.moved = file->moved,
		.wants_python = files->wants_python,
	};
}

static enum file_answer start_load(struct files *files, struct file *file,
				   const struct load_client *client, unsigned int steps)
{
	struct load_request request = request_for(files, file, client, steps);

	if (file->load) {
		/* A stack that cannot wait any longer then has at least the module and the offset. */
		if (!file->module)
			name_module(files, file, file->load, "", (struct elf_code){ 0 });
		return *files->now_ns < file->wait_until_ns ? FILE_WAIT : FILE_UNAVAILABLE;
	}
	if (*files->now_ns < file->retry_at_ns)
		return FILE_UNAVAILABLE;
	if (loader_is_full(files->loader, client->uid))
		return FILE_WAIT;
	file->load =
		loader_submit(files->loader, &request, steps == LOAD_UPLOAD ? file->table : NULL);
	file->wait_until_ns = *files->now_ns + FILE_PATIENCE_NS;
	return file->load ? FILE_WAIT : FILE_UNAVAILABLE;
}

enum file_answer files_need_table(struct files *files, struct file *file,
				  const struct load_client *client)
{
	if (!file)
		return FILE_UNAVAILABLE;
	file->used_at_ns = file->table_used_at_ns = *files->now_ns;
	if (file->table)
		return FILE_READY;
	return start_load(files, file, client,
			  LOAD_TABLE | LOAD_UPLOAD | (file->symbols ? 0 : LOAD_SYMBOLS));
}

enum file_answer files_need_symbols(struct files *files, struct file *file,
				    const struct load_client *client)
{
	if (!file)
		return FILE_UNAVAILABLE;
	file->used_at_ns = *files->now_ns;
	if (!file->symbols)
		return start_load(files, file, client, LOAD_SYMBOLS);
	return file->downloading && *files->now_ns < file->wait_until_ns ? FILE_WAIT : FILE_READY;
}

bool files_is_awaited(const struct files *files, uint32_t id)
{
	const struct file *file = files_find(files, id);

	return file && file->load && *files->now_ns < file->wait_until_ns;
}

void files_kernel_missed_table(struct files *files, uint32_t id, uint64_t time_ns)
{
	struct file *file = files_find(files, id);

	if (file && file->table && !file->kernel_refused_table &&
	    time_ns > file->uploaded_at_ns + UPLOAD_INTERVAL_NS)
		start_load(files, file, &(struct load_client){ 0 }, LOAD_UPLOAD);
}

static void start_download(struct files *files, struct file *file, const struct load *loaded)
{
	struct load_request request =
		request_for(files, file, &loaded->request.client, LOAD_DOWNLOAD);

	if (file->download_tried || !loaded->outcome.build_id[0] ||
	    loader_is_full(files->loader, request.client.uid) ||
	    !symbol_table_is_stripped(file->symbols))
		return;
	file->download_tried = true;
	file->downloading = loader_submit(files->loader, &request, NULL);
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

static const char *explain_failure(int error)
{
	switch (error) {
	case -ETIMEDOUT:
		return "a file system does not answer; see 'findmnt -T' on that path";
	case -ENOMEM:
		return "it does not fit under the recorder's memory ceiling; raise --max-memory";
	case -EPIPE:
		return "the process that reads files has died, or could not start; see dmesg";
	case -EACCES:
		return "permission denied; run the recorder with sudo";
	case -EIO:
	case -ENOTCONN:
		return "its file system reports an error; see dmesg";
	default:
		return NULL;
	}
}

void files_warn_unread(struct files *files, const char *what, int error)
{
	const char *cause = explain_failure(error);
	struct error warning;

	if (!cause || files->nr_warnings++ > MAX_WARNINGS)
		return;
	if (files->nr_warnings > MAX_WARNINGS)
		refuse(&warning, "more files cannot be read; they are not listed");
	else
		refuse(&warning, "cannot read %.700s, so its frames lack names: %s", what, cause);
	files->warn(files->warn_context, warning.text);
}

static uint64_t pause_after_failure(struct file *file)
{
	switch (file->error) {
	case -EAGAIN:
		return 0;
	case -ESTALE: /* nobody has the file mapped now, but the next process may */
		return STALE_RETRY_NS;
	case -ETIMEDOUT: /* asking costs nothing while the reader is stuck, and may take another lane */
		return STUCK_RETRY_NS;
	default:
		file->nr_failures = MIN(file->nr_failures + 1, MAX_RETRY_DOUBLINGS);
		return FAILURE_RETRY_NS << file->nr_failures;
	}
}

static void note_outcome(struct files *files, struct file *file, const struct load *load)
{
	if (load->outcome.error != file->error)
		files_warn_unread(files, load->path ?: "the vDSO", load->outcome.error);
	file->error = load->outcome.error;
	if (file->error)
		file->retry_at_ns = *files->now_ns + pause_after_failure(file);
	else
		file->nr_failures = 0;
}

static void warn_of_python(struct files *files, const struct load *load)
{
	const struct python_interpreter *python = &load->outcome.python;
	char version[32] = "a Python before 3.11";
	struct error warning;

	if (!python->is_there || python->has_layout || files->has_warned_of_python)
		return;
	if (python->major)
		snprintf(version, sizeof(version), "Python %u.%u", python->major, python->minor);
	refuse(&warning,
	       "%.700s is %s, so its stacks have only native frames; Python frames need a 64-bit "
	       "CPython " PYTHON_KNOWN_VERSIONS,
	       load->path ?: "a target", version);
	files->warn(files->warn_context, warning.text);
	files->has_warned_of_python = true;
}

bool files_take_load(struct files *files, struct load *load)
{
	struct file *file = files_find(files, load->request.file_id);

	if (load->request.steps == LOAD_DOWNLOAD) {
		file->downloading = false;
		if (!load->outcome.error)
			take_symbols(file, load);
		return !load->outcome.error;
	}
	file->load = NULL;
	file->used_at_ns = *files->now_ns;
	note_outcome(files, file, load);
	warn_of_python(files, load);
	if (!file->module || load->symbols || load->outcome.build_id[0])
		name_module(files, file, load, load->outcome.build_id, load->outcome.code);
	if (load->table)
		take_table(files, file, load);
	if (load->symbols) {
		file->holds_generated_code = load->outcome.holds_generated_code;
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

	if (file->load || file->downloading)
		return false;
	if (file->ended_at_ns && file->ended_at_ns < trim->oldest_record_ns) {
		free_file(file);
		return true;
	}
	if (file->table && trim->now_ns > file->table_used_at_ns + TABLE_IDLE_NS)
		drop_table(file);
	return false;
}

void files_trim(struct files *files, uint64_t oldest_record_ns)
{
	struct trim trim = { *files->now_ns, oldest_record_ns };

	map_remove_if(&files->by_id, trim_file, &trim);
}
