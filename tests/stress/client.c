// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#include "client.h"
#include "uapi/jfrprof_unwind.h"

#define PAGE 4096

static int call(struct client *client, unsigned long command, void *argument)
{
	return ioctl(client->fd, command, argument) ? -errno : 0;
}

int client_command(struct client *client, unsigned long command, uint32_t flags)
{
	return call(client, command,
		    &(struct jfrprof_command){ sizeof(struct jfrprof_command), flags });
}

int client_configure(struct client *client, uint64_t period_ns)
{
	struct jfrprof_config config = {
		.size = sizeof(config),
		.flags = JFRPROF_CONFIG_KERNEL_FRAMES | JFRPROF_CONFIG_FREES |
			 JFRPROF_CONFIG_LATE_FREES | JFRPROF_CONFIG_SCOPES | JFRPROF_CONFIG_EXITS |
			 JFRPROF_CONFIG_INCIDENTS,
		.cpu_period_ns = period_ns,
		.alloc_interval_bytes = 4096,
		.resident_interval_bytes = 256 << 10,
		.stall_threshold_ns = 5 * NSEC_PER_MSEC,
		.stalls_per_second = 200,
	};

	return call(client, JFRPROF_IOC_CONFIGURE, &config);
}

int client_open(struct client *client, uint64_t period_ns)
{
	int err;

	*client = (struct client){ .create = { sizeof(client->create), .name = "stress",
					       .stack_copy_bytes = 8192 } };
	client->fd = open(JFRPROF_DEVICE, O_RDWR | O_CLOEXEC);
	CHECK(client->fd >= 0);
	err = call(client, JFRPROF_IOC_CREATE, &client->create);
	if (!err)
		err = client_configure(client, period_ns);
	if (err)
		close(client->fd);
	return err;
}

int client_attach(struct client *client, enum jfrprof_target_kind kind, int id)
{
	struct jfrprof_attach attach = {
		.size = sizeof(attach),
		.flags = kind == JFRPROF_TARGET_PROCESS ? JFRPROF_ATTACH_CHILDREN : 0,
		.kind = kind,
		.id = id,
	};

	return call(client, JFRPROF_IOC_ATTACH, &attach);
}

void client_start(struct client *client, uint64_t period_ns, enum jfrprof_target_kind kind, int id)
{
	CHECK(!client_open(client, period_ns));
	CHECK(!client_attach(client, kind, id));
}

static struct jfrprof_unwind_rule random_rule(void)
{
	struct jfrprof_unwind_rule rule;

	do {
		random_fill(&rule, sizeof(rule));
		rule.kind %= 16;
		rule.flags %= 8;
		rule.base %= JFRPROF_NR_REGS;
		rule.operand %= JFRPROF_NR_REGS;
		if (random_below(4))
			rule.offset = rule.offset % 8 * 8;
	} while (!jfrprof_unwind_rule_valid(&rule));
	return rule;
}

static void answer_file(struct client *client, const struct jfrprof_file_record *file)
{
	enum {
		ROWS = 64
	};
	static char path[PATH_MAX];
	struct jfrprof_claim_file claim = { sizeof(claim), .file_id = file->file_id,
					    .path_size = sizeof(path), .path = (uintptr_t)path };
	struct jfrprof_unwind_rule rules[ROWS];
	uint32_t starts[ROWS];
	uint16_t rule_of_row[ROWS];
	struct jfrprof_load_table load = { sizeof(load),
					   0,
					   file->file_id,
					   JFRPROF_UNWIND_VERSION,
					   ROWS,
					   ROWS,
					   (uintptr_t)starts,
					   (uintptr_t)rule_of_row,
					   (uintptr_t)rules };
	bool claims = client->claimable_device ? client->claimable_device == file->device :
						 random_below(2);
	int err;

	if (random_below(2))
		claim.flags = JFRPROF_CLAIM_PATH_ONLY;
	if (!random_below(8))
		call(client, JFRPROF_IOC_RELEASE_FILES,
		     &(struct jfrprof_release_files){ JFRPROF_RELEASE_FILES_SIZE_V1,
						      .before_ns = file->header.time_ns });
	if (claims && !call(client, JFRPROF_IOC_CLAIM_FILE, &claim) && claim.out_fd >= 0)
		close(claim.out_fd);
	for (int i = 0; i < ROWS; i++) {
		starts[i] = i * (file->size / ROWS + 1);
		rule_of_row[i] = i;
		rules[i] = (struct jfrprof_unwind_rule){ .kind = JFRPROF_RULE_FRAME_POINTER };
		if (!client->follows_frame_pointers)
			rules[i] = random_rule();
	}
	err = call(client, JFRPROF_IOC_LOAD_TABLE, &load);
	CHECK(!err || err == -ENOMEM || err == -ENOENT);
}

