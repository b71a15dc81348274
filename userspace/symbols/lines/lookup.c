// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/lookup.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/macros.h"
#include "symbols/lines/units.h"
#include "symbols/names/symbol_table.h"

/* A file whose debug sections are loaded. */
struct dwarf_file {
	struct elf_file *file; /* NULL until one is found */
	char path[PATH_MAX];
	struct debug_sections sections;
};

struct lookup {
	const struct line_request *request;
	const struct lookup_hooks *hooks;
	struct answer_sender *sender;
	bool needs_names;
	enum lines_problem problem; /* if no debug information turns up */
	struct dwarf_file main, shared;
};

static void send_names(struct lookup *lookup, struct elf_file *file)
{
	const struct line_request *request = lookup->request;
	struct symbol_table *table;
	struct symbol symbol;

	if (symbol_table_load(file, NULL, &table)) {
		answer_send_problem(lookup->sender, LINES_TOO_LARGE);
		return;
	}
	for (size_t i = 0; i < request->count; i++) {
		if (!request->addresses[i].is_nameless)
			continue;
		symbol_table_name_address(table, request->addresses[i].address, "", &symbol);
		if (symbol.named)
			answer_send_symbol(lookup->sender, i, symbol.name);
	}
	lookup->needs_names = symbol_table_is_stripped(table);
	symbol_table_free(table);
	fflush(lookup->sender->out);
}

/* Takes @file over. Returns whether its sections could be loaded. */
static bool load_dwarf_file(struct lookup *lookup, struct dwarf_file *into, struct elf_file *file,
			    const char *path)
{
	int err = debug_sections_load(&into->sections, file, false);

	if (err) {
		lookup->problem =
			MAX(lookup->problem, err == -ENOMEM ? LINES_TOO_LARGE : LINES_DAMAGED);
		debug_sections_free(&into->sections);
		elf_file_close(file);
		return false;
	}
	into->file = file;
	snprintf(into->path, sizeof(into->path), "%s", path);
	return true;
}

static bool take_main(void *context, struct elf_file *file, const char *path)
{
	struct lookup *lookup = context;
	bool wants_dwarf;

	lookup->hooks->is_downloading(false);
	lookup->hooks->will_read(file->size);
	lookup->problem =
		MAX(lookup->problem, file->sections.count ? LINES_STRIPPED : LINES_DAMAGED);
	if (lookup->needs_names)
		send_names(lookup, file);
	wants_dwarf = lookup->request->wants_lines || lookup->needs_names;
	if (wants_dwarf && !lookup->main.file && debug_sections_present(file, false))
		load_dwarf_file(lookup, &lookup->main, file, path);
	else
		elf_file_close(file);
	return !lookup->needs_names && (lookup->main.file || !wants_dwarf);
}

static bool take_shared(void *context, struct elf_file *file, const char *path)
{
	struct lookup *lookup = context;

	lookup->hooks->is_downloading(false);
	lookup->hooks->will_read(file->size);
	return load_dwarf_file(lookup, &lookup->shared, file, path);
}

static void search(struct lookup *lookup, struct debug_query *query, const struct dwarf_file *found)
{
	if (debug_sources_search(lookup->request->sources, query) || found->file ||
	    !lookup->request->sources->may_download)
		return;
	lookup->hooks->is_downloading(true);
	debug_sources_download(query);
	lookup->hooks->is_downloading(false);
}

