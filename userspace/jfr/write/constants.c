// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/constants.h"

#include <errno.h>

#include "base/macros.h"
#include "jfr/encode.h"

/* Released constants are kept up to this size: one that comes back need not be written again. */
#define KEPT_BYTES ((size_t)1 << 20)
#define MAX_DEPTH 65536

void jfr_constants_init(struct jfr_constants *constants)
{
	*constants = (struct jfr_constants){
		.by_hash = MAP_INIT(MEM_CONSTANT_POOLS),
		.claimed_keys = MAP_INIT(MEM_CONSTANT_POOLS),
		.candidate = BUFFER_INIT(MEM_CONSTANT_POOLS),
		.sweep_at = KEPT_BYTES,
	};
}

void jfr_constants_free(struct jfr_constants *constants)
{
	map_for_each(slot, &constants->by_hash)
	{
		for (struct jfr_constant *constant = slot->pointer, *next; constant;
		     constant = next) {
			next = constant->next;
			mem_free(MEM_CONSTANT_POOLS, constant);
		}
	}
	map_free(&constants->by_hash);
	map_free(&constants->claimed_keys);
	buffer_free(&constants->candidate);
}

void *jfr_hold(void *constant)
{
	if (constant)
		((struct jfr_constant *)constant)->references++;
	return constant;
}

void jfr_release(void *constant)
{
	if (constant)
		((struct jfr_constant *)constant)->references--;
}

static void count_parts(struct jfr_constant *constant, int change)
{
	if (constant->kind == JFR_CONSTANT_METHOD) {
		((struct jfr_method *)constant)->module->head.references += change;
	} else if (constant->kind == JFR_CONSTANT_STACK) {
		struct jfr_stack *stack = (struct jfr_stack *)constant;

		for (uint32_t i = 0; i < stack->depth; i++)
			stack->frames[i].method->head.references += change;
	} else if (constant->kind == JFR_CONSTANT_VARIANT) {
		((struct jfr_variant *)constant)->base->head.references += change;
	}
}

static bool has_claimed_key(const struct jfr_constant *constant)
{
	return constant->key && constant->kind >= JFR_CONSTANT_MODULE;
}

static uint64_t claim_of(const struct jfr_constant *constant, uint32_t key)
{
	return (uint64_t)constant->kind << 32 | key;
}

int jfr_constants_claim_key(struct jfr_constants *constants, struct jfr_constant *constant,
			    uint32_t key)
{
	if (!key || map_find(&constants->claimed_keys, claim_of(constant, key)))
		return -EEXIST;
	if (!map_insert(&constants->claimed_keys, claim_of(constant, key)))
		return -ENOMEM;
	constant->key = key;
	return 0;
}

void jfr_constants_forget_counted_keys(struct jfr_constants *constants)
{
	map_for_each(slot, &constants->by_hash)
	{
		for (struct jfr_constant *constant = slot->pointer; constant;
		     constant = constant->next)
			if (!has_claimed_key(constant))
				constant->key = 0;
	}
}

static bool can_evict(const struct jfr_constants *constants, const struct jfr_constant *constant)
{
	return !constant->references &&
	       (!has_claimed_key(constant) || constant->chunk + 1 < constants->chunk);
}

static void evict(struct jfr_constants *constants, struct jfr_constant *constant)
{
	count_parts(constant, -1);
	if (has_claimed_key(constant))
		map_remove(&constants->claimed_keys, claim_of(constant, constant->key));
	constants->bytes -= sizeof(*constant) + constant->size;
	mem_free(MEM_CONSTANT_POOLS, constant);
}

struct constant_sweep {
	struct jfr_constants *constants;
	enum jfr_constant_kind kind;
};

static bool sweep_chain(struct map_slot *slot, void *context)
{
	struct constant_sweep *sweep = context;
	struct jfr_constant *kept = NULL;

	for (struct jfr_constant *constant = slot->pointer, *next; constant; constant = next) {
		next = constant->next;
		if (constant->kind == sweep->kind && can_evict(sweep->constants, constant)) {
			evict(sweep->constants, constant);
		} else {
			constant->next = kept;
			kept = constant;
		}
	}
	slot->pointer = kept;
	return !kept;
}

/* The table must grow by half before the next sweep, which keeps the cost per constant fixed. */
static void sweep_all(struct jfr_constants *constants)
{
	for (struct constant_sweep sweep = { constants, 0 }; sweep.kind < JFR_CONSTANT_KINDS;
	     sweep.kind++)
		map_remove_if(&constants->by_hash, sweep_chain, &sweep);
	constants->sweep_at = constants->bytes + MAX(KEPT_BYTES, constants->bytes / 2);
}

void jfr_constants_trim(struct jfr_constants *constants)
{
	if (constants->bytes > KEPT_BYTES)
		sweep_all(constants);
}

static struct jfr_constant *insert(struct jfr_constants *constants, enum jfr_constant_kind kind,
				   const void *body, size_t size, uint64_t hash)
{
	struct jfr_constant *constant = mem_alloc(MEM_CONSTANT_POOLS, sizeof(*constant) + size);
	struct map_slot *slot = constant ? map_insert(&constants->by_hash, hash) : NULL;

	if (!slot) {
		mem_free(MEM_CONSTANT_POOLS, constant);
		return NULL;
	}
	*constant = (struct jfr_constant){
		.next = slot->pointer, .references = 1, .size = size, .kind = kind
	};
	memcpy(constant + 1, body, size);
	slot->pointer = constant;
	count_parts(constant, 1);
	constants->bytes += sizeof(*constant) + size;
	if (constants->bytes > constants->sweep_at)
		sweep_all(constants);
	return constant;
}

