// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/jit_names.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"

#define MODULE_NAME "jit"
/* Nothing shows where one nameless function ends, and its addresses mean nothing to a user. */
#define NAMELESS "[generated]"
#define MAX_CACHED_ADDRESSES 32768
/* A JIT reuses addresses, so even a name that was found is checked against the map this often. */
#define FRESH_NS NSEC_PER_SEC
#define MIN_PAUSE_NS (20 * NSEC_PER_MSEC)
/* A large map that keeps growing is read so seldom that it takes 1 part in this many of a CPU. */
#define PAUSE_PER_LOAD_TIME 50

struct jit_names {
	struct symbol_table *symbols; /* NULL while the process has no map */
	struct perf_map_version version;
	int error;	  /* of the last load */
	bool was_dropped; /* the symbols, for lack of memory */
	struct map named; /* address to method */
	struct map unnamed;
	bool loading;
	uint64_t checked_at_ns;
	uint64_t next_check_ns;
};

static void release_methods(struct map *methods)
{
	map_for_each(slot, methods) jfr_release(slot->pointer);
	map_free(methods);
}

static void forget_methods(struct jit_names *names)
{
	release_methods(&names->named);
	release_methods(&names->unnamed);
}

void jit_names_free(struct jit_names *names)
{
	if (!names)
		return;
	forget_methods(names);
	symbol_table_free(names->symbols);
	mem_free(MEM_SYMBOLS, names);
}

static struct jit_names *names_of(struct space *space)
{
	if (space->jit)
		return space->jit;
	space->jit = mem_calloc(MEM_SYMBOLS, 1, sizeof(*space->jit));
	if (space->jit)
		space->jit->named = space->jit->unnamed = MAP_INIT(MEM_SYMBOLS);
	return space->jit;
}

static struct jfr_method *find_method(struct jit_names *names, struct jfr_writer *writer,
				      uint64_t address, bool *named)
{
	struct jfr_method *method = map_get(&names->named, address);
	struct jfr_module *module;
	struct symbol symbol;

	*named = method;
	if (method || (method = map_get(&names->unnamed, address)))
		return method;
	symbol_table_name(names->symbols, address, MODULE_NAME, &symbol);
	*named = symbol.named;
	module = jfr_module_get(writer, MODULE_NAME, NULL, NULL);
	method = jfr_method_get(writer, module, symbol.named ? symbol.name : NAMELESS,
				JFR_FRAME_JIT);
	jfr_release(module);
	if (names->named.count + names->unnamed.count >= MAX_CACHED_ADDRESSES)
		forget_methods(names);
	if (!method || !map_put(symbol.named ? &names->named : &names->unnamed, address, method))
		return method;
	jfr_release(method);
	return NULL;
}

static void start_load(struct jit_names *names, struct files *files,
		       const struct known_thread *thread, bool lacks_name)
{
	struct load_request request = {
		.steps = LOAD_PERF_MAP,
		.client = thread->client,
		.space_id = thread->space->id,
		.version = names->version,
	};

	/* As if the map had changed, so that it is read again. */
	if (names->was_dropped && lacks_name)
		request.version.size = 0;
	if (loader_is_full(files->loader, request.client.uid) ||
	    !loader_submit(files->loader, &request, NULL))
		return;
	names->loading = true;
	names->checked_at_ns = *files->now_ns;
}

struct jfr_method *jit_names_method(struct files *files, const struct known_thread *thread,
				    uint64_t address, uint64_t time_ns, struct jit_answer *answer)
{
	struct jit_names *names = names_of(thread->space);
	struct jfr_method *method;

	*answer = (struct jit_answer){ 0 };
	if (!names)
		return NULL;
	method = find_method(names, files->writer, address, &answer->named);
	if (!names->loading && *files->now_ns >= names->next_check_ns &&
	    time_ns > names->checked_at_ns + (answer->named ? FRESH_NS : 0))
		start_load(names, files, thread, !answer->named);
	if (names->loading && *files->now_ns < names->checked_at_ns + FILE_PATIENCE_NS)
		answer->should_wait = true;
	return method;
}

void jit_names_take_load(struct jit_names *names, struct files *files, struct load *load)
{
	const struct load_outcome *outcome = &load->outcome;
	char what[64];

	names->loading = false;
	names->next_check_ns =
		names->checked_at_ns + MAX(MIN_PAUSE_NS, PAUSE_PER_LOAD_TIME * outcome->cpu_ns);
	if (outcome->error == -EAGAIN)
		names->checked_at_ns = names->next_check_ns = 0;
	snprintf(what, sizeof(what), "the perf map of process %d", load->request.client.pid);
	if (outcome->error != names->error)
		files_warn_unread(files, what, outcome->error);
	names->error = outcome->error;
	if (outcome->error)
		return;
	forget_methods(names);
	symbol_table_free(names->symbols);
	names->symbols = load->symbols;
	load->symbols = NULL;
	names->version = outcome->version;
	names->was_dropped = false;
}

size_t jit_names_map_bytes(const struct jit_names *names)
{
	return names && names->symbols ? symbol_table_bytes(names->symbols) : 0;
}

void jit_names_drop_map(struct jit_names *names)
{
	symbol_table_free(names->symbols);
	names->symbols = NULL;
	names->was_dropped = true;
}
