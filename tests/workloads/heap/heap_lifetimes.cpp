// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Blocks of 1 MiB that end in every way that a block can. A function named leak_* leaves one
 * behind; those of the functions named free_* are all gone by the time their process has ended.
 */
/* Build with: -fno-builtin */
#include <csignal>
#include <cstdlib>
#include <sched.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static const size_t SIZE = 1 << 20;
static void *volatile last;
static void *for_exit_handler;

#define SITE(name, allocation)                                  \
	extern "C" __attribute__((noipa)) void *name(void *old) \
	{                                                       \
		(void)old;                                      \
		return last = allocation;                       \
	}

/* clang-format off */
SITE(free_by_other_thread, malloc(SIZE))
SITE(free_by_realloc, malloc(SIZE))
SITE(leak_from_realloc, realloc(old, SIZE))
SITE(free_by_realloc_to_zero, malloc(SIZE))
SITE(leak_despite_failed_realloc, malloc(SIZE))
SITE(free_before_reuse, malloc(SIZE))
SITE(leak_at_reused_address, malloc(SIZE))
SITE(leak_freed_only_in_child, malloc(SIZE))
SITE(free_only_in_parent, malloc(SIZE))
SITE(leak_in_child, calloc(1, SIZE))
SITE(leak_in_killed_child, operator new(SIZE))
SITE(free_by_exec, malloc(SIZE))
SITE(leak_after_exec, malloc(SIZE))
SITE(free_in_exit_handler, malloc(SIZE))
SITE(free_in_static_destructor, operator new[](SIZE))
SITE(free_after_closing_descriptors, malloc(SIZE))
/* clang-format on */

static struct holder {
	void *block;

	~holder()
	{
		operator delete[](block);
	}
} holder;

static void move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void use_threads()
{
	for (int i = 0; i < 20; i++) {
		move_to_cpu(i % 2);
		std::thread(
			[i](void *block) {
				move_to_cpu(1 - i % 2);
				free(block);
			},
			free_by_other_thread(nullptr))
			.join();
	}
}

static void use_realloc()
{
	static volatile size_t too_large = SIZE_MAX / 2, nothing = 0;

	leak_from_realloc(free_by_realloc(nullptr));
	last = realloc(free_by_realloc_to_zero(nullptr), nothing);
	last = realloc(leak_despite_failed_realloc(nullptr), too_large);
}

static void reuse_address()
{
	uintptr_t first;

	/* The first such block to be freed moves glibc's later ones from mmap() to the heap. */
	for (int i = 0; i < 2; i++) {
		first = (uintptr_t)free_before_reuse(nullptr);
		free(last);
	}
	if ((uintptr_t)leak_at_reused_address(nullptr) != first)
		abort();
}

static void use_children(const char *program)
{
	void *kept = leak_freed_only_in_child(nullptr), *dropped = free_only_in_parent(nullptr);

	if (!fork()) {
		free(kept);
		leak_in_child(nullptr);
		_exit(0);
	}
	if (!fork()) {
		leak_in_killed_child(nullptr);
		raise(SIGKILL);
	}
	if (!fork()) {
		free_by_exec(nullptr);
		execl(program, program, "again", nullptr);
		abort();
	}
	free(dropped);
	while (wait(nullptr) > 0)
		;
}

int main(int argc, char **argv)
{
	void *block;

	if (argc > 1)
		return !leak_after_exec(nullptr);
	reuse_address();
	use_threads();
	use_realloc();
	use_children(argv[0]);
	for_exit_handler = free_in_exit_handler(nullptr);
	atexit([] { free(for_exit_handler); });
	holder.block = free_in_static_destructor(nullptr);
	block = free_after_closing_descriptors(nullptr);
	closefrom(3);
	free(block);
	return 0;
}
