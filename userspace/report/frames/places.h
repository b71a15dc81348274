/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The modules of some recordings, the addresses that their frames have in each, and what debug
 * files say of those. All addresses are gathered first, so that each file is read once.
 */
#ifndef JFRPROF_REPORT_FRAMES_PLACES_H
#define JFRPROF_REPORT_FRAMES_PLACES_H

#include "report/model/gaps.h"
#include "symbols/lines/debug_sources.h"

/* The two that are compared. A report without a baseline has only the first. */
enum side {
	SIDE_PROFILE,
	SIDE_BASELINE,
	NR_SIDES
};

/* Hashed as bytes. */
struct module_key {
	uint32_t name, path, build_id; /* for places_string() */
	uint32_t unused;
	uint64_t code_address, code_offset, code_size;
};

struct code_module {
	struct module_key key;
	struct build *build; /* NULL without a build id */
	struct {
		bool is_there, has_offsets, has_own_lines;
	} sides[NR_SIDES];
	bool hides_inlined; /* since the other side of a comparison could not show them */
	/* Of the distinct frames since places_take_gaps(). */
	uint64_t frames, nameless, lineless, without_offset;
};

/* What all the modules with one build id share. */
struct build {
	struct map indexes; /* address -> whether it is nameless; once resolved, its index */
	struct line_answers answers;
};

struct places {
	struct intern strings, module_keys;
	ARRAY(struct code_module) modules;
	struct map builds; /* by build id; owned */
	bool is_resolved, has_lines;
	bool failed; /* for lack of memory */
};

void places_init(struct places *places);
void places_free(struct places *places);

/* Both return an id from 1. It is 0 for "", and if memory runs out. */
uint32_t places_add_string(struct places *places, const char *text);
uint32_t places_add_module(struct places *places, struct module_key key);

static inline const char *places_string(const struct places *places, uint32_t id)
{
	return id ? intern_key(&places->strings, id) : "";
}

static inline struct code_module *places_module(const struct places *places, uint32_t id)
{
	return &places->modules.items[id - 1];
}

void places_want(struct places *places, uint32_t module, uint64_t address, bool is_nameless);

/* Looks up all that is wanted, in processes of their own. Returns 0 or -ENOMEM. */
int places_resolve(struct places *places, const struct debug_sources *sources, bool wants_lines);

/* NULL if nothing was found. */
const struct line_answer *places_find(const struct code_module *module, uint64_t address);

/* Whether @source, which the user named, matches none of the modules. */
bool places_lack_use_for(const struct places *places, const struct debug_source *source);

/*
 * Lists the modules whose frames lacked names or lines, and starts counting anew. @by_line says
 * that lines were asked for in so many words. Returns 0 or -ENOMEM.
 */
int places_take_gaps(struct places *places, bool by_line, struct catalog *catalog,
		     struct symbol_gaps *gaps);

/* Two builds seldom share a file name: app-old and app-new, libz.so.1.2.13 and libz.so.1.3. */
bool module_is_library(const char *name);
/* How much of @name stays the same from build to build: none of a program's. */
size_t module_lasting_length(const char *name);

#endif
