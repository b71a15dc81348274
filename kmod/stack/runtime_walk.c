// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/uaccess.h>

#include "arch/x86_64/user_words.h"
#include "core/ring_writer.h"
#include "stack/runtime_walk.h"
#include "track/user_memory.h"

/* These bound the time with interrupts off. Frames that find no room still lead to their anchor. */
#define MAX_THREADS 1024
#define MAX_FRAMES 1280
#define MAX_EFFORT 49152 /* bytes described or compared */
#define EFFORT_PER_DESCRIPTION 256
#define MAX_FAILED_READS 32

#define KNOWN_PAGES 16
/* An offset is one byte, and a word can start at the last. */
#define MAX_EXTENT (256 + 8)
#define POINTER_TAG_BITS 7UL

struct reading {
	struct jfrprof_runtime_walk walk;
	struct jfrprof_runtime_layout layout;
	unsigned int frame_extent, function_extent, string_extent;
	int effort_left, failures_left;
	u64 salt, period;
	u64 last_function, last_identity, last_file, last_file_hash;
	unsigned long readable[KNOWN_PAGES]; /* each a page's last address */
	u64 copy[MAX_EXTENT / sizeof(u64)];
};

struct function {
	u64 type, name, file, lines, first_line, version;
};

struct string {
	unsigned long start;
	unsigned int bytes, width;
};

/* A page that is missing reads as zeros, so each is asked for by itself. */
static noinline bool copy_whole(struct reading *reading, void *to, unsigned long from,
				unsigned long length)
{
	while (length && reading->failures_left > 0) {
		const unsigned long part = min(length, PAGE_SIZE - offset_in_page(from));

		if (from >= TASK_SIZE_MAX ||
		    !jfrprof_copy_from_target(reading->walk.mm, to, from, part)) {
			reading->failures_left--;
			break;
		}
		to += part;
		from += part;
		length -= part;
	}
	return !length;
}

/* Whether the range can be read in place. A page that goes away after this only fails the read. */
static __always_inline bool is_plain(struct reading *reading, unsigned long address,
				     unsigned long length)
{
	unsigned long *known = &reading->readable[(address >> PAGE_SHIFT) % KNOWN_PAGES];
	const unsigned long last = address | ~PAGE_MASK;

	if (unlikely(*known != last)) {
		if (reading->walk.mm || !jfrprof_user_page_readable(address))
			return false;
		*known = last;
	}
	return last - address >= length - 1;
}

/* Reads the words at @count offsets, which all end within @extent, of an object. */
static __always_inline bool read_fields(struct reading *reading, unsigned long object,
					unsigned int extent, const u8 *offsets, u64 *words,
					const unsigned int count)
{
	unsigned int i;

	if (likely(is_plain(reading, object, extent)) &&
	    user_access_begin((const void __user *)object, MAX_EXTENT)) {
#pragma GCC unroll 8
		for (i = 0; i < count; i++)
			unsafe_get_user(words[i], (const u64 __user *)(object + offsets[i]), fault);
		user_access_end();
		return true;
	}
	if (!copy_whole(reading, reading->copy, object, extent))
		return false;
#pragma GCC unroll 8
	for (i = 0; i < count; i++)
		memcpy(&words[i], (void *)reading->copy + offsets[i], sizeof(u64));
	return true;
fault:
	user_access_end();
	return false;
}

/* 0 if it cannot be read, or @object is 0. */
static noinline u64 read_word(struct reading *reading, unsigned long object, unsigned int offset)
{
	const u8 start = 0;
	u64 word;

	return object && read_fields(reading, object + offset, sizeof(word), &start, &word, 1) ?
		       word :
		       0;
}

