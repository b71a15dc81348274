// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/pools.h"

#include <errno.h>
#include <zlib.h>

#include "base/macros.h"
#include "jfr/encode.h"
#include "jfr/write/metadata.h"

#define LOADER_KEY 1
#define MODULE_KEY_MASK ((1U << 27) - 1)
#define SPARE_THREAD_KEYS (1U << 21)
#define FRAME_BOUND 16
/* About what a jfrprof.Function takes. */
#define FUNCTION_EVENT_BYTES 16
/* Room for an entry's key and numbers, beside its text and frames. */
#define ENTRY_BOUND (8 * JFR_VARINT_MAX)

static const enum jfr_type_id pool_types[JFR_POOL_COUNT] = {
	[JFR_POOL_FRAME_TYPE] = JFR_TYPE_FRAME_TYPE,
	[JFR_POOL_THREAD_STATE] = JFR_TYPE_THREAD_STATE,
	[JFR_POOL_CLASS_LOADER] = JFR_TYPE_CLASS_LOADER,
	[JFR_POOL_SYMBOL] = JFR_TYPE_SYMBOL,
	[JFR_POOL_CLASS] = JFR_TYPE_CLASS,
	[JFR_POOL_METHOD] = JFR_TYPE_METHOD,
	[JFR_POOL_STACK] = JFR_TYPE_STACK_TRACE,
	[JFR_POOL_THREAD_GROUP] = JFR_TYPE_THREAD_GROUP,
	[JFR_POOL_THREAD] = JFR_TYPE_THREAD,
	[JFR_POOL_OLD_OBJECT] = JFR_TYPE_OLD_OBJECT,
};

/* A first run's keys take three bytes. A later one's take four, and never meet the first's. */
static void start_counted_keys(struct jfr_pools *pools, uint64_t seed, bool continues)
{
	uint32_t least = continues ? 1U << 23 : 1, most = continues ? 31U << 23 : 15U << 17;

	pools->key_base = least + hash_u64(seed) % (most - least);
	pools->last_stack_key = pools->last_method_key = pools->last_object_key = pools->key_base;
}

void jfr_pools_init(struct jfr_pools *pools, uint64_t seed, bool continues)
{
	/* Spare thread keys start among those that take two bytes. */
	*pools = (struct jfr_pools){ .last_spare_thread_key = hash_u64(seed) % 8192 };
	start_counted_keys(pools, seed, continues);
	jfr_constants_init(&pools->constants);
	for (int pool = 0; pool < JFR_POOL_COUNT; pool++)
		pools->entries[pool] = BUFFER_INIT(MEM_OUTPUT);
}

void jfr_pools_free(struct jfr_pools *pools)
{
	jfr_constants_free(&pools->constants);
	for (int pool = 0; pool < JFR_POOL_COUNT; pool++)
		buffer_free(&pools->entries[pool]);
	array_free(&pools->new_modules, MEM_OUTPUT);
	array_free(&pools->new_functions, MEM_OUTPUT);
}

/* Where the entry's value goes, with room for its numbers and @extra bytes; or NULL. */
static uint8_t *begin_entry(struct jfr_pools *pools, enum jfr_pool pool, uint32_t key, size_t extra)
{
	uint8_t *out = buffer_reserve(&pools->entries[pool], ENTRY_BOUND + extra);

	return out ? jfr_put_varint(out, key) : NULL;
}

static void end_entry(struct jfr_pools *pools, enum jfr_pool pool, const uint8_t *end)
{
	struct buffer *entries = &pools->entries[pool];

	pools->entry_bytes += end - (entries->data + entries->size);
	pools->entry_count[pool]++;
	entries->size = end - entries->data;
}

static bool add_text(struct jfr_pools *pools, enum jfr_pool pool, uint32_t key, const char *text)
{
	uint8_t *out = begin_entry(pools, pool, key, jfr_text_bound(text));

	if (out)
		end_entry(pools, pool, jfr_put_text(out, text));
	return out;
}

static bool add_numbers(struct jfr_pools *pools, enum jfr_pool pool, uint32_t key,
			const uint64_t *numbers, size_t count)
{
	uint8_t *out = begin_entry(pools, pool, key, 0);

	if (!out)
		return false;
	for (size_t i = 0; i < count; i++)
		out = jfr_put_varint(out, numbers[i]);
	end_entry(pools, pool, out);
	return true;
}

static void add_fixed_entries(struct jfr_pools *pools)
{
	/* async-profiler's converter goes by these keys, and Mission Control by these words. */
	static const char *const frame_types[] = { "Interpreted", "JIT compiled", "Inlined",
						   "Native",	  "C++",	  "Kernel" };
	static const uint64_t loader[] = { 0, JFR_LOADER_SYMBOL };

	for (size_t key = 0; key < ARRAY_SIZE(frame_types); key++)
		add_text(pools, JFR_POOL_FRAME_TYPE, key, frame_types[key]);
	/* With the JDK's STATE_RUNNABLE, the converter's CPU view would be empty. */
	add_text(pools, JFR_POOL_THREAD_STATE, JFR_THREAD_STATE_KEY, "STATE_DEFAULT");
	/* Readers insist on a Java descriptor, and memory-leaks-by-site on a named loader. */
	add_text(pools, JFR_POOL_SYMBOL, JFR_DESCRIPTOR_SYMBOL, "()L;");
	add_text(pools, JFR_POOL_SYMBOL, JFR_LOADER_SYMBOL, "native");
	add_numbers(pools, JFR_POOL_CLASS_LOADER, LOADER_KEY, loader, ARRAY_SIZE(loader));
}

