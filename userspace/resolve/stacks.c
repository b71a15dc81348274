// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/stacks.h"

#include <errno.h>

#include "base/macros.h"
#include "resolve/frame_names.h"
#include "resolve/jit_names.h"
#include "source/records.h"
#include "symbols/unwind/stack_walk.h"

#define MAX_KNOWN_FRAMES 98304
/* A kernel address can pass to another module or BPF program, and nothing reports that. */
#define MAX_NAME_AGE_NS (600 * NSEC_PER_SEC)
/* Most stacks are seen once, and those that come again are cheap to put together from names. */
#define MAX_STACK_AGE_NS (60 * NSEC_PER_SEC)

/* One query's progress. */
struct resolution {
	struct stacks *stacks;
	struct stack_query *query;
	bool should_wait;
	bool cacheable;
	const struct jfr_method *nameless; /* of generated code, once the stack has some */
};

int stacks_init(struct stacks *stacks, struct files *files, struct source *source)
{
	size_t max_frames = source->max_depth + JFRPROF_MAX_KERNEL_FRAMES;

	*stacks = (struct stacks){
		.files = files,
		.source = source,
		.max_depth = source->max_depth,
		.scratch = mem_alloc(MEM_STACKS,
				     sizeof(struct jfrprof_stack) + max_frames * sizeof(__u64)),
		.scratch_frames = mem_calloc(MEM_STACKS, max_frames, sizeof(struct jfr_frame)),
		.scratch_walk = mem_calloc(MEM_STACKS, 2 * source->max_depth + 1, sizeof(__u64)),
		.python = PYTHON_NAMES_INIT,
		.frame_indexes = MAP_INIT(MEM_STACKS),
		.stacks_emptied_at_ns = *files->now_ns,
		.names_emptied_at_ns = *files->now_ns,
	};
	if (!stacks->scratch || !stacks->scratch_frames || !stacks->scratch_walk)
		return -ENOMEM;
	return stack_cache_init(&stacks->cache, max_frames);
}

static void forget_stacks(struct stacks *stacks)
{
	stack_cache_clear(&stacks->cache);
	memset(stacks->leaf_spans, 0, sizeof(stacks->leaf_spans));
}

void stacks_forget_names(struct stacks *stacks)
{
	forget_stacks(stacks);
	for (size_t i = 0; i < stacks->frames.count; i++)
		jfr_release(stacks->frames.items[i].method);
	array_free(&stacks->frames, MEM_STACKS);
	map_free(&stacks->frame_indexes);
}

void stacks_take_function(struct stacks *stacks, const struct jfrprof_function_record *record)
{
	if (python_names_take(&stacks->python, stacks->files->writer, record))
		stacks_forget_names(stacks);
}

void stacks_free(struct stacks *stacks)
{
	stacks_forget_names(stacks);
	stack_cache_free(&stacks->cache);
	jfr_release(stacks->last_named);
	mem_free(MEM_STACKS, stacks->scratch);
	mem_free(MEM_STACKS, stacks->scratch_frames);
	mem_free(MEM_STACKS, stacks->scratch_walk);
	python_names_free(&stacks->python);
	*stacks = (struct stacks){ 0 };
}

static bool release_if_file_is_gone(struct map_slot *slot, void *context)
{
	struct stacks *stacks = context;
	struct jfr_frame *frame = &stacks->frames.items[slot->value];

	/* Code without a file is never cached here, so the top bit marks the kernel or Python. */
	if ((slot->key & JFRPROF_FRAME_ANONYMOUS) ||
	    files_find(stacks->files, JFRPROF_FRAME_FILE(slot->key)))
		return false;
	jfr_release(frame->method);
	frame->method = NULL;
	return true;
}

bool stacks_age(struct stacks *stacks)
{
	uint64_t now_ns = *stacks->files->now_ns;

	if (now_ns < stacks->stacks_emptied_at_ns + MAX_STACK_AGE_NS)
		return false;
	/* First, so that a stack in steady use stays defined and is not written again. */
	jfr_writer_trim(stacks->files->writer);
	forget_stacks(stacks);
	map_remove_if(&stacks->frame_indexes, release_if_file_is_gone, stacks);
	stacks->stacks_emptied_at_ns = now_ns;
	if (now_ns >= stacks->names_emptied_at_ns + MAX_NAME_AGE_NS) {
		stacks_forget_names(stacks);
		stacks->names_emptied_at_ns = now_ns;
	}
	return true;
}

static void wait_for(struct resolution *resolution, uint32_t file_id)
{
	resolution->should_wait = !resolution->query->must_answer;
	resolution->query->awaited_file_id = file_id;
}

