// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The pprof format: profile.proto, gzipped. A message's fields may come in any order, so each
 * sample goes to the compressor as it is made. String indexes are the catalog's own.
 */
#include <errno.h>
#include <zlib.h>

#include "base/macros.h"
#include "report/formats/report.h"

/* Field numbers, from profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,

	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,

	LABEL_KEY = 1,
	LABEL_STRING = 2,
	LABEL_NUMBER = 3,

	MAPPING_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_OFFSET = 4,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINED = 10,

	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_START_LINE = 5,
};

#define WIRE_NUMBER 0
#define WIRE_BYTES 2
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define BATCH_BYTES 65536
#define PAGE_BYTES ((uint64_t)4096)

struct mapping {
	uint32_t module;
	uint64_t start, limit;
	bool has_lines;
};

/* Hashed as bytes. */
struct source_function {
	uint32_t name, module, file, start_line;
};

struct pprof {
	const struct report *report;
	struct catalog *catalog;
	FILE *out;
	z_stream zip;
	/* The profile's fields not yet compressed, one of them, and a field of that. */
	struct buffer batch, message, part;

	/* Each has the ids 1, 2, 3... that some readers insist on. */
	struct intern locations; /* the catalog's functions: any that are inlined, and one more */
	struct intern functions;
	ARRAY(struct mapping) mappings;
	struct map mapping_ids; /* by module */
};

static void put_varint(struct buffer *buffer, uint64_t number)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = number | 0x80;
	bytes[size++] = number;
	buffer_append(buffer, bytes, size);
}

static void put_number(struct buffer *buffer, unsigned int field, uint64_t number)
{
	put_varint(buffer, field << 3 | WIRE_NUMBER);
	put_varint(buffer, number);
}

static void put_bytes(struct buffer *buffer, unsigned int field, const void *data, size_t size)
{
	put_varint(buffer, field << 3 | WIRE_BYTES);
	put_varint(buffer, size);
	buffer_append(buffer, data, size);
}

/* Moves @inner into @outer. */
static void put_nested(struct buffer *outer, unsigned int field, struct buffer *inner)
{
	put_bytes(outer, field, inner->data, inner->size);
	outer->failed |= inner->failed;
	buffer_clear(inner);
}

static void compress_batch(struct pprof *pprof, int flush)
{
	uint8_t packed[BUFSIZ] = { 0 };

	pprof->zip.next_in = pprof->batch.data;
	pprof->zip.avail_in = pprof->batch.size;
	do {
		pprof->zip.next_out = packed;
		pprof->zip.avail_out = sizeof(packed);
		deflate(&pprof->zip, flush);
		fwrite(packed, 1, sizeof(packed) - pprof->zip.avail_out, pprof->out);
	} while (!pprof->zip.avail_out);
	pprof->batch.size = 0;
}

static void end_message(struct pprof *pprof, unsigned int field)
{
	put_nested(&pprof->batch, field, &pprof->message);
	if (pprof->batch.size >= BATCH_BYTES)
		compress_batch(pprof, Z_NO_FLUSH);
}

static uint32_t string(struct pprof *pprof, const char *text)
{
	return catalog_add_string(pprof->catalog, text);
}

static void write_value_type(struct pprof *pprof, unsigned int field, const char *name,
			     const char *unit)
{
	put_number(&pprof->message, VALUE_TYPE_NAME, string(pprof, name));
	put_number(&pprof->message, VALUE_TYPE_UNIT, string(pprof, unit));
	end_message(pprof, field);
}

