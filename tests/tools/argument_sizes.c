// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes each ioctl a byte short of its released size and then at that size, and prints errno. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "uapi/jfrprof_emit.h"
#include "uapi/jfrprof_unwind.h"

static int device;
/* Arguments end here, so that the module fails with EFAULT if it touches more than it was given. */
static char *guard_page;

static int error_of(unsigned long request, const void *argument, __u32 size)
{
	char *copy = memcpy(guard_page - size, argument, size);

	memcpy(copy, &size, sizeof(size));
	return ioctl(device, request, copy) ? errno : 0;
}

static void call(const char *name, unsigned long request, __u32 size, const void *argument)
{
	printf("%s_short %d\n", name, error_of(request, argument, size - 1));
	printf("%s_released %d\n", name, error_of(request, argument, size));
}

#define CALL(NAME, TYPE, type, ...)                               \
	call(#NAME, JFRPROF_IOC_##NAME, JFRPROF_##TYPE##_SIZE_V1, \
	     &(struct jfrprof_##type){ __VA_ARGS__ })

int main(void)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED || mprotect(pages, page, PROT_READ | PROT_WRITE))
		err(EXIT_FAILURE, "cannot map the arguments' page");
	guard_page = pages + page;
	device = open(JFRPROF_DEVICE, O_RDWR);
	if (device < 0)
		err(EXIT_FAILURE, JFRPROF_DEVICE);

	CALL(CREATE, CREATE, create, .name = "sizes");
	CALL(CONFIGURE, CONFIG, config, .flags = JFRPROF_CONFIG_SCOPES);
	CALL(ATTACH, ATTACH, attach, .kind = JFRPROF_TARGET_PROCESS, .id = getpid());
	CALL(STATUS, STATUS, status, .flags = 0);
	CALL(CLAIM_FILE, CLAIM_FILE, claim_file, .file_id = JFRPROF_FILE_ANONYMOUS);
	CALL(RELEASE_FILES, RELEASE_FILES, release_files, .before_ns = 1);
	CALL(LOAD_TABLE, LOAD_TABLE, load_table, .file_id = JFRPROF_FILE_VDSO,
	     .version = JFRPROF_UNWIND_VERSION);
	CALL(LOAD_RUNTIME, LOAD_RUNTIME, load_runtime, .file_id = JFRPROF_FILE_VDSO);
	CALL(KERNEL_SYMBOL, KERNEL_SYMBOL, kernel_symbol, .address = 0);
	CALL(QUERY, QUERY, query, .flags = JFRPROF_LIBRARY_API);
	CALL(EMIT_ALLOC, EMIT_ALLOC, emit_alloc, .block_id = 1, .interval_bytes = 1);
	CALL(EMIT_FREE, EMIT_FREE, emit_free, .block_id = 1);
	CALL(EMIT_SCOPE, EMIT_SCOPE, emit_scope, .name = "scope");
	CALL(REPORT_BLOCKED, COMMAND, command, .flags = 0);
	CALL(REPORT_THREADS, COMMAND, command, .flags = 0);
	CALL(LIST_WAITERS, LIST_WAITERS, list_waiters, .capacity = 0);
	CALL(MEASURE, MEASURE, measure, .capacity = 0);
	CALL(CHECK_PAGES, CHECK_PAGES, check_pages, .space_id = 1);
	CALL(STOP, COMMAND, command, .flags = 0);
	CALL(FLUSH, COMMAND, command, .flags = 0);
	return EXIT_SUCCESS;
}
