// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: stuck_exec FILE END
 * Stays in the middle of an exec, where it holds the lock that /proc/PID/stat needs, until there is
 * a file END. It mounts a FUSE file on FILE, whose server does not answer the close that exec makes.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/uio.h>
#include <unistd.h>

static void answer(int device, void *reply, size_t size)
{
	static union {
		struct fuse_in_header header;
		char bytes[2 * FUSE_MIN_READ_BUFFER];
	} request;
	struct fuse_out_header header = { .len = sizeof(header) + size };

	if (read(device, &request, sizeof(request)) < 0)
		err(1, "cannot read a request");
	header.unique = request.header.unique;
	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { reply, size } }, 2) < 0)
		err(1, "cannot answer request %u", request.header.opcode);
}

static void serve(int device, const char *end)
{
	answer(device,
	       &(struct fuse_init_out){ .major = FUSE_KERNEL_VERSION,
					.minor = FUSE_KERNEL_MINOR_VERSION },
	       sizeof(struct fuse_init_out));
	answer(device, &(struct fuse_open_out){ 0 }, sizeof(struct fuse_open_out));
	while (access(end, F_OK))
		usleep(100000);
	_exit(0);
}

int main(int argc, char **argv)
{
	int device = open("/dev/fuse", O_RDWR);
	char options[64];

	if (argc != 3)
		errx(2, "usage: stuck_exec FILE END");
	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", device);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("stuck", argv[1], "fuse", 0, options))
		err(1, "cannot mount %s", argv[1]);
	if (!fork())
		serve(device, argv[2]);
	close(device);
	if (open(argv[1], O_RDWR | O_CLOEXEC) < 0)
		err(1, "cannot open %s", argv[1]);
	execl("/bin/true", "true", NULL);
	err(1, "cannot run true");
}
