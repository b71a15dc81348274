// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/debug_sources.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/elf/debug_file.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/elf_contents.h"
#include "symbols/elf/rooted_path.h"

#define ID_TREE ".build-id"

/* Takes @fd over. It is negative if there is no file. */
static struct elf_file *open_descriptor(int fd)
{
	struct elf_file *file;

	if (fd < 0)
		return NULL;
	if (elf_file_open(fd, &file)) {
		close(fd);
		return NULL;
	}
	file->owns_fd = true;
	return file;
}

struct elf_file *debug_sources_open(const char *path)
{
	return open_descriptor(rooted_path_open(AT_FDCWD, path));
}

static int add_source(struct debug_sources *sources, struct debug_source source, const char *path)
{
	source.path = mem_strdup(MEM_SYMBOLS, path);
	if (!source.path || array_reserve(&sources->list, sources->list.count + 1, MEM_SYMBOLS)) {
		mem_free(MEM_SYMBOLS, source.path);
		return -ENOMEM;
	}
	sources->list.items[sources->list.count++] = source;
	return 0;
}

/* Returns 0, -ENOMEM, -ENOEXEC for what is no ELF file, or -ENODATA for one without an id. */
static int add_file(struct debug_sources *sources, const char *path, bool was_named)
{
	struct debug_source source = { .was_named = was_named };
	struct elf_file *file = debug_sources_open(path);
	int err = file && file->is_elf ? 0 : -ENOEXEC;

	if (!err && !file->build_id[0] &&
	    (elf_section_named(file, ".debug_info.dwo") ||
	     elf_section_named(file, ".zdebug_info.dwo")))
		source.kind = SOURCE_SPLIT;
	else if (!err && !file->build_id[0])
		err = -ENODATA;
	if (!err) {
		source.is_shared = !file->segments.count;
		memcpy(source.build_id, file->build_id, sizeof(source.build_id));
		err = add_source(sources, source, path);
	}
	elf_file_close(file);
	return err;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to files are followed, and links to directories are not. */
static int add_directory(struct debug_sources *sources, const char *path)
{
	char *roots[] = { (char *)path, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	int err = tree ? 0 : -errno;

	for (FTSENT *entry; !err && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && !strcmp(entry->fts_name, ID_TREE)) {
			fts_set(tree, entry, FTS_SKIP);
			err = add_source(sources, (struct debug_source){ .kind = SOURCE_ID_TREE },
					 entry->fts_path);
		} else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
			   add_file(sources, entry->fts_path, false) == -ENOMEM) {
			err = -ENOMEM;
		}
	}
	if (tree)
		fts_close(tree);
	return err;
}

int debug_sources_add(struct debug_sources *sources, const char *path, struct error *error)
{
	struct stat status;
	int err;

	if (stat(path, &status) || access(path, R_OK))
		return refuse(error, "cannot read %s: %s", path, strerror(errno));
	err = S_ISDIR(status.st_mode) ? add_directory(sources, path) :
					add_file(sources, path, true);
	if (err == -ENOEXEC)
		return refuse(
			error,
			"%s is not an ELF file; give a program, a library, a debug file or a directory of them",
			path);
	if (err == -ENODATA)
		return refuse(
			error,
			"%s has no build id, so nothing shows that it matches; link with -Wl,--build-id",
			path);
	return err ? refuse(error, "cannot read %s: %s", path, strerror(-err)) : 0;
}

void debug_sources_free(struct debug_sources *sources)
{
	for (size_t i = 0; i < sources->list.count; i++)
		mem_free(MEM_SYMBOLS, sources->list.items[i].path);
	array_free(&sources->list, MEM_SYMBOLS);
}

/* @file may be NULL. */
static bool offer(struct debug_query *query, struct elf_file *file, const char *path)
{
	if (file && !strcmp(file->build_id, query->build_id))
		return query->take(query->context, file, path);
	elf_file_close(file);
	return false;
}

static __attribute__((format(printf, 2, 3))) bool offer_path(struct debug_query *query,
							     const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return length < PATH_MAX && offer(query, debug_sources_open(path), path);
}

static bool offer_from_tree(struct debug_query *query, const char *tree)
{
	const char *id = query->build_id;

	return offer_path(query, "%s/%.2s/%s.debug", tree, id, id + 2) ||
	       offer_path(query, "%s/%.2s/%s", tree, id, id + 2);
}

static bool offer_beside(struct debug_query *query, const char *path, const char *name)
{
	int length = strrchr(path, '/') - path;

	return offer_path(query, "%.*s/%s", length, path, name) ||
	       offer_path(query, "%.*s/.debug/%s", length, path, name) ||
	       offer_path(query, DEBUG_DIRECTORY "%.*s/%s", length, path, name);
}

/* The file itself, the one that its debug link names, and NAME.debug. */
static bool offer_around(struct debug_query *query, const char *path)
{
	struct elf_file *file = debug_sources_open(path);
	char link[NAME_MAX + 1] = "", usual[NAME_MAX + 1];
	uint32_t checksum;

	if (file) {
		query->saw_other_build |= strcmp(file->build_id, query->build_id) != 0;
		debug_file_link(file, link, &checksum);
	}
	snprintf(usual, sizeof(usual), "%s.debug", strrchr(path, '/') + 1);
	return offer(query, file, path) || (link[0] && offer_beside(query, path, link)) ||
	       (strcmp(link, usual) && offer_beside(query, path, usual));
}

/* The id comes from a recording or a debug file, and goes into paths and requests. */
static bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length > 2 && length < BUILD_ID_TEXT_SIZE && !text[length];
}

bool debug_sources_search(const struct debug_sources *sources, struct debug_query *query)
{
	if (!is_build_id(query->build_id))
		return false;
	for (size_t i = 0; i < sources->list.count; i++) {
		const struct debug_source *source = &sources->list.items[i];

		if (source->kind == SOURCE_ID_TREE ? offer_from_tree(query, source->path) :
						     !strcmp(source->build_id, query->build_id) &&
							     offer_path(query, "%s", source->path))
			return true;
	}
	for (size_t i = 0; i < query->nr_paths; i++)
		if (query->paths[i][0] == '/' && offer_around(query, query->paths[i]))
			return true;
	return offer_from_tree(query, DEBUG_DIRECTORY "/" ID_TREE);
}

bool debug_sources_download(struct debug_query *query)
{
	return is_build_id(query->build_id) &&
	       offer(query, open_descriptor(debuginfod_fetch(query->build_id)), "");
}
