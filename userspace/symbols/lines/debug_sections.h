/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sections of a debug file that lines and inlined functions need. Only the process that reads
 * one file uses them, since a file that shrinks under a mapping raises SIGBUS.
 */
#ifndef JFRPROF_SYMBOLS_LINES_DEBUG_SECTIONS_H
#define JFRPROF_SYMBOLS_LINES_DEBUG_SECTIONS_H

#include "symbols/elf/elf_contents.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE_STR,
	DEBUG_LINE,
	DEBUG_CU_INDEX,
	NR_DEBUG_SECTIONS
};

/* Each without its ".debug_". */
extern const char *const debug_section_names[NR_DEBUG_SECTIONS];

struct section_bytes {
	const uint8_t *data;
	size_t size;
};

struct debug_sections {
	struct section_bytes of[NR_DEBUG_SECTIONS];
	bool is_split; /* the names end in .dwo */
};

bool debug_sections_present(const struct elf_file *file, bool is_split);

/*
 * Maps or unpacks them; they outlive @file. Returns 0, -EBADMSG, or -ENOMEM for what is too large
 * for memory or for a real file. Free them either way.
 */
int debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
			bool is_split);
void debug_sections_free(struct debug_sections *sections);

static inline struct cursor debug_section_at(const struct debug_sections *sections,
					     enum debug_section which, uint64_t offset)
{
	return cursor_over(sections->of[which].data, sections->of[which].size, offset);
}

#endif
