// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/mapped_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"

#ifndef RESOLVE_CACHED /* since Linux 5.12 */
#define RESOLVE_CACHED 0x20
#endif

/* A new file is held open for a while, so that it outlasts its deletion and its container. */
#define HOLD_NS (2 * NSEC_PER_SEC)
#define SEARCH_PATIENCE_NS NSEC_PER_SEC
#define MAX_HELD 128
/* Enough for the tools of a build. Stacks that wait for a file need it for a while in any case. */
#define MAX_UNUSED 128
#define LEAST_UNUSED_NS (5 * NSEC_PER_SEC)
#define MAX_FILE_ID JFRPROF_FRAME_FILE(~JFRPROF_FRAME_ANONYMOUS)

struct found_file {
	int fd;		  /* O_PATH, or -errno */
	int64_t ctime_ns; /* 0 if it was not found */
	uint64_t device;  /* as stat() gives it */
	bool is_in_our_tree;
};

struct search {
	uint64_t inode;
	int64_t mapped_epoch_ns;
	pid_t pid;
	uint64_t start, end;
	char path[PATH_MAX];
};

static void close_late_find(const struct buffer *answer)
{
	if (answer->size && *(const int *)answer->data >= 0)
		close(*(const int *)answer->data);
}

void mapped_files_init(struct mapped_files *files, const struct record_output *output,
		       struct errands *errands)
{
	struct stat root;

	*files = (struct mapped_files){ .output = output,
					.errands = errands,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.by_id = MAP_INIT(MEM_MAPPINGS),
					.by_inode = MAP_INIT(MEM_MAPPINGS),
					.last_id = JFRPROF_FILE_VDSO };
	TAILQ_INIT(&files->unused);
	errands_init(&files->searches, SEARCH_PATIENCE_NS);
	files->searches.discard = close_late_find;
	if (!stat("/", &root))
		files->root_device = root.st_dev;
}

static void let_go(struct mapped_files *files, struct mapped_file *file)
{
	if (file->held_fd < 0)
		return;
	close(file->held_fd);
	file->held_fd = -1;
	files->nr_held--;
}

bool mapped_files_free(struct mapped_files *files)
{
	map_for_each(slot, &files->by_id)
	{
		let_go(files, slot->pointer);
		mem_free(MEM_MAPPINGS, slot->pointer);
	}
	map_free(&files->by_id);
	map_free(&files->by_inode);
	return errands_free(&files->searches);
}

/*
 * Keeps @fd if it is the file of @inode. The device cannot be compared, since stat() gives another
 * one on btrfs and on an overlay, which may also use the number's upper bits.
 */
static struct found_file check_inode(int fd, uint64_t inode)
{
	struct statx found;

	if (fd < 0)
		return (struct found_file){ .fd = errno == EACCES ? -EACCES : -ESTALE };
	if (!statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_CTIME,
		   &found) &&
	    S_ISREG(found.stx_mode) && (uint32_t)found.stx_ino == (uint32_t)inode)
		return (struct found_file){
			.fd = fd,
			.ctime_ns = found.stx_ctime.tv_sec * NSEC_PER_SEC + found.stx_ctime.tv_nsec,
			.device = makedev(found.stx_dev_major, found.stx_dev_minor),
		};
	close(fd);
	return (struct found_file){ .fd = -ESTALE };
}

/* The kernel's path has no symlink in it, so one that is there now leads elsewhere. */
static struct found_file find_below(const char *root, const char *path, uint64_t inode,
				    uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | resolve };
	int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), fd;
	struct found_file found;

	if (root_fd < 0)
		return (struct found_file){ .fd = -ESTALE };
	fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	/* A container's filter may not know the call. */
	if (fd < 0 && !resolve && (errno == ENOSYS || errno == EPERM))
		fd = openat(root_fd, path + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	found = check_inode(fd, inode);
	close(root_fd);
	return found;
}

static struct found_file find_by_path(pid_t pid, const char *path, uint64_t inode, uint64_t resolve)
{
	struct found_file ours = find_below("/", path, inode, resolve), theirs;
	char root[sizeof("/proc/-2147483648/root")];

	/* Their tree decides, since two file systems can have one path with one inode number. */
	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	theirs = find_below(root, path, inode, resolve);
	ours.is_in_our_tree = true;
	if (theirs.fd < 0)
		return ours;
	theirs.is_in_our_tree = ours.fd >= 0 && ours.device == theirs.device;
	if (ours.fd >= 0)
		close(ours.fd);
	return theirs;
}

/* It would keep a mount busy that someone may want to unmount the moment its program ends. */
static bool may_hold(const struct mapped_files *files, struct found_file found)
{
	return found.fd >= 0 && files->nr_held < MAX_HELD &&
	       (!found.is_in_our_tree || found.device == files->root_device);
}