bool jfr_pools_begin_chunk(struct jfr_pools *pools, uint32_t key_limit)
{
	uint32_t last_key = MAX(pools->last_stack_key, pools->last_method_key);
	bool afresh = MAX(last_key, pools->last_object_key) - pools->key_base > key_limit;

	if (afresh) {
		jfr_constants_forget_counted_keys(&pools->constants);
		start_counted_keys(pools, pools->key_base, true);
	}
	pools->constants.chunk++;
	pools->threads_in_chunk = 0;
	jfr_pools_clear(pools);
	add_fixed_entries(pools);
	return afresh;
}

static bool claim_module_key(struct jfr_pools *pools, struct jfr_module *module)
{
	uint32_t key = crc32(0, (const uint8_t *)module->strings,
			     module->head.size - sizeof(module->code));
	int err = -EEXIST;

	while (err == -EEXIST)
		err = jfr_constants_claim_key(&pools->constants, &module->head,
					      key++ & MODULE_KEY_MASK);
	return !err;
}

static bool define_module(struct jfr_pools *pools, struct jfr_module *module)
{
	/* Loader, name, package, modifiers, hidden. */
	uint64_t fields[] = { LOADER_KEY, 0, 0, 0, false };

	if (array_reserve(&pools->new_modules, pools->new_modules.count + 1, MEM_OUTPUT) ||
	    (!module->head.key && !claim_module_key(pools, module)))
		return false;
	fields[1] = JFR_MODULE_SYMBOL(module->head.key);
	if (!add_text(pools, JFR_POOL_SYMBOL, fields[1], module->strings) ||
	    !add_numbers(pools, JFR_POOL_CLASS, module->head.key, fields, ARRAY_SIZE(fields)))
		return false;
	pools->new_modules.items[pools->new_modules.count++] = module;
	module->head.chunk = pools->constants.chunk;
	return true;
}

static bool is_defined(const struct jfr_pools *pools, const struct jfr_constant *constant)
{
	return constant->chunk == pools->constants.chunk;
}

static bool define_method(struct jfr_pools *pools, struct jfr_method *method)
{
	/* Class, name, descriptor, modifiers, hidden. */
	uint64_t fields[] = { 0, 0, JFR_DESCRIPTOR_SYMBOL, JFR_MODIFIER_NATIVE, false };

	if (!is_defined(pools, &method->module->head) && !define_module(pools, method->module))
		return false;
	if (array_reserve(&pools->new_functions, pools->new_functions.count + 1, MEM_OUTPUT))
		return false;
	if (!method->head.key)
		method->head.key = ++pools->last_method_key;
	fields[0] = method->module->head.key;
	fields[1] = JFR_METHOD_SYMBOL((uint64_t)method->head.key);
	if (!add_text(pools, JFR_POOL_SYMBOL, fields[1], method->name) ||
	    !add_numbers(pools, JFR_POOL_METHOD, method->head.key, fields, ARRAY_SIZE(fields)))
		return false;
	if (method->address) {
		pools->new_functions.items[pools->new_functions.count++] = jfr_hold(method);
		pools->entry_bytes += FUNCTION_EVENT_BYTES;
	}
	method->head.chunk = pools->constants.chunk;
	return true;
}

static bool define_stack(struct jfr_pools *pools, struct jfr_stack *stack)
{
	const struct jfr_frame *frame = jfr_stack_frames(stack), *end = frame + stack->depth;
	const struct jfr_frame *moved = NULL;
	uint32_t chunk = pools->constants.chunk, moved_offset = 0;
	uint8_t *out;

	if (stack->head.kind == JFR_CONSTANT_VARIANT) {
		moved = frame;
		moved_offset = ((struct jfr_variant *)(void *)stack)->leaf_offset;
	}
	if (!stack->head.key)
		stack->head.key = ++pools->last_stack_key;
	out = begin_entry(pools, JFR_POOL_STACK, stack->head.key,
			  (size_t)stack->depth * FRAME_BOUND);
	if (!out)
		return false;
	*out++ = stack->truncated;
	out = jfr_put_varint(out, stack->depth);
	for (; frame < end; frame++) {
		struct jfr_method *method = frame->method;

		if (method->head.chunk != chunk && !define_method(pools, method))
			return false;
		out = jfr_put_varint(out, method->head.key);
		/* 0 for no line: the JDK's -1 would double the size of a frame. */
		out = jfr_put_varint(out, frame->line);
		out = jfr_put_varint(out, frame == moved ? moved_offset : frame->offset);
		*out++ = method->type;
	}
	end_entry(pools, JFR_POOL_STACK, out);
	stack->head.chunk = pools->constants.chunk;
	return true;
}

