// SPDX-License-Identifier: GPL-2.0-or-later
/* Random ioctls from many threads, random tables and mappings, netlink messages and tunables. */
#include <fcntl.h>
#include <linux/genetlink.h>
#include <pthread.h>
#include <sys/socket.h>

#include "client.h"
#include "family.h"
#include "uapi/jfrprof_netlink.h"
#include "uapi/jfrprof_unwind.h"

#define NR_CALLERS 4

static const struct {
	unsigned long command;
	uint32_t size;
} calls[] = {
	{ JFRPROF_IOC_CREATE, sizeof(struct jfrprof_create) },
	{ JFRPROF_IOC_CONFIGURE, sizeof(struct jfrprof_config) },
	{ JFRPROF_IOC_ATTACH, sizeof(struct jfrprof_attach) },
	{ JFRPROF_IOC_FLUSH, sizeof(struct jfrprof_command) },
	{ JFRPROF_IOC_STATUS, sizeof(struct jfrprof_status) },
	{ JFRPROF_IOC_RELEASE_FILES, sizeof(struct jfrprof_release_files) },
	{ JFRPROF_IOC_CLAIM_FILE, sizeof(struct jfrprof_claim_file) },
	{ JFRPROF_IOC_LOAD_TABLE, sizeof(struct jfrprof_load_table) },
	{ JFRPROF_IOC_LOAD_RUNTIME, sizeof(struct jfrprof_load_runtime) },
	{ JFRPROF_IOC_KERNEL_SYMBOL, sizeof(struct jfrprof_kernel_symbol) },
	{ JFRPROF_IOC_REPORT_BLOCKED, sizeof(struct jfrprof_command) },
	{ JFRPROF_IOC_REPORT_THREADS, sizeof(struct jfrprof_command) },
	{ JFRPROF_IOC_LIST_WAITERS, sizeof(struct jfrprof_list_waiters) },
	{ JFRPROF_IOC_MEASURE, sizeof(struct jfrprof_measure) },
	{ JFRPROF_IOC_CHECK_PAGES, sizeof(struct jfrprof_check_pages) },
	{ JFRPROF_IOC_QUERY, sizeof(struct jfrprof_query) },
	{ JFRPROF_IOC_EMIT_ALLOC, sizeof(struct jfrprof_emit_alloc) },
	{ JFRPROF_IOC_EMIT_FREE, sizeof(struct jfrprof_emit_free) },
	{ JFRPROF_IOC_EMIT_SCOPE, sizeof(struct jfrprof_emit_scope) },
	{ _IO(JFRPROF_IOC_MAGIC, 0x3f), 8 },
};

static struct client client;
static unsigned int accepted, refused;
static uint8_t scratch[1 << 16]; /* what random pointers point at */

/* Mostly values that get past the first checks. */
static uint64_t plausible_word(void)
{
	switch (random_below(9)) {
	case 0:
		return random_word();
	case 1:
		return (uintptr_t)scratch + random_below(4096);
	case 2:
		return random_below(16) | (uint64_t)random_below(16) << 32;
	case 3:
		return (1ULL << random_below(64)) - random_below(2);
	case 4:
		return 100000 + random_below(1000000);
	case 5:
		return 0xffffffff81000000 + random_below(1 << 24);
	default:
		return 0;
	}
}

static void count(int result)
{
	__atomic_add_fetch(result ? &refused : &accepted, 1, __ATOMIC_RELAXED);
}

static void random_call(void)
{
	unsigned int which = random_below(ARRAY_SIZE(calls));
	uint32_t size = random_below(8) ? calls[which].size : random_below(8192);
	uint64_t words[1024] = { size | (uint64_t)(random_below(2) ? random_below(17) : 0) << 32 };
	struct jfrprof_claim_file claim;
	int result;

	for (unsigned int i = 1; i < calls[which].size / 8; i++)
		words[i] = plausible_word();
	result = ioctl(client.fd, calls[which].command, random_below(20) ? words : (void *)8);
	memcpy(&claim, words, sizeof(claim));
	if (!result && calls[which].command == JFRPROF_IOC_CLAIM_FILE && claim.out_fd >= 0)
		close(claim.out_fd);
	count(result);
}

/* A good table with up to two bytes changed, for one of the first files. */
static void damaged_table(void)
{
	struct {
		struct jfrprof_unwind_rule rules[2];
		uint32_t starts[4];
		uint16_t rule_of_row[4];
	} table = { { { JFRPROF_RULE_SP, .offset = 8 }, { JFRPROF_RULE_REGISTER, .base = 6 } },
		    { 0, 0x1000, 0x20000, 0x80000 },
		    { 0, 1, 0, 1 } };
	struct jfrprof_load_table load = { sizeof(load),
					   0,
					   random_below(12),
					   JFRPROF_UNWIND_VERSION,
					   4,
					   2,
					   (uintptr_t)table.starts,
					   (uintptr_t)table.rule_of_row,
					   (uintptr_t)table.rules };

	for (unsigned int changes = random_below(3); changes--;)
		random_fill((uint8_t *)&table + random_below(sizeof(table)), 1);
	count(ioctl(client.fd, JFRPROF_IOC_LOAD_TABLE, &load));
}

