// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/file.h>
#include <linux/kdev_t.h>
#include <linux/random.h>

#include "core/ring_writer.h"
#include "core/tunables.h"
#include "track/file.h"
#include "track/runtime.h"
#include "track/table.h"

/* A stuck reader must not keep a file system from being unmounted. */
#define MAX_HOLD_NS (5 * NSEC_PER_SEC)
/* Enough for the tools of a build, and few enough that deleted libraries soon level off. */
#define MAX_UNUSED_FILES 128
#define MAX_FILE_ID JFRPROF_FRAME_FILE(~JFRPROF_FRAME_ANONYMOUS)

static struct jfrprof_file *alloc_file(struct jfrprof_session *session)
{
	return jfrprof_alloc(&session->memory, JFRPROF_MEMORY_MAPPINGS, sizeof(struct jfrprof_file),
			     GFP_KERNEL);
}

/* A target chooses the inodes, and chains are walked with interrupts off, so the hash is keyed. */
static u64 hash_inode(const struct jfrprof_session *session, const struct inode *inode,
		      const struct jfrprof_moved_text *moved)
{
	struct timespec64 ctime = inode_get_ctime(inode);
	const u64 text =
		moved->bytes ? siphash(moved, sizeof(*moved), &session->files.hash_key) : 0;

	return siphash_4u64(inode->i_ino, (u64)inode->i_sb->s_dev << 32 | inode->i_generation,
			    i_size_read(inode) ^ text, ctime.tv_sec ^ (u64)ctime.tv_nsec << 34,
			    &session->files.hash_key);
}

static struct jfrprof_file *find_by_inode(struct jfrprof_session *session,
					  const struct file *mapped,
					  const struct jfrprof_moved_text *moved)
{
	struct jfrprof_file *file;

	hash_for_each_possible(session->files.by_inode, file, by_inode,
			       hash_inode(session, file_inode(mapped), moved))
		if (jfrprof_file_is(file, mapped) && !memcmp(&file->moved, moved, sizeof(*moved)))
			return file;
	return NULL;
}

/* Returns the new entry, with one reference. Context: the session's lock. */
static struct jfrprof_file *add_file(struct jfrprof_session *session, const struct file *mapped,
				     const struct jfrprof_moved_text *moved,
				     struct list_head *spares)
{
	const struct inode *inode = file_inode(mapped);
	struct jfrprof_file *file;

	if (session->files.last_id == MAX_FILE_ID)
		return ERR_PTR(-EOVERFLOW);
	file = list_first_entry_or_null(spares ?: &session->files.spares, typeof(*file), link);
	if (!file)
		return ERR_PTR(-EAGAIN);
	list_del(&file->link);
	if (!spares)
		session->files.nr_spares--;
	file->id = ++session->files.last_id;
	file->device = inode->i_sb->s_dev;
	file->generation = inode->i_generation;
	file->inode = inode->i_ino;
	file->size = i_size_read(inode);
	file->ctime = inode_get_ctime(inode);
	file->moved = *moved;
	file->references = 1;
	hash_add(session->files.by_inode, &file->by_inode, hash_inode(session, inode, moved));
	hash_add(session->files.by_id, &file->by_id, file->id);
	return file;
}

void jfrprof_file_hold(struct jfrprof_session *session, struct jfrprof_file *file,
		       struct file *mapped, u64 now_ns)
{
	unsigned long flags;

	WRITE_ONCE(file->wanted_ns, now_ns);
	/* Every sample comes here until the table is loaded, so only the first takes the lock. */
	if (READ_ONCE(file->held))
		return;
	raw_spin_lock_irqsave(&session->lock, flags);
	if (!file->held) {
		WRITE_ONCE(file->held, get_file(mapped));
		list_add_tail(&file->held_link, &session->files.held);
		/* The reaper comes back for as long as any file is held. */
		if (!session->files.nr_held++)
			jfrprof_request(session, JFRPROF_REQUEST_REAP);
	}
	raw_spin_unlock_irqrestore(&session->lock, flags);
}

struct jfrprof_file *jfrprof_file_get(struct jfrprof_session *session, struct file *mapped,
				      const struct jfrprof_moved_text *moved,
				      struct list_head *spares)
{
	struct jfrprof_file *file;
	unsigned long flags;