static uint64_t inode_key(uint64_t device, uint64_t inode)
{
	return hash_combine(hash_u64(device), inode);
}

static int64_t epoch_of_mapping(const struct mapped_files *files,
				const struct seen_mapping *mapping)
{
	uint64_t age_ns = mapping->is_new ? files->output->now_ns - files->output->time_ns : 0;

	return clock_ns(CLOCK_REALTIME) - age_ns;
}

static void find_ctime(const struct buffer *request, struct buffer *answer)
{
	const struct search *search = (const void *)request->data;
	struct found_file found = find_by_path(search->pid, search->path, search->inode, 0);

	if (found.fd >= 0)
		close(found.fd);
	buffer_append(answer, &found.ctime_ns, sizeof(found.ctime_ns));
}

/*
 * From the kernel's caches if possible, since the draining thread must not wait for a file system.
 * Otherwise, as always before Linux 5.12, there is no descriptor, but only the time.
 */
static struct found_file find_new_mapping(struct mapped_files *files,
					  const struct seen_mapping *mapping)
{
	struct found_file found =
		find_by_path(mapping->pid, mapping->path, mapping->inode, RESOLVE_CACHED);
	struct buffer *request =
		found.fd >= 0 ? NULL :
				errand_begin(files->errands, OBSTACLE_DEVICE(mapping->device));
	const struct buffer *answer;
	struct search search;

	if (!request)
		return found;
	search = (struct search){ .inode = mapping->inode, .pid = mapping->pid };
	snprintf(search.path, sizeof(search.path), "%s", mapping->path);
	buffer_append(request, &search, sizeof(search));
	answer = errand_finish(files->errands, find_ctime);
	if (answer)
		found.ctime_ns = *(const int64_t *)answer->data;
	return found;
}

static struct mapped_file *add_file(struct mapped_files *files, const struct seen_mapping *mapping)
{
	size_t path_size = strlen(mapping->path) + 1;
	struct mapped_file *file = files->last_id == MAX_FILE_ID ?
					   NULL :
					   mem_alloc(MEM_MAPPINGS, sizeof(*file) + path_size);

	if (!file)
		return NULL;
	*file = (struct mapped_file){ .id = ++files->last_id,
				      .device = mapping->device,
				      .inode = mapping->inode,
				      .mapped_epoch_ns = epoch_of_mapping(files, mapping),
				      .held_fd = -1 };
	memcpy(file->path, mapping->path, path_size);
	if (map_put(&files->by_id, file->id, file)) {
		mem_free(MEM_MAPPINGS, file);
		return NULL;
	}
	map_put(&files->by_inode, inode_key(file->device, file->inode), file);
	return file;
}

/* An inode is used again, and a program is overwritten in place, once nothing runs it. */
static bool is_same(const struct mapped_file *file, const struct seen_mapping *mapping,
		    struct found_file now)
{
	if (!file || file->device != mapping->device || file->inode != mapping->inode)
		return false;
	if (now.ctime_ns)
		return file->ctime_ns ? file->ctime_ns == now.ctime_ns :
					now.ctime_ns <= file->mapped_epoch_ns;
	return file->references;
}

struct mapped_file *mapped_file_get(struct mapped_files *files, const struct seen_mapping *mapping)
{
	struct mapped_file *file =
		map_get(&files->by_inode, inode_key(mapping->device, mapping->inode));
	struct found_file now = { .fd = -ESTALE };

	if (mapping->is_new && !(file && file->references))
		now = find_new_mapping(files, mapping);
	/* It has been changed since, so it may be another file by now. A claim will find out. */
	if (now.ctime_ns > epoch_of_mapping(files, mapping)) {
		if (now.fd >= 0)
			close(now.fd);
		now = (struct found_file){ .fd = -ESTALE };
	}
	pthread_mutex_lock(&files->lock);
	if (!is_same(file, mapping, now)) {
		file = add_file(files, mapping);
	} else if (!file->references) {
		TAILQ_REMOVE(&files->unused, file, unused_link);
		files->nr_unused--;
	}
	if (file && now.ctime_ns)
		file->ctime_ns = now.ctime_ns;
	if (file && file->held_fd < 0 && may_hold(files, now)) {
		file->held_fd = now.fd;
		file->held_until_ns = files->output->time_ns + HOLD_NS;
		files->nr_held++;
	} else if (now.fd >= 0) {
		close(now.fd);
	}
	pthread_mutex_unlock(&files->lock);
	if (file)
		file->references++;
	return file;
}

void mapped_file_put(struct mapped_files *files, struct mapped_file *file)
{
	if (--file->references)
		return;
	pthread_mutex_lock(&files->lock);
	if (!file->is_announced)
		let_go(files, file);
	pthread_mutex_unlock(&files->lock);
	file->unused_since_ns = files->output->time_ns;
	TAILQ_INSERT_TAIL(&files->unused, file, unused_link);
	files->nr_unused++;
}