static bool find_table(void *context, uint32_t file_id, const struct unwind_table **table)
{
	struct resolution *resolution = context;
	struct files *files = resolution->stacks->files;
	struct file *file = files_find(files, file_id);
	enum file_answer answer = files_need_table(files, file, &resolution->query->thread->client);

	if (answer == FILE_WAIT)
		wait_for(resolution, file_id);
	if (answer == FILE_READY)
		*table = file->table;
	return answer == FILE_READY;
}

static const struct symbol_table *find_symbols(void *context, uint32_t file_id)
{
	struct resolution *resolution = context;
	struct files *files = resolution->stacks->files;
	struct file *file = files_find(files, file_id);

	if (files_need_symbols(files, file, &resolution->query->thread->client) == FILE_WAIT)
		wait_for(resolution, file_id);
	return file ? file->symbols : NULL;
}

static void restore_evicted_table(struct files *files, const struct stack_query *query,
				  const struct jfrprof_pending *pending)
{
	bool is_return_address = !(pending->registers.flags & JFRPROF_REGS_EXACT_IP);
	const struct jfrprof_mapping *mapping =
		mapping_at(query->mappings->items, query->mappings->count,
			   pending->registers.ip - is_return_address);

	if (mapping)
		files_kernel_missed_table(files, mapping->file_id, query->record->time_ns);
}

static unsigned int why_no_table(const struct file *file)
{
	if (file && file->error == -ETIMEDOUT)
		return STACK_FILE_HANGS;
	if (file && file->error == -ENOMEM)
		return STACK_FILE_TOO_LARGE;
	return file && (file->load || !file->error) ? STACK_FILE_LATE : JFRPROF_STACK_NEEDS_TABLE;
}

/* The user frames before the gap, after which Python's wait for their places. */
static size_t count_placed(const struct jfrprof_stack *stack)
{
	size_t count = 0;

	while (count < stack->nr_user &&
	       stack->frames[stack->nr_kernel + count] != JFRPROF_MARK_GAP)
		count++;
	return count;
}

/* The record still has the groups, which the scratch stack no longer counts. */
static void place_groups(struct resolution *resolution, const struct stack_walk *walk)
{
	const struct jfrprof_stack *raw = record_body(resolution->query->record);
	struct jfrprof_stack *stack = resolution->stacks->scratch;
	struct jfrprof_placing placing = {
		.native = walk->frames,
		.pointers = walk->pointers,
		.nr_native = walk->nr_frames,
		.groups = raw->frames + raw->nr_kernel + stack->nr_user + 1,
		.nr_group_words = raw->nr_user - stack->nr_user - 1,
		.frames = stack->frames + stack->nr_kernel + stack->nr_user,
		.max_frames = walk->max_frames,
	};

	stack->end = jfrprof_place_groups(&placing, stack->end, false);
	stack->nr_user += placing.nr_frames;
}

/* Adds the rest of a pending stack to the frames in the scratch stack. */
static void finish_walk(struct resolution *resolution, const struct jfrprof_pending *pending)
{
	const struct mappings *mappings = resolution->query->mappings;
	struct stacks *stacks = resolution->stacks;
	struct jfrprof_stack *stack = stacks->scratch;
	size_t nr_placed = count_placed(stack);
	bool has_groups = nr_placed < stack->nr_user;
	struct stack_walk walk = {
		.find_table = find_table,
		.find_symbols = find_symbols,
		.context = resolution,
		.frames = has_groups ? stacks->scratch_walk :
				       stack->frames + stack->nr_kernel + nr_placed,
		.pointers = has_groups ? stacks->scratch_walk + stacks->max_depth : NULL,
		.max_frames = stacks->max_depth - nr_placed,
	};

	stack->nr_user = nr_placed;
	if (!mappings) {
		stack->end = JFRPROF_STACK_NEEDS_MAPPINGS;
		if (has_groups)
			place_groups(resolution, &walk);
		return;
	}
	if (stack->end == JFRPROF_STACK_NEEDS_TABLE && stacks->source->operations->load_table)
		restore_evicted_table(stacks->files, resolution->query, pending);
	walk.mappings = mappings->items;
	walk.nr_mappings = mappings->count;
	stack->end = stack_walk_finish(&walk, pending);
	if (has_groups)
		place_groups(resolution, &walk);
	else
		stack->nr_user += walk.nr_frames;
	if (stack->end == JFRPROF_STACK_NEEDS_TABLE)
		stack->end = why_no_table(files_find(stacks->files, walk.needed_file_id));
	if (pending->flags & PENDING_STACK_IS_UNREAD)
		stack->end = STACK_UNREAD;
	if (stack->end != JFRPROF_STACK_UNREADABLE)
		return;
	if (pending->flags & JFRPROF_PENDING_BYTES_DROPPED)
		stack->end = STACK_BYTES_DROPPED;
	else if (pending->flags & JFRPROF_PENDING_BYTES_CAPPED)
		stack->end = STACK_BYTES_CAPPED;
}

