// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/stacks.h"

#include <errno.h>

#include "base/macros.h"
#include "recorder/frame_names.h"
#include "recorder/jit_names.h"
#include "recorder/records.h"
#include "symbols/stack_walk.h"

#define MAX_KEY_BYTES (4 << 20)
#define MAX_METHODS 98304
/* A kernel address can pass to another module or BPF program, and nothing reports that. */
#define MAX_NAME_AGE_NS (600 * NSEC_PER_SEC)

/* One query's progress. */
struct resolution {
	struct stacks *stacks;
	struct stack_query *query;
	bool should_wait;
	bool cacheable;
};

int stacks_init(struct stacks *stacks, struct files *files, int session_fd, size_t max_depth)
{
	size_t max_frames = max_depth + JFRPROF_MAX_KERNEL_FRAMES;

	*stacks = (struct stacks){
		.files = files,
		.session_fd = session_fd,
		.max_depth = max_depth,
		.scratch = mem_alloc(MEM_STACKS,
				     sizeof(struct jfrprof_stack) + max_frames * sizeof(__u64)),
		.scratch_methods = mem_calloc(MEM_STACKS, max_frames, sizeof(struct jfr_method *)),
		.methods = MAP_INIT(MEM_STACKS),
		.keys = INTERN_INIT(MEM_STACKS),
		.emptied_at_ns = *files->now_ns,
	};
	return stacks->scratch && stacks->scratch_methods ? 0 : -ENOMEM;
}

static void forget_stacks(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->by_key.count; i++)
		jfr_release(stacks->by_key.items[i]);
	array_free(&stacks->by_key, MEM_STACKS);
	intern_free(&stacks->keys);
}

void stacks_forget_names(struct stacks *stacks)
{
	forget_stacks(stacks);
	map_for_each(slot, &stacks->methods) jfr_release(slot->pointer);
	map_free(&stacks->methods);
}

void stacks_free(struct stacks *stacks)
{
	stacks_forget_names(stacks);
	jfr_release(stacks->uncached);
	mem_free(MEM_STACKS, stacks->scratch);
	mem_free(MEM_STACKS, stacks->scratch_methods);
	*stacks = (struct stacks){ 0 };
}

void stacks_age(struct stacks *stacks)
{
	if (*stacks->files->now_ns < stacks->emptied_at_ns + MAX_NAME_AGE_NS)
		return;
	stacks_forget_names(stacks);
	stacks->emptied_at_ns = *stacks->files->now_ns;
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
	enum file_answer answer =
		files_need_table(files, file, resolution->query->thread->thread.pid);

	if (answer == FILE_WAIT)
		wait_for(resolution, file_id);
	if (answer == FILE_READY)
		*table = file->table;
	return answer == FILE_READY;
}

static void restore_evicted_table(struct files *files, const struct stack_query *query,
				  const struct jfrprof_pending *pending)
{
	bool is_return_address = !(pending->registers.flags & JFRPROF_REGS_EXACT_IP);
	const struct jfrprof_mapping *mapping =
		mappings_find(query->mappings, pending->registers.ip - is_return_address);

	if (mapping)
		files_kernel_missed_table(files, mapping->file_id, query->record->time_ns);
}

/* Adds the rest of a pending stack to the frames in the scratch stack. */
static void finish_walk(struct resolution *resolution, const struct jfrprof_pending *pending)
{
	const struct mappings *mappings = resolution->query->mappings;
	struct stacks *stacks = resolution->stacks;
	struct jfrprof_stack *stack = stacks->scratch;
	struct stack_walk walk = {
		.find_table = find_table,
		.context = resolution,
		.frames = stack->frames + stack->nr_kernel + stack->nr_user,
		.max_frames = stacks->max_depth - stack->nr_user,
	};

	if (!mappings) {
		stack->end = JFRPROF_STACK_NEEDS_MAPPINGS;
		return;
	}
	if (stack->end == JFRPROF_STACK_NEEDS_TABLE)
		restore_evicted_table(stacks->files, resolution->query, pending);
	walk.mappings = mappings->items;
	walk.nr_mappings = mappings->count;
	stack->end = stack_walk_finish(&walk, pending);
	stack->nr_user += walk.nr_frames;
	if (stack->end != JFRPROF_STACK_UNREADABLE)
		return;
	if (pending->flags & JFRPROF_PENDING_BYTES_DROPPED)
		stack->end = STACK_BYTES_DROPPED;
	else if (pending->flags & JFRPROF_PENDING_BYTES_CAPPED)
		stack->end = STACK_BYTES_CAPPED;
}