static __always_inline bool find_string(struct reading *reading, unsigned long object,
					struct string *string)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const u8 offsets[] = { layout->string_length, layout->string_flags };
	u64 words[ARRAY_SIZE(offsets)];

	if (!read_fields(reading, object, reading->string_extent, offsets, words, 2))
		return false;
	if (likely(words[1] & layout->string_plain_mask)) {
		string->start = object + layout->string_plain_start;
		string->width = 1;
	} else {
		string->start = object + layout->string_other_start;
		string->width = (words[1] >> (layout->string_width_shift & 7)) & 7;
	}
	string->bytes = min_t(u64, words[0] * string->width, JFRPROF_MAX_STRING_BYTES);
	return string->bytes;
}

/* Of all but its last @spare bytes. */
static __always_inline u64 mix_in(u64 hash, u64 word, unsigned int spare)
{
	return jfrprof_mix_words(hash ^ word << 8 * spare, GOLDEN_RATIO_64);
}

static noinline u64 hash_copied_string(struct reading *reading, struct string string)
{
	u64 *words = reading->walk.buffers->compared, hash = reading->salt;

	if (!copy_whole(reading, words, string.start, string.bytes))
		return 0;
	for (; string.bytes > sizeof(u64); string.bytes -= sizeof(u64))
		hash = mix_in(hash, *words++, 0);
	return mix_in(hash, *words, sizeof(u64) - string.bytes);
}

/* 0 if it cannot be read. */
static __always_inline u64 hash_string(struct reading *reading, unsigned long object)
{
	u64 hash = reading->salt, word;
	const u64 __user *next;
	struct string string;

	if (!find_string(reading, object, &string) || reading->effort_left <= 0)
		return 0;
	reading->effort_left -= string.bytes;
	next = (const u64 __user *)string.start;
	if (unlikely(!is_plain(reading, string.start, string.bytes + sizeof(u64) - 1)) ||
	    !user_access_begin(next, JFRPROF_MAX_STRING_BYTES))
		return hash_copied_string(reading, string);
	for (; string.bytes > sizeof(u64); string.bytes -= sizeof(u64), next++) {
		unsafe_get_user(word, next, fault);
		hash = mix_in(hash, word, 0);
	}
	unsafe_get_user(word, next, fault);
	user_access_end();
	return mix_in(hash, word, sizeof(u64) - string.bytes);
fault:
	user_access_end();
	return 0;
}

static noinline void hash_file(struct reading *reading, unsigned long file)
{
	reading->last_file = file;
	reading->last_file_hash = hash_string(reading, file);
}

/* 0 if the function cannot be read. */
static __always_inline u64 identify(struct reading *reading, unsigned long address,
				    struct function *function)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const u8 offsets[] = { layout->function_type,	    layout->function_name,
			       layout->function_file,	    layout->function_lines,
			       layout->function_first_line, layout->function_version };
	u64 words[ARRAY_SIZE(offsets)], hash;

	if (!read_fields(reading, address, reading->function_extent, offsets, words, 6))
		return 0;
	*function = (struct function){ words[0], words[1],	words[2],
				       words[3], (u32)words[4], (u32)words[5] };
	hash = jfrprof_mix_words(address ^ reading->salt, function->name ^ GOLDEN_RATIO_64);
	hash = jfrprof_mix_words(hash ^ function->file, function->lines ^ GOLDEN_RATIO_64);
	hash ^= function->first_line << 32 | function->version;
	if (layout->flags & JFRPROF_LAYOUT_COMPARE_NAMES) {
		const u64 name = hash_string(reading, function->name);

		if (unlikely(function->file != reading->last_file))
			hash_file(reading, function->file);
		if (!name || !reading->last_file_hash)
			return 0;
		hash ^= name - rol64(reading->last_file_hash, 1);
	}
	return jfrprof_mix_words(hash, function->type ^ GOLDEN_RATIO_64) >>
	       (64 - JFRPROF_IDENTITY_BITS);
}

