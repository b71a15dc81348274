// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hash.h>

#include "stack/runtime_reading.h"
#include "track/user_memory.h"

/* With the spare effort and that for descriptions, this keeps an event under 100,000 instructions. */
#define MAX_EFFORT 62000
/* Another task is read with interrupts on, but under its mmap lock. */
#define MAX_REMOTE_EFFORT 4000000
/* No address in the user's half is within a page after this. */
#define NO_PAGE (-2 * PAGE_SIZE)
#define EFFORT_PER_CHECK 40
#define EFFORT_PER_TABLE 100
#define EFFORT_PER_COPY 80
#define EFFORT_PER_SLOW_COPY 600

void jfrprof_reading_init(struct jfrprof_reading *reading, const struct jfrprof_runtime_walk *walk)
{
	const struct jfrprof_runtime_layout *layout = walk->runtime.layout;
	const struct jfrprof_runtime_extents *extents = jfrprof_extents_of(layout);
	unsigned int i;

	reading->walk = *walk;
	reading->layout = *layout;
	reading->frame_room = jfrprof_room_for(extents->frame);
	reading->function_room = jfrprof_room_for(extents->function);
	reading->string_room = jfrprof_room_for(extents->string);
	reading->effort_left = walk->mm ?
				       MAX_REMOTE_EFFORT :
				       MAX_EFFORT - min_t(long, walk->spent_effort, MAX_EFFORT / 2);
	reading->salt = walk->session->runtimes.salt | 1;
	reading->seed = (reading->salt + walk->space_id) * GOLDEN_RATIO_64;
	reading->mark = JFRPROF_MARK_FRAME;
	/* Not the tags in the low bits, and not the kernel's half: see jfrprof_user_half(). */
	reading->function_bits = GENMASK_ULL(62, 3);
	jfrprof_reading_forget_files(reading);
	reading->frame_page = NO_PAGE;
	reading->nr_new_functions = 0;
#pragma GCC unroll 32
	for (i = 0; i < JFRPROF_KNOWN_PAGES; i++)
		WRITE_ONCE(reading->plain_pages[i], NO_PAGE);
	for (i = 0; i < ARRAY_SIZE(reading->directories); i++)
		reading->directories[i].number = ULONG_MAX;
	/* Where the thread's control block and the interpreter are, their objects are too. */
	if (!walk->mm) {
		jfrprof_page_directory_find(&reading->directories[0], walk->thread_pointer);
		jfrprof_page_directory_find(&reading->directories[1], walk->runtime.root);
	}
}

/* Makes the directory of @address one of the first two, if it has one. */
static noinline void find_directory(struct jfrprof_reading *reading, unsigned long address)
{
	struct jfrprof_page_directory *known = reading->directories, oldest = known[2];

	known[2] = known[1];
	known[1] = known[0];
	known[0] = oldest;
	reading->effort_left -= EFFORT_PER_TABLE;
	if (oldest.number != jfrprof_page_directory_number(address))
		jfrprof_page_directory_find(known, address);
}

static __always_inline bool check_page(struct jfrprof_reading *reading, unsigned long address)
{
	const struct jfrprof_page_directory *directory = reading->directories;
	unsigned long *known = jfrprof_known_page(reading, address);

	if (*known == (address & PAGE_MASK))
		return address < NO_PAGE;
	if (directory[1].number == jfrprof_page_directory_number(address))
		directory++;
	else if (directory[0].number != jfrprof_page_directory_number(address))
		find_directory(reading, address);
	if (!jfrprof_page_directory_allows(directory, address) &&
	    !jfrprof_user_page_readable(address))
		return false;
	*known = address & PAGE_MASK;
	return true;
}

bool jfrprof_reading_check(struct jfrprof_reading *reading, unsigned long address,
			   unsigned long length)
{
	reading->effort_left -= EFFORT_PER_CHECK;
	return reading->effort_left > -JFRPROF_SPARE_EFFORT && check_page(reading, address) &&
	       check_page(reading, address + length - 1);
}

/* The range lies within a page. */
static bool copy_part(struct jfrprof_reading *reading, void *to, unsigned long from,
		      unsigned long length)
{
	reading->effort_left -= EFFORT_PER_COPY + length;
	/* The other copies check the destination, under a lock that interrupts may not take. */
	if (!reading->walk.mm && check_page(reading, from) &&
	    !raw_copy_from_user(to, (const void __user *)jfrprof_user_half(from), length))
		return true;
	reading->effort_left -= EFFORT_PER_SLOW_COPY;
	return from < TASK_SIZE_MAX && jfrprof_copy_from_target(reading->walk.mm, to, from, length);
}

bool jfrprof_reading_copy(struct jfrprof_reading *reading, void *to, unsigned long from,
			  unsigned long length)
{
	/* A page that is missing reads as zeros, so each is asked for by itself. */
	while (length && reading->effort_left > 0) {
		const unsigned long part = min(length, PAGE_SIZE - offset_in_page(from));

		if (!copy_part(reading, to, from, part))
			break;
		to += part;
		from += part;
		length -= part;
	}
	return !length;
}

u64 jfrprof_reading_word(struct jfrprof_reading *reading, unsigned long object, unsigned int offset)
{
	const unsigned long address = jfrprof_user_half(object + offset);
	u64 word;

	if (!object)
		return 0;
	reading->effort_left -= EFFORT_PER_CHECK;
	if (likely(!reading->walk.mm && IS_ALIGNED(address, sizeof(word)) &&
		   check_page(reading, address) && !__get_user(word, (const u64 __user *)address)))
		return word;
	return jfrprof_reading_copy(reading, reading->copy, address, sizeof(word)) ?
		       reading->copy[0] :
		       0;
}