static void random_mapping(void)
{
	const uint64_t ring = 4096 + client.create.out_ring_bytes;
	const uint64_t offsets[] = { JFRPROF_SETTINGS_OFFSET, JFRPROF_TRIPWIRE_OFFSET,
				     JFRPROF_DOORBELL_OFFSET, ring * random_below(6),
				     4096ULL * random_below(2000) };
	size_t length = random_below(2) ? ring : 4096 * (1 + random_below(2));
	void *mapping =
		mmap(NULL, length, random_below(8), random_below(4) ? MAP_SHARED : MAP_PRIVATE,
		     client.fd, offsets[random_below(ARRAY_SIZE(offsets))]);

	count(mapping == MAP_FAILED);
	if (mapping != MAP_FAILED)
		munmap(mapping, length);
}

static void scribble(void)
{
	struct jfrprof_ring_page *page = client.rings[random_below(client.create.out_nr_cpus)];

	if (!page)
		return;
	page->tail = page->head - (random_below(2) ? random_below(64) : random_word());
	random_fill((char *)page + random_below(4096 + client.create.out_ring_bytes - 8), 8);
}

static void *make_calls(void *unused)
{
	void (*const actions[])(void) = { random_call,	 random_call,	 random_call, random_call,
					  damaged_table, random_mapping, scribble };

	for (int i = 0; i < 150; i++)
		actions[random_below(ARRAY_SIZE(actions))]();
	if (!random_below(NR_CALLERS))
		CHECK(!client_command(&client, JFRPROF_IOC_STOP, 0));
	return unused;
}

void stress_calls(unsigned int rounds)
{
	while (rounds--) {
		pthread_t callers[NR_CALLERS];

		CHECK(!client_open(&client, NSEC_PER_MSEC));
		client_drain(&client);
		CHECK(!client_attach(&client, JFRPROF_TARGET_PROCESS, getpid()));
		for (int i = 0; i < NR_CALLERS; i++)
			CHECK(!pthread_create(&callers[i], NULL, make_calls, NULL));
		for (int i = 0; i < NR_CALLERS; i++)
			pthread_join(callers[i], NULL);
		client_unmap(&client);
		close(client.fd);
	}
	CHECK(accepted > 0 && refused > 0);
	printf("calls: %u accepted, %u refused\n", accepted, refused);
}

void stress_netlink(unsigned int rounds)
{
	struct family family = family_open();

	client_start(&client, NSEC_PER_SEC, JFRPROF_TARGET_PROCESS, getpid());
	while (rounds--) {
		struct {
			struct nlmsghdr header;
			struct genlmsghdr generic;
			uint8_t payload[64];
		} message;

		random_fill(&message, sizeof(message));
		message.header.nlmsg_len =
			NLMSG_HDRLEN + random_below(sizeof(message) - NLMSG_HDRLEN);
		message.header.nlmsg_type = family.id;
		message.header.nlmsg_flags |= NLM_F_REQUEST;
		message.generic.cmd %= 6;
		message.generic.reserved &= random_below(2) ? 0 : 0xffff;
		CHECK(send(family.fd, &message, message.header.nlmsg_len, 0) > 0);
		while (recv(family.fd, scratch, sizeof(scratch), MSG_DONTWAIT) > 0)
			;
	}
	CHECK(family_list(&family) == 1);
	client_finish(&client);
	close(family.fd);
}

/* A write either takes effect whole or changes nothing, and a session works with what it set. */
void stress_tunables(unsigned int rounds)
{
	static const char *const names[] = { "min_period_ns", "ring_pages", "max_stack_depth",
					     "max_sessions", "max_table_bytes" };
	static const char *const formats[] = { "%lu\n", "%lu", " %lu", "-%lu", "%lux", "%lu0" };

	while (rounds--) {
		const char *name = names[random_below(ARRAY_SIZE(names))];
		unsigned long value = random_below(2) ? 1UL << random_below(12) : plausible_word();
		unsigned int format = random_below(ARRAY_SIZE(formats));
		unsigned long before, after;
		char path[128], text[32];
		int err;

		snprintf(path, sizeof(path), "/sys/module/jfrprof/parameters/%s", name);
		snprintf(text, sizeof(text), formats[format], value);
		before = read_number(path);
		err = write_file(path, "%s", text);
		after = read_number(path);
		CHECK(err ? after == before : after == strtoul(text, NULL, 10) && after);
		if (!err) {
			client_start(&client, NSEC_PER_SEC, JFRPROF_TARGET_PROCESS, getpid());
			client_finish(&client);
		}
		CHECK(!set_tunable(name, before));
	}
}