/* Asks about the page and about any address, of a space that may be in any stage of its end. */
static void check_pages(struct client *client, const struct jfrprof_fault_record *fault)
{
	uint64_t addresses[3] = { fault->address, fault->previous_address };
	uint8_t states[3];
	struct jfrprof_check_pages check = { .size = sizeof(check),
					     .flags = random_below(2) * JFRPROF_CHECK_INSIST,
					     .space_id = client->last_space_id,
					     .addresses = (uintptr_t)addresses,
					     .states = (uintptr_t)states,
					     .nr_pages = 3 };
	int err;

	CHECK(fault->nr_pages && fault->previous_state <= JFRPROF_PAGE_SHARED);
	random_fill(&addresses[2], sizeof(addresses[2]));
	err = call(client, JFRPROF_IOC_CHECK_PAGES, &check);
	CHECK(err == -ESRCH ||
	      (!err && states[0] <= JFRPROF_PAGE_SHARED && states[2] <= JFRPROF_PAGE_ABSENT));
}

static void check_stack(struct client *client, const struct jfrprof_record *record)
{
	const struct jfrprof_stack *stack = (const void *)((const char *)record + record->body);
	const struct jfrprof_pending *pending =
		(const void *)(stack->frames + stack->nr_kernel + stack->nr_user);
	const char *end = (const char *)pending;

	CHECK(stack->end && stack->end < JFRPROF_NR_STACK_ENDS);
	CHECK(stack->nr_user <= client->create.out_max_depth);
	CHECK(stack->nr_kernel <= JFRPROF_MAX_KERNEL_FRAMES);
	for (unsigned int i = stack->nr_kernel; i < stack->nr_kernel + stack->nr_user; i++)
		CHECK(stack->frames[i] >> 56 != 0xff); /* a user frame is never a kernel address */
	if (stack->end == JFRPROF_STACK_NEEDS_TABLE || stack->end == JFRPROF_STACK_NEEDS_MAPPINGS) {
		const struct jfrprof_code_copy *code =
			(const void *)(pending->bytes + pending->nr_bytes);

		end = pending->flags & JFRPROF_PENDING_HAS_CODE ?
			      (const char *)(code->lines + code->nr_lines) :
			      (const char *)code;
	}
	CHECK(end == (const char *)record + record->size);
	client->stack_ends[stack->end]++;
}

static void check_record(struct client *client, unsigned int cpu, const void *any)
{
	const struct jfrprof_record *record = any;

	CHECK(record->type < JFRPROF_NR_RECORD_TYPES && record->body <= record->size);
	CHECK(record->time_ns >= client->last_time[cpu]);
	client->last_time[cpu] = record->time_ns;
	client->records[record->type]++;
	/* It has not asked for weights, or for what comes with them. */
	CHECK(record->type < JFRPROF_RECORD_SHORT_WAIT || record->type > JFRPROF_RECORD_TITLE);
	CHECK(record->type != JFRPROF_RECORD_STALL ||
	      !((const struct jfrprof_stall_record *)any)->weight_ns);
	if (record->type == JFRPROF_RECORD_CPU_SAMPLE) {
		client->periods += ((const struct jfrprof_cpu_sample_record *)any)->periods;
		client->samples_on[cpu]++;
	}
	if (record->type == JFRPROF_RECORD_CPU_LOST)
		client->periods_lost += ((const struct jfrprof_cpu_lost_record *)any)->periods;
	if (record->type == JFRPROF_RECORD_THREAD)
		client->last_space_id = ((const struct jfrprof_thread_record *)any)->space_id;
	if (record->type == JFRPROF_RECORD_FAULT)
		check_pages(client, (const void *)record);
	if (record->type == JFRPROF_RECORD_FILE)
		answer_file(client, any);
	if (record->type != JFRPROF_RECORD_MAPPINGS && record->type != JFRPROF_RECORD_FUNCTION &&
	    record->body < record->size)
		check_stack(client, record);
}

