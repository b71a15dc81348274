// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libiberty does the demangling. A mangled name can refer to its own earlier parts, so a short one
 * can stand for an astronomically long one; what is here keeps the work bounded.
 */
#include "symbols/names/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/hash.h"
#include "symbols/names/symbol_list.h"

#define MAX_PRINTED_BYTES 16384
#define MAX_EXPANDED_PARTS 16384
#define MAX_LIFETIME_DIGITS 1
#define CPP_OPTIONS (DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

struct output {
	char *name;
	size_t length; /* of everything printed, whether or not it fitted */
	bool is_rust;
	/* If the demangler is given a changed copy of a name: both, and their size. */
	const char *copy, *original;
	size_t copy_size;
	jmp_buf too_long;
};

typedef int demangler_fn(const char *raw, int options, demangle_callbackref print, void *context);

/* Rust's demangler prints a non-ASCII identifier from the heap: a jump from there would leak it. */
static bool may_give_up(const struct output *output, const char *piece, size_t size)
{
	for (size_t i = 0; output->is_rust && i < size; i++) {
		if (!isascii(piece[i]))
			return false;
	}
	return true;
}

static void print_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;

	if ((uintptr_t)piece - (uintptr_t)output->copy < output->copy_size)
		piece = output->original + (piece - output->copy);
	if (size && output->length < SYMBOL_NAME_SIZE)
		memcpy(output->name + output->length, piece,
		       MIN(size, SYMBOL_NAME_SIZE - output->length));
	output->length += size;
	if (output->length > MAX_PRINTED_BYTES && may_give_up(output, piece, size))
		longjmp(output->too_long, 1);
}

static bool run_demangler(demangler_fn *demangler, const char *raw, int options,
			  struct output *output)
{
	output->length = 0;
	output->is_rust = demangler == rust_demangle_callback;
	if (setjmp(output->too_long))
		return true;
	return demangler(raw, options, print_piece, output) && output->length;
}

/* The parts that libiberty's search for a parameter pack does not descend into. */
static bool is_leaf(const struct demangle_component *part)
{
	switch (part->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
		return true;
	default:
		return false;
	}
}

struct part_pool {
	uintptr_t start;
	size_t size;
	long budget;
};

/* Spends one of the budget for each part, as often as it is referred to. */
static void expand(struct part_pool *pool, const struct demangle_component *part)
{
	/* The range check also covers kinds of part that a newer libiberty adds. */
	while ((uintptr_t)part - pool->start < pool->size && pool->budget-- > 0 && !is_leaf(part)) {
		switch (part->type) {
		case DEMANGLE_COMPONENT_CTOR:
		case DEMANGLE_COMPONENT_DTOR:
			part = part->u.s_ctor.name;
			break;
		case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
			part = part->u.s_extended_operator.name;
			break;
		case DEMANGLE_COMPONENT_LAMBDA:
		case DEMANGLE_COMPONENT_DEFAULT_ARG:
			part = part->u.s_unary_num.sub;
			break;
		default:
			expand(pool, part->u.s_binary.left);
			part = part->u.s_binary.right;
		}
	}
}

/* Searching for a pack prints nothing, so the limit on output would not stop it. */
static bool cpp_is_tractable(const char *raw)
{
	struct part_pool pool = {
		.size = 2 * strlen(raw) * sizeof(struct demangle_component),
		.budget = MAX_EXPANDED_PARTS,
	};
	const struct demangle_component *tree;
	void *parts;

	if (!strstr(raw, "Dp") && !strstr(raw, "sp") && !strstr(raw, "sZ") && !strstr(raw, "sP"))
		return true;
	tree = cplus_demangle_v3_components(raw, CPP_OPTIONS, &parts);
	if (!tree)
		return false;
	pool.start = (uintptr_t)parts;
	expand(&pool, tree);
	free(parts);
	return pool.budget > 0;
}

/*
 * A binder ("FG" or "DG", then a count) is counted through even where nothing is printed. The same
 * letters are harmless in an identifier, as in CFGBuilder, but only the demangler can tell which
 * they are. So it gets a copy with another letter for the G: that is an error in a binder, and an
 * identifier is printed from the original.
 */
static bool run_rust_v0_demangler(const char *raw, struct output *output)
{
	char copy[SYMBOL_MAX_RAW_NAME + 1];
	bool printed;

	snprintf(copy, sizeof(copy), "%s", raw);
	for (char *at = strchr(copy + 1, 'G'); at; at = strchr(at + 1, 'G')) {
		size_t digits = 0;

		if (at[-1] != 'F' && at[-1] != 'D')
			continue;
		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if (digits > MAX_LIFETIME_DIGITS && at[1 + digits] == '_')
			*at = 'Z';
	}
	output->copy = copy;
	output->original = raw;
	output->copy_size = strlen(copy);
	printed = run_demangler(rust_demangle_callback, copy, 0, output);
	output->copy = NULL;
	output->copy_size = 0;
	return printed;
}

static enum symbol_language print_name(const char *raw, struct output *output)
{
	bool is_itanium = !strncmp(raw, "_Z", 2);

	if (!strncmp(raw, "_R", 2) && run_rust_v0_demangler(raw, output))
		return SYMBOL_RUST;
	/* Rust's older scheme is also valid C++, so it must be tried first. */
	if (is_itanium && run_demangler(rust_demangle_callback, raw, 0, output))
		return SYMBOL_RUST;
	if (is_itanium && strlen(raw) < SYMBOL_MAX_RAW_NAME && cpp_is_tractable(raw) &&
	    run_demangler(cplus_demangle_v3_callback, raw, CPP_OPTIONS, output))
		return SYMBOL_CPP;
	output->length = strlen(raw);
	memcpy(output->name, raw, MIN(output->length, SYMBOL_NAME_SIZE));
	return is_itanium ? SYMBOL_CPP : SYMBOL_C;
}

enum symbol_language demangle(const char *raw, char name[SYMBOL_NAME_SIZE])
{
	const size_t tail = sizeof("...01234567");
	struct output output = { .name = name };
	enum symbol_language language = print_name(raw, &output);

	if (output.length < SYMBOL_NAME_SIZE)
		name[output.length] = 0;
	else
		snprintf(name + SYMBOL_NAME_SIZE - tail, tail, "...%08x",
			 (uint32_t)hash_bytes(raw, strlen(raw)));
	return language;
}
