// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/load.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/chunk.h"
#include "report/load/loader.h"
#include "report/load/overlap.h"

/* A chunk is read once to check it, and then by up to three walks. */
#define READS_PER_CHUNK 4

/* The time that one file or repository covers. Zeroed, it is empty. */
struct coverage {
	struct jfr_parsed_chunk latest;
	int64_t end_ns, recorded_ns;
};

struct input_pass {
	struct profile_loader loader;
	const struct load_options *options;
	struct error *error;
	struct overlaps overlaps;
	struct coverage coverage;
	struct map chunk_starts;  /* -> how many such chunks have been loaded */
	int64_t longest_input_ns; /* the recorded time of one input */
	uint64_t total_bytes;
	uint64_t bytes_before_input;
	uint64_t bytes_done;
};

static int refuse_input(struct input_pass *load, const struct input *input, int err)
{
	if (err == -E2BIG)
		refuse(load->error,
		       "cannot read %s: the chunk at offset %" PRIu64
		       " refers to its constants far more than a real one does",
		       input->name, load->loader.chunk.offset);
	else if (err)
		refuse(load->error, "cannot read %s: %s", input->name, strerror(-err));
	return err;
}

/* Whether the clock was set back between two chunks that follow each other in one file. */
static bool steps_back(const struct jfr_parsed_chunk *previous,
		       const struct jfr_parsed_chunk *chunk)
{
	return chunk->tick_origin_ns == previous->tick_origin_ns &&
	       chunk->start_ns <
		       previous->start_ns + previous->duration_ns - (int64_t)NSEC_PER_SEC / 2;
}

/* Where the clock was set back, what it showed before is no guide to the end any more. */
static void cover(struct input_pass *load, struct coverage *coverage,
		  const struct jfr_parsed_chunk *chunk)
{
	struct facts *facts = &load->loader.profile->facts;
	bool repeats = map_find(&load->chunk_starts, chunk->start_ns);
	bool went_back = !repeats && coverage->latest.size && steps_back(&coverage->latest, chunk);

	facts->clock_went_back |= went_back;
	facts->start_ns = MIN(facts->start_ns, chunk->start_ns);
	coverage->end_ns =
		MAX(went_back ? 0 : coverage->end_ns, chunk->start_ns + chunk->duration_ns);
	if (!repeats)
		coverage->recorded_ns =
			MIN(coverage->recorded_ns + chunk->duration_ns, INT64_MAX / 2);
	if (overlaps_add(&load->overlaps, chunk) ||
	    covered_time_add(&load->loader.covered,
			     load->options->keep_earlier_time ? 0 : chunk->start_ns,
			     chunk->start_ns + chunk->duration_ns) ||
	    (chunk->duration_ns && !map_insert(&load->chunk_starts, chunk->start_ns)))
		load->loader.catalog->failed = true;
	coverage->latest = *chunk;
}

static void end_coverage(struct input_pass *load)
{
	struct facts *facts = &load->loader.profile->facts;

	facts->end_ns = MAX(facts->end_ns, load->coverage.end_ns);
	load->longest_input_ns = MAX(load->longest_input_ns, load->coverage.recorded_ns);
	load->coverage = (struct coverage){ 0 };
}

/* Finds the time that the inputs span, from their chunk headers alone. */
static int skim_input(struct input_pass *load, const struct input *input)
{
	struct jfr_parser *parser = jfr_parser_new(input->fd, input->size);
	struct jfr_parsed_chunk chunk;
	int result;

	if (!parser)
		return refuse_input(load, input, -ENOMEM);
	if (!input->continues)
		end_coverage(load);
	while ((result = jfr_parser_skim_chunk(parser, &chunk)) > 0)
		if (!chunk.damage)
			cover(load, &load->coverage, &chunk);
	jfr_parser_free(parser);
	load->total_bytes += input->size;
	if (result)
		return refuse_input(load, input, result);
	if (load->coverage.latest.size || input->is_chunk_file)
		return 0;
	return input_check_signature(input, load->error);
}