static void drain_ring(struct client *client, unsigned int cpu)
{
	struct jfrprof_ring_page *page = client->rings[cpu];
	uint64_t head = __atomic_load_n(&page->head, __ATOMIC_ACQUIRE), tail = page->tail;
	uint32_t size = client->create.out_ring_bytes;

	CHECK(head - tail <= size);
	while (tail != head) {
		const struct jfrprof_record *record = (void *)((char *)page + PAGE + tail % size);

		CHECK(record->size && record->size % 8 == 0 && record->size <= head - tail);
		CHECK(tail % size + record->size <= size);
		if (record->type != JFRPROF_RECORD_PAD)
			check_record(client, cpu, record);
		tail += record->size;
	}
	__atomic_store_n(&page->tail, tail, __ATOMIC_RELEASE);
}

void client_drain(struct client *client)
{
	size_t length = PAGE + client->create.out_ring_bytes;

	client->status = (struct jfrprof_status){ .size = sizeof(client->status) };
	CHECK(!call(client, JFRPROF_IOC_STATUS, &client->status));
	CHECK(client->create.out_nr_cpus <= CLIENT_MAX_CPUS);
	for (unsigned int cpu = 0; cpu < client->create.out_nr_cpus; cpu++) {
		while (!client->rings[cpu]) {
			void *ring = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED,
					  client->fd, cpu * length);

			if (ring != MAP_FAILED)
				client->rings[cpu] = ring;
			else if (errno == ENODEV)
				break;
			else
				CHECK(errno == ENOMEM);
		}
		if (client->rings[cpu])
			drain_ring(client, cpu);
	}
}

void client_drain_for(struct client *client, unsigned int ms)
{
	uint64_t end = now_ns() + ms * NSEC_PER_MSEC;

	do {
		poll(&(struct pollfd){ client->fd, POLLIN, 0 }, 1, 10);
		client_drain(client);
	} while (now_ns() < end);
}

void client_await(struct client *client, const uint64_t *count, uint64_t more)
{
	uint64_t goal = *count + more, deadline = now_ns() + 60 * NSEC_PER_SEC;

	while (*count < goal) {
		CHECK(now_ns() < deadline);
		client_drain_for(client, 0);
	}
}

void client_unmap(struct client *client)
{
	for (unsigned int cpu = 0; cpu < CLIENT_MAX_CPUS; cpu++)
		if (client->rings[cpu])
			CHECK(!munmap(client->rings[cpu], PAGE + client->create.out_ring_bytes));
}

void client_finish(struct client *client)
{
	const __u64 *counters = client->status.out_counters;
	int err, tries = 0;

	CHECK(!client_command(client, JFRPROF_IOC_STOP, 0));
	do {
		err = client_command(client, JFRPROF_IOC_FLUSH, 0);
		CHECK(!err || (err == -ENOSPC && tries++ < 1000));
		client_drain(client);
	} while (err);
	CHECK(client->periods + client->periods_lost == counters[JFRPROF_COUNT_PERIODS]);
	CHECK(client->periods_lost == counters[JFRPROF_COUNT_PERIODS_LOST]);
	CHECK(client->records[JFRPROF_RECORD_CPU_SAMPLE] == counters[JFRPROF_COUNT_SAMPLES]);
	client_unmap(client);
	close(client->fd);
}
