// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/python_names.h"

#include "base/macros.h"
#include "source/records.h"
#include "symbols/python/code_object.h"
#include "symbols/python/interpreter.h"

#define MAX_BYTES ((size_t)32 << 20)
#define MAX_AGE_NS (3 * JFRPROF_DESCRIPTION_SECONDS * NSEC_PER_SEC)
#define TRIM_INTERVAL_NS (5 * NSEC_PER_SEC)
#define MAX_CODE_HEADER_BYTES 512
#define MAX_LINE ((1 << 17) - 1) /* see stack_cache_leaf() */

struct python_function {
	struct jfr_method *method; /* a reference; NULL if two functions have had the identity */
	uint64_t space_id, described_at_ns;
	uint32_t first_line;
	bool is_shim;
	uint16_t code_start; /* from the code object's address */
	uint16_t lines_bytes;
	uint8_t lines[];
};

/* Returns a reference, or NULL if the record describes no code object. */
static struct jfr_method *method_for(struct jfr_writer *writer,
				     const struct jfrprof_function_record *record)
{
	char name[2 * JFRPROF_MAX_STRING_BYTES + 1], path[sizeof(name)];
	const uint8_t *parts = record_body(&record->header);
	struct jfr_module *module;
	struct jfr_method *method;

	/* Among types, only that of code has items of this size. */
	if (record->language != LANGUAGE_PYTHON || record->type_words[0] > MAX_CODE_HEADER_BYTES ||
	    record->type_words[1] != PYTHON_INSTRUCTION_BYTES ||
	    !python_string_decode(parts, record->name_bytes, record->name_width, name) ||
	    !python_string_decode(parts + record->name_bytes, record->file_bytes,
				  record->file_width, path))
		return NULL;
	module = jfr_module_get(writer, basename(path), path, NULL);
	method = jfr_method_get(writer, module, name, JFR_FRAME_INTERPRETED);
	jfr_release(module);
	return method;
}

/* From 3.13 on, a specialized call of a class puts a frame of this name and file under __init__. */
static bool describes_shim(const struct jfrprof_function_record *record)
{
	static const char parts[] = "__init____init__";

	return record->name_bytes == strlen(parts) / 2 &&
	       record->file_bytes == record->name_bytes &&
	       !memcmp(record_body(&record->header), parts, strlen(parts));
}

static void add_function(struct python_names *names, const struct jfrprof_function_record *record,
			 struct jfr_method *method)
{
	const uint8_t *parts = record_body(&record->header);
	size_t size = sizeof(struct python_function) + record->lines_bytes;
	struct python_function *function =
		names->bytes + size > MAX_BYTES ? NULL : mem_alloc(MEM_SYMBOLS, size);

	if (!function || map_put(&names->by_identity, record->identity, function)) {
		mem_free(MEM_SYMBOLS, function);
		return;
	}
	*function = (struct python_function){
		.method = jfr_hold(method),
		.space_id = record->space_id,
		.described_at_ns = record->header.time_ns,
		.is_shim = describes_shim(record),
		.first_line = record->first_line,
		.code_start = record->type_words[0],
		.lines_bytes = record->lines_bytes,
	};
	memcpy(function->lines, parts + record->name_bytes + record->file_bytes,
	       record->lines_bytes);
	names->bytes += size;
}

bool python_names_take(struct python_names *names, struct jfr_writer *writer,
		       const struct jfrprof_function_record *record)
{
	struct python_function *known = map_get(&names->by_identity, record->identity);
	struct jfr_method *method = method_for(writer, record);
	bool differs = known && known->method && known->method != method;

	if (differs) {
		jfr_release(known->method);
		known->method = NULL;
	}
	if (known)
		known->described_at_ns = record->header.time_ns;
	else if (method)
		add_function(names, record, method);
	jfr_release(method);
	return differs;
}

static struct jfr_frame made_up_frame(struct jfr_writer *writer, const char *name,
				      enum jfr_frame_type type)
{
	struct jfr_module *module = jfr_module_get(writer, "unknown", NULL, NULL);
	struct jfr_frame frame = { .method = jfr_method_get(writer, module, name, type) };

	jfr_release(module);
	return frame;
}

struct jfr_frame python_names_frame(const struct python_names *names, struct jfr_writer *writer,
				    __u64 word, bool *lasting)
{
	const struct python_function *function =
		map_get(&names->by_identity, JFRPROF_FRAME_IDENTITY(word));
	uint32_t position = JFRPROF_FRAME_POSITION(word), line = 0;

	*lasting = JFRPROF_MARK(word) != JFRPROF_MARK_FRAME;
	if (*lasting)
		return made_up_frame(writer, "unknown native frames", JFR_FRAME_NATIVE);
	if (!function || !function->method)
		return made_up_frame(writer, "unknown Python frame", JFR_FRAME_INTERPRETED);
	*lasting = true;
	/* A frame that has not started points before its first instruction. */
	if (position < function->code_start)
		line = function->first_line;
	else if (position != JFRPROF_NO_POSITION)
		line = python_line_of(function->lines, function->lines_bytes, function->first_line,
				      (position - function->code_start) / PYTHON_INSTRUCTION_BYTES);
	return (struct jfr_frame){ .method = jfr_hold(function->method),
				   .line = line > MAX_LINE ? 0 : line };
}

bool python_names_is_shim(const struct python_names *names, __u64 word)
{
	const struct python_function *function =
		JFRPROF_MARK(word) == JFRPROF_MARK_FRAME ?
			map_get(&names->by_identity, JFRPROF_FRAME_IDENTITY(word)) :
			NULL;

	return function && function->is_shim;
}

static void free_function(struct python_names *names, struct python_function *function)
{
	names->bytes -= sizeof(*function) + function->lines_bytes;
	jfr_release(function->method);
	mem_free(MEM_SYMBOLS, function);
}

struct python_trim {
	struct python_names *names;
	const struct map *spaces;
};

static bool trim_function(struct map_slot *slot, void *context)
{
	struct python_function *function = slot->pointer;
	const struct python_trim *trim = context;

	if (function->described_at_ns + MAX_AGE_NS > trim->names->trimmed_at_ns &&
	    map_find(trim->spaces, function->space_id))
		return false;
	free_function(trim->names, function);
	return true;
}

void python_names_trim(struct python_names *names, const struct map *spaces, uint64_t now_ns)
{
	if (now_ns < names->trimmed_at_ns + TRIM_INTERVAL_NS)
		return;
	names->trimmed_at_ns = now_ns;
	map_remove_if(&names->by_identity, trim_function, &(struct python_trim){ names, spaces });
}

void python_names_free(struct python_names *names)
{
	map_for_each(slot, &names->by_identity) free_function(names, slot->pointer);
	map_free(&names->by_identity);
}