/* Returns the size of the variable part, or 0. */
static unsigned int copy_function(struct reading *reading, const struct function *function)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	struct jfrprof_function_record *record = &reading->walk.buffers->record;
	u8 *parts = reading->walk.buffers->record_parts;
	struct string name, file;
	unsigned int lines, size;

	if (!find_string(reading, function->name, &name) ||
	    !find_string(reading, function->file, &file) ||
	    !copy_whole(reading, parts, name.start, name.bytes) ||
	    !copy_whole(reading, parts + name.bytes, file.start, file.bytes))
		return 0;
	size = name.bytes + file.bytes;
	lines = min_t(u64, read_word(reading, function->lines, layout->lines_length),
		      JFRPROF_MAX_LINES_BYTES);
	if (!copy_whole(reading, parts + size, function->lines + layout->lines_start, lines))
		lines = 0;
	size += lines;
	memset(parts + size, 0, ALIGN(size, 8) - size);
	*record = (struct jfrprof_function_record){
		.space_id = reading->walk.space_id,
		.type_words = { read_word(reading, function->type, layout->type_words),
				read_word(reading, function->type, layout->type_words + 8) },
		.language = layout->language,
		.first_line = function->first_line,
		.name_bytes = name.bytes,
		.file_bytes = file.bytes,
		.lines_bytes = lines,
		.name_width = name.width,
		.file_width = file.width,
	};
	return ALIGN(size, 8);
}

static noinline u64 identify_afresh(struct reading *reading, unsigned long address,
				    struct function *function)
{
	reading->last_file = 0;
	reading->last_file_hash = 0;
	return identify(reading, address, function);
}

static noinline void describe(struct reading *reading, unsigned long address, u64 identity,
			      u64 set[2])
{
	struct jfrprof_function_record *record = &reading->walk.buffers->record;
	struct function function;
	unsigned int size;

	/* The rest is for the comparisons of the frames that remain. */
	if (reading->effort_left < MAX_EFFORT / 8)
		return;
	reading->effort_left -= EFFORT_PER_DESCRIPTION;
	if (identify_afresh(reading, address, &function) != identity)
		return;
	size = copy_function(reading, &function);
	reading->effort_left -= size;
	record->identity = identity;
	/* A thread that is not the current one may have run, and freed the function. */
	if (!size ||
	    (reading->walk.mm && identify_afresh(reading, address, &function) != identity) ||
	    !jfrprof_record_write_bytes(reading->walk.session, JFRPROF_RECORD_FUNCTION, record,
					sizeof(*record), sizeof(*record) + size,
					reading->walk.fill))
		return;
	set[1] = set[0];
	set[0] = identity | reading->period;
}

static __always_inline u64 frame_word(struct reading *reading, unsigned long address, u64 position)
{
	if (address != reading->last_function) {
		struct function function;
		const u64 identity = identify(reading, address, &function);
		u64 *set = reading->walk.buffers->described[identity % JFRPROF_DESCRIBED_SETS];

		if (unlikely(set[0] != (identity | reading->period)) &&
		    set[1] != (identity | reading->period) && identity)
			describe(reading, address, identity, set);
		reading->last_function = address;
		reading->last_identity = JFRPROF_MARK_FRAME | identity << JFRPROF_POSITION_BITS;
	}
	return reading->last_identity | min_t(u64, position - address, JFRPROF_NO_POSITION);
}

struct chain {
	unsigned long call, frame;
};

static struct chain chain_of(struct reading *reading, unsigned long state)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	unsigned long top;

	if (read_word(reading, state, layout->thread_pointer) != reading->walk.thread_pointer)
		return (struct chain){};
	top = read_word(reading, state, layout->thread_top);
	if (layout->flags & JFRPROF_LAYOUT_HAS_CALLS)
		return (struct chain){ top, read_word(reading, top, layout->call_frame) };
	return (struct chain){ 0, top };
}

