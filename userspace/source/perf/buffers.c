// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/perf/proc.h"

/* A sample takes the room of a full stack copy, however little of it is used. */
#define MOST_SAMPLE_BYTES ((size_t)4 << 20)
#define AMPLE_SAMPLE_BYTES ((size_t)1 << 20)
#define LEAST_SAMPLE_BYTES ((size_t)64 << 10)
#define ALL_CPUS_BYTES ((size_t)32 << 20)
#define LARGEST_RECORD 65536
/* A change wakes the reader at once, while its process can still be asked; a burst, this often. */
#define CHANGES_PAUSE_NS (2 * NSEC_PER_MSEC)

struct perf_event_attr perf_common_attributes(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_ORIGIN_FIELDS,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int perf_open(struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
	int fd = syscall(SYS_perf_event_open, attributes, pid, cpu, -1,
			 flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int watch(int poll_fd, int operation, int fd, uint32_t events)
{
	return epoll_ctl(poll_fd, operation, fd, &(struct epoll_event){ .events = events }) ?
		       -errno :
		       0;
}

static int map_buffer(struct perf_buffers *buffers, struct perf_buffer *buffer)
{
	static const unsigned int divisors[NR_BUFFER_KINDS] = { [BUFFER_CHANGES] = 8,
								[BUFFER_SAMPLES] = 1,
								[BUFFER_SWITCHES] = 2,
								[BUFFER_FAULTS] = 1 };
	struct perf_event_attr attributes = perf_common_attributes();
	bool is_urgent = buffer->kind == BUFFER_CHANGES;
	void *page;

	if (!(buffers->kinds & 1U << buffer->kind))
		return 0;
	buffer->bytes = buffers->sample_bytes / divisors[buffer->kind];
	attributes.watermark = 1;
	attributes.wakeup_watermark = is_urgent ? 1 : buffer->bytes / 4;
	buffer->fd = perf_open(&attributes, 0, buffer->cpu, 0);
	if (buffer->fd < 0)
		return buffer->fd;
	page = mmap(NULL, getpagesize() + buffer->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
		    buffer->fd, 0);
	if (page == MAP_FAILED)
		return errno == EPERM ? -ENOMEM : -errno;
	buffer->page = page;
	buffers->total_bytes += getpagesize() + buffer->bytes;
	return watch(is_urgent ? buffers->changes_poll_fd : buffers->poll_fd, EPOLL_CTL_ADD,
		     buffer->fd, EPOLLIN);
}

static void unmap_all(struct perf_buffers *buffers)
{
	for (size_t i = 0; i < buffers->nr_cpus * NR_BUFFER_KINDS; i++) {
		struct perf_buffer *buffer = &buffers->all[i];

		if (buffer->page)
			munmap(buffer->page, getpagesize() + buffer->bytes);
		if (buffer->fd >= 0)
			close(buffer->fd);
		buffer->page = NULL;
		buffer->fd = -1;
	}
	buffers->total_bytes = 0;
}

static int map_all(struct perf_buffers *buffers)
{
	int err = 0;

	unmap_all(buffers);
	for (size_t i = 0; !err && i < buffers->nr_cpus * NR_BUFFER_KINDS; i++)
		err = map_buffer(buffers, &buffers->all[i]);
	return err;
}

int perf_buffers_add(struct perf_buffers *buffers, enum buffer_kind kind)
{
	int err;

	buffers->kinds |= 1U << kind;
	while ((err = map_all(buffers)) == -ENOMEM && buffers->sample_bytes > LEAST_SAMPLE_BYTES)
		buffers->sample_bytes /= 2;
	return err;
}

/* Offline CPUs count too: a task's events work there once they are back. */
static size_t count_cpus(void)
{
	struct buffer list = BUFFER_INIT(MEM_RECORDER);
	size_t count = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);

	if (proc_read_now("/sys/devices/system/cpu/present", &list)) {
		const char *last = (char *)list.data + list.size;

		while (last > (char *)list.data && !strchr(",-", last[-1]))
			last--;
		count = strtoul(last, NULL, 10) + 1;
	}
	buffer_free(&list);
	return count;
}

int perf_buffers_open(struct perf_buffers *buffers)
{
	size_t nr_cpus = count_cpus(), count = nr_cpus * NR_BUFFER_KINDS;

	*buffers = (struct perf_buffers){
		.all = mem_calloc(MEM_RECORDER, count, sizeof(struct perf_buffer)),
		.merge_heap = mem_calloc(MEM_RECORDER, count, sizeof(struct perf_buffer *)),
		.whole = mem_alloc(MEM_RECORDER, LARGEST_RECORD),
		.kinds = 1U << BUFFER_CHANGES,
		.sample_bytes = MOST_SAMPLE_BYTES,
		.poll_fd = epoll_create1(EPOLL_CLOEXEC),
		.changes_poll_fd = epoll_create1(EPOLL_CLOEXEC),
		.pause_timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		.reminder_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
	};
	if (!buffers->all || !buffers->merge_heap || !buffers->whole)
		return -ENOMEM;
	if (watch(buffers->poll_fd, EPOLL_CTL_ADD, buffers->changes_poll_fd, EPOLLIN) ||
	    watch(buffers->poll_fd, EPOLL_CTL_ADD, buffers->pause_timer_fd, EPOLLIN) ||
	    watch(buffers->poll_fd, EPOLL_CTL_ADD, buffers->reminder_fd, EPOLLIN))
		return -EMFILE;
	buffers->nr_cpus = nr_cpus;
	for (size_t i = 0; i < count; i++)
		buffers->all[i] = (struct perf_buffer){ .fd = -1,
							.cpu = i / NR_BUFFER_KINDS,
							.kind = i % NR_BUFFER_KINDS };
	while (buffers->sample_bytes > AMPLE_SAMPLE_BYTES &&
	       buffers->sample_bytes * nr_cpus > ALL_CPUS_BYTES)
		buffers->sample_bytes /= 2;
	return perf_buffers_add(buffers, BUFFER_SAMPLES);
}

void perf_buffers_close(struct perf_buffers *buffers)
{
	const int fds[] = { buffers->poll_fd, buffers->changes_poll_fd, buffers->pause_timer_fd,
			    buffers->reminder_fd };

	unmap_all(buffers);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	mem_free(MEM_RECORDER, buffers->all);
	mem_free(MEM_RECORDER, buffers->merge_heap);
	mem_free(MEM_RECORDER, buffers->whole);
}

static const uint8_t *data_at(const struct perf_buffer *buffer, uint64_t position)
{
	return (const uint8_t *)buffer->page + buffer->page->data_offset +
	       (position & (buffer->bytes - 1));
}

static void copy_out(const struct perf_buffer *buffer, uint64_t position, void *to, size_t size)
{
	size_t first = MIN(size, buffer->bytes - (position & (buffer->bytes - 1)));

	memcpy(to, data_at(buffer, position), first);
	memcpy((uint8_t *)to + first, data_at(buffer, 0), size - first);
}

/* Returns whether a record no later than @horizon_ns comes next. */
static bool peek(struct perf_buffers *buffers, struct perf_buffer *buffer, uint64_t horizon_ns)
{
	const struct perf_event_header *next = &buffer->next;
	struct perf_sample_head head;

	/* Done reading before the room is reused. Pairs with the kernel's read of data_tail. */
	__atomic_store_n(&buffer->page->data_tail, buffer->tail, __ATOMIC_RELEASE);
	if (buffer->tail == buffer->head)
		return false;
	copy_out(buffer, buffer->tail, &buffer->next, sizeof(*next));
	if (next->size < sizeof(*next) + sizeof(struct perf_origin) || next->size % 8 ||
	    next->size > buffer->head - buffer->tail) {
		buffers->nr_broken++;
		buffer->tail = buffer->head;
		return false;
	}
	if (next->type == PERF_RECORD_SAMPLE) {
		copy_out(buffer, buffer->tail, &head, sizeof(head));
		buffer->next_origin =
			(struct perf_origin){ head.pid, head.tid, head.time_ns, head.event_id };
	} else {
		copy_out(buffer, buffer->tail + next->size - sizeof(struct perf_origin),
			 &buffer->next_origin, sizeof(struct perf_origin));
	}
	return buffer->next_origin.time_ns <= horizon_ns;
}

static void sift_down(struct perf_buffer **heap, size_t count, size_t parent)
{
	struct perf_buffer *buffer = heap[parent];

	for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
		if (child + 1 < count &&
		    heap[child + 1]->next_origin.time_ns < heap[child]->next_origin.time_ns)
			child++;
		if (buffer->next_origin.time_ns <= heap[child]->next_origin.time_ns)
			break;
		heap[parent] = heap[child];
	}
	heap[parent] = buffer;
}

static const void *next_record(struct perf_buffers *buffers, const struct perf_buffer *buffer)
{
	if ((buffer->tail & (buffer->bytes - 1)) + buffer->next.size <= buffer->bytes)
		return data_at(buffer, buffer->tail);
	copy_out(buffer, buffer->tail, buffers->whole, buffer->next.size);
	return buffers->whole;
}

static void pace_wake_ups(struct perf_buffers *buffers, uint64_t now_ns, bool had_changes)
{
	struct itimerspec pause = { .it_value.tv_nsec = had_changes ? CHANGES_PAUSE_NS : 0 };
	bool was_paused = buffers->paused_until_ns;

	if (was_paused ? now_ns < buffers->paused_until_ns : !had_changes)
		return;
	buffers->paused_until_ns = had_changes ? now_ns + CHANGES_PAUSE_NS : 0;
	timerfd_settime(buffers->pause_timer_fd, 0, &pause, NULL);
	if (was_paused != had_changes)
		watch(buffers->poll_fd, EPOLL_CTL_MOD, buffers->changes_poll_fd,
		      had_changes ? 0 : EPOLLIN);
}

void perf_buffers_remind(struct perf_buffers *buffers, uint64_t delay_ns)
{
	if (delay_ns || buffers->has_reminder)
		timerfd_settime(buffers->reminder_fd, 0,
				&(struct itimerspec){ .it_value.tv_nsec = delay_ns }, NULL);
	buffers->has_reminder = delay_ns;
}

bool perf_buffers_may_overflow(const struct perf_buffers *buffers, enum buffer_kind kind)
{
	for (size_t i = 0; i < buffers->nr_cpus; i++) {
		const struct perf_buffer *buffer = perf_buffer_of(buffers, i, kind);

		if (buffer->page &&
		    __atomic_load_n(&buffer->page->data_head, __ATOMIC_RELAXED) - buffer->tail >
			    buffer->bytes - buffer->bytes / 16)
			return true;
	}
	return false;
}

void perf_buffers_drain(struct perf_buffers *buffers, uint64_t horizon_ns, perf_record_reader *read,
			void *context)
{
	struct perf_buffer **heap = buffers->merge_heap;
	bool had_changes = false;
	size_t count = 0;

	for (size_t i = 0; i < buffers->nr_cpus * NR_BUFFER_KINDS; i++) {
		struct perf_buffer *buffer = &buffers->all[i];

		if (!buffer->page)
			continue;
		/* Records before head. Pairs with the kernel's barrier before it stores data_head. */
		buffer->head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
		had_changes |= buffer->kind == BUFFER_CHANGES && buffer->head != buffer->tail;
		if (peek(buffers, buffer, horizon_ns))
			heap[count++] = buffer;
	}
	for (size_t parent = count / 2; parent--;)
		sift_down(heap, count, parent);
	while (count) {
		struct perf_buffer *buffer = heap[0];

		read(context, buffer->kind, next_record(buffers, buffer), &buffer->next_origin);
		buffer->tail += buffer->next.size;
		if (!peek(buffers, buffer, horizon_ns))
			heap[0] = heap[--count];
		if (count > 1)
			sift_down(heap, count, 0);
	}
	pace_wake_ups(buffers, horizon_ns, had_changes);
}
