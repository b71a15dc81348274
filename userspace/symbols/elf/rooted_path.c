// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/rooted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Files of the kernel's own file systems look regular, but reading one can block or act. */
static bool is_the_kernels(int fd)
{
	struct statfs file_system = { 0 };

	/* The call fails only on other file systems, such as FUSE. */
	fstatfs(fd, &file_system);
	switch (file_system.f_type) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return true;
	default:
		return false;
	}
}

int plain_file_reopen(int handle)
{
	struct stat status;
	char link[48];
	int fd;

	if (fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || is_the_kernels(handle))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", handle);
	/* O_NONBLOCK: another process's lease would otherwise hold up the open. */
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	return fd;
}

int rooted_path_open(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_MAGICLINKS | (root_fd == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};
	int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	int fd;

	if (handle < 0)
		return -errno;
	fd = plain_file_reopen(handle);
	close(handle);
	return fd;
}
