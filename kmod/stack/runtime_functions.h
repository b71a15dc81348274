/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An interpreter's functions: the identity of each, and its description for the reader. */
#ifndef JFRPROF_KMOD_STACK_RUNTIME_FUNCTIONS_H
#define JFRPROF_KMOD_STACK_RUNTIME_FUNCTIONS_H

#include "stack/runtime_reading.h"

/* A long string is hashed only from a copy. */
#define JFRPROF_MAX_STRING_IN_PLACE 512

/* -1 means that there is none, and 0 may be a read that faulted. */
static __always_inline bool jfrprof_is_digest(u64 word)
{
	return word + 1 > 1;
}

/* The salt is odd and secret, so a target cannot make two functions collide. */
static __always_inline u64 jfrprof_mix(const struct jfrprof_reading *reading, u64 hash, u64 word)
{
	return (hash + word) * reading->salt;
}

/* Of characters, which unlike addresses can differ in their top bits alone. */
static __always_inline u64 jfrprof_mix_text(const struct jfrprof_reading *reading, u64 hash,
					    u64 word)
{
	return jfrprof_mix(reading, rol64(hash, 29), word);
}

/* Adds the string at @object to @hash. Context: user access is closed. */
bool jfrprof_hash_copied_string(struct jfrprof_reading *reading, unsigned long object, u64 *hash);

/* Whole words are taken: those bytes after the last character are the string's own, and stay as they are. */
static __always_inline bool jfrprof_hash_string(struct jfrprof_reading *reading,
						unsigned long object, u64 *hash,
						const bool in_place)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	unsigned long length, at, room;
	u64 digest;

	object = jfrprof_user_half(object);
	if (!in_place)
		return jfrprof_hash_copied_string(reading, object, hash);
	if (!jfrprof_is_in_place(reading, object, &reading->string_room))
		return false;
	digest = jfrprof_user_load(u64, object + layout->string_digest);
	if (jfrprof_is_digest(digest)) {
		*hash = jfrprof_mix(reading, *hash, digest + 1);
		return true;
	}
	if (unlikely(!(jfrprof_user_load(u8, object + layout->string_flags) &
		       layout->string_plain_mask)))
		return false;
	length = jfrprof_user_load(u64, object + layout->string_length);
	object += layout->string_plain_start;
	if (unlikely(length > JFRPROF_SHORT_STRING)) {
		room = jfrprof_room_for(length + sizeof(u64));
		if (length > JFRPROF_MAX_STRING_IN_PLACE || (reading->effort_left -= length) <= 0 ||
		    !jfrprof_is_in_place(reading, object, &room))
			return false;
	}
	*hash = jfrprof_mix(reading, *hash, jfrprof_user_load(u64, object));
	for (at = sizeof(u64); at < length; at += sizeof(u64))
		*hash = jfrprof_mix_text(reading, *hash, jfrprof_user_load(u64, object + at));
	return true;
}

/* Makes @file the first of reading->files. Calls go back and forth between a few. */
static __always_inline bool jfrprof_hash_file(struct jfrprof_reading *reading, unsigned long file,
					      const bool in_place)
{
	u64 hash = reading->seed;

	barrier();
	swap(reading->files[0], reading->files[1]);
	if (reading->files[0].object == file)
		return true;
	if (!jfrprof_hash_string(reading, file, &hash, in_place))
		return false;
	reading->files[0].object = file;
	reading->files[0].hash = jfrprof_mix_text(reading, hash, 0);
	return true;
}

/*
 * Sets @key to the function's frame word without a position; or fails if it
 * cannot be read. @by_names is the layout's JFRPROF_LAYOUT_COMPARE_NAMES.
 */
static __always_inline bool jfrprof_identify(struct jfrprof_reading *reading, unsigned long address,
					     u64 *key, const bool by_names, const bool in_place)
{
#define FIELD(type, name) \
	jfrprof_field(type, reading, address, reading->layout.function_##name, in_place)
	u64 name, file, hash;

	if (!jfrprof_reach(reading, address, &reading->function_room, in_place))
		return false;
	hash = jfrprof_mix(reading, FIELD(u64, lines) * reading->salt, address);
	hash = jfrprof_mix(reading, hash, FIELD(u64, first_line));
	if (by_names) {
		file = FIELD(u64, file);
		name = FIELD(u64, name);
		if (unlikely(file != reading->files[0].object) &&
		    !jfrprof_hash_file(reading, file, in_place))
			return false;
		barrier(); /* so that the hash is added straight from memory */
		hash += reading->files[0].hash;
		if (!jfrprof_hash_string(reading, name, &hash, in_place))
			return false;
	} else {
		/* A protection key makes every read fault. Only a copy is charged for that. */
		name = FIELD(u64, name);
		if (unlikely(!name))
			return false;
		hash = jfrprof_mix(reading, hash + reading->seed, name);
		hash = jfrprof_mix(reading, hash, FIELD(u64, version));
	}
	/* The top bits of a product are its best. */
	*key = (hash >> 3 & ~(u64)JFRPROF_NO_POSITION) | reading->mark;
	return true;
#undef FIELD
}

static __always_inline u64 *jfrprof_described_set(const struct jfrprof_reading *reading, u64 key)
{
	return reading->walk.buffers
		->described[(key >> JFRPROF_POSITION_BITS) % JFRPROF_DESCRIBED_SETS];
}

/* Lists the function for jfrprof_describe_new_functions(), unless the reader has it. */
static __always_inline void jfrprof_note_function(struct jfrprof_reading *reading,
						  unsigned long address, u64 key)
{
	struct jfrprof_new_function *new;
	u64 *set;

	if (likely(jfrprof_described_set(reading, key)[0] == key))
		return;
	OPTIMIZER_HIDE_VAR(key);
	set = jfrprof_described_set(reading, key);
	if (set[1] == key || set[2] == key || set[3] == key ||
	    reading->nr_new_functions == JFRPROF_MAX_NEW_FUNCTIONS)
		return;
	BUILD_BUG_ON(JFRPROF_DESCRIBED_WAYS != 4);
	set[3] = set[2];
	set[2] = set[1];
	set[1] = set[0];
	set[0] = key;
	/* Not by index: a bounds checker's call would be made with user access open. */
	new = reading->walk.buffers->new_functions + reading->nr_new_functions++;
	new->address = address;
	new->key = key;
}

/* Writes FUNCTION records for as long as the effort lasts. A later walk lists the rest again. */
void jfrprof_describe_new_functions(struct jfrprof_reading *reading);

#endif
