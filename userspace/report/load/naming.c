// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/naming.h"

#include <errno.h>

#include "base/message.h"
#include "report/frames/chunk_code.h"
#include "symbols/elf/debuginfod.h"

int naming_add_path(struct naming_options *options, const char *path)
{
	const char **slot = array_push(&options->paths, MEM_REPORT);

	if (!slot)
		return -ENOMEM;
	*slot = path;
	return 0;
}

void naming_options_free(struct naming_options *options)
{
	array_free(&options->paths, MEM_REPORT);
}

static int open_sources(struct debug_sources *sources, const struct naming_options *options,
			struct error *error)
{
	int err = options->may_download ? debuginfod_check() : 0;

	if (err == -ENOSYS)
		return refuse(error,
			      "--debuginfod needs libdebuginfod.so.1; install libdebuginfod1");
	if (err)
		return refuse(
			error,
			"--debuginfod needs a server; set DEBUGINFOD_URLS, such as to https://debuginfod.debian.net");
	sources->may_download = options->may_download;
	for (size_t i = 0; i < options->paths.count && !err; i++)
		err = debug_sources_add(sources, options->paths.items[i], error);
	return err;
}

static int gather_input(struct chunk_code *code, const struct input *input, enum side side)
{
	struct jfr_parser *parser = jfr_parser_new(input->fd, input->size);
	struct jfr_parsed_chunk chunk;
	int result = -ENOMEM;

	if (parser)
		jfr_parser_require(parser, "jfrprof.Module");
	while (parser && (result = jfr_parser_next_chunk(parser, &chunk)) > 0)
		if (!chunk.damage && (result = chunk_code_gather(code, parser, side)))
			break;
	jfr_parser_free(parser);
	return result == -ENOMEM ? result : 0;
}

static int gather_places(struct places *places, const struct input *inputs, size_t count,
			 enum side side)
{
	struct chunk_code code = { .places = places };
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		struct error ignored;
		struct input input;

		if (input_borrow(&inputs[i], &input, &ignored))
			continue;
		err = gather_input(&code, &input, side);
		input_give_back(&inputs[i], &input);
	}
	chunk_code_free(&code);
	return err;
}

static void warn_of_mismatches(const struct places *places, const struct debug_sources *sources)
{
	for (size_t i = 0; i < sources->list.count; i++) {
		const struct debug_source *source = &sources->list.items[i];

		if (places_lack_use_for(places, source))
			message("warning: %s is not used: no module in the recording has its build id, %s",
				source->path, source->build_id);
	}
}

int naming_find(struct places *places, const struct naming_options *options, bool wants_lines,
		const struct input_list sides[NR_SIDES], struct error *error)
{
	struct debug_sources sources = { 0 };
	int err = open_sources(&sources, options, error);

	if (!err) {
		for (int side = 0; side < NR_SIDES && !err; side++)
			err = gather_places(places, sides[side].items, sides[side].count, side);
		err = err ?: places_resolve(places, &sources, wants_lines);
		if (err)
			refuse(error, "cannot look for names and lines: %s", strerror(-err));
		else
			warn_of_mismatches(places, &sources);
	}
	debug_sources_free(&sources);
	return err;
}