static int resolve_range(struct input_pass *load)
{
	const struct filter *filter = load->options->filter;
	struct profile_loader *loader = &load->loader;
	struct facts *facts = &loader->profile->facts;

	facts->start_ns = MIN(facts->start_ns, facts->end_ns);
	/* Inputs may have been recorded side by side. */
	facts->recorded_ns = MIN(overlaps_settle(&load->overlaps), facts->end_ns - facts->start_ns);
	if (facts->clock_went_back)
		facts->recorded_ns = MAX(facts->recorded_ns, load->longest_input_ns);
	loader->to_ns = INT64_MAX;
	if (filter->from.kind)
		loader->from_ns = moment_resolve(filter->from, facts->start_ns, facts->end_ns);
	if (filter->to.kind)
		loader->to_ns = moment_resolve(filter->to, facts->start_ns, facts->end_ns);
	if (filter->from.kind && loader->from_ns >= loader->to_ns)
		return refuse(load->error, "--from must be earlier than --to");
	facts->from_ns = MIN(MAX(loader->from_ns, facts->start_ns), facts->end_ns);
	facts->to_ns = MAX(MIN(loader->to_ns, facts->end_ns), facts->from_ns);
	covered_time_settle(&loader->covered, loader->from_ns, loader->to_ns);
	if (load->options->keep_timeline)
		timeline_init(&loader->profile->timeline, facts->from_ns, facts->to_ns);
	return 0;
}

static void note_unread(void *context, const char *type_name, uint64_t events, bool has_stack)
{
	struct profile_loader *loader = context;
	struct facts *facts = facts_of(loader);
	uint32_t name = catalog_add_string(loader->catalog, type_name);
	size_t i = 0;

	while (i < facts->unread_count && facts->unread[i].name != name)
		i++;
	if (i == FACTS_MAX_UNREAD_TYPES)
		return;
	facts->unread[i] =
		(struct unread_type){ name, has_stack, facts->unread[i].events + events };
	facts->unread_count = MAX(facts->unread_count, i + 1);
}

static int load_chunk(struct input_pass *load, const struct input *input,
		      const struct jfr_parsed_chunk *chunk)
{
	struct map_slot *seen = map_insert(&load->chunk_starts, chunk->start_ns);
	struct profile_loader *loader = &load->loader;
	struct facts *facts = &loader->profile->facts;
	bool repeats;
	int err;

	if (!seen)
		return -ENOMEM;
	repeats = chunk->duration_ns && seen->value++;
	facts->chunks++;
	if ((chunk->offset || input->continues) && !repeats && steps_back(&loader->chunk, chunk))
		loader->clock_set_back_at = facts->chunks;
	err = load_context(loader, chunk);
	if (!err)
		err = overlaps_omit_repeats(&load->overlaps, loader->parser, chunk,
					    &facts->repeated_events);
	if (!err)
		err = load_facts(loader);
	if (!err)
		err = load_samples(loader) ?: load_others(loader);
	if (!jfr_parser_declares(loader->parser, "jfrprof.RecordingInfo"))
		jfr_parser_list_unread(loader->parser, note_unread, loader);
	return loader->catalog->failed ? -ENOMEM : err;
}

static void note_progress(void *context, uint64_t bytes_read)
{
	struct input_pass *load = context;

	load->bytes_done += bytes_read / READS_PER_CHUNK;
	load->options->on_progress(load->options->context,
				   MIN((double)load->bytes_done / load->total_bytes, 1));
}