static void write_comments(struct pprof *pprof)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	char *rest, *line;

	describe_recording(pprof->report->profile, &lines);
	describe_quality(pprof->report->profile, pprof->report->view, &lines);
	if (pprof->report->view == VIEW_ALLOC &&
	    pprof->report->profile->facts.allocation_sizes_unknown)
		buffer_printf(
			&lines,
			"Objects\tonly the sampled ones count, since their sizes were not recorded\n");
	pprof->batch.failed |= lines.failed;
	rest = lines.failed ? NULL : (char *)lines.data;
	while ((line = strsep(&rest, "\t")) && rest) {
		char comment[CATALOG_MAX_NAME];

		snprintf(comment, sizeof(comment), "%s: %s", line, strsep(&rest, "\n"));
		put_number(&pprof->batch, PROFILE_COMMENT, string(pprof, comment));
	}
	buffer_free(&lines);
}

/* As Go's runtime states it for its CPU, heap and block profiles. */
static void write_period(struct pprof *pprof)
{
	const struct view_info *view = &view_table[pprof->report->view];
	const struct facts *facts = &pprof->report->profile->facts;
	uint64_t period = 1;

	if (pprof->report->view == VIEW_CPU) {
		write_value_type(pprof, PROFILE_PERIOD_TYPE, view->pprof_weight, "nanoseconds");
		period = facts->shortest_period_ns;
	} else if (view->in_bytes) {
		write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
		period = facts->interval_bytes[pprof->report->view];
	} else {
		write_value_type(pprof, PROFILE_PERIOD_TYPE, view->pprof_count, "count");
	}
	put_number(&pprof->batch, PROFILE_PERIOD, period);
}

static void write_head(struct pprof *pprof)
{
	const struct report *report = pprof->report;
	const struct view_info *view = &view_table[report->view];
	const struct facts *facts = &report->profile->facts;
	const char *unit = view->in_bytes ? "bytes" : "nanoseconds";

	write_value_type(pprof, PROFILE_SAMPLE_TYPE, view->pprof_count, "count");
	write_value_type(pprof, PROFILE_SAMPLE_TYPE, view->pprof_weight, unit);
	write_period(pprof);
	put_number(&pprof->batch, PROFILE_TIME, facts->from_ns);
	put_number(&pprof->batch, PROFILE_DURATION, facts->to_ns - facts->from_ns);
	write_comments(pprof);
}