void mapped_file_announce(struct mapped_files *files, struct mapped_file *file, pid_t pid,
			  uint64_t start, uint64_t end)
{
	struct jfrprof_file_record record = { .file_id = file->id,
					      .device = file->device,
					      .inode = file->inode };

	pthread_mutex_lock(&files->lock);
	file->user_pid = pid;
	file->user_start = start;
	file->user_end = end;
	pthread_mutex_unlock(&files->lock);
	if (!file->is_announced)
		output_plain(files->output, FILE, &record);
	file->is_announced = true;
}

static void forget(struct mapped_files *files, struct mapped_file *file)
{
	struct jfrprof_file_end_record record = { .file_id = file->id };
	uint64_t key = inode_key(file->device, file->inode);

	if (file->is_announced)
		output_plain(files->output, FILE_END, &record);
	TAILQ_REMOVE(&files->unused, file, unused_link);
	files->nr_unused--;
	if (map_get(&files->by_inode, key) == file)
		map_remove(&files->by_inode, key);
	pthread_mutex_lock(&files->lock);
	map_remove(&files->by_id, file->id);
	let_go(files, file);
	pthread_mutex_unlock(&files->lock);
	mem_free(MEM_MAPPINGS, file);
}

void mapped_files_trim(struct mapped_files *files)
{
	uint64_t now_ns = files->output->time_ns;

	while (files->nr_unused > MAX_UNUSED &&
	       TAILQ_FIRST(&files->unused)->unused_since_ns + LEAST_UNUSED_NS < now_ns)
		forget(files, TAILQ_FIRST(&files->unused));
	pthread_mutex_lock(&files->lock);
	for (struct map_slot *slot = NULL;
	     files->nr_held && (slot = map_next(&files->by_id, slot));) {
		struct mapped_file *file = slot->pointer;

		if (file->held_until_ns < now_ns)
			let_go(files, file);
	}
	pthread_mutex_unlock(&files->lock);
}

/* The inode number may since have passed to another file of the same name. */
static int check_unchanged(struct found_file found, const struct search *search)
{
	if (found.fd < 0 || found.ctime_ns <= search->mapped_epoch_ns)
		return found.fd;
	close(found.fd);
	return -ESTALE;
}

/* The first two ways also reach a file that has been deleted. */
static int find_again(const struct search *search)
{
	struct found_file found;
	char link[96];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->pid,
		 search->start, search->end);
	found = check_inode(open(link, O_PATH | O_CLOEXEC), search->inode);
	snprintf(link, sizeof(link), "/proc/%d/exe", search->pid);
	if (found.fd < 0)
		found = check_inode(open(link, O_PATH | O_CLOEXEC), search->inode);
	if (found.fd >= 0)
		return found.fd;
	return check_unchanged(find_by_path(search->pid, search->path, search->inode, 0), search);
}

static void run_search(const struct buffer *request, struct buffer *answer)
{
	int fd = find_again((const void *)request->data);

	if (buffer_append(answer, &fd, sizeof(fd)) && fd >= 0)
		close(fd);
}

static int search_for(struct mapped_files *files, const struct search *search, uint64_t device)
{
	struct buffer *request = errand_begin(&files->searches, OBSTACLE_DEVICE(device));
	const struct buffer *answer;

	if (!request)
		return -ETIMEDOUT;
	buffer_append(request, search, sizeof(*search));
	answer = errand_finish(&files->searches, run_search);
	return answer ? *(const int *)answer->data : -ETIMEDOUT;
}

int mapped_files_claim(struct mapped_files *files, uint32_t id, char path[PATH_MAX])
{
	struct mapped_file *file;
	struct search search;
	uint64_t device;
	int fd;

	pthread_mutex_lock(&files->lock);
	file = map_get(&files->by_id, id);
	if (!file) {
		pthread_mutex_unlock(&files->lock);
		return -ENOENT;
	}
	search = (struct search){ .inode = file->inode,
				  .mapped_epoch_ns = file->mapped_epoch_ns,
				  .pid = file->user_pid,
				  .start = file->user_start,
				  .end = file->user_end };
	snprintf(search.path, sizeof(search.path), "%s", file->path);
	device = file->device;
	fd = file->held_fd;
	files->nr_held -= fd >= 0;
	file->held_fd = -1;
	pthread_mutex_unlock(&files->lock);
	strcpy(path, search.path);
	if (fd >= 0)
		return fd;
	/* By a cached path first: the links in /proc wait for the process's mmap lock. */
	fd = check_unchanged(find_by_path(search.pid, path, search.inode, RESOLVE_CACHED), &search);
	return fd >= 0 ? fd : search_for(files, &search, device);
}
