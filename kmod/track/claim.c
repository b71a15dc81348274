// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cred.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "core/argument.h"
#include "core/compat.h"
#include "track/claim.h"
#include "track/snapshot.h"
#include "track/space.h"

#define SEARCH_ROUNDS 5

/* Returns a reference to the open file behind @file's mapping in @space, or NULL. */
static struct file *find_in_space(struct jfrprof_space *space, const struct jfrprof_file *file,
				  bool *busy)
{
	/* The caller's reclaim_mutex keeps the snapshot from being freed. */
	const struct jfrprof_snapshot *snapshot = rcu_dereference_raw(space->snapshot);
	struct file *mapped = NULL;
	unsigned int i;

	for (i = 0; snapshot && i < snapshot->nr_regions; i++)
		if (snapshot->regions[i].file == file)
			break;
	if (!snapshot || i == snapshot->nr_regions || !mmget_not_zero(space->mm))
		return NULL;
	if (mmap_read_trylock(space->mm)) {
		mapped = jfrprof_region_open_file(&snapshot->regions[i], space->mm);
		if (mapped)
			get_file(mapped);
		mmap_read_unlock(space->mm);
	} else {
		*busy = true;
	}
	mmput_async(space->mm);
	return mapped;
}

static struct file *find_mapped(struct jfrprof_session *session, const struct jfrprof_file *file)
{
	struct jfrprof_space *space;
	int round, bucket;
	bool busy = true;

	for (round = 0; round < SEARCH_ROUNDS && busy; round++) {
		if (round)
			msleep(1);
		busy = false;
		jfrprof_for_each_space(session, bucket, space) {
			struct file *mapped = find_in_space(space, file, &busy);

			if (mapped)
				return mapped;
			cond_resched();
		}
	}
	return ERR_PTR(-ESTALE);
}

static struct file *get_mapped(struct jfrprof_session *session, u32 id)
{
	struct file *mapped = ERR_PTR(-ENOENT);
	struct jfrprof_file *file;

	mutex_lock(&session->reclaim_mutex);
	file = jfrprof_file_by_id(session, id);
	if (file && !jfrprof_file_is_vdso(session, file))
		mapped = jfrprof_file_release(session, file) ?: find_mapped(session, file);
	mutex_unlock(&session->reclaim_mutex);
	return mapped;
}

static int copy_path(const struct file *mapped, char __user *to, u32 room)
{
	char *buffer, *path;
	int err = 0;

	if (!room)
		return 0;
	room = min_t(u32, room, PATH_MAX);
	buffer = kmalloc(room, GFP_KERNEL | __GFP_NOWARN);
	if (!buffer)
		return -ENOMEM;
	path = d_path(file_user_path(mapped), buffer, room);
	if (IS_ERR(path))
		path = ""; /* too long; the descriptor is still worth having */
	if (copy_to_user(to, path, strlen(path) + 1))
		err = -EFAULT;
	kfree(buffer);
	return err;
}

/* A new open file, so that the reader shares neither position nor mode with the target. */
static struct file *reopen(const struct file *mapped, bool path_only)
{
	const struct path *path = file_user_path(mapped);
	int err;

	/* An overlay may have copied it up and changed it since it was mapped. */
	if (d_real_inode(path->dentry) != file_inode(mapped))
		return ERR_PTR(-ESTALE);
	/* This asks nothing of the file system. Rights are checked when it is opened for reading. */
	if (path_only)
		return dentry_open(path, O_PATH, current_cred());
	err = path_permission(path, MAY_READ | MAY_OPEN);
	if (err)
		return ERR_PTR(err);
	return dentry_open(path, O_RDONLY | O_NONBLOCK | O_LARGEFILE, current_cred());
}

int jfrprof_claim_file(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_claim_file claim;
	struct file *mapped, *opened;
	int fd, err = jfrprof_argument_read(&claim, JFRPROF_CLAIM_PATH_ONLY, argument);

	if (err || claim.reserved)
		return err ?: -EINVAL;
	/* Before the hold is given up, so that EMFILE can be mended and the claim repeated. */
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	mapped = get_mapped(session, claim.file_id);
	if (IS_ERR(mapped)) {
		err = PTR_ERR(mapped);
		goto err_put_fd;
	}
	err = copy_path(mapped, u64_to_user_ptr(claim.path), claim.path_size);
	opened = err ? ERR_PTR(err) : reopen(mapped, claim.flags & JFRPROF_CLAIM_PATH_ONLY);
	fput(mapped);
	claim.out_fd = IS_ERR(opened) ? PTR_ERR(opened) : fd;
	err = err ?: jfrprof_argument_write(&claim, argument);
	if (IS_ERR(opened))
		goto err_put_fd;
	if (err)
		goto err_close;
	fd_install(fd, opened);
	return 0;

err_close:
	fput(opened);
err_put_fd:
	put_unused_fd(fd);
	return err;
}

int jfrprof_release_files(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_release_files release;
	int err = jfrprof_argument_read(&release, 0, argument);

	if (!err)
		jfrprof_files_release_before(session, release.before_ns);
	return err;
}
