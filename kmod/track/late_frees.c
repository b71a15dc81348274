// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"
#include "track/late_frees.h"

#define PAGE_CAPACITY 168
/* 4 MiB, for twice the blocks that a library tracks at the usual interval. */
#define MAX_PAGES 1024

struct late_page {
	struct list_head link;
	u32 count, nr_written;
	struct late_free {
		u64 space_id, block_id;
		u32 flags;
	} frees[PAGE_CAPACITY];
};

static_assert(sizeof(struct late_page) <= PAGE_SIZE);

static void free_page_of_frees(struct jfrprof_session *session, struct late_page *page)
{
	jfrprof_free(&session->memory, JFRPROF_MEMORY_RINGS, page, sizeof(*page));
}

/* Only the first page on the list can have room. A @fresh one becomes the first. */
static bool push(struct jfrprof_session *session, const struct jfrprof_free_record *record,
		 struct late_page *fresh)
{
	struct jfrprof_late_frees *late = &session->late_frees;
	struct late_page *page;
	bool has_room;

	raw_spin_lock(&session->lock);
	if (fresh) {
		list_add(&fresh->link, &late->pages);
		WRITE_ONCE(late->nr_pages, late->nr_pages + 1);
	}
	page = list_first_entry_or_null(&late->pages, struct late_page, link);
	has_room = page && page->count < PAGE_CAPACITY;
	if (has_room)
		page->frees[page->count++] =
			(struct late_free){ record->space_id, record->block_id, record->flags };
	raw_spin_unlock(&session->lock);
	return has_room;
}

bool jfrprof_late_frees_add(struct jfrprof_session *session,
			    const struct jfrprof_free_record *record)
{
	struct late_page *fresh;

	if (!jfrprof_session_has(session, JFRPROF_CONFIG_LATE_FREES))
		return false;
	if (!push(session, record, NULL)) {
		if (READ_ONCE(session->late_frees.nr_pages) >= MAX_PAGES)
			return false;
		fresh = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_RINGS, sizeof(*fresh),
				      GFP_NOWAIT);
		if (!fresh)
			return false;
		push(session, record, fresh);
	}
	jfrprof_count(session, FREES_LATE, 1);
	return true;
}

/* Fails with ENOENT if none is left, or with ENOSPC. */
static int write_one(struct jfrprof_session *session)
{
	struct jfrprof_late_frees *late = &session->late_frees;
	struct late_page *page, *emptied = NULL;
	int err = -ENOENT;

	raw_spin_lock_irq(&session->lock);
	/* The oldest first, so that one process's endless flood cannot hold up another's. */
	page = list_empty(&late->pages) ? NULL : list_last_entry(&late->pages, typeof(*page), link);
	if (page) {
		const struct late_free *free = &page->frees[page->nr_written];
		const struct jfrprof_free_record record = { .space_id = free->space_id,
							    .block_id = free->block_id,
							    .flags = free->flags };

		err = jfrprof_record_write(session, JFRPROF_RECORD_FREE, &record,
					   JFRPROF_FILL_FREES) ?
			      0 :
			      -ENOSPC;
	}
	if (!err && ++page->nr_written == page->count) {
		emptied = page;
		list_del(&page->link);
		WRITE_ONCE(late->nr_pages, late->nr_pages - 1);
	}
	raw_spin_unlock_irq(&session->lock);
	free_page_of_frees(session, emptied);
	return err;
}

bool jfrprof_late_frees_write(struct jfrprof_session *session)
{
	/* The reader may be draining as we write, and a flood may never end. */
	unsigned int left = READ_ONCE(session->late_frees.nr_pages) * PAGE_CAPACITY;
	int err = 0;

	while (left-- && !(err = write_one(session)))
		cond_resched();
	return err != -ENOSPC;
}

void jfrprof_late_frees_init(struct jfrprof_session *session)
{
	INIT_LIST_HEAD(&session->late_frees.pages);
}

void jfrprof_late_frees_destroy(struct jfrprof_session *session)
{
	struct late_page *page, *next;

	list_for_each_entry_safe(page, next, &session->late_frees.pages, link)
		free_page_of_frees(session, page);
}
