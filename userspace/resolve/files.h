/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files that targets have mapped, by the module's ids. A file is read when a stack first
 * needs it, and what was read is dropped again when it is idle or memory is short.
 */
#ifndef JFRPROF_RESOLVE_FILES_H
#define JFRPROF_RESOLVE_FILES_H

#include "base/macros.h"
#include "base/map.h"
#include "jfr/write/writer.h"
#include "resolve/loader.h"

/* The longest that a record waits for a file that is still being read. */
#define FILE_PATIENCE_NS (20 * NSEC_PER_SEC)

struct file {
	uint32_t id;
	uint64_t device;
	struct jfrprof_moved_text moved;
	char *name;		   /* the path's last part; NULL until it is known */
	struct jfr_module *module; /* likewise */
	struct elf_code code;
	struct unwind_table *table;
	struct symbol_table *symbols;
	const struct load *load;  /* under way, or NULL */
	int error;		  /* of the last load */
	unsigned int nr_failures; /* in a row */
	bool holds_generated_code;
	bool downloading;
	bool download_tried;
	bool kernel_refused_table;
	uint64_t wait_until_ns; /* for the load or the download that is under way */
	uint64_t retry_at_ns;	/* after a failed load */
	uint64_t uploaded_at_ns;
	uint64_t table_used_at_ns;
	uint64_t used_at_ns;
	uint64_t ended_at_ns; /* 0 while the module knows the file */
};

struct files {
	struct map by_id;
	struct loader *loader;
	struct jfr_writer *writer;
	const __u64 *now_ns;
	bool may_download;
	bool wants_python, has_warned_of_python;
	void (*warn)(void *context, const char *text);
	void *warn_context;
	unsigned int nr_warnings;
};

/* What a stack can do about a file. */
enum file_answer {
	FILE_READY,
	FILE_WAIT,	  /* it is being read: ask again when a load is done */
	FILE_UNAVAILABLE, /* do without, this time */
};

int files_add(struct files *files, uint32_t id, uint64_t device);
void files_end(struct files *files, uint32_t id);

/* Frees the files; @tables_in_use leaves the tables to a thread that could not be stopped. */
void files_free(struct files *files, bool tables_in_use);

static inline struct file *files_find(const struct files *files, uint32_t id)
{
	return map_get(&files->by_id, id);
}

/* Both start a load if need be. @file may be NULL; @client has it mapped. */
enum file_answer files_need_table(struct files *files, struct file *file,
				  const struct load_client *client);
enum file_answer files_need_symbols(struct files *files, struct file *file,
				    const struct load_client *client);

/* Whether asking about @id again would only give FILE_WAIT. */
bool files_is_awaited(const struct files *files, uint32_t id);

/* The kernel lacked the table at @time_ns: uploads it again if it has been evicted. */
void files_kernel_missed_table(struct files *files, uint32_t id, uint64_t time_ns);

/* Takes over a load's results. Returns whether names given earlier are now out of date. */
bool files_take_load(struct files *files, struct load *load);

/* Tells the user that @what could not be read, if @error is one that a user can act on. */
void files_warn_unread(struct files *files, const char *what, int error);

/* What has been read of @file. Dropping it leaves the file's name. */
size_t file_content_bytes(const struct file *file);
void file_drop_contents(struct file *file);

/* Frees the tables that are idle, and the files that ended before @oldest_record_ns. */
void files_trim(struct files *files, uint64_t oldest_record_ns);

#endif
