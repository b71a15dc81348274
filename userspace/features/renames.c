// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/renames.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

/* Many a thread is named once it runs, and so is its process. */
#define FREE_RENAMES 2
#define REMEMBERED_NAMES 4096
/* A thread's constant holds both names, its own twice. */
#define CONSTANT_BYTES 72

struct renames {
	struct shares *shares;
	/* Hashes of names that this chunk has already, and that so cost nothing more. */
	uint32_t written[REMEMBERED_NAMES];
};

static const struct share_kind kind = { .id = SHARE_RENAMES,
					.event = "thread name",
					.plural = "thread names" };

static uint64_t hash_names(const struct thread *thread)
{
	return hash_combine(
		hash_combine(hash_bytes(thread->name, strlen(thread->name)), thread->tid),
		hash_bytes(thread->process_name, strlen(thread->process_name)));
}

static void handle_thread(void *state, const struct event *event)
{
	struct renames *renames = state;
	const struct thread *thread = event->thread;
	uint64_t hash = hash_names(thread);
	uint32_t *slot = &renames->written[hash % REMEMBERED_NAMES];
	struct account account = account_of(event);

	if (thread->nr_renames <= FREE_RENAMES || *slot == hash >> 32 ||
	    shares_allow(renames->shares, &kind, &account, CONSTANT_BYTES))
		*slot = hash >> 32;
	else
		recorder_relabel_thread(shares_recorder(renames->shares), thread, THINNED_NAME,
					thread->process_was_renamed ? THINNED_NAME :
								      thread->process_name);
}

static void chunk_begun(void *state, struct jfr_writer *writer, uint64_t now)
{
	struct renames *renames = state;

	(void)writer, (void)now;
	memset(renames->written, 0, sizeof(renames->written));
}

static void destroy(void *renames)
{
	mem_free(MEM_RECORDER, renames);
}

int renames_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = { .handle[JFRPROF_RECORD_THREAD] = handle_thread,
						.chunk_begun = chunk_begun,
						.destroy = destroy };
	struct renames *renames = mem_calloc(MEM_RECORDER, 1, sizeof(*renames));

	if (renames)
		renames->shares = shares;
	if (!renames || recorder_add_feature(shares_recorder(shares), &feature, renames))
		return refuse(error, "out of memory");
	return 0;
}
