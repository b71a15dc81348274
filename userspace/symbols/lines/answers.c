// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/answers.h"

#include <errno.h>
#include <limits.h>

#include "base/macros.h"
#include "symbols/elf/cursor.h"

/* A message is its kind, its subject and the size of its body, as 32 bits each, and that body. */
enum message_kind {
	MESSAGE_STRING,
	MESSAGE_SYMBOL,
	MESSAGE_FRAMES,
	MESSAGE_PROBLEM,
};

static void send_message(struct answer_sender *sender, enum message_kind kind, uint32_t subject,
			 const void *body, uint32_t size)
{
	const uint32_t head[] = { kind, subject, size };

	fwrite(head, sizeof(head), 1, sender->out);
	if (size)
		fwrite(body, size, 1, sender->out);
}

uint32_t answer_send_string(struct answer_sender *sender, const char *text)
{
	size_t length = text ? strnlen(text, PATH_MAX) : 0;
	bool is_new = false;
	uint32_t id = length ? intern_add(&sender->strings, text, length, &is_new) : 0;

	if (is_new)
		send_message(sender, MESSAGE_STRING, id, text, length);
	return id;
}

void answer_send_symbol(struct answer_sender *sender, uint32_t index, const char *name)
{
	uint32_t id = answer_send_string(sender, name);

	send_message(sender, MESSAGE_SYMBOL, index, &id, sizeof(id));
}

void answer_send_frames(struct answer_sender *sender, uint32_t index,
			const struct source_frame *frames, uint32_t depth)
{
	send_message(sender, MESSAGE_FRAMES, index, frames, depth * sizeof(*frames));
}

void answer_send_problem(struct answer_sender *sender, enum lines_problem problem)
{
	send_message(sender, MESSAGE_PROBLEM, problem, NULL, 0);
}

/* The sender has parsed an untrusted file, so its numbers are checked. */
static uint32_t read_string_id(const struct line_answers *answers, struct cursor *body)
{
	uint32_t id = cursor_u32(body);

	return id <= intern_count(&answers->strings) ? id : 0;
}

static int take_frames(struct line_answers *answers, struct line_answer *answer, struct cursor body)
{
	answer->first = answers->frames.count;
	for (answer->depth = 0; cursor_left(&body); answer->depth++) {
		struct source_frame *frame = array_push(&answers->frames, MEM_SYMBOLS);

		if (!frame)
			return -ENOMEM;
		frame->name = read_string_id(answers, &body);
		frame->file = read_string_id(answers, &body);
		frame->line = cursor_u32(&body);
		frame->start_line = cursor_u32(&body);
	}
	return 0;
}

int line_answers_receive(struct line_answers *answers, size_t count, const struct buffer *sent)
{
	struct cursor rest = cursor_over(sent->data, sent->size, 0);
	int err = 0;

	*answers = (struct line_answers){
		.by_address = mem_calloc(MEM_SYMBOLS, count + 1, sizeof(*answers->by_address)),
		.strings = INTERN_INIT(MEM_SYMBOLS),
	};
	if (!answers->by_address || sent->failed)
		return -ENOMEM;
	while (cursor_left(&rest) && !err) {
		uint32_t kind = cursor_u32(&rest), subject = cursor_u32(&rest);
		struct cursor body = cursor_take(&rest, cursor_u32(&rest));

		if (rest.failed)
			break;
		if (kind == MESSAGE_STRING &&
		    !intern_add(&answers->strings, body.at, cursor_left(&body), NULL))
			err = -ENOMEM;
		else if (kind == MESSAGE_SYMBOL && subject < count)
			answers->by_address[subject].symbol = read_string_id(answers, &body);
		else if (kind == MESSAGE_FRAMES && subject < count)
			err = take_frames(answers, &answers->by_address[subject], body);
		else if (kind == MESSAGE_PROBLEM && subject < NR_LINES_PROBLEMS)
			answers->problem = MAX(answers->problem, subject);
	}
	return err;
}

void line_answers_free(struct line_answers *answers)
{
	mem_free(MEM_SYMBOLS, answers->by_address);
	array_free(&answers->frames, MEM_SYMBOLS);
	intern_free(&answers->strings);
	answers->by_address = NULL;
}
