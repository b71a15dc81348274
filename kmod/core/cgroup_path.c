// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/cgroup_path.h"
#include "uapi/jfrprof.h"

/* Returns the number of names in @text, or -EINVAL if one is empty. */
static int count_names(const char *text)
{
	int count;

	for (count = 1;; count++) {
		const char *end = strchrnul(text, '/');

		if (end == text)
			return -EINVAL;
		if (!*end)
			return count;
		text = end + 1;
	}
}

struct jfrprof_cgroup_path *jfrprof_cgroup_path_read(const char __user *text)
{
	struct jfrprof_cgroup_path *path = kmalloc(struct_size(path, text, JFRPROF_MAX_CGROUP_PATH),
						   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	long result;

	if (!path)
		return ERR_PTR(-ENOMEM);
	result = strncpy_from_user(path->text, text, JFRPROF_MAX_CGROUP_PATH);
	if (result >= 0)
		result = result < JFRPROF_MAX_CGROUP_PATH ? count_names(path->text) : -ENAMETOOLONG;
	if (result < 0) {
		kfree(path);
		return ERR_PTR(result);
	}
	path->depth = result;
	return path;
}

/* A cgroup v2 cannot be renamed, and keeps its node and its ancestors until it is freed. */
static const char *name_of(const struct cgroup *cgroup)
{
	return (const char __force *)cgroup->kn->name;
}

static bool names_match(const char *text, struct cgroup *cgroup, int level)
{
	for (;; level++) {
		const char *name = name_of(cgroup_ancestor(cgroup, level));

		for (; *name && *name == *text; name++)
			text++;
		if (*name || *text != '/')
			return !*name && !*text;
		text++;
	}
}

bool jfrprof_cgroup_path_holds(const struct jfrprof_cgroup_path *path,
			       const struct cgroup *ancestor, struct task_struct *task)
{
	struct cgroup *cgroup;
	bool holds;

	rcu_read_lock();
	cgroup = task_dfl_cgroup(task);
	holds = cgroup->level >= ancestor->level + path->depth &&
		names_match(path->text, cgroup, ancestor->level + 1);
	rcu_read_unlock();
	return holds;
}
