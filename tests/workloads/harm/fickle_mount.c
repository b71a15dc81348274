// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: fickle_mount DIRECTORY FILE OWNER private|shared GATE
 * Mounts a FUSE file system of the uid OWNER's, with a copy of FILE under every name. While the
 * file GATE exists, requests are taken and not answered, so that no signal ends the wait for one.
 */
/* Build with: -isystem /usr/include/fuse3 -lfuse3 */
#define FUSE_USE_VERSION 31
#include <err.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static const char *gate;
static int contents;

static void wait_at_gate(void)
{
	while (!access(gate, F_OK))
		usleep(50000);
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	wait_at_gate();
	fstat(contents, status);
	status->st_mode = (strcmp(path, "/") ? S_IFREG : S_IFDIR) | 0755;
	return 0;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
	(void)path;
	wait_at_gate();
	file->keep_cache = true;
	return 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	(void)path, (void)file;
	wait_at_gate();
	return (int)pread(contents, buffer, size, offset);
}

static int sync_file(const char *path, int data_only, struct fuse_file_info *file)
{
	(void)path, (void)data_only, (void)file;
	wait_at_gate();
	return 0;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = get_attributes, .open = open_file, .read = read_file, .fsync = sync_file
	};
	int device = open("/dev/fuse", O_RDWR);
	char options[128], mounted[32];

	if (argc != 6)
		errx(2, "usage: fickle_mount DIRECTORY FILE OWNER private|shared GATE");
	contents = open(argv[2], O_RDONLY);
	gate = argv[5];
	/* libfuse would make the mount root's, so it is handed one that is already there. */
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=%s,group_id=%s%s", device,
		 argv[3], argv[3], strcmp(argv[4], "shared") ? "" : ",allow_other");
	if (contents < 0 || mount("fickle", argv[1], "fuse", 0, options))
		err(1, "cannot mount %s", argv[1]);
	snprintf(mounted, sizeof(mounted), "/dev/fd/%d", device);
	return fuse_main(2, ((char *[]){ argv[0], mounted, NULL }), &operations, NULL);
}
