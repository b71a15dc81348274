// SPDX-License-Identifier: GPL-2.0-or-later
/* Random layouts of an interpreter, over memory whose chains are cyclic or junk and keep changing. */
#include <pthread.h>

#include "client.h"

#define NR_WORDS 8192
#define NR_FILES 12

extern const char __executable_start[];
static uint64_t arena[NR_WORDS];

static uint64_t random_content(const uint64_t *on_stack)
{
	switch (random_below(24)) {
	case 0:
		return random_word() >> random_below(64);
	case 1:
		return random_below(2000);
	case 2:
		return (uintptr_t)on_stack + 8 * random_below(64);
	case 3 ... 6:
		return (uintptr_t)pthread_self();
	case 7:
		return (uintptr_t)arena + random_below(sizeof(arena));
	default:
		return (uintptr_t)&arena[random_below(NR_WORDS)];
	}
}

static void scramble(void)
{
	uint64_t on_stack[64];

	for (;;) {
		for (int i = 0; i < 20000; i++) {
			arena[random_below(NR_WORDS)] = random_content(on_stack);
			on_stack[i % ARRAY_SIZE(on_stack)] = random_content(on_stack);
		}
		if (!random_below(4))
			madvise((void *)((uintptr_t)&arena[NR_WORDS / 2] & ~4095UL), 4096,
				MADV_DONTNEED);
		random_pause(3);
	}
}

/* Mostly aligned, or no chain would get past its first link. */
static struct jfrprof_runtime_layout random_layout(void)
{
	struct jfrprof_runtime_layout layout = { 0 };
	uint8_t *first = (uint8_t *)&layout.root_instance;
	bool is_wild = !random_below(6);

	random_fill(first, layout.reserved - first);
	for (uint8_t *byte = first; byte < layout.reserved && !is_wild; byte++)
		*byte &= byte < &layout.frame_previous && (byte - first) % 2 ? 0 : ~7;
	layout.root =
		random_below(10) ? (uintptr_t)arena - (uintptr_t)__executable_start : random_word();
	layout.root_bytes = random_word();
	layout.flags = random_below(8);
	return layout;
}

void stress_runtimes(unsigned int rounds)
{
	uint64_t described = 0, samples = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		pid_t target = spawn(scramble);
		struct client client;

		client_start(&client, 1000000, JFRPROF_TARGET_PROCESS, target);
		client_await(&client, &client.records[JFRPROF_RECORD_CPU_SAMPLE], 3);
		for (uint32_t id = 0; id < NR_FILES; id++) {
			struct jfrprof_load_runtime load = { sizeof(load), .file_id = id,
							     .layout = random_layout() };

			if (ioctl(client.fd, JFRPROF_IOC_LOAD_RUNTIME, &load))
				CHECK(errno == ENOENT);
			else
				CHECK_FAILS(ioctl(client.fd, JFRPROF_IOC_LOAD_RUNTIME, &load),
					    EEXIST);
		}
		for (int i = 0; i < 10; i++) {
			client_drain_for(&client, 20);
			client_command(&client, JFRPROF_IOC_REPORT_THREADS, 0);
		}
		described += client.records[JFRPROF_RECORD_FUNCTION];
		samples += client.records[JFRPROF_RECORD_CPU_SAMPLE];
		kill_and_reap(target);
		client_finish(&client);
	}
	printf("runtimes: %lu samples, %lu functions described\n", samples, described);
	CHECK(described || rounds < 20);
}