static inline void *find_or_insert_body(struct jfr_constants *constants,
					enum jfr_constant_kind kind, const void *body, size_t size)
{
	uint64_t hash = hash_bytes(body, size);
	struct jfr_constant *constant;

	for (constant = map_get(&constants->by_hash, hash); constant; constant = constant->next)
		if (constant->kind == kind && constant->size == size &&
		    !memcmp(constant + 1, body, size))
			return jfr_hold(constant);
	return insert(constants, kind, body, size, hash);
}

/* A reference to the constant whose body is the candidate. */
static void *find_or_insert(struct jfr_constants *constants, enum jfr_constant_kind kind)
{
	const struct buffer *body = &constants->candidate;

	return body->failed ? NULL : find_or_insert_body(constants, kind, body->data, body->size);
}

static void append_string(struct buffer *body, const char *string)
{
	if (string)
		buffer_append(body, string, strnlen(string, JFR_TEXT_MAX));
	buffer_append(body, "", 1);
}

struct jfr_module *jfr_constants_module(struct jfr_constants *constants, const char *name,
					const char *path, const char *build_id,
					struct jfr_code_range code)
{
	struct buffer *body = &constants->candidate;
	size_t brackets = name ? strspn(name, "[") : 0;

	/* Readers take a leading bracket, as in "[vdso]", for an array, and some crash on no name. */
	buffer_clear(body);
	buffer_append(body, &code, sizeof(code));
	append_string(body, name && name[brackets] ? name + brackets : "unknown");
	if (brackets && !body->failed && body->size > sizeof(code) + 2 &&
	    body->data[body->size - 2] == ']')
		body->data[--body->size - 1] = '\0';
	append_string(body, path);
	append_string(body, build_id);
	return find_or_insert(constants, JFR_CONSTANT_MODULE);
}

struct jfr_method *jfr_constants_method(struct jfr_constants *constants, struct jfr_module *module,
					const char *name, enum jfr_frame_type type,
					uint64_t address)
{
	struct buffer *body = &constants->candidate;
	struct jfr_method fixed = { .module = module, .address = address, .type = type };
	size_t fixed_size = offsetof(struct jfr_method, name) - sizeof(fixed.head);

	if (!module)
		return NULL;
	buffer_clear(body);
	buffer_append(body, (char *)&fixed + sizeof(fixed.head), fixed_size);
	append_string(body, name && *name ? name : "unknown");
	/* Tools that collapse stacks would split a frame at the semicolon in Rust's "[u8; 4]". */
	for (size_t i = fixed_size; i < body->size; i++)
		if (body->data[i] == ';')
			body->data[i] = ',';
	return find_or_insert(constants, JFR_CONSTANT_METHOD);
}

struct jfr_stack *jfr_constants_stack(struct jfr_constants *constants,
				      const struct jfr_frame *frames, size_t depth, bool truncated)
{
	struct buffer *body = &constants->candidate;
	struct jfr_stack fixed = { 0 };

	while (fixed.depth < MIN(depth, MAX_DEPTH) && frames[fixed.depth].method)
		fixed.depth++;
	fixed.truncated = truncated || fixed.depth < depth;
	fixed.verdict = jfr_stack_verdict(fixed.truncated,
					  fixed.depth && frames[fixed.depth - 1].method->type !=
								 JFR_FRAME_KERNEL);
	buffer_clear(body);
	buffer_append(body, (char *)&fixed + sizeof(fixed.head),
		      sizeof(fixed) - sizeof(fixed.head));
	if (fixed.depth)
		buffer_append(body, frames, fixed.depth * sizeof(*frames));
	return find_or_insert(constants, JFR_CONSTANT_STACK);
}

struct jfr_stack *jfr_constants_variant(struct jfr_constants *constants, struct jfr_stack *base,
					uint32_t leaf_offset)
{
	struct jfr_variant variant = { .base = base, .leaf_offset = leaf_offset };

	if (!base || !base->depth || base->frames[0].offset == leaf_offset)
		return jfr_hold(base);
	variant.depth = base->depth;
	variant.truncated = base->truncated;
	variant.verdict = base->verdict;
	return find_or_insert_body(constants, JFR_CONSTANT_VARIANT,
				   (char *)&variant + sizeof(variant.head),
				   sizeof(variant) - sizeof(variant.head));
}

struct jfr_thread *jfr_constants_thread(struct jfr_constants *constants, uint32_t tid,
					const char *name, uint32_t pid, const char *process_name)
{
	struct buffer *body = &constants->candidate;
	struct jfr_thread fixed = { .tid = tid, .pid = pid };

	buffer_clear(body);
	buffer_append(body, (char *)&fixed + sizeof(fixed.head),
		      sizeof(fixed) - sizeof(fixed.head));
	append_string(body, name);
	append_string(body, process_name);
	return find_or_insert(constants, JFR_CONSTANT_THREAD);
}
