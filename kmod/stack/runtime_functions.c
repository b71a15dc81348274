// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"
#include "stack/runtime_functions.h"

/* Beside its reads, which are charged by themselves. */
#define EFFORT_PER_DESCRIPTION 450
/* Enough for the largest, so that every walk names some, however deep it was. */
#define LEAST_EFFORT (JFRPROF_MAX_LINES_BYTES + 2 * JFRPROF_MAX_STRING_BYTES + 4000L)

struct string {
	unsigned long start;
	unsigned int bytes, width;
};

static bool find_string(struct jfrprof_reading *reading, unsigned long object,
			struct string *string)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const u64 length = jfrprof_reading_word(reading, object, layout->string_length);
	const unsigned int within = layout->string_flags % sizeof(u64);
	const u8 flags =
		jfrprof_reading_word(reading, object, layout->string_flags - within) >> 8 * within;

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
	if (!find_string(reading, object, &string) ||
	    !jfrprof_reading_copy(reading, words, string.start, ALIGN(string.bytes, sizeof(u64))))
		return false;
	reading->effort_left -= string.bytes;
	*hash = jfrprof_mix(reading, *hash, words[0]);
	for (i = 1; i * sizeof(u64) < string.bytes; i++)
		*hash = jfrprof_mix_text(reading, *hash, words[i]);
	return true;
}

/* Returns the size of the variable part, or 0. */
static unsigned int copy_function(struct jfrprof_reading *reading, unsigned long address)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	struct jfrprof_function_record *record = &reading->walk.buffers->record;
	u8 *parts = reading->walk.buffers->record_parts;
	const void *fields = reading->copy;
	u64 type, name_object, file_object, table;
	struct string name, file;
	unsigned int lines, size;
	u32 first_line;

	if (!jfrprof_reach(reading, address, &reading->function_room, false))
		return 0;
	memcpy(&type, fields + layout->function_type, sizeof(type));
	memcpy(&name_object, fields + layout->function_name, sizeof(name_object));
	memcpy(&file_object, fields + layout->function_file, sizeof(file_object));
	memcpy(&table, fields + layout->function_lines, sizeof(table));
	memcpy(&first_line, fields + layout->function_first_line, sizeof(first_line));
	if (!find_string(reading, name_object, &name) ||
	    !find_string(reading, file_object, &file) ||
	    !jfrprof_reading_copy(reading, parts, name.start, name.bytes) ||
	    !jfrprof_reading_copy(reading, parts + name.bytes, file.start, file.bytes))
		return 0;
	size = name.bytes + file.bytes;
	lines = min_t(u64, jfrprof_reading_word(reading, table, layout->lines_length),
		      JFRPROF_MAX_LINES_BYTES);
	if (!jfrprof_reading_copy(reading, parts + size, table + layout->lines_start, lines))
		lines = 0;
	size += lines;
	memset(parts + size, 0, ALIGN(size, 8) - size);
	*record = (struct jfrprof_function_record){
		.space_id = reading->walk.space_id,
		.type_words = { jfrprof_reading_word(reading, type, layout->type_words),
				jfrprof_reading_word(reading, type, layout->type_words + 8) },
		.language = layout->language,
		.first_line = first_line,
		.name_bytes = name.bytes,
		.file_bytes = file.bytes,
		.lines_bytes = lines,
		.name_width = name.width,
		.file_width = file.width,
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

void jfrprof_describe_new_functions(struct jfrprof_reading *reading)
{
	unsigned int i;

	reading->effort_left = max(reading->effort_left, LEAST_EFFORT);
	for (i = 0; i < reading->nr_new_functions; i++) {
		const struct jfrprof_new_function *function =
			&reading->walk.buffers->new_functions[i];
		u64 *set = jfrprof_described_set(reading, function->key);

		if (reading->effort_left <= 0 || !describe(reading, function))
			set[set[0] != function->key] = 0;
		reading->effort_left -= EFFORT_PER_DESCRIPTION;
	}
}
