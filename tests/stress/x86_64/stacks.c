// SPDX-License-Identifier: GPL-2.0-or-later
/* Targets whose registers point at what no walk should follow, read, or wait for. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/syscall.h>

#include "../client.h"

#define PAGE 4096
#define VGA_MEMORY 0xa0000
#define USER32_CS 0x23

static void *map_or_fail(int protection, int flags, int fd, off_t offset)
{
	void *memory = mmap(NULL, 2 * PAGE, protection, flags, fd, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void *map_anonymous(int protection, int flags)
{
	return map_or_fail(protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static bool loop_is_generated;

/* In a file it is walked by the client's table, and in anonymous memory by looking at the code. */
static uint8_t *make_loop(void)
{
	static const uint8_t jump_to_self[] = { 0x90, 0xeb, 0xfe };
	const int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
	int fd = memfd_create("loop", 0);
	uint8_t *code;

	CHECK(fd >= 0 && !ftruncate(fd, 2 * PAGE));
	code = loop_is_generated ? map_anonymous(protection, MAP_32BIT) :
				   map_or_fail(protection, MAP_PRIVATE | MAP_32BIT, fd, 0);
	return (uint8_t *)memcpy(code, jump_to_self, sizeof(jump_to_self)) + 1;
}

static void spin_with_stack(const void *loop, const void *stack)
{
	__asm__ volatile("mov %1, %%rsp; mov %1, %%rbp; jmp *%0"
			 :
			 : "a"(loop), "d"(stack)
			 : "memory");
}

static void non_canonical(void)
{
	spin_with_stack(make_loop(), (void *)(1ULL << 62 | (random_word() >> 4 & ~7ULL)));
}

static void unmapped(void)
{
	void *loop = make_loop(), *stack = map_anonymous(PROT_READ, 0);

	munmap(stack, 2 * PAGE);
	spin_with_stack(loop, stack);
}

static void kernel_address(void)
{
	spin_with_stack(make_loop(), (void *)0xffffffff81000000);
}

static void cycle(void)
{
	void **stack = map_anonymous(PROT_READ | PROT_WRITE, 0);

	stack[0] = stack;
	stack[1] = make_loop();
	spin_with_stack(stack[1], stack);
}

static void endless_chain(void)
{
	static void *stack[2 * 5000];
	void *loop = make_loop();

	for (size_t i = 0; i + 2 < ARRAY_SIZE(stack); i += 2) {
		stack[i] = &stack[i + 2];
		stack[i + 1] = loop;
	}
	spin_with_stack(loop, stack);
}

/* A read would find 0 or all ones there, and end the walk with another reason. */
static void device_memory(void)
{
	int fd = open("/dev/mem", O_RDONLY | O_SYNC);

	CHECK(fd >= 0);
	spin_with_stack(make_loop(), map_or_fail(PROT_READ, MAP_SHARED, fd, VGA_MEMORY));
}

/* Nobody ever answers, so a fault here would wait for good. */
static void userfault_memory(void)
{
	void *stack = map_anonymous(PROT_READ | PROT_WRITE, 0);
	struct uffdio_register range = { { (uintptr_t)stack, 2 * PAGE },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	int fd = syscall(SYS_userfaultfd, 0);

	CHECK(fd >= 0 && !ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK(!ioctl(fd, UFFDIO_REGISTER, &range));
	spin_with_stack(make_loop(), stack);
}

static void thirty_two_bit(void)
{
	const struct {
		uint32_t address;
		uint16_t segment;
	} far_pointer = { (uintptr_t)make_loop(), USER32_CS };

	__asm__ volatile("ljmpl *%0" : : "m"(far_pointer));
}

static const struct {
	void (*target)(void);
	enum jfrprof_stack_end end;
} cases[] = {
	{ non_canonical, JFRPROF_STACK_UNREADABLE },	{ unmapped, JFRPROF_STACK_UNREADABLE },
	{ kernel_address, JFRPROF_STACK_UNREADABLE },	{ cycle, JFRPROF_STACK_NO_PROGRESS },
	{ endless_chain, JFRPROF_STACK_DEPTH_LIMIT },	{ device_memory, JFRPROF_STACK_UNREADABLE },
	{ userfault_memory, JFRPROF_STACK_UNREADABLE }, { thirty_two_bit, JFRPROF_STACK_32_BIT },
};

static void sample_until(void (*run)(void), enum jfrprof_stack_end end)
{
	pid_t target = spawn(run);
	struct client client;

	client_start(&client, NSEC_PER_MSEC, JFRPROF_TARGET_PROCESS, target);
	client.follows_frame_pointers = true;
	client_await(&client, &client.stack_ends[end], 40);
	/* A stopped thread's stack is copied from outside, which is another path. */
	kill(target, SIGSTOP);
	client_drain_for(&client, 30);
	CHECK(!client_command(&client, JFRPROF_IOC_REPORT_BLOCKED, 0));
	kill_and_reap(target);
	client_finish(&client);
}

void stress_stacks(unsigned int rounds)
{
	for (unsigned int round = 0; round < rounds * ARRAY_SIZE(cases); round++) {
		unsigned int which = round % ARRAY_SIZE(cases);
		enum jfrprof_stack_end end = cases[which].end;

		loop_is_generated = false;
		sample_until(cases[which].target, end);
		/* Only the chain bears its frame pointers out. The other walks are left to the reader. */
		loop_is_generated = true;
		if (end != JFRPROF_STACK_32_BIT && end != JFRPROF_STACK_DEPTH_LIMIT)
			end = JFRPROF_STACK_NEEDS_TABLE;
		sample_until(cases[which].target, end);
	}
}