/* A state without frames may have been freed, or be meant for a thread that is about to start. */
static struct chain find_chain(struct reading *reading)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	struct jfrprof_thread *thread = reading->walk.thread;
	struct chain chain = chain_of(reading, READ_ONCE(thread->runtime_state));
	unsigned long state;
	unsigned int i;

	if (likely(chain.frame))
		return chain;
	state = read_word(reading, reading->walk.runtime.root, layout->root_instance);
	state = read_word(reading, state, layout->instance_threads);
	for (i = 0; state && i < MAX_THREADS; i++) {
		chain = chain_of(reading, state);
		if (chain.frame)
			break;
		state = read_word(reading, state, layout->thread_next);
	}
	WRITE_ONCE(thread->runtime_state, chain.frame ? state : 0);
	return chain;
}

static noinline unsigned int follow_chain(struct reading *reading, struct chain chain, u64 *groups,
					  unsigned int room)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const u8 offsets[] = { layout->frame_previous, layout->frame_function,
			       layout->frame_position, layout->frame_kind };
	const bool has_calls = layout->flags & JFRPROF_LAYOUT_HAS_CALLS;
	u64 *next = groups, *group = groups, *const last = groups + room - 1, cut = 0;
	unsigned int left = MAX_FRAMES;

	while (chain.frame && left-- && !(cut && next == group)) {
		u64 words[ARRAY_SIZE(offsets)], anchor = chain.frame;
		bool is_entry;

		if (!read_fields(reading, chain.frame, reading->frame_extent, offsets, words, 4))
			break;
		chain.frame = words[0];
		is_entry = (u8)words[3] >= layout->least_entry_kind;
		if (likely(!is_entry) || !(layout->flags & JFRPROF_LAYOUT_ENTRY_IS_MARK)) {
			if (likely(next < last))
				*next++ =
					frame_word(reading, words[1] & ~POINTER_TAG_BITS, words[2]);
			else
				cut = JFRPROF_ANCHOR_IS_CUT;
		}
		if (likely(!is_entry))
			continue;
		if (has_calls) {
			anchor = chain.call;
			chain.call = read_word(reading, chain.call, layout->call_previous);
		}
		if (next == group)
			continue;
		if (anchor >= TASK_SIZE_MAX)
			break;
		*next++ = JFRPROF_MARK_ANCHOR | (anchor & ~POINTER_TAG_BITS) | cut;
		group = next;
	}
	/* A whole group may have filled the room. */
	if (cut && group > groups && next == group)
		group[-1] |= cut;
	return group - groups;
}

unsigned int jfrprof_walk_runtime(const struct jfrprof_runtime_walk *walk, u64 *groups,
				  unsigned int room)
{
	const struct jfrprof_runtime_layout *layout = walk->runtime.layout;
	struct reading reading __uninitialized;
	unsigned int count;

	static_assert(offsetof(struct jfrprof_runtime_buffers, record_parts) ==
		      offsetofend(struct jfrprof_runtime_buffers, record));
	if (room < 2 || !walk->thread_pointer)
		return 0;
	reading.walk = *walk;
	reading.layout = *layout;
	reading.frame_extent = 8 + max(max(layout->frame_previous, layout->frame_function),
				       max(layout->frame_position, layout->frame_kind));
	reading.function_extent =
		8 + max(max3(layout->function_type, layout->function_name, layout->function_file),
			max3(layout->function_lines, layout->function_first_line,
			     layout->function_version));
	reading.string_extent = 8 + max(layout->string_length, layout->string_flags);
	reading.effort_left = MAX_EFFORT;
	reading.failures_left = MAX_FAILED_READS;
	reading.salt = walk->session->runtimes.salt + walk->space_id * GOLDEN_RATIO_64;
	reading.period = (u64)(jiffies / (JFRPROF_DESCRIPTION_SECONDS * HZ))
			 << JFRPROF_IDENTITY_BITS;
	reading.last_function = 0;
	reading.last_identity = JFRPROF_MARK_FRAME;
	reading.last_file = 0;
	reading.last_file_hash = 0;
	memset(reading.readable, 0, sizeof(reading.readable));
	if (!walk->mm)
		pagefault_disable();
	count = follow_chain(&reading, find_chain(&reading), groups, room);
	if (!walk->mm)
		pagefault_enable();
	return count;
}
