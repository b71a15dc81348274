/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that a session's targets run code from, each under an id. */
#ifndef JFRPROF_KMOD_TRACK_FILE_H
#define JFRPROF_KMOD_TRACK_FILE_H

#include <linux/fs.h>

#include "core/compat.h"
#include "core/ring.h"
#include "core/state.h"
#include "uapi/jfrprof_unwind.h"

/* Counted by snapshots. An unused one is kept, with its table, for the next process to map it. */
struct jfrprof_file {
	u32 id;
	/* Of the real inode, even under an overlay. If one changes, this is another file. */
	dev_t device;
	u32 generation;
	u64 inode;
	loff_t size;
	struct timespec64 ctime;
	struct jfrprof_moved_text
		moved; /* each text that was moved out of a file has its own entry */

	atomic_long_t *account;		   /* set once, by the first snapshot that has the file */
	struct jfrprof_table __rcu *table; /* changed under reclaim_mutex */
	struct jfrprof_runtime_layout *runtime; /* set once, likewise; owned */

	/* Under the session's lock. */
	unsigned int references;
	bool announced;
	struct file *held; /* until the reader claims or releases it, or time is up */
	u64 wanted_ns;	   /* when a stack last needed the hold; also written without the lock */
	struct list_head held_link;
	struct list_head link; /* in a list of spares, or in files.unused */
	struct hlist_node by_inode, by_id;
};

static inline bool jfrprof_file_is(const struct jfrprof_file *file, const struct file *mapped)
{
	const struct inode *inode = file_inode(mapped);
	struct timespec64 ctime = inode_get_ctime(inode);

	return file->inode == inode->i_ino && file->device == inode->i_sb->s_dev &&
	       file->generation == inode->i_generation && file->size == i_size_read(inode) &&
	       timespec64_equal(&file->ctime, &ctime);
}

static inline bool jfrprof_file_is_vdso(const struct jfrprof_session *session,
					const struct jfrprof_file *file)
{
	return file == session->files.vdso;
}

/*
 * Returns a reference to the entry of @mapped and @moved, or to the vDSO's for NULL. A new entry comes from
 * @spares, or if that is NULL from the session's; fails with EAGAIN when there is none.
 * Context: any, holding the mmap lock that keeps @mapped open.
 */
struct jfrprof_file *jfrprof_file_get(struct jfrprof_session *session, struct file *mapped,
				      const struct jfrprof_moved_text *moved,
				      struct list_head *spares);
/*
 * Keeps the file behind @mapped open for a claim, which may follow the target's exit. That also
 * keeps its mount busy. Context: any, holding the mmap lock that keeps @mapped open.
 */
void jfrprof_file_hold(struct jfrprof_session *session, struct jfrprof_file *file,
		       struct file *mapped, u64 now_ns);
/* Context: the session's lock. Returns false if there is no room. */
bool jfrprof_file_announce(struct jfrprof_session *session, struct jfrprof_file *file,
			   enum jfrprof_fill fill);

/* Context: the rest may sleep. */
void jfrprof_file_put(struct jfrprof_session *session, struct jfrprof_file *file);
/* The result is valid while reclaim_mutex stays held. */
struct jfrprof_file *jfrprof_file_by_id(struct jfrprof_session *session, u32 id);
int jfrprof_file_load_table(struct jfrprof_session *session, const struct jfrprof_load_table *load);
/* Hands over the module's reference to the open file, if it still has one. */
struct file *jfrprof_file_release(struct jfrprof_session *session, struct jfrprof_file *file);
/* Drops the holds last wanted before @time_ns. Returns whether none is left. */
bool jfrprof_files_release_before(struct jfrprof_session *session, u64 time_ns);

int jfrprof_files_alloc_spares(struct jfrprof_session *session, struct list_head *spares,
			       unsigned int count);
void jfrprof_files_free_spares(struct jfrprof_session *session, struct list_head *spares);
void jfrprof_files_refill(struct jfrprof_session *session, unsigned int wanted);
/* Lets go of what was never claimed or is long unused. Returns false if it must look again. */
bool jfrprof_files_trim(struct jfrprof_session *session);
int jfrprof_files_init(struct jfrprof_session *session);
void jfrprof_files_destroy(struct jfrprof_session *session);

#endif
