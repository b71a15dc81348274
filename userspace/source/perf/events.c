// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/perf/proc.h"
#include "source/x86_64/perf_registers.h"

/* The kernel's limit. It takes off what the rest of the sample needs. */
#define MOST_COPY_BYTES 65528
#define LEAST_SAMPLES_IN_BUFFER 8
/* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV or SIGSYS, without a handler. */
#define CRASH_FILTER "sa_handler == 0 && ((sig >= 4 && sig <= 8) || sig == 11 || sig == 31)"

void perf_events_init(struct perf_events *events, struct perf_buffers *buffers)
{
	*events = (struct perf_events){ .buffers = buffers, .index_by_id = MAP_INIT(MEM_RECORDER) };
}

size_t perf_events_copy_bytes(const struct perf_events *events)
{
	return MIN(events->buffers->sample_bytes / LEAST_SAMPLES_IN_BUFFER, MOST_COPY_BYTES);
}

static bool is_of_task(struct event_scope scope)
{
	return !scope.is_cgroup && scope.id >= 0;
}

static void ask_for_stacks(const struct perf_events *events, struct perf_event_attr *attributes)
{
	attributes->sample_type |=
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes->exclude_callchain_user = 1;
	attributes->exclude_callchain_kernel = !events->takes_kernel_frames;
	attributes->sample_regs_user = PERF_REGISTER_MASK;
	attributes->sample_stack_user = perf_events_copy_bytes(events);
}

static bool ask_for_faults(const struct perf_events *events, bool with_stacks,
			   struct perf_event_attr *attributes)
{
	attributes->config = PERF_COUNT_SW_PAGE_FAULTS;
	attributes->sample_period = with_stacks ? events->faults_per_stack : 1;
	attributes->exclude_kernel = !events->samples_kernel;
	attributes->sample_type |= PERF_SAMPLE_ADDR;
	if (with_stacks) {
		ask_for_stacks(events, attributes);
		attributes->sample_stack_user = attributes->sample_stack_user / 2 & -sizeof(__u64);
	}
	return events->faults_per_stack;
}

/* They go among the changes, which wake the reader at once, so they must fit that buffer. */
static bool ask_for_crashes(const struct perf_events *events, struct perf_event_attr *attributes)
{
	attributes->type = PERF_TYPE_TRACEPOINT;
	attributes->config = events->signal_tracepoint;
	attributes->sample_period = 1;
	attributes->exclude_kernel = 0;
	attributes->sample_type |= PERF_SAMPLE_RAW;
	ask_for_stacks(events, attributes);
	attributes->exclude_callchain_kernel = 1;
	attributes->sample_stack_user =
		MIN(attributes->sample_stack_user,
		    perf_buffer_of(events->buffers, 0, BUFFER_CHANGES)->bytes / 4);
	return events->signal_tracepoint;
}

/* A switch happens in the kernel, so it takes the right to that to get its registers. */
static void ask_for_switches(const struct perf_events *events, struct perf_event_attr *attributes)
{
	attributes->context_switch = 1;
	if (!events->samples_kernel)
		return;
	attributes->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	attributes->sample_period = 1;
	attributes->exclude_kernel = 0;
	attributes->sample_type |= PERF_SAMPLE_REGS_USER;
	attributes->sample_regs_user = PERF_REGISTER_MASK;
}

static bool is_running(const struct perf_events *events, enum event_role role)
{
	return role != (events->is_fine ? ROLE_CLOCK : ROLE_FINE_CLOCK);
}

/* Returns false if the recording has no use for @role. */
static bool describe(const struct perf_events *events, struct event_scope scope,
		     enum event_role role, struct perf_event_attr *attributes)
{
	*attributes = perf_common_attributes();
	attributes->inherit = is_of_task(scope);
	attributes->enable_on_exec = scope.at_exec && is_running(events, role);
	if (role == ROLE_CHANGES) {
		attributes->task = attributes->comm = attributes->comm_exec = 1;
		attributes->mmap = attributes->mmap2 = 1;
		return true;
	}
	if (role == ROLE_FAULTS || role == ROLE_FAULT_STACKS)
		return ask_for_faults(events, role == ROLE_FAULT_STACKS, attributes);
	if (role == ROLE_CRASHES)
		return ask_for_crashes(events, attributes);
	if (role == ROLE_SWITCHES) {
		ask_for_switches(events, attributes);
		return events->reports_switches;
	}
	attributes->config = is_of_task(scope) ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_CPU_CLOCK;
	attributes->sample_period = events->period_ns[role];
	attributes->exclude_kernel = !events->samples_kernel;
	attributes->exclude_idle = 1;
	if (events->takes_stacks)
		ask_for_stacks(events, attributes);
	return attributes->sample_period;
}

