/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading an interpreter's objects, in bounded time. The current task's are read in place, with user
 * access open. Whatever that fails for, and all of another task's, is copied. A function with
 * @in_place is compiled for both ways.
 */
#ifndef JFRPROF_KMOD_STACK_RUNTIME_READING_H
#define JFRPROF_KMOD_STACK_RUNTIME_READING_H

#include "arch/x86_64/page_table.h"
#include "arch/x86_64/user_words.h"
#include "stack/runtime_walk.h"

#define JFRPROF_KNOWN_PAGES 32
/* An offset is one byte, and a word can start at the last. */
#define JFRPROF_MAX_EXTENT (256 + 8)

/* Beyond the limit, for finding the anchor of the frames that have been taken. */
#define JFRPROF_SPARE_EFFORT 12000

struct jfrprof_reading {
	struct jfrprof_runtime_layout layout;
	unsigned long frame_room, function_room, string_room; /* see jfrprof_room_for() */
	long effort_left;				      /* roughly in instructions */
	u64 salt, seed;
	struct {
		u64 object, hash; /* which has the seed in it */
	} files[2];
	u64 function_bits, mark;  /* constants, where they take no register */
	unsigned long frame_page; /* the plain page of the last frame */
	unsigned int nr_new_functions;
	struct jfrprof_runtime_walk walk;
	unsigned long
		plain_pages[JFRPROF_KNOWN_PAGES]; /* addresses, by the low bits of their numbers */
	struct jfrprof_page_directory directories[3]; /* the latest first: heap, mappings, stack */
	u64 copy[JFRPROF_MAX_EXTENT / sizeof(u64)];
};

/* The last place in a page at which an object of @bytes can start; and the reverse. */
static __always_inline unsigned long jfrprof_room_for(unsigned long bytes)
{
	return PAGE_SIZE - bytes;
}

static __always_inline unsigned long *jfrprof_known_page(struct jfrprof_reading *reading,
							 unsigned long address)
{
	return &reading->plain_pages[(address >> PAGE_SHIFT) % JFRPROF_KNOWN_PAGES];
}

static inline void jfrprof_reading_forget_files(struct jfrprof_reading *reading)
{
	reading->files[0].object = reading->files[1].object = ULONG_MAX;
	reading->files[0].hash = reading->files[1].hash = reading->seed;
}

void jfrprof_reading_init(struct jfrprof_reading *reading, const struct jfrprof_runtime_walk *walk);

/* For a range of a page at most. Context: user access is closed, as for the next two. */
bool jfrprof_reading_check(struct jfrprof_reading *reading, unsigned long address,
			   unsigned long length);
bool jfrprof_reading_copy(struct jfrprof_reading *reading, void *to, unsigned long from,
			  unsigned long length);
/* 0 if it cannot be read, or @object is 0. */
u64 jfrprof_reading_word(struct jfrprof_reading *reading, unsigned long object,
			 unsigned int offset);

/*
 * Whether the object at @address, which is in the user's half, can be read in place. A page that goes
 * away after this only gives zeros. Context: user access is open.
 */
static __always_inline bool jfrprof_is_in_place(struct jfrprof_reading *reading,
						unsigned long address, const unsigned long *room)
{
	const struct jfrprof_page_directory *directory = reading->directories;
	bool is_plain;

	if (likely(address - *jfrprof_known_page(reading, address) <= *room))
		return true;
	/* Or the compiler keeps parts of the above in registers, for this rare case. */
	OPTIMIZER_HIDE_VAR(address);
	barrier();
	if (jfrprof_page_directory_number(address) != directory->number)
		directory++;
	if (likely(offset_in_page(address) <= *room &&
		   jfrprof_page_directory_allows(directory, address))) {
		*jfrprof_known_page(reading, address) = address & PAGE_MASK;
		return true;
	}
	user_access_end();
	is_plain = jfrprof_reading_check(reading, address, jfrprof_room_for(*room));
	jfrprof_user_access_open();
	return is_plain;
}

/* As jfrprof_reading_word(). */
static __always_inline u64 jfrprof_word_of(struct jfrprof_reading *reading, unsigned long object,
					   unsigned int offset, const bool in_place)
{
	static const unsigned long room = PAGE_SIZE - sizeof(u64);
	const unsigned long address = jfrprof_user_half(object + offset);

	if (!in_place)
		return jfrprof_reading_word(reading, object, offset);
	return object && jfrprof_is_in_place(reading, address, &room) ?
		       jfrprof_user_load(u64, address) :
		       0;
}

/* Makes the fields of an object ready for jfrprof_field(), until the next such call. */
static __always_inline bool jfrprof_reach(struct jfrprof_reading *reading, unsigned long object,
					  const unsigned long *room, const bool in_place)
{
	return in_place ? jfrprof_is_in_place(reading, object, room) :
			  jfrprof_reading_copy(reading, reading->copy, object,
					       jfrprof_room_for(*room));
}

#define jfrprof_field(type, reading, object, offset, in_place)                                   \
	((in_place) ?                                                                            \
		 jfrprof_user_load(type, (object) + (offset)) :                                  \
		 ((const struct __packed { type value; } *)((void *)(reading)->copy + (offset))) \
			 ->value)

#endif