/* dwz moves what several files have in common to one more, which each names by path and id. */
static void find_shared_file(struct lookup *lookup)
{
	const struct dwarf_file *main = &lookup->main;
	struct elf_bytes link =
		elf_read_section(main->file, elf_section_named(main->file, ".gnu_debugaltlink"));
	const char *name = elf_bytes_string(&link, 0);
	struct cursor id = elf_bytes_at(&link, strlen(name) + 1);
	char build_id[BUILD_ID_TEXT_SIZE] = "", beside[2 * PATH_MAX], real[PATH_MAX];
	const char *paths[] = { name[0] == '/' ? name : beside };
	struct debug_query query = { build_id, paths, 1, take_shared, lookup, false };

	for (size_t i = 0; cursor_left(&id) && i + 2 < sizeof(build_id); i += 2)
		snprintf(build_id + i, 3, "%02x", cursor_u8(&id));
	if (!realpath(main->path, real))
		real[0] = '\0';
	snprintf(beside, sizeof(beside), "%.*s%.*s", (int)(basename(real) - real), real,
		 PATH_MAX - 1, name);
	if (link.size)
		search(lookup, &query, &lookup->shared);
	if (link.size ? !lookup->shared.file : !!elf_section_named(main->file, ".debug_sup"))
		answer_send_problem(lookup->sender, LINES_NO_SHARED_FILE);
	elf_bytes_free(&link);
}

static uint64_t lowest_code(const struct elf_file *file)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t i = 0; i < file->sections.count; i++)
		if (file->sections.items[i].sh_flags & SHF_EXECINSTR)
			lowest = MIN(lowest, file->sections.items[i].sh_addr);
	return lowest == UINT64_MAX ? 1 : lowest;
}

static void answer_from(struct lookup *lookup, Dwarf *dwarf)
{
	const struct line_request *request = lookup->request;
	const char *paths[1 + LOOKUP_MAX_PATHS] = { lookup->main.path };
	struct split_search files = { .sources = request->sources,
				      .main = &lookup->main.sections,
				      .paths = paths,
				      .nr_paths = 1 + request->nr_paths };
	struct spots wanted = { .lowest_code = lowest_code(lookup->main.file) };

	memcpy(paths + 1, request->paths, sizeof(request->paths));
	if (array_reserve(&wanted.list, request->count, MEM_SYMBOLS)) {
		answer_send_problem(lookup->sender, LINES_TOO_LARGE);
		return;
	}
	for (size_t i = 0; i < request->count; i++)
		wanted.list.items[wanted.list.count++] =
			(struct spot){ .address = request->addresses[i].address, .index = i };
	units_answer(dwarf, &files, &wanted, lookup->sender);
	split_search_free(&files);
	array_free(&wanted.list, MEM_SYMBOLS);
}

static void send_lines(struct lookup *lookup)
{
	Dwarf *dwarf, *shared = NULL;

	if (!libdw_load()) {
		answer_send_problem(lookup->sender, LINES_NO_LIBDW);
		return;
	}
	find_shared_file(lookup);
	dwarf = libdw_begin(&lookup->main.sections);
	if (lookup->shared.file)
		shared = libdw_begin(&lookup->shared.sections);
	if (dwarf && shared)
		dw.setalt(dwarf, shared);
	if (dwarf)
		answer_from(lookup, dwarf);
	else
		answer_send_problem(lookup->sender, LINES_DAMAGED);
	libdw_end(dwarf);
	libdw_end(shared);
}

static void close_dwarf_file(struct dwarf_file *file)
{
	debug_sections_free(&file->sections);
	elf_file_close(file->file);
}

void lookup_answer(const struct line_request *request, const struct lookup_hooks *hooks,
		   struct answer_sender *sender)
{
	struct lookup lookup = { .request = request, .hooks = hooks, .sender = sender };
	struct debug_query query = { request->build_id, request->paths, request->nr_paths,
				     take_main,		&lookup,	false };

	for (size_t i = 0; i < request->count; i++)
		lookup.needs_names |= request->addresses[i].is_nameless;
	search(&lookup, &query, &lookup.main);
	if (lookup.main.file)
		send_lines(&lookup);
	else if (request->wants_lines || lookup.needs_names)
		answer_send_problem(sender,
				    MAX(lookup.problem,
					query.saw_other_build ? LINES_OTHER_BUILD : LINES_NO_FILE));
	close_dwarf_file(&lookup.main);
	close_dwarf_file(&lookup.shared);
}