/* Returns a reference. */
static struct jfr_method *name_generated(struct resolution *resolution, uint64_t address)
{
	const struct stack_query *query = resolution->query;
	struct jit_answer answer;
	struct jfr_method *method = jit_names_method(resolution->stacks->files, query->thread,
						     address, query->record->time_ns, &answer);

	if (answer.should_wait)
		wait_for(resolution, 0);
	if (!answer.named)
		resolution->nameless = method;
	return jfr_hold(method);
}

/* A perf map goes by address, also for code that is generated into a file. 0 if it is not mapped. */
static uint64_t address_of(const struct mappings *mappings, __u64 frame)
{
	for (size_t i = 0; mappings && i < mappings->count; i++) {
		const struct jfrprof_mapping *mapping = &mappings->items[i];
		uint64_t within = JFRPROF_FRAME_OFFSET(frame) - mapping->offset;

		if (mapping->file_id == JFRPROF_FRAME_FILE(frame) &&
		    within < mapping->end - mapping->start)
			return mapping->start + within;
	}
	return 0;
}

static const struct jfr_frame *find_frame(const struct stacks *stacks, __u64 raw)
{
	const struct map_slot *slot = map_find(&stacks->frame_indexes, raw);

	return slot ? &stacks->frames.items[slot->value] : NULL;
}

/* Takes a reference of its own. */
static bool remember_frame(struct stacks *stacks, __u64 raw, struct jfr_frame frame)
{
	struct map_slot *slot;

	if (array_reserve(&stacks->frames, stacks->frames.count + 1, MEM_STACKS))
		return false;
	slot = map_insert(&stacks->frame_indexes, raw);
	if (!slot)
		return false;
	slot->value = stacks->frames.count++;
	stacks->frames.items[slot->value] = frame;
	jfr_hold(frame.method);
	return true;
}

/* A function is demangled once: its other frames find its method under its first byte. */
static struct jfr_frame name_in_file(struct stacks *stacks, const struct file *file, __u64 raw,
				     bool lasting)
{
	uint64_t offset = JFRPROF_FRAME_OFFSET(raw);
	struct frame_place place = file_frame_place(file, offset);
	bool has_first = lasting && place.within && place.within <= offset;
	const struct jfr_frame *first = has_first ? find_frame(stacks, raw - place.within) : NULL;
	struct jfr_frame frame = { .offset = place.within & stacks->offset_bits };

	if (first && !first->offset) {
		frame.method = jfr_hold(first->method);
		return frame;
	}
	frame.method = file_frame_method(stacks->files->writer, file, offset,
					 stacks->offset_bits ? place : (struct frame_place){ 0 });
	if (has_first && !first && frame.method)
		remember_frame(stacks, raw - place.within,
			       (struct jfr_frame){ .method = frame.method });
	return frame;
}

/* Returns a reference. Sets @lasting unless a later record could get a better name. */
static struct jfr_frame name_frame(struct resolution *resolution, __u64 raw, bool in_kernel,
				   bool *lasting)
{
	const struct stack_query *query = resolution->query;
	struct stacks *stacks = resolution->stacks;
	struct files *files = stacks->files;
	struct jfr_frame frame = { 0 };
	enum file_answer answer;
	struct file *file;

	*lasting = in_kernel;
	if (!in_kernel && raw >= JFRPROF_MARK_FRAME)
		return python_names_frame(&stacks->python, files->writer, raw, lasting);
	if (in_kernel || (raw & JFRPROF_FRAME_ANONYMOUS)) {
		frame.method = in_kernel ?
				       kernel_frame_method(files->writer, stacks->source, raw) :
				       name_generated(resolution, raw & ~JFRPROF_FRAME_ANONYMOUS);
		return frame;
	}
	file = files_find(files, JFRPROF_FRAME_FILE(raw));
	answer = files_need_symbols(files, file, &query->thread->client);
	if (answer == FILE_WAIT)
		wait_for(resolution, JFRPROF_FRAME_FILE(raw));
	if (answer == FILE_WAIT && resolution->should_wait)
		return frame;
	if (file && file->holds_generated_code) {
		frame.method = name_generated(resolution, address_of(query->mappings, raw));
		return frame;
	}
	*lasting = answer == FILE_READY;
	return name_in_file(stacks, file, raw, *lasting);
}

/* The frame's method is a reference. */
static inline struct jfr_frame frame_of(struct resolution *resolution, __u64 raw, bool in_kernel)
{
	const struct jfr_frame *known = find_frame(resolution->stacks, raw);
	struct jfr_frame frame;
	bool lasting;

	if (known) {
		jfr_hold(known->method);
		return *known;
	}
	frame = name_frame(resolution, raw, in_kernel, &lasting);
	if (!frame.method || !lasting || !remember_frame(resolution->stacks, raw, frame))
		resolution->cacheable = false;
	return frame;
}