static int open_one(struct perf_events *events, struct event_scope scope, enum event_role role,
		    size_t cpu_index)
{
	static const enum buffer_kind buffer_of_role[NR_EVENT_ROLES] = {
		[ROLE_CHANGES] = BUFFER_CHANGES,    [ROLE_CLOCK] = BUFFER_SAMPLES,
		[ROLE_FINE_CLOCK] = BUFFER_SAMPLES, [ROLE_SWITCHES] = BUFFER_SWITCHES,
		[ROLE_FAULTS] = BUFFER_FAULTS,	    [ROLE_FAULT_STACKS] = BUFFER_FAULTS,
		[ROLE_CRASHES] = BUFFER_CHANGES,
	};
	const struct perf_buffer *buffer =
		perf_buffer_of(events->buffers, cpu_index, buffer_of_role[role]);
	struct perf_event_attr attributes;
	struct map_slot *slot;
	uint64_t id;
	int fd;

	if (!describe(events, scope, role, &attributes))
		return 0;
	if (array_reserve(&events->all, events->all.count + 1, MEM_RECORDER))
		return -ENOMEM;
	fd = perf_open(&attributes, scope.id, buffer->cpu,
		       scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	if (fd < 0)
		return fd == -ENODEV && !is_of_task(scope) ? 0 : fd; /* the CPU is offline */
	events->all.items[events->all.count++] =
		(struct perf_event){ fd, role, events->nr_families };
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id))
		return -errno;
	if (role == ROLE_CRASHES && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, CRASH_FILTER))
		return -errno;
	slot = map_insert(&events->index_by_id, id);
	if (!slot)
		return -ENOMEM;
	slot->value = events->all.count - 1;
	return 0;
}

static bool is_closed(struct map_slot *slot, void *context)
{
	const struct perf_events *events = context;

	return slot->value >= events->all.count;
}

static void close_from(struct perf_events *events, size_t first)
{
	while (events->all.count > first)
		close(events->all.items[--events->all.count].fd);
	map_remove_if(&events->index_by_id, is_closed, events);
}

int perf_events_open(struct perf_events *events, struct event_scope scope)
{
	size_t first = events->all.count;
	int err = 0;

	events->nr_families++;
	for (enum event_role role = 0; role < NR_EVENT_ROLES; role++)
		for (size_t i = 0; !err && i < events->buffers->nr_cpus; i++)
			err = open_one(events, scope, role, i);
	if (err)
		close_from(events, first);
	for (size_t i = first; !scope.at_exec && i < events->all.count; i++)
		if (is_running(events, events->all.items[i].role))
			ioctl(events->all.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return err;
}

void perf_events_stop(struct perf_events *events)
{
	for (size_t i = events->all.count; i--;)
		ioctl(events->all.items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_close(struct perf_events *events)
{
	close_from(events, 0);
	array_free(&events->all, MEM_RECORDER);
	map_free(&events->index_by_id);
}

const struct perf_event *perf_event_by_id(const struct perf_events *events, uint64_t id)
{
	const struct map_slot *slot = map_find(&events->index_by_id, id);

	return slot ? &events->all.items[slot->value] : NULL;
}

static bool is_clock(enum event_role role)
{
	return role == ROLE_CLOCK || role == ROLE_FINE_CLOCK;
}

/* Unlike a new period, being enabled or disabled reaches the events that children inherited. */
void perf_events_set_fine(struct perf_events *events, bool is_fine)
{
	if (events->is_fine == is_fine || !events->period_ns[ROLE_FINE_CLOCK])
		return;
	events->is_fine = is_fine;
	for (size_t i = 0; i < events->all.count; i++) {
		const struct perf_event *event = &events->all.items[i];

		if (is_clock(event->role))
			ioctl(event->fd,
			      is_running(events, event->role) ? PERF_EVENT_IOC_ENABLE :
								PERF_EVENT_IOC_DISABLE,
			      0);
	}
}

uint64_t perf_events_clock_ns(const struct perf_events *events)
{
	uint64_t total_ns = 0, count;

	for (size_t i = 0; i < events->all.count; i++)
		if (is_clock(events->all.items[i].role) &&
		    read(events->all.items[i].fd, &count, sizeof(count)) == sizeof(count))
			total_ns += count;
	return total_ns;
}