static void put_label(struct pprof *pprof, const char *key, uint32_t value)
{
	if (!value)
		return;
	put_number(&pprof->part, LABEL_KEY, string(pprof, key));
	put_number(&pprof->part, LABEL_STRING, value);
	put_nested(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void put_id_label(struct pprof *pprof, const char *key, uint32_t id)
{
	if (!id)
		return;
	put_number(&pprof->part, LABEL_KEY, string(pprof, key));
	put_number(&pprof->part, LABEL_NUMBER, id);
	put_nested(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void put_labels(struct pprof *pprof, const struct cell_key *key)
{
	const struct catalog_thread *thread = catalog_thread(pprof->catalog, key->thread);

	put_label(pprof, "thread", thread->name);
	put_id_label(pprof, "tid", thread->tid);
	put_label(pprof, "process", thread->process_name);
	put_id_label(pprof, "pid", thread->pid);
	put_label(pprof, view_table[key->view].label, key->label);
	put_label(pprof, "waker", key->waker);
	put_label(pprof, "ongoing", key->open ? string(pprof, "true") : 0);
}

static void put_locations(struct pprof *pprof, const struct catalog_stack *stack)
{
	for (uint32_t first = 0, frame = 0; frame < stack->depth; frame++) {
		uint32_t id;

		if (frame + 1 < stack->depth &&
		    catalog_function(pprof->catalog, stack->functions[frame])->is_inlined)
			continue;
		id = intern_add(&pprof->locations, stack->functions + first,
				(frame + 1 - first) * sizeof(uint32_t), NULL);
		pprof->batch.failed |= !id;
		put_varint(&pprof->part, id);
		first = frame + 1;
	}
}

/* As pprof's own -diff_base does, a baseline's samples are negative and carry a label. */
static void write_samples(struct pprof *pprof, const struct profile *profile, bool is_baseline)
{
	for (size_t i = 0; i < profile_cell_count(profile); i++) {
		struct cell cell = profile_cell(profile, i);
		const struct catalog_stack *stack = catalog_stack(pprof->catalog, cell.key.stack);

		if (cell.key.view != pprof->report->view ||
		    (!cell.amount.count && !cell.amount.weight))
			continue;
		if (cell.key.view == VIEW_ALLOC)
			cell.amount.count = cell.amount.objects;
		put_locations(pprof, stack);
		put_nested(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
		put_varint(&pprof->part, is_baseline ? -cell.amount.count : cell.amount.count);
		put_varint(&pprof->part, is_baseline ? -cell.amount.weight : cell.amount.weight);
		put_nested(&pprof->message, SAMPLE_VALUES, &pprof->part);
		put_labels(pprof, &cell.key);
		put_label(pprof, "pprof::base", is_baseline ? string(pprof, "true") : 0);
		end_message(pprof, PROFILE_SAMPLE);
	}
}

/* The one that is not inlined. */
static const struct catalog_function *function_at(const struct pprof *pprof, uint32_t location)
{
	const uint32_t *functions = intern_key(&pprof->locations, location);
	size_t count = intern_key_size(&pprof->locations, location) / sizeof(*functions);

	return catalog_function(pprof->catalog, functions[count - 1]);
}

/* Returns 0 when out of memory. */
static uint32_t mapping_of(struct pprof *pprof, uint32_t module_id)
{
	const struct catalog_module *module = catalog_module(pprof->catalog, module_id);
	struct map_slot *id = map_insert(&pprof->mapping_ids, module_id);
	struct mapping *mapping =
		id && !id->value ? array_push(&pprof->mappings, MEM_REPORT) : NULL;

	if (mapping) {
		*mapping = (struct mapping){ module_id, module->code_address,
					     module->code_address + module->code_size, false };
		id->value = pprof->mappings.count;
	}
	pprof->batch.failed |= !id || !id->value;
	return id ? id->value : 0;
}

/* A program that has been rewritten after linking can have code outside its first segment. */
static void extend_mapping(struct mapping *mapping, const struct catalog_function *function)
{
	mapping->has_lines |= function->line != 0;
	if (function->address)
		mapping->limit = MAX(mapping->limit, function->address + 1);
}

static void write_location(struct pprof *pprof, uint32_t id)
{
	const struct catalog_function *own = function_at(pprof, id);
	const uint32_t *frames = intern_key(&pprof->locations, id);
	size_t count = intern_key_size(&pprof->locations, id) / sizeof(*frames);
	uint32_t mapping = mapping_of(pprof, own->module);

	if (mapping)
		extend_mapping(&pprof->mappings.items[mapping - 1], own);
	put_number(&pprof->message, LOCATION_ID, id);
	put_number(&pprof->message, LOCATION_MAPPING, mapping);
	put_number(&pprof->message, LOCATION_ADDRESS, own->address);
	for (size_t i = 0; i < count; i++) {
		const struct catalog_function *frame = catalog_function(pprof->catalog, frames[i]);
		struct source_function function = { frame->name, frame->module, frame->file,
						    frame->start_line };
		uint32_t function_id =
			intern_add(&pprof->functions, &function, sizeof(function), NULL);

		pprof->batch.failed |= !function_id;
		put_number(&pprof->part, LINE_FUNCTION, function_id);
		put_number(&pprof->part, LINE_NUMBER, frame->line);
		put_nested(&pprof->message, LOCATION_LINE, &pprof->part);
	}
	end_message(pprof, PROFILE_LOCATION);
}

/* Without a system name, pprof leaves the name as it is. */
static void write_function(struct pprof *pprof, uint32_t id)
{
	const struct source_function *function = intern_key(&pprof->functions, id);

	put_number(&pprof->message, FUNCTION_ID, id);
	put_number(&pprof->message, FUNCTION_NAME, function->name);
	put_number(&pprof->message, FUNCTION_FILE, function->file);
	put_number(&pprof->message, FUNCTION_START_LINE, function->start_line);
	end_message(pprof, PROFILE_FUNCTION);
}

/*
 * A module may have been loaded at many addresses, so its range is the one that it was linked for,
 * in whole pages as a process would map it. The kernel and generated code have none.
 */
static void write_mapping(struct pprof *pprof, uint32_t id)
{
	const struct mapping *mapping = &pprof->mappings.items[id - 1];
	struct catalog_module module = *catalog_module(pprof->catalog, mapping->module);
	uint64_t lead = MIN(mapping->start % PAGE_BYTES, module.code_offset);

	put_number(&pprof->message, MAPPING_ID, id);
	put_number(&pprof->message, MAPPING_START, mapping->start - lead);
	put_number(&pprof->message, MAPPING_LIMIT, roundup(mapping->limit, PAGE_BYTES));
	put_number(&pprof->message, MAPPING_OFFSET, module.code_offset - lead);
	put_number(&pprof->message, MAPPING_FILE,
		   module.path	       ?:
			   module.name ?:
					 string(pprof, "[no module]"));
	put_number(&pprof->message, MAPPING_BUILD_ID, module.build_id);
	put_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
	put_number(&pprof->message, MAPPING_HAS_FILES, mapping->has_lines);
	put_number(&pprof->message, MAPPING_HAS_LINES, mapping->has_lines);
	put_number(&pprof->message, MAPPING_HAS_INLINED, mapping->has_lines);
	end_message(pprof, PROFILE_MAPPING);
}

static void write_catalog(struct pprof *pprof)
{
	const struct catalog *catalog = pprof->catalog;
	uint32_t nr_locations = intern_count(&pprof->locations);

	/* pprof takes the first mapping for the main program. */
	for (uint32_t id = 1; id <= nr_locations && !pprof->mappings.count; id++)
		if (function_at(pprof, id)->origin == ORIGIN_PROGRAM)
			mapping_of(pprof, function_at(pprof, id)->module);
	for (uint32_t id = 1; id <= nr_locations; id++)
		write_location(pprof, id);
	for (uint32_t id = 1; id <= intern_count(&pprof->functions); id++)
		write_function(pprof, id);
	for (uint32_t id = 1; id <= pprof->mappings.count; id++)
		write_mapping(pprof, id);
	for (uint32_t id = 0; id <= intern_count(&catalog->strings); id++) {
		const char *text = catalog_string(catalog, id);

		buffer_append(&pprof->message, text, strlen(text));
		end_message(pprof, PROFILE_STRING);
	}
}

int report_write_pprof(const struct report *report, FILE *out)
{
	struct pprof pprof = {
		.report = report,
		.catalog = report->profile->catalog,
		.out = out,
		.batch = BUFFER_INIT(MEM_REPORT),
		.message = BUFFER_INIT(MEM_REPORT),
		.part = BUFFER_INIT(MEM_REPORT),
		.locations = INTERN_INIT(MEM_REPORT),
		.functions = INTERN_INIT(MEM_REPORT),
		.mapping_ids = MAP_INIT(MEM_REPORT),
	};
	bool failed;

	if (deflateInit2(&pprof.zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	write_head(&pprof);
	write_samples(&pprof, report->profile, false);
	if (report->baseline)
		write_samples(&pprof, report->baseline, true);
	write_catalog(&pprof);
	compress_batch(&pprof, Z_FINISH);
	deflateEnd(&pprof.zip);
	failed = pprof.batch.failed || pprof.catalog->failed;
	buffer_free(&pprof.batch);
	buffer_free(&pprof.message);
	buffer_free(&pprof.part);
	intern_free(&pprof.locations);
	intern_free(&pprof.functions);
	array_free(&pprof.mappings, MEM_REPORT);
	map_free(&pprof.mapping_ids);
	return failed ? -ENOMEM : 0;
}
