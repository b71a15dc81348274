// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"
#include "stack/runtime_functions.h"

/* Beside its copies, which are charged by themselves. */
#define EFFORT_PER_DESCRIPTION 650
/* Enough for the largest, so that every walk names some, however deep it was. */
#define LEAST_EFFORT (JFRPROF_MAX_LINES_BYTES + 2 * JFRPROF_MAX_STRING_BYTES + 4000L)

struct string {
	unsigned long start;
	unsigned int bytes, width;
};

/* All that describes a function, but for the bytes of its three parts. */
struct outline {
	struct string name, file;
	unsigned long lines;
	u64 lines_bytes, first_line, type_words[2];
};

static __always_inline bool find_string(struct jfrprof_reading *reading, unsigned long object,
					struct string *string, const bool in_place)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const u64 length = jfrprof_word_of(reading, object, layout->string_length, in_place);
	const u8 flags = jfrprof_word_of(reading, object, layout->string_flags, in_place);

	if (flags & layout->string_plain_mask) {
		string->start = object + layout->string_plain_start;
		string->width = 1;
	} else {
		string->start = object + layout->string_other_start;
		string->width = (flags >> (layout->string_width_shift & 7)) & 7;
	}
	string->bytes = min_t(u64, length * string->width, JFRPROF_MAX_STRING_BYTES);
	return string->bytes;
}

bool jfrprof_hash_copied_string(struct jfrprof_reading *reading, unsigned long object, u64 *hash)
{
	u64 *words = reading->walk.buffers->compared;
	const u64 digest = jfrprof_reading_word(reading, object, reading->layout.string_digest);
	struct string string;
	unsigned int i;

	if (jfrprof_is_digest(digest)) {
		*hash = jfrprof_mix(reading, *hash, digest + 1);
		return true;
	}
	if (!find_string(reading, object, &string, false) ||
	    !jfrprof_reading_copy(reading, words, string.start, ALIGN(string.bytes, sizeof(u64))))
		return false;
	reading->effort_left -= string.bytes;
	*hash = jfrprof_mix(reading, *hash, words[0]);
	for (i = 1; i * sizeof(u64) < string.bytes; i++)
		*hash = jfrprof_mix_text(reading, *hash, words[i]);
	return true;
}

static __always_inline bool find_parts(struct jfrprof_reading *reading, unsigned long address,
				       struct outline *outline, const bool in_place)
{
#define WORD(object, field) jfrprof_word_of(reading, object, reading->layout.field, in_place)
	const unsigned long type = WORD(address, function_type),
			    table = WORD(address, function_lines);

	outline->first_line = WORD(address, function_first_line);
	outline->lines = table + reading->layout.lines_start;
	outline->lines_bytes = WORD(table, lines_length);
	outline->type_words[0] = WORD(type, type_words);
	outline->type_words[1] = WORD(type, type_words + 8);
	return find_string(reading, WORD(address, function_name), &outline->name, in_place) &&
	       find_string(reading, WORD(address, function_file), &outline->file, in_place);
#undef WORD
}

static bool find_outline(struct jfrprof_reading *reading, unsigned long address,
			 struct outline *outline)
{
	bool is_found = false;

	if (!reading->walk.mm) {
		jfrprof_user_access_open();
		is_found = find_parts(reading, address, outline, true);
		user_access_end();
	}
	/* A page that cannot be read in place gives zeros. */
	return (is_found && outline->lines_bytes && outline->type_words[0] &&
		outline->type_words[1]) ||
	       find_parts(reading, address, outline, false);
}

/* Returns the size of the variable part, or 0. */
static unsigned int copy_function(struct jfrprof_reading *reading, unsigned long address)
{
	u8 *parts = reading->walk.buffers->record_parts;
	struct outline outline;
	unsigned int lines, size;

	if (!find_outline(reading, address, &outline) ||
	    !jfrprof_reading_copy(reading, parts, outline.name.start, outline.name.bytes) ||
	    !jfrprof_reading_copy(reading, parts + outline.name.bytes, outline.file.start,
				  outline.file.bytes))
		return 0;
	size = outline.name.bytes + outline.file.bytes;
	lines = min_t(u64, outline.lines_bytes, JFRPROF_MAX_LINES_BYTES);
	if (!jfrprof_reading_copy(reading, parts + size, outline.lines, lines))
		lines = 0;
	size += lines;
	memset(parts + size, 0, ALIGN(size, 8) - size);
	reading->walk.buffers->record = (struct jfrprof_function_record){
		.space_id = reading->walk.space_id,
		.type_words = { outline.type_words[0], outline.type_words[1] },
		.language = reading->layout.language,
		.first_line = outline.first_line,
		.name_bytes = outline.name.bytes,
		.file_bytes = outline.file.bytes,
		.lines_bytes = lines,
		.name_width = outline.name.width,
		.file_width = outline.file.width,
	};
	/* Else the lines or the type may be missing only for lack of time. */
	return reading->effort_left > 0 ? ALIGN(size, 8) : 0;
}

/* Another thread may have freed the function, and made a new one there, since the walk saw it. */
static bool is_unchanged(struct jfrprof_reading *reading,
			 const struct jfrprof_new_function *function)
{
	const bool by_names = reading->layout.flags & JFRPROF_LAYOUT_COMPARE_NAMES;
	bool is_read = false;
	u64 key;

	jfrprof_reading_forget_files(reading);
	if (!reading->walk.mm) {
		jfrprof_user_access_open();
		is_read = jfrprof_identify(reading, function->address, &key, by_names, true);
		user_access_end();
	}
	return (is_read || jfrprof_identify(reading, function->address, &key, by_names, false)) &&
	       key == function->key;
}

static bool describe(struct jfrprof_reading *reading, const struct jfrprof_new_function *function)
{
	struct jfrprof_function_record *record = &reading->walk.buffers->record;
	const unsigned int size = copy_function(reading, function->address);

	static_assert(offsetof(struct jfrprof_runtime_buffers, record_parts) ==
		      offsetofend(struct jfrprof_runtime_buffers, record));
	record->identity = JFRPROF_FRAME_IDENTITY(function->key);
	return size && is_unchanged(reading, function) &&
	       jfrprof_record_write_bytes(reading->walk.session, JFRPROF_RECORD_FUNCTION, record,
					  sizeof(*record), sizeof(*record) + size,
					  reading->walk.fill);
}

/* Leaves no hole: each walk that lists the function again would push out another. */
static void forget(struct jfrprof_reading *reading, u64 key)
{
	u64 *set = jfrprof_described_set(reading, key);
	unsigned int way, kept = 0;

	for (way = 0; way < JFRPROF_DESCRIBED_WAYS; way++)
		if (set[way] != key)
			set[kept++] = set[way];
	if (kept < JFRPROF_DESCRIBED_WAYS)
		set[kept] = 0;
}

void jfrprof_describe_new_functions(struct jfrprof_reading *reading)
{
	unsigned int i;

	reading->effort_left = max(reading->effort_left, LEAST_EFFORT);
	for (i = 0; i < reading->nr_new_functions; i++) {
		const struct jfrprof_new_function *function =
			&reading->walk.buffers->new_functions[i];

		if (reading->effort_left <= 0 || !describe(reading, function))
			forget(reading, function->key);
		reading->effort_left -= EFFORT_PER_DESCRIPTION;
	}
}
