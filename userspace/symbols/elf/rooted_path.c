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
static bool is_plain_file(int fd)
{
	struct statfs file_system;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || fstatfs(fd, &file_system))
		return false;
	switch (file_system.f_type) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return false;
	default:
		return true;
	}
}

int rooted_path_open(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_MAGICLINKS | (root_fd == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};
	int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	int fd = -EINVAL;
	char link[48];

	if (handle < 0)
		return -errno;
	if (is_plain_file(handle)) {
		snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", handle);
		/* O_NONBLOCK: another process's lease would otherwise hold up the open. */
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = -errno;
	}
	close(handle);
	return fd;
}
