// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: stuck_exec FILE END
 * Stays in the middle of an exec, where it holds the lock that /proc/PID/stat needs, until there is
 * a file END. It mounts a FUSE file on FILE, whose server never answers a read. Two processes
 * that share its memory then block the mmap lock, which exec waits for.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096
#define STACK_BYTES 65536

static char *unanswered;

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
	answer(device,
	       &(struct fuse_attr_out){ .attr_valid = 3600,
					.attr = { .ino = FUSE_ROOT_ID,
						  .size = PAGE,
						  .mode = S_IFREG | 0600,
						  .nlink = 1 } },
	       sizeof(struct fuse_attr_out));
	while (access(end, F_OK))
		usleep(100000);
	_exit(0);
}

/* Unlike a fault, this keeps the mmap lock while it waits. */
static int read_with_lock(void *unused)
{
	char byte;

	(void)unused;
	return pread(open("/proc/self/mem", O_RDONLY), &byte, 1, (off_t)unanswered) != 1;
}

/* A waiting writer holds up every later reader. */
static int wait_for_lock(void *unused)
{
	(void)unused;
	return munmap(unanswered, PAGE);
}

static void start_in_same_memory(int (*run)(void *unused), char *stack)
{
	if (clone(run, stack + STACK_BYTES, CLONE_VM | SIGCHLD, NULL) < 0)
		err(1, "cannot start a process");
	usleep(300000);
}

int main(int argc, char **argv)
{
	static _Alignas(16) char stacks[2][STACK_BYTES];
	int device = open("/dev/fuse", O_RDWR), file;
	struct stat status;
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
	file = open(argv[1], O_RDONLY);
	if (file < 0 || fstat(file, &status))
		err(1, "cannot open %s", argv[1]);
	unanswered = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
	if (unanswered == MAP_FAILED)
		err(1, "cannot map %s", argv[1]);
	start_in_same_memory(read_with_lock, stacks[0]);
	start_in_same_memory(wait_for_lock, stacks[1]);
	execl("/bin/true", "true", NULL);
	err(1, "cannot run true");
}