/* Returns a reference. Sets @lasting unless a later record could get a better name. */
static struct jfr_method *name_frame(struct resolution *resolution, __u64 frame, bool in_kernel,
				     bool *lasting)
{
	const struct stack_query *query = resolution->query;
	struct files *files = resolution->stacks->files;
	enum file_answer answer;
	struct file *file;

	*lasting = in_kernel;
	if (in_kernel)
		return kernel_frame_method(files->writer, resolution->stacks->session_fd, frame);
	if (frame & JFRPROF_FRAME_ANONYMOUS) {
		bool should_wait = false;
		struct jfr_method *method =
			jit_names_method(files, query->thread, frame & ~JFRPROF_FRAME_ANONYMOUS,
					 query->record->time_ns, &should_wait);

		if (should_wait)
			wait_for(resolution, 0);
		return jfr_hold(method);
	}
	file = files_find(files, JFRPROF_FRAME_FILE(frame));
	answer = files_need_symbols(files, file, query->thread->thread.pid);
	if (answer == FILE_WAIT)
		wait_for(resolution, JFRPROF_FRAME_FILE(frame));
	if (answer == FILE_WAIT && resolution->should_wait)
		return NULL;
	*lasting = answer == FILE_READY;
	return file_frame_method(files->writer, file, JFRPROF_FRAME_OFFSET(frame));
}

/* Returns a reference. */
static struct jfr_method *method_of(struct resolution *resolution, __u64 frame, bool in_kernel)
{
	struct map *methods = &resolution->stacks->methods;
	struct jfr_method *method = map_get(methods, frame);
	bool lasting;

	if (method)
		return jfr_hold(method);
	method = name_frame(resolution, frame, in_kernel, &lasting);
	if (method && lasting && !map_put(methods, frame, method))
		return jfr_hold(method);
	resolution->cacheable = false;
	return method;
}

/*
 * The scratch stack is its own key, except that the leaf is replaced by its method: samples in
 * one function differ in nearly every leaf address, and would otherwise seldom be known.
 */
static uint32_t find_key(struct stacks *stacks, bool add)
{
	struct jfrprof_stack *stack = stacks->scratch;
	__u64 leaf = stack->frames[0];
	uint32_t key;

	stack->frames[0] = (uintptr_t)map_get(&stacks->methods, leaf);
	if (!stack->frames[0])
		key = 0;
	else if (add)
		key = intern_add(&stacks->keys, stack, raw_stack_size(stack), NULL);
	else
		key = intern_find(&stacks->keys, stack, raw_stack_size(stack));
	stack->frames[0] = leaf;
	return key;
}

/* Takes over the reference to @constant. */
static void keep(struct stacks *stacks, struct jfr_stack *constant, bool cacheable)
{
	if (stacks->keys.keys.size > MAX_KEY_BYTES)
		forget_stacks(stacks);
	if (cacheable && constant &&
	    !array_reserve(&stacks->by_key, stacks->by_key.count + 1, MEM_STACKS) &&
	    find_key(stacks, true) > stacks->by_key.count) {
		stacks->by_key.items[stacks->by_key.count++] = constant;
		return;
	}
	jfr_release(stacks->uncached);
	stacks->uncached = constant;
}

static void name_stack(struct resolution *resolution)
{
	struct stacks *stacks = resolution->stacks;
	const struct jfrprof_stack *stack = stacks->scratch;
	size_t depth = stack->nr_kernel + stack->nr_user;
	bool truncated =
		stack->end != JFRPROF_STACK_COMPLETE && stack->end != JFRPROF_STACK_NO_USER;

	if (stacks->methods.count + depth > MAX_METHODS)
		stacks_forget_names(stacks);
	for (size_t i = 0; i < depth; i++)
		stacks->scratch_methods[i] =
			method_of(resolution, stack->frames[i], i < stack->nr_kernel);
	if (!resolution->should_wait) {
		resolution->query->stack = jfr_stack_get(stacks->files->writer,
							 stacks->scratch_methods, depth, truncated);
		keep(stacks, resolution->query->stack, resolution->cacheable);
	}
	for (size_t i = 0; i < depth; i++)
		jfr_release(stacks->scratch_methods[i]);
}

bool stacks_resolve(struct stacks *stacks, struct stack_query *query)
{
	struct resolution resolution = { .stacks = stacks, .query = query, .cacheable = true };
	const struct jfrprof_stack *raw = record_body(query->record);
	struct jfrprof_stack *stack = stacks->scratch;
	uint32_t key;

	query->stack = NULL;
	memcpy(stack, raw, raw_stack_size(raw));
	if (unlikely(raw_stack_is_pending(raw)))
		finish_walk(&resolution, raw_stack_pending(raw));
	if (resolution.should_wait)
		return false;
	if (stack->nr_kernel || stack->nr_user) {
		key = find_key(stacks, false);
		if (likely(key))
			query->stack = stacks->by_key.items[key - 1];
		else
			name_stack(&resolution);
	}
	stacks->count_by_end[stack->end] += !resolution.should_wait;
	return !resolution.should_wait;
}
