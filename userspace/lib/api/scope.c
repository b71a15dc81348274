// SPDX-License-Identifier: MIT
#define JFRPROF_OUT_OF_LINE_
#include <jfrprof.h>

#include <string.h>

#include "lib/core/query.h"

_Static_assert(JFRPROF_SCOPE_NAME_MAX + 1 == JFRPROF_SCOPE_NAME_SIZE, "names are passed whole");

/* Open: scopes reach this file until one of them finds that nothing records. */
struct jfrprof_scope_gate jfrprof_scope_gate = { &device_placeholder_generation, UINT32_MAX };

static bool is_recording(void)
{
	const volatile uint32_t *generation = device_generation;
	uint32_t asked_in = *generation;

	if (query_scope_threshold() != JFRPROF_SCOPES_OFF)
		return true;
	jfrprof_scope_gate.generation = generation;
	jfrprof_scope_gate.idle_generation = asked_in;
	return false;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static void copy_name(char *copy, const char *name)
{
	size_t length = strnlen(name, JFRPROF_SCOPE_NAME_MAX);

	/* A UTF-8 character has three bytes at most after its first. */
	if (length == JFRPROF_SCOPE_NAME_MAX)
		while (length > JFRPROF_SCOPE_NAME_MAX - 3 && continues_character(name[length]))
			length--;
	memcpy(copy, name, length);
}

struct jfrprof_scope jfrprof_scope_open(const char *name)
{
	struct jfrprof_scope scope = { 0 };

	if (!is_recording())
		return scope;
	if (name)
		copy_name(scope.name, name);
	scope.start_ns = device_clock_ns();
	return scope;
}

/* The kernel reads the clock and applies each recording's threshold. */
static void finish(const struct jfrprof_scope *scope, const void *caller_stack)
{
	struct jfrprof_emit_scope event = {
		.size = sizeof(event),
		.flags = JFRPROF_SCOPE_FROM_START,
		.duration_ns = scope->start_ns,
		.skip_below = (uintptr_t)caller_stack,
	};

	if (query_scope_threshold() == JFRPROF_SCOPES_OFF)
		return;
	memcpy(event.name, scope->name, sizeof(event.name));
	device_call(JFRPROF_IOC_EMIT_SCOPE, &event);
}

void jfrprof_scope_close(struct jfrprof_scope scope)
{
	finish(&scope, __builtin_dwarf_cfa());
}

/* The header inlines these two. They serve function pointers and other languages. */

struct jfrprof_scope jfrprof_scope_begin(const char *name)
	__attribute__((alias("jfrprof_scope_open"), nothrow));

void jfrprof_scope_end(struct jfrprof_scope *scope)
{
	if (scope->start_ns)
		finish(scope, __builtin_dwarf_cfa());
	scope->start_ns = 0;
}