	raw_spin_lock_irqsave(&session->lock, flags);
	file = mapped ? find_by_inode(session, mapped, moved) : session->files.vdso;
	if (!file) {
		file = add_file(session, mapped, moved, spares);
	} else if (!file->references++) {
		list_del(&file->link);
		session->files.nr_unused--;
	}
	raw_spin_unlock_irqrestore(&session->lock, flags);
	return file;
}

void jfrprof_file_put(struct jfrprof_session *session, struct jfrprof_file *file)
{
	raw_spin_lock_irq(&session->lock);
	if (!--file->references) {
		list_add_tail(&file->link, &session->files.unused);
		session->files.nr_unused++;
	}
	raw_spin_unlock_irq(&session->lock);
}

bool jfrprof_file_announce(struct jfrprof_session *session, struct jfrprof_file *file,
			   enum jfrprof_fill fill)
{
	lockdep_assert_held(&session->lock);
	if (!file->announced) {
		const struct jfrprof_file_record record = {
			.file_id = file->id,
			.generation = file->generation,
			.device = huge_encode_dev(file->device),
			.inode = file->inode,
			.size = file->size,
			.ctime_ns = timespec64_to_ns(&file->ctime),
			.moved = file->moved,
		};

		file->announced = jfrprof_record_write(session, JFRPROF_RECORD_FILE, &record, fill);
	}
	return file->announced;
}

struct jfrprof_file *jfrprof_file_by_id(struct jfrprof_session *session, u32 id)
{
	struct jfrprof_file *file;

	lockdep_assert_held(&session->reclaim_mutex);
	raw_spin_lock_irq(&session->lock);
	hash_for_each_possible(session->files.by_id, file, by_id, id)
		if (file->id == id)
			break;
	raw_spin_unlock_irq(&session->lock);
	return file;
}

int jfrprof_file_load_table(struct jfrprof_session *session, const struct jfrprof_load_table *load)
{
	size_t limit = READ_ONCE(jfrprof_max_table_bytes);
	struct jfrprof_table *table = jfrprof_table_create(session, load, limit);
	struct jfrprof_file *file;
	int err;

	if (IS_ERR(table))
		return PTR_ERR(table);
	mutex_lock(&session->reclaim_mutex);
	file = jfrprof_file_by_id(session, load->file_id);
	err = file ? jfrprof_table_install(session, table, &file->table, limit) : -ENOENT;
	mutex_unlock(&session->reclaim_mutex);
	if (err)
		jfrprof_table_discard(session, table);
	return err;
}

/* Context: the session's lock. */
static struct file *take_hold(struct jfrprof_session *session, struct jfrprof_file *file)
{
	struct file *held = file->held;

	if (held) {
		WRITE_ONCE(file->held, NULL);
		list_del(&file->held_link);
		session->files.nr_held--;
	}
	return held;
}

struct file *jfrprof_file_release(struct jfrprof_session *session, struct jfrprof_file *file)
{
	struct file *held;

	raw_spin_lock_irq(&session->lock);
	held = take_hold(session, file);
	raw_spin_unlock_irq(&session->lock);
	return held;
}

static void drop_hold(struct jfrprof_session *session, struct jfrprof_file *file)
{
	struct file *held = jfrprof_file_release(session, file);

	if (held)
		fput(held);
}

static void free_file(struct jfrprof_session *session, struct jfrprof_file *file)
{
	drop_hold(session, file);
	jfrprof_table_unload(session, &file->table);
	jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, file->runtime,
		     sizeof(struct jfrprof_loaded_layout));
	if (file->account)
		atomic_long_sub(sizeof(*file), file->account);
	jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, file, sizeof(*file));
}

int jfrprof_files_alloc_spares(struct jfrprof_session *session, struct list_head *spares,
			       unsigned int count)
{
	while (count--) {
		struct jfrprof_file *file = alloc_file(session);

		if (!file)
			return -ENOMEM;
		list_add(&file->link, spares);
	}
	return 0;
}

void jfrprof_files_free_spares(struct jfrprof_session *session, struct list_head *spares)
{
	struct jfrprof_file *file, *next;

	list_for_each_entry_safe(file, next, spares, link)
		jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, file, sizeof(*file));
}

