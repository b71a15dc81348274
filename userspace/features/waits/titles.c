// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "base/map.h"
#include "features/waits/waits.h"

struct title {
	uint64_t chunk; /* the last that has it */
	char text[JFRPROF_TITLE_SIZE];
};

struct titles {
	struct shares *shares;
	struct map by_space; /* owned */
	uint64_t chunk;
};

static void write_title(struct jfr_writer *writer, const struct weighted_event *title)
{
	jfr_write(writer, process_title, .time = title->time, .thread = title->thread,
		  .title = title->title);
}

static const struct share_kind kind = { .id = SHARE_TITLES,
					.event = "jfrprof.ProcessTitle",
					.plural = "titles",
					.is_detail = true,
					.write = write_title };

/* An untouched first argument is the program's path or name, and says nothing new. */
static bool is_title(const char *argument, const char *process_name)
{
	if (strchr(argument, ' '))
		return true;
	return !strchr(argument, '/') && strncmp(argument, process_name, JFRPROF_COMM_SIZE - 1);
}

/* A dump may begin with any chunk, so each has the titles of the processes that wait in it. */
static void write_once_a_chunk(void *state, const struct event *event)
{
	struct titles *titles = state;
	struct title *title = map_get(&titles->by_space, event->space_id);
	struct weighted_event written;
	struct account account;

	if (!title || title->chunk == titles->chunk)
		return;
	title->chunk = titles->chunk;
	account = account_of(event);
	written = (struct weighted_event){ .time = event->record->time_ns,
					   .size = 1,
					   .count = 1,
					   .total = 1,
					   .label = event->space_id,
					   .thread = event->thread->constant };
	memcpy(written.title, title->text, sizeof(written.title));
	shares_offer(titles->shares, &kind, &account, &written);
}

static void forget(void *state, const struct event *event)
{
	struct titles *titles = state;

	mem_free(MEM_THREADS, map_get(&titles->by_space, event->space_id));
	map_remove(&titles->by_space, event->space_id);
}

static void handle_title(void *state, const struct event *event)
{
	const struct jfrprof_title_record *record = (const void *)event->record;
	struct titles *titles = state;
	struct title *title;

	forget(titles, event);
	if (!is_title(record->title, event->thread->process_name))
		return;
	title = mem_alloc(MEM_THREADS, sizeof(*title));
	if (!title || map_put(&titles->by_space, event->space_id, title)) {
		mem_free(MEM_THREADS, title);
		recorder_count_lost(shares_recorder(titles->shares), JFR_PROCESS_TITLE,
				    "the recorder was out of memory", 1);
		return;
	}
	title->chunk = titles->chunk - 1;
	memcpy(title->text, record->title, sizeof(title->text));
	/* Some programs pad their titles. */
	for (size_t length = strlen(title->text); length && title->text[length - 1] == ' ';)
		title->text[--length] = '\0';
	write_once_a_chunk(titles, event);
}

static void chunk_begun(void *state, struct jfr_writer *writer, uint64_t now)
{
	(void)writer, (void)now;
	((struct titles *)state)->chunk++;
}

static void configure(void *state, struct jfrprof_config *config)
{
	(void)state;
	config->flags |= JFRPROF_CONFIG_TITLES;
}

static void destroy(void *state)
{
	struct titles *titles = state;

	map_for_each(slot, &titles->by_space) mem_free(MEM_THREADS, slot->pointer);
	map_free(&titles->by_space);
	mem_free(MEM_RECORDER, titles);
}

int titles_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = {
		.handle = { [JFRPROF_RECORD_TITLE] = handle_title,
			    [JFRPROF_RECORD_STALL] = write_once_a_chunk,
			    [JFRPROF_RECORD_SHORT_WAIT] = write_once_a_chunk,
			    [JFRPROF_RECORD_WAKEUP] = write_once_a_chunk,
			    [JFRPROF_RECORD_SPACE_END] = forget },
		.configure = configure,
		.chunk_begun = chunk_begun,
		.destroy = destroy,
	};
	struct titles *titles;

	if (!waits_want(shares, JFR_PROCESS_TITLE))
		return 0;
	titles = mem_alloc(MEM_RECORDER, sizeof(*titles));
	if (titles)
		*titles = (struct titles){ .shares = shares, .by_space = MAP_INIT(MEM_THREADS) };
	if (!titles || recorder_add_feature(shares_recorder(shares), &feature, titles))
		return refuse(error, "out of memory");
	return 0;
}