/* Gives the leaf a span, if what is known already is enough for that. It names nothing. */
static bool span_leaf(struct stacks *stacks, const struct jfrprof_stack *raw)
{
	const __u64 leaf = raw->frames[0];
	struct leaf_span span = { leaf, 1, 0 };
	const struct jfr_frame *first = NULL;
	const struct file *file;

	if (leaf_span_has(stacks_leaf_span(stacks, leaf), leaf))
		return true;
	file = raw->nr_kernel || (leaf & JFRPROF_FRAME_ANONYMOUS) ?
		       NULL :
		       files_find(stacks->files, JFRPROF_FRAME_FILE(leaf));
	if (file && !file->holds_generated_code) {
		struct frame_place place = file_frame_place(file, JFRPROF_FRAME_OFFSET(leaf));

		if (place.within < place.size && place.within <= JFRPROF_FRAME_OFFSET(leaf))
			first = find_frame(stacks, leaf - place.within);
		if (first && !first->offset)
			span = (struct leaf_span){ leaf - place.within, place.size, 0 };
		else
			first = NULL;
	}
	first = first ?: find_frame(stacks, leaf);
	if (!first)
		return false;
	span.frame_index = first - stacks->frames.items;
	*stacks_leaf_span(stacks, leaf) = span;
	return true;
}

static bool is_cut(const struct jfrprof_stack *raw)
{
	return raw->end != JFRPROF_STACK_COMPLETE && raw->end != JFRPROF_STACK_NO_USER &&
	       raw->end != JFRPROF_STACK_NOT_TAKEN;
}

/* Makes the answer from the first @depth of the scratch frames. */
static void make_answer(struct resolution *resolution, const struct jfrprof_stack *raw,
			size_t depth)
{
	struct named_stack *answer = &resolution->query->answer;
	struct stacks *stacks = resolution->stacks;
	struct jfr_frame *frames = stacks->scratch_frames;

	answer->leaf_offset = depth && frames[0].method ? frames[0].offset : 0;
	frames[0].offset = 0;
	answer->base = jfr_stack_get(stacks->files->writer, frames, depth, is_cut(raw));
	if (answer->base && depth && resolution->cacheable)
		stack_cache_add(&stacks->cache, raw, stack_cache_leaf(frames), answer->base);
	jfr_release(stacks->last_named);
	stacks->last_named = answer->base;
}

static inline bool is_shim(const struct stacks *stacks, __u64 raw)
{
	return unlikely(raw >= JFRPROF_MARK_FRAME) && python_names_is_shim(&stacks->python, raw);
}

static void name_stack(struct resolution *resolution, const struct jfrprof_stack *raw)
{
	struct stacks *stacks = resolution->stacks;
	struct jfr_frame *frames = stacks->scratch_frames;
	size_t nr_frames = raw->nr_kernel + raw->nr_user, depth = 0;

	if (stacks->frames.count + 2 * nr_frames > MAX_KNOWN_FRAMES)
		stacks_forget_names(stacks);
	for (size_t i = 0; i < nr_frames; i++) {
		struct jfr_frame frame = frame_of(resolution, raw->frames[i], i < raw->nr_kernel);

		/* A stretch of generated code without a name is one frame. */
		if (depth && ((frame.method && frame.method == resolution->nameless &&
			       frames[depth - 1].method == frame.method) ||
			      is_shim(stacks, raw->frames[i])))
			jfr_release(frame.method);
		else
			frames[depth++] = frame;
	}
	if (!resolution->should_wait)
		make_answer(resolution, raw, depth);
	for (size_t i = 0; i < depth; i++)
		jfr_release(frames[i].method);
}

bool stacks_resolve(struct stacks *stacks, struct stack_query *query)
{
	struct resolution resolution = { .stacks = stacks, .query = query, .cacheable = true };
	const struct jfrprof_stack *raw = record_body(query->record);

	if (raw_stack_is_pending(raw) || raw_stack_end_is_unknown(raw)) {
		memcpy(stacks->scratch, raw, raw_stack_size(raw));
		if (raw_stack_is_pending(raw))
			finish_walk(&resolution, raw_stack_pending(raw));
		else
			stacks->scratch->end = STACK_END_UNKNOWN;
		if (resolution.should_wait)
			return false;
		raw = stacks->scratch;
	}
	/* Often the leaf's address is all that is new. */
	query->answer = (struct named_stack){ 0 };
	if ((raw->nr_kernel || raw->nr_user) && span_leaf(stacks, raw))
		query->answer = stacks_find_known(stacks, raw);
	if (query->answer.base)
		return true;
	if (raw->nr_kernel || raw->nr_user || is_cut(raw))
		name_stack(&resolution, raw);
	stacks->count_by_end[raw->end] += !resolution.should_wait;
	return !resolution.should_wait;
}