static int load_input(struct input_pass *load, const struct input *input)
{
	struct jfr_parser *parser = jfr_parser_new(input->fd, input->size);
	const struct load_options *options = load->options;
	struct jfr_parsed_chunk chunk;
	int result;

	if (!parser)
		return refuse_input(load, input, -ENOMEM);
	load->loader.parser = parser;
	load->loader.input_is_growing = jfr_is_being_written(input->fd);
	load->loader.profile->facts.is_growing |= load->loader.input_is_growing;
	if (options->on_progress)
		jfr_parser_on_read(parser, note_progress, load);
	while ((result = jfr_parser_next_chunk(parser, &chunk)) > 0) {
		/* A flush that came after the file was opened looks cut short. */
		if (chunk.damage && load->loader.input_is_growing &&
		    chunk.offset + chunk.size == input->size)
			continue;
		if ((chunk.damage || chunk.unfinished || chunk.undeclared_events) &&
		    options->on_flaw)
			options->on_flaw(options->context, input, &chunk);
		if (chunk.damage)
			load->loader.profile->facts.damaged_bytes += chunk.size;
		else if ((result = load_chunk(load, input, &chunk)))
			break;
		load->bytes_done =
			MAX(load->bytes_done, load->bytes_before_input + chunk.offset + chunk.size);
	}
	load->bytes_before_input += input->size;
	jfr_parser_free(parser);
	return refuse_input(load, input, result);
}

static int pass_over(struct input_pass *load, const struct input *inputs, size_t count,
		     int (*read)(struct input_pass *load, const struct input *input))
{
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		struct input input;

		err = input_borrow(&inputs[i], &input, load->error);
		if (err)
			break;
		err = read(load, &input);
		input_give_back(&inputs[i], &input);
	}
	return err;
}

static int load_inputs(struct input_pass *load, const struct input *inputs, size_t count)
{
	struct facts *facts = &load->loader.profile->facts;
	int err;

	facts->start_ns = INT64_MAX;
	overlaps_init(&load->overlaps);
	err = pass_over(load, inputs, count, skim_input);
	end_coverage(load);
	if (!err)
		err = resolve_range(load);
	if (!err)
		err = pass_over(load, inputs, count, load_input);
	overlaps_free(&load->overlaps);
	if (!err && !facts->chunks)
		return refuse(load->error, "nothing to report: %s has no whole chunk",
			      count == 1 ? inputs->name : "the input");
	return err;
}

static void note_filter(struct profile_loader *loader)
{
	struct buffer text = BUFFER_INIT(MEM_REPORT);
	struct facts *facts = facts_of(loader);

	filter_describe(loader->filter, &text);
	loader->catalog->failed |= text.failed;
	if (text.size && !text.failed)
		facts->filter = catalog_add_string(loader->catalog, (char *)text.data + 1);
	buffer_free(&text);
}

int profile_load(struct profile *profile, const struct input *inputs, size_t count,
		 const struct load_options *options, struct error *error)
{
	struct input_pass load = {
		.loader = {
			.profile = profile,
			.catalog = profile->catalog,
			.filter = options->filter,
			.name_matches = MAP_INIT(MEM_REPORT),
			.stack_verdicts = MAP_INIT(MEM_REPORT),
			.user_stacks = MAP_INIT(MEM_REPORT),
			.thread_verdicts = MAP_INIT(MEM_REPORT),
			.open_stalls = MAP_INIT(MEM_REPORT),
			.wakeups = MAP_INIT(MEM_REPORT),
			.frame_evidence = MAP_INIT(MEM_REPORT),
			.live_histories = MAP_INIT(MEM_REPORT),
			.deadlocks = MAP_INIT(MEM_REPORT),
		},
		.options = options,
		.error = error,
		.chunk_starts = MAP_INIT(MEM_REPORT),
	};
	struct profile_loader *loader = &load.loader;
	int err, stalls_err, live_err;

	if (stack_loader_init(&loader->stacks, profile->catalog, &options->frames,
			      options->merge_builds))
		return refuse_input(&load, inputs, -ENOMEM);
	note_filter(loader);
	err = load_inputs(&load, inputs, count);
	load_finish_recording(loader);
	load_finish_incidents(loader);
	stalls_err = load_finish_waits(loader);
	live_err = load_finish_live(loader);
	map_free(&loader->name_matches);
	map_free(&loader->stack_verdicts);
	map_free(&loader->user_stacks);
	map_free(&loader->thread_verdicts);
	map_free(&load.chunk_starts);
	if (!err)
		err = refuse_input(&load, inputs,
				   stack_loader_take_gaps(&loader->stacks, &profile->gaps));
	stack_loader_free(&loader->stacks);
	return err ? err : refuse_input(&load, inputs, stalls_err ? stalls_err : live_err);
}
