/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands between a program and the calls that change files, which the linker's --wrap sends here.
 *
 * $KILL_AT=N: the process is killed in place of the Nth change. A write is one change for each page.
 * $FAULTS=DIR: while DIR/CALL exists, that call fails with the errno that the file holds. For
 *	fsync, 0 means to hang. Each fsync that works adds the name of its file to DIR/synced.
 * $DISK=DIR:BYTES: the files in DIR share a disk of that size.
 */
#ifndef JFRPROF_TESTS_WRITE_FAULTS_H
#define JFRPROF_TESTS_WRITE_FAULTS_H

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FAULT_PAGE 4096

#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

static FILE *open_in_faults(const char *name, const char *mode)
{
	const char *directory = getenv("FAULTS");
	char path[PATH_MAX];

	if (!directory)
		return NULL;
	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return fopen(path, mode);
}

/* Sets errno if so. */
static bool has_fault(const char *call)
{
	FILE *file = open_in_faults(call, "re");
	int number;

	if (!file)
		return false;
	if (fscanf(file, "%d", &number) != 1)
		abort();
	fclose(file);
	errno = number;
	return true;
}

static bool change_fails(const char *call)
{
	static int changes;

	if (++changes == atoi(getenv("KILL_AT") ?: "0"))
		raise(SIGKILL);
	return has_fault(call);
}

/* LONG_MAX without $DISK. */
static long free_pages(void)
{
	char path[PATH_MAX];
	const struct dirent *entry;
	struct stat status;
	DIR *directory;
	long bytes;

	if (sscanf(getenv("DISK") ?: "", "%4095[^:]:%ld", path, &bytes) != 2)
		return LONG_MAX;
	directory = opendir(path);
	/* cppcheck-suppress readdirCalled ; the stream is this call's own */
	while ((entry = readdir(directory)))
		if (!fstatat(dirfd(directory), entry->d_name, &status, 0) &&
		    S_ISREG(status.st_mode))
			bytes -= roundup(status.st_size, FAULT_PAGE);
	closedir(directory);
	return MAX(bytes, 0) / FAULT_PAGE;
}

WRAP(ssize_t, pwrite, int fd, const void *data, size_t size, off_t offset)
{
	if (change_fails("pwrite"))
		return -1;
	if (offset >= roundup(lseek(fd, 0, SEEK_END), FAULT_PAGE) && !free_pages()) {
		errno = ENOSPC;
		return -1;
	}
	return __real_pwrite(fd, data, MIN(size, FAULT_PAGE - (size_t)offset % FAULT_PAGE), offset);
}

WRAP(int, ftruncate, int fd, off_t size)
{
	return change_fails("ftruncate") ? -1 : __real_ftruncate(fd, size);
}

WRAP(int, renameat, int from_directory, const char *from, int to_directory, const char *to)
{
	return change_fails("renameat") ? -1 :
					  __real_renameat(from_directory, from, to_directory, to);
}

WRAP(int, unlinkat, int directory, const char *name, int flags)
{
	return change_fails("unlinkat") ? -1 : __real_unlinkat(directory, name, flags);
}

WRAP(int, openat, int directory, const char *name, int flags, mode_t mode)
{
	return flags & O_CREAT && change_fails("openat") ?
		       -1 :
		       __real_openat(directory, name, flags, mode);
}

WRAP(int, fsync, int fd)
{
	char link[32], path[PATH_MAX];
	FILE *log;

	while (has_fault("fsync")) {
		if (errno)
			return -1;
		usleep(10000);
	}
	log = open_in_faults("synced", "ae");
	if (!log)
		return 0;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	fprintf(log, "%s\n", realpath(link, path) ? basename(path) : "removed");
	return fclose(log);
}

WRAP(int, fstatvfs, int fd, struct statvfs *disk)
{
	if (!getenv("DISK"))
		return __real_fstatvfs(fd, disk);
	*disk = (struct statvfs){ .f_frsize = FAULT_PAGE, .f_bavail = free_pages() };
	return 0;
}

#endif
