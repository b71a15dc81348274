/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is found for the addresses of one build, and how it passes from one process to another. */
#ifndef JFRPROF_SYMBOLS_LINES_ANSWERS_H
#define JFRPROF_SYMBOLS_LINES_ANSWERS_H

#include <stdio.h>

#include "base/intern.h"

/* Why addresses may lack names or lines. Of several, the last one in this list is given. */
enum lines_problem {
	LINES_NO_PROBLEM,
	LINES_NO_FILE,
	LINES_OTHER_BUILD, /* is at the recorded path now */
	LINES_STRIPPED,	   /* files with the id were found, but no debug information */
	LINES_NO_SPLIT_FILE,
	LINES_NO_SHARED_FILE, /* dwz's */
	LINES_DAMAGED,
	LINES_TOO_LARGE,
	LINES_TOO_SLOW,
	LINES_HANGS,
	LINES_NO_LIBDW,
	LINES_NO_PROCESS,
	NR_LINES_PROBLEMS
};

/* Names and files are numbers for line_answers_string(). 0 is unknown, for lines too. */
struct source_frame {
	uint32_t name, file, line, start_line;
};

struct line_answer {
	uint32_t symbol; /* from a symbol table, for an address that was nameless */
	uint32_t first,
		depth; /* its frames: those that are inlined from the innermost on, then one more */
};

struct line_answers {
	struct line_answer *by_address;
	ARRAY(struct source_frame) frames;
	struct intern strings;
	enum lines_problem problem;
};

static inline const char *line_answers_string(const struct line_answers *answers, uint32_t id)
{
	return id ? intern_key(&answers->strings, id) : "";
}

void line_answers_free(struct line_answers *answers);

/* Whatever is sent before the sender dies still counts. */
struct answer_sender {
	FILE *out;
	struct intern strings;
};

/* Returns the number of @text, which may be NULL or "" for 0. */
uint32_t answer_send_string(struct answer_sender *sender, const char *text);
void answer_send_symbol(struct answer_sender *sender, uint32_t index, const char *name);
void answer_send_frames(struct answer_sender *sender, uint32_t index,
			const struct source_frame *frames, uint32_t depth);
void answer_send_problem(struct answer_sender *sender, enum lines_problem problem);

/* Fills @answers, for @count addresses, from all that was sent. Returns 0 or -ENOMEM. */
int line_answers_receive(struct line_answers *answers, size_t count, const struct buffer *sent);

#endif