void jfrprof_files_refill(struct jfrprof_session *session, unsigned int wanted)
{
	while (READ_ONCE(session->files.nr_spares) < wanted) {
		struct jfrprof_file *file = alloc_file(session);

		if (!file)
			return;
		raw_spin_lock_irq(&session->lock);
		list_add(&file->link, &session->files.spares);
		session->files.nr_spares++;
		raw_spin_unlock_irq(&session->lock);
	}
}

bool jfrprof_files_release_before(struct jfrprof_session *session, u64 time_ns)
{
	unsigned int left = READ_ONCE(session->files.nr_held);

	/* One at a time, the kept ones going to the back, so that interrupts are off only briefly. */
	while (left--) {
		struct jfrprof_file *first;
		struct file *held = NULL;

		raw_spin_lock_irq(&session->lock);
		first = list_first_entry_or_null(&session->files.held, typeof(*first), held_link);
		if (first && READ_ONCE(first->wanted_ns) < time_ns)
			held = take_hold(session, first);
		else if (first)
			list_move_tail(&first->held_link, &session->files.held);
		raw_spin_unlock_irq(&session->lock);
		if (held)
			fput(held);
		cond_resched();
	}
	return !READ_ONCE(session->files.nr_held);
}

/*
 * Takes the oldest unused file out of the tables; NULL if there are not too many. One whose end
 * finds no room goes to the back (ENOSPC), so that those the reader never heard of can still go.
 */
static struct jfrprof_file *forget_oldest(struct jfrprof_session *session)
{
	struct jfrprof_file_end_record record = {};
	struct jfrprof_file *file = NULL;

	raw_spin_lock_irq(&session->lock);
	if (session->files.nr_unused <= MAX_UNUSED_FILES)
		goto out_unlock;
	file = list_first_entry(&session->files.unused, typeof(*file), link);
	record.file_id = file->id;
	if (file->announced && !jfrprof_record_write(session, JFRPROF_RECORD_FILE_END, &record,
						     JFRPROF_FILL_DEFINITIONS)) {
		list_move_tail(&file->link, &session->files.unused);
		file = ERR_PTR(-ENOSPC);
		goto out_unlock;
	}
	list_del(&file->link);
	session->files.nr_unused--;
	hash_del(&file->by_inode);
	hash_del(&file->by_id);
out_unlock:
	raw_spin_unlock_irq(&session->lock);
	return file;
}

bool jfrprof_files_trim(struct jfrprof_session *session)
{
	const u64 now_ns = ktime_get_ns();
	unsigned int tries = READ_ONCE(session->files.nr_unused);
	struct jfrprof_file *file = NULL;

	lockdep_assert_held(&session->reclaim_mutex);
	while (tries-- && (file = forget_oldest(session))) {
		if (!IS_ERR(file))
			free_file(session, file);
		cond_resched();
	}
	return jfrprof_files_release_before(session, max(now_ns, (u64)MAX_HOLD_NS) - MAX_HOLD_NS) &&
	       !file;
}

int jfrprof_files_init(struct jfrprof_session *session)
{
	struct jfrprof_file *vdso = alloc_file(session);

	/* First, since jfrprof_files_destroy() also follows a failure here. */
	INIT_LIST_HEAD(&session->files.held);
	INIT_LIST_HEAD(&session->files.unused);
	INIT_LIST_HEAD(&session->files.spares);
	if (!vdso)
		return -ENOMEM;
	get_random_bytes(&session->files.hash_key, sizeof(session->files.hash_key));
	vdso->id = JFRPROF_FILE_VDSO;
	vdso->references = 1; /* the session's, so it is never unused */
	vdso->announced = true;
	hash_add(session->files.by_id, &vdso->by_id, vdso->id);
	session->files.last_id = vdso->id;
	session->files.vdso = vdso;
	return 0;
}

void jfrprof_files_destroy(struct jfrprof_session *session)
{
	struct jfrprof_file *file;
	struct hlist_node *next;
	int bucket;

	mutex_lock(&session->reclaim_mutex);
	hash_for_each_safe(session->files.by_id, bucket, next, file, by_id)
		free_file(session, file);
	mutex_unlock(&session->reclaim_mutex);
	jfrprof_files_free_spares(session, &session->files.spares);
}