static bool claim_thread_key(struct jfr_pools *pools, struct jfr_thread *thread)
{
	int err = jfr_constants_claim_key(&pools->constants, &thread->head, thread->tid);

	for (uint32_t tries = 0; err == -EEXIST && tries < SPARE_THREAD_KEYS; tries++)
		err = jfr_constants_claim_key(&pools->constants, &thread->head,
					      ++pools->last_spare_thread_key % SPARE_THREAD_KEYS);
	return !err;
}

/* Each thread has a group of its own, with the same key, that bears its process's name. */
static bool define_thread(struct jfr_pools *pools, struct jfr_thread *thread)
{
	const char *name = thread->strings, *process_name = jfr_next_string(name);
	uint8_t *out, *group;

	if (!thread->head.key && !claim_thread_key(pools, thread))
		return false;
	group = begin_entry(pools, JFR_POOL_THREAD_GROUP, thread->head.key,
			    jfr_text_bound(process_name));
	out = begin_entry(pools, JFR_POOL_THREAD, thread->head.key, 2 * jfr_text_bound(name));
	if (!group || !out)
		return false;
	*group++ = 0; /* no parent */
	end_entry(pools, JFR_POOL_THREAD_GROUP, jfr_put_text(group, process_name));

	out = jfr_put_varint(jfr_put_text(out, name), thread->tid); /* as the OS's thread */
	out = jfr_put_varint(jfr_put_text(out, name), thread->tid); /* and as Java's */
	out = jfr_put_varint(out, thread->head.key);
	*out++ = false; /* not virtual */
	end_entry(pools, JFR_POOL_THREAD, jfr_put_varint(out, thread->pid));
	thread->head.chunk = pools->constants.chunk;
	pools->threads_in_chunk++;
	return true;
}

uint32_t jfr_pools_define(struct jfr_pools *pools, struct jfr_constant *constant)
{
	bool defined;

	if (constant->kind == JFR_CONSTANT_STACK || constant->kind == JFR_CONSTANT_VARIANT)
		defined = define_stack(pools, (struct jfr_stack *)constant);
	else if (constant->kind == JFR_CONSTANT_METHOD)
		defined = define_method(pools, (struct jfr_method *)constant);
	else if (constant->kind == JFR_CONSTANT_THREAD)
		defined = define_thread(pools, (struct jfr_thread *)constant);
	else
		defined = define_module(pools, (struct jfr_module *)constant);
	return defined ? constant->key : 0;
}

uint32_t jfr_pools_class_key(struct jfr_pools *pools, const char *name)
{
	struct jfr_module *class = jfr_constants_module(&pools->constants, name, NULL, NULL,
							(struct jfr_code_range){ 0 });
	uint32_t key = jfr_pools_key(pools, class);

	jfr_release(class);
	return key;
}

uint32_t jfr_pools_empty_stack_key(struct jfr_pools *pools)
{
	struct jfr_stack *stack = jfr_constants_stack(&pools->constants, NULL, 0, false);
	uint32_t key = jfr_pools_key(pools, stack);

	jfr_release(stack);
	return key;
}

uint32_t jfr_pools_old_object_key(struct jfr_pools *pools, const struct jfr_old_object *object)
{
	/* Address, class, a null description, no referrer. */
	uint64_t fields[] = { object ? object->address : 0,
			      jfr_pools_class_key(pools, object ? object->class_name : NULL), 0,
			      0 };
	uint32_t key = ++pools->last_object_key;

	return add_numbers(pools, JFR_POOL_OLD_OBJECT, key, fields, ARRAY_SIZE(fields)) ? key : 0;
}

void jfr_pools_append(const struct jfr_pools *pools, struct buffer *out)
{
	uint8_t filled = 0;

	for (int pool = 0; pool < JFR_POOL_COUNT; pool++)
		filled += pools->entry_count[pool] > 0;
	buffer_append(out, &filled, 1);
	for (int pool = 0; pool < JFR_POOL_COUNT; pool++) {
		uint8_t head[2 * JFR_VARINT_MAX], *end;

		if (!pools->entry_count[pool])
			continue; /* the JDK refuses an empty pool */
		end = jfr_put_varint(jfr_put_varint(head, pool_types[pool]),
				     pools->entry_count[pool]);
		buffer_append(out, head, end - head);
		buffer_append(out, pools->entries[pool].data, pools->entries[pool].size);
	}
}

void jfr_pools_clear(struct jfr_pools *pools)
{
	for (int pool = 0; pool < JFR_POOL_COUNT; pool++) {
		buffer_clear(&pools->entries[pool]);
		pools->entry_count[pool] = 0;
	}
	pools->entry_bytes = 0;
	pools->new_modules.count = 0;
	while (pools->new_functions.count)
		jfr_release(pools->new_functions.items[--pools->new_functions.count]);
}
