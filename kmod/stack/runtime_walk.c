// SPDX-License-Identifier: GPL-2.0-or-later
#include "stack/runtime_functions.h"

#define MAX_THREADS 1024
/* Frames that find no room still lead to their anchor. */
#define MAX_FRAMES 1280
#define EFFORT_PER_THREAD 30
#define EFFORT_PER_FRAME 30
#define EFFORT_PER_FUNCTION 50
#define EFFORT_PER_NAMED_FRAME 105
/* Frames are paid for after their batch, whose slow reads may have spent the same effort. */
#define MAX_BATCH 64L
#define EFFORT_PER_GROUP 150

struct chain {
	unsigned long call, frame;
};

/* A walk along a chain. Each group's first word is kept free for its anchor. */
struct progress {
	struct chain chain;
	u64 *group, *next;
	const u64 *end;
	unsigned int frames_left;
	bool is_cut;
	/* take_in_place() has no registers left for these. */
	const u64 *batch_end;
	unsigned long entry;
};

static __always_inline struct chain chain_of(struct jfrprof_reading *reading, unsigned long state,
					     const bool in_place)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	unsigned long top;

	if (jfrprof_word_of(reading, state, layout->thread_pointer, in_place) !=
	    reading->walk.thread_pointer)
		return (struct chain){};
	top = jfrprof_word_of(reading, state, layout->thread_top, in_place);
	if (layout->flags & JFRPROF_LAYOUT_HAS_CALLS)
		return (struct chain){ top, jfrprof_word_of(reading, top, layout->call_frame,
							    in_place) };
	return (struct chain){ 0, top };
}

/* Passes over other threads' states for as long as they can be read in place. */
static unsigned long skip_others(struct jfrprof_reading *reading, unsigned long state,
				 unsigned int *left)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const unsigned long extent = 8 + max(layout->thread_pointer, layout->thread_next),
			    room = jfrprof_room_for(extent);
	unsigned long pointer, next;

	if (reading->walk.mm || extent >= PAGE_SIZE)
		return state;
	jfrprof_user_access_open();
	for (; *left && reading->effort_left > 0; --*left, state = next) {
		state = jfrprof_user_half(state);
		if (!jfrprof_is_in_place(reading, state, &room))
			break;
		pointer = jfrprof_user_load(u64, state + layout->thread_pointer);
		next = jfrprof_user_load(u64, state + layout->thread_next);
		if (pointer == reading->walk.thread_pointer)
			break;
		reading->effort_left -= EFFORT_PER_THREAD;
	}
	user_access_end();
	return state;
}

/* A state without frames may have been freed, or be meant for a thread that is about to start. */
static noinline struct chain search_chain(struct jfrprof_reading *reading)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	struct jfrprof_thread *thread = reading->walk.thread;
	struct chain chain = chain_of(reading, READ_ONCE(thread->runtime_state), false);
	unsigned int left = MAX_THREADS;
	unsigned long state;

	if (likely(chain.frame))
		return chain;
	state = jfrprof_reading_word(reading, reading->walk.runtime.root, layout->root_instance);
	state = jfrprof_reading_word(reading, state, layout->instance_threads);
	while ((state = skip_others(reading, state, &left)) && left-- && reading->effort_left > 0) {
		chain = chain_of(reading, state, false);
		if (chain.frame)
			break;
		state = jfrprof_reading_word(reading, state, layout->thread_next);
	}
	WRITE_ONCE(thread->runtime_state, chain.frame ? state : 0);
	return chain;
}

static __always_inline struct chain find_chain(struct jfrprof_reading *reading)
{
	struct chain chain = {};

	if (likely(!reading->walk.mm)) {
		jfrprof_user_access_open();
		chain = chain_of(reading, READ_ONCE(reading->walk.thread->runtime_state), true);
		user_access_end();
	}
	return likely(chain.frame) ? chain : search_chain(reading);
}

static __always_inline u64 frame_word(u64 key, unsigned long function, u64 position)
{
	position -= function;
	if (unlikely(position > JFRPROF_NO_POSITION)) {
		position = JFRPROF_NO_POSITION;
		OPTIMIZER_HIDE_VAR(position);
	}
	return key + position;
}

