// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/code_lines.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#define BYTES_BEFORE_IP 256
#define BYTES_AFTER_IP 768
#define LONGEST_CALL 7
#define BYTES_AFTER_GENERATED_CALL 768
#define NR_RECENT 256

struct line_request {
	pid_t tid;
	size_t count;
	struct iovec lines[MAX_CODE_LINES];
	uint64_t recent[NR_RECENT]; /* a recursion repeats its addresses */
};

static void ask_around(struct line_request *request, uint64_t address, unsigned int before,
		       unsigned int after)
{
	for (uint64_t at = (address - before) & -JFRPROF_CODE_LINE_SIZE;
	     at < address + after && request->count < MAX_CODE_LINES;
	     at += JFRPROF_CODE_LINE_SIZE) {
		uint64_t *recent = &request->recent[at / JFRPROF_CODE_LINE_SIZE % NR_RECENT];

		if (*recent != at)
			request->lines[request->count++] =
				(struct iovec){ (void *)(uintptr_t)at, JFRPROF_CODE_LINE_SIZE };
		*recent = at;
	}
}

static void read_lines(const struct buffer *asked, struct buffer *answer)
{
	const struct line_request *request = (const void *)asked->data;
	uint8_t bytes[MAX_CODE_LINES][JFRPROF_CODE_LINE_SIZE];
	struct iovec into = { bytes, sizeof(bytes) };

	/* A call stops at the first line that cannot be read, which the next one steps over. */
	for (size_t next = 0; next < request->count; next++) {
		ssize_t got = process_vm_readv(request->tid, &into, 1, request->lines + next,
					       request->count - next, 0);

		if (got < 0 && errno != EFAULT)
			return;
		for (ssize_t i = 0; i < got / JFRPROF_CODE_LINE_SIZE; i++, next++) {
			struct jfrprof_code_line line = {
				.address = (uintptr_t)request->lines[next].iov_base
			};

			memcpy(line.bytes, bytes[i], sizeof(line.bytes));
			buffer_append(answer, &line, sizeof(line));
		}
	}
}

size_t code_lines_append(struct errands *errands, pid_t pid, pid_t tid,
			 const struct regions *regions, struct jfrprof_pending *pending)
{
	struct jfrprof_code_copy *code = (void *)(pending->bytes + pending->nr_bytes);
	struct buffer *asked = errand_begin(errands, OBSTACLE_MMAP_LOCK(pid)), *answer;
	struct line_request *request =
		asked ? (void *)buffer_reserve(asked, sizeof(*request)) : NULL;
	const uint64_t *words = (const void *)pending->bytes;

	if (!request)
		return 0;
	request->tid = tid;
	request->count = 0;
	memset(request->recent, 0, sizeof(request->recent));
	ask_around(request, pending->registers.ip, BYTES_BEFORE_IP, BYTES_AFTER_IP);
	for (size_t i = 0; i < pending->nr_bytes / sizeof(*words); i++) {
		const struct region *region = words[i] ? regions_find(regions, words[i] - 1) : NULL;

		if (region)
			ask_around(request, words[i], LONGEST_CALL,
				   region->file ? 0 : BYTES_AFTER_GENERATED_CALL);
	}
	answer = errand_finish(errands, read_lines);
	if (!answer || !answer->size)
		return 0;
	*code = (struct jfrprof_code_copy){ .nr_lines = answer->size / sizeof(code->lines[0]) };
	memcpy(code->lines, answer->data, answer->size);
	pending->flags |= JFRPROF_PENDING_HAS_CODE;
	return sizeof(*code) + answer->size;
}