/*
 * Takes frames for as long as they can be read in place and there is room for them, up to and with
 * an entry frame. Returns that frame's address, or 0 if it stopped for another reason.
 */
static __always_inline unsigned long take_in_place(struct jfrprof_reading *reading,
						   struct progress *progress, const bool by_names)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const long cost =
		by_names ? EFFORT_PER_NAMED_FRAME : EFFORT_PER_FRAME + EFFORT_PER_FUNCTION;
	const long most = min_t(long, progress->frames_left,
				reading->effort_left >= MAX_BATCH * cost ? MAX_BATCH : 1);
	unsigned long frame = jfrprof_user_half(progress->chain.frame), function;
	u64 *next = progress->next, key;

	progress->batch_end = min(progress->end, (const u64 *)next + most);
	progress->entry = 0;
	jfrprof_user_access_open();
	while (next < progress->batch_end) {
		/* Frames are pushed one on another, so most share their page with the last. */
		if (unlikely(frame - reading->frame_page > reading->frame_room)) {
			barrier(); /* so that the room is compared straight from memory */
			if (!jfrprof_is_in_place(reading, frame, &reading->frame_room))
				break;
			reading->frame_page = frame & PAGE_MASK;
		}
		if (unlikely(jfrprof_user_load(u8, frame + layout->frame_kind) >=
			     layout->least_entry_kind)) {
			progress->entry = frame;
			progress->batch_end = next;
			if (layout->flags & JFRPROF_LAYOUT_ENTRY_IS_MARK) {
				frame = jfrprof_user_load(u64, frame + layout->frame_previous);
				break;
			}
		}
		function = jfrprof_user_load(u64, frame + layout->frame_function) &
			   reading->function_bits;
		if (unlikely(!jfrprof_identify(reading, function, &key, by_names, true))) {
			progress->entry = 0;
			break;
		}
		jfrprof_note_function(reading, function, key);
		*next++ = frame_word(key, function,
				     jfrprof_user_load(u64, frame + layout->frame_position));
		frame = jfrprof_user_half(jfrprof_user_load(u64, frame + layout->frame_previous));
	}
	user_access_end();
	reading->effort_left -= (next - progress->next) * cost;
	progress->frames_left -= next - progress->next;
	progress->next = next;
	progress->chain.frame = frame;
	return progress->entry;
}

static noinline unsigned long take_by_names(struct jfrprof_reading *reading,
					    struct progress *progress)
{
	return take_in_place(reading, progress, true);
}

static noinline unsigned long take_by_versions(struct jfrprof_reading *reading,
					       struct progress *progress)
{
	return take_in_place(reading, progress, false);
}

/* Once room or effort has run out: goes on to the group's entry frame, as take_in_place() would. */
static unsigned long skip_in_place(struct jfrprof_reading *reading, struct progress *progress)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	unsigned long frame, previous, entry = 0;
	u8 kind;

	jfrprof_user_access_open();
	for (; !entry && progress->frames_left && reading->effort_left > -JFRPROF_SPARE_EFFORT;
	     progress->frames_left--) {
		frame = jfrprof_user_half(progress->chain.frame);
		if (!jfrprof_is_in_place(reading, frame, &reading->frame_room))
			break;
		kind = jfrprof_user_load(u8, frame + layout->frame_kind);
		previous = jfrprof_user_load(u64, frame + layout->frame_previous);
		reading->effort_left -= EFFORT_PER_FRAME;
		progress->chain.frame = previous;
		if (kind >= layout->least_entry_kind)
			entry = frame;
		progress->is_cut |= !entry || !(layout->flags & JFRPROF_LAYOUT_ENTRY_IS_MARK);
	}
	user_access_end();
	return entry;
}

/* Takes one frame from copies. Sets @entry to it if it is an entry frame; fails if it is unreadable. */
static bool take_copied(struct jfrprof_reading *reading, struct progress *progress,
			unsigned long *entry)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	const unsigned long frame = progress->chain.frame;
	const u8 *fields = (const u8 *)reading->copy;
	u64 function, position, key = reading->mark;

	if (!progress->frames_left || !jfrprof_reach(reading, frame, &reading->frame_room, false))
		return false;
	progress->frames_left--;
	memcpy(&progress->chain.frame, fields + layout->frame_previous, sizeof(frame));
	memcpy(&function, fields + layout->frame_function, sizeof(function));
	memcpy(&position, fields + layout->frame_position, sizeof(position));
	*entry = fields[layout->frame_kind] >= layout->least_entry_kind ? frame : 0;
	if (*entry && (layout->flags & JFRPROF_LAYOUT_ENTRY_IS_MARK))
		return true;
	if (progress->next == progress->end) {
		progress->is_cut = true;
		return true;
	}
	reading->effort_left -= EFFORT_PER_FRAME + EFFORT_PER_FUNCTION;
	function &= reading->function_bits;
	if (jfrprof_identify(reading, function, &key, layout->flags & JFRPROF_LAYOUT_COMPARE_NAMES,
			     false))
		jfrprof_note_function(reading, function, key);
	*progress->next++ = frame_word(key, function, position);
	return true;
}

/* Returns the group's entry frame, or 0 if the chain breaks before it. */
static unsigned long take_group(struct jfrprof_reading *reading, struct progress *progress)
{
	const bool by_names = reading->layout.flags & JFRPROF_LAYOUT_COMPARE_NAMES;
	unsigned long entry = 0;

	while (!entry && progress->chain.frame) {
		const unsigned int left = progress->frames_left;

		if (!reading->walk.mm) {
			if (progress->next == progress->end ||
			    reading->effort_left < EFFORT_PER_NAMED_FRAME)
				entry = skip_in_place(reading, progress);
			else
				entry = by_names ? take_by_names(reading, progress) :
						   take_by_versions(reading, progress);
		}
		if (!entry && progress->frames_left == left &&
		    !take_copied(reading, progress, &entry))
			break;
	}
	return entry;
}

static unsigned int follow_chain(struct jfrprof_reading *reading, u64 *groups, unsigned int room)
{
	const struct jfrprof_runtime_layout *layout = &reading->layout;
	struct progress progress = { find_chain(reading), groups, groups + 1, groups + room,
				     MAX_FRAMES };
	unsigned long anchor;
	u64 *last = NULL;

	while (!progress.is_cut && progress.frames_left &&
	       (anchor = take_group(reading, &progress))) {
		const u64 count = progress.next - progress.group - 1;

		progress.frames_left -= !!progress.frames_left;
		reading->effort_left -= EFFORT_PER_GROUP;
		if (layout->flags & JFRPROF_LAYOUT_HAS_CALLS) {
			anchor = progress.chain.call;
			if (progress.chain.frame)
				progress.chain.call = jfrprof_reading_word(reading, anchor,
									   layout->call_previous);
		}
		if (!count)
			continue;
		if (anchor >> JFRPROF_ANCHOR_BITS)
			break;
		last = progress.group;
		*last = JFRPROF_MARK_ANCHOR | count << JFRPROF_ANCHOR_BITS |
			JFRPROF_ANCHOR_ADDRESS(anchor);
		progress.group = progress.next;
		if (progress.group == progress.end) {
			progress.is_cut |= !!progress.chain.frame;
			break;
		}
		progress.next++;
	}
	if (last && (progress.is_cut || (progress.chain.frame && reading->effort_left <= 0)))
		*last |= JFRPROF_ANCHOR_IS_CUT;
	return progress.group - groups;
}

unsigned int jfrprof_walk_runtime(const struct jfrprof_runtime_walk *walk, u64 *groups,
				  unsigned int room)
{
	struct jfrprof_runtime_buffers *buffers = walk->buffers;
	struct jfrprof_reading reading __uninitialized;
	unsigned int count;

	if (room < 2 || !walk->thread_pointer)
		return 0;
	if (unlikely(jiffies - buffers->described_since >= JFRPROF_DESCRIPTION_SECONDS * HZ)) {
		memset(buffers->described, 0, sizeof(buffers->described));
		buffers->described_since = jiffies;
	}
	jfrprof_reading_init(&reading, walk);
	if (!walk->mm)
		pagefault_disable();
	count = follow_chain(&reading, groups, room);
	if (unlikely(reading.nr_new_functions))
		jfrprof_describe_new_functions(&reading);
	if (!walk->mm)
		pagefault_enable();
	return count;
}
