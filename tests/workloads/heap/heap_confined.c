// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * heap_confined CASE [ARGUMENT...]: a program in which a system call or a descriptor that is not
 * its own would show. Each case leaks 1 MiB in leak() under the scope "confined", and frees as much.
 * Built with -DWITHOUT_SCOPES it does not need libjfrprof.
 */
/* Build with: -fno-builtin */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <jfrprof.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/heap/seccomp_filter.h"

#ifdef WITHOUT_SCOPES
#undef JFRPROF_SCOPE
#define JFRPROF_SCOPE(name)
#endif

#define MIB (1 << 20)

static char **arguments;
static void *volatile leaked;

__attribute__((noinline)) static void leak(void)
{
	JFRPROF_SCOPE("confined");

	leaked = malloc(MIB);
}

__attribute__((noinline)) static void *allocate_and_free(void *unused)
{
	free(malloc(MIB));
	return unused;
}

static void plain(void)
{
	leak();
	allocate_and_free(NULL);
}

/* After this the allocator makes no system call either. */
static void reserve_heap(void)
{
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
	free(malloc(64 * MIB));
}

static void strict(void)
{
	reserve_heap();
	if (prctl(PR_SET_SECCOMP, SECCOMP_STRICT))
		abort();
	plain();
	syscall(SYS_exit, 0);
}

/* Enough sampled blocks to outgrow the library's first tables. */
static void hold_many_blocks(void)
{
	static void *blocks[3000];

	for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++)
		blocks[i] = malloc(16 << 10);
	for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++)
		free(blocks[i]);
}

/* The leak is in a child, which like the thread is born under the filter. */
static void filtered(void)
{
	static char stack[MIB] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t thread;
	int status;

	reserve_heap();
	pthread_attr_init(&attributes);
	if (pthread_attr_setstack(&attributes, stack, sizeof(stack)))
		abort();
	ALLOW_ONLY(SYS_clone, SYS_clone3, SYS_set_robust_list, SYS_rseq, SYS_futex,
		   SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_wait4, SYS_exit, SYS_exit_group);
	hold_many_blocks();
	if (pthread_create(&thread, &attributes, allocate_and_free, NULL) ||
	    pthread_join(thread, NULL))
		abort();
	if (!fork()) {
		plain();
		_exit(0);
	}
	if (wait(&status) < 0 || status)
		abort();
}

/* What glibc's loader and start-up need, and no more. */
#define LOADER_CALLS                                                                              \
	SYS_brk, SYS_access, SYS_openat, SYS_newfstatat, SYS_read, SYS_pread64, SYS_mmap,         \
		SYS_mprotect, SYS_munmap, SYS_close, SYS_readlink, SYS_arch_prctl,                \
		SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prlimit64, SYS_getrandom, \
		SYS_exit_group

static void exec_with_loader_calls(void)
{
	ALLOW_ONLY(SYS_execve, LOADER_CALLS);
	execv(arguments[0], arguments);
	abort();
}

static void exec_with_musl_loader_calls(void)
{
	ALLOW_ONLY(SYS_execve, SYS_brk, SYS_open, SYS_fcntl, SYS_fstat, SYS_read, SYS_mmap,
		   SYS_mprotect, SYS_munmap, SYS_madvise, SYS_close, SYS_arch_prctl,
		   SYS_set_tid_address, SYS_exit_group);
	execv(arguments[0], arguments);
	abort();
}

/* For a static program. */
static void exec_without_files(void)
{
	ALLOW_ONLY(SYS_execve, SYS_brk, SYS_mmap, SYS_mprotect, SYS_munmap, SYS_readlink,
		   SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
		   SYS_prlimit64, SYS_getrandom, SYS_exit_group);
	execv(arguments[0], arguments);
	abort();
}

static void load_under_filter(void)
{
	struct jfrprof_scope (*begin)(const char *), scope;
	void (*end)(struct jfrprof_scope *);
	void *library;

	ALLOW_ONLY(LOADER_CALLS);
	library = dlopen(arguments[0], RTLD_NOW);
	*(void **)&begin = dlsym(library, "jfrprof_scope_begin");
	*(void **)&end = dlsym(library, "jfrprof_scope_end");
	scope = begin("confined");
	end(&scope);
	plain();
}

static void list_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");

	plain();
	/* cppcheck-suppress readdirCalled */
	for (struct dirent *entry; (entry = readdir(folder));)
		puts(entry->d_name);
	closedir(folder);
}

/* Within the usual limit of a user without privileges. */
static void lock_memory(void)
{
	const struct rlimit limit = { 8 * MIB, 8 * MIB };

	if (setrlimit(RLIMIT_MEMLOCK, &limit) || setuid(65534) ||
	    mlockall(MCL_CURRENT | MCL_FUTURE))
		abort();
	plain();
}

/* Reads each page of the device's mappings, as a scanner of its own memory would. */
static void read_own_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	void *block = malloc(MIB);
	unsigned long start, end;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "/dev/jfrprof") && sscanf(line, "%lx-%lx", &start, &end) == 2)
			for (; start < end; start += 4096)
				(void)*(volatile char *)start;
	fclose(maps);
	free(block);
	plain();
}

/* For each line of input, allocates and prints how many page faults that took. */
static void count_faults(void)
{
	struct rusage before, after;
	char byte;

	reserve_heap();
	while (read(STDIN_FILENO, &byte, 1) == 1) {
		getrusage(RUSAGE_SELF, &before);
		for (int i = 0; i < 10; i++) {
			JFRPROF_SCOPE("counted");

			allocate_and_free(NULL);
		}
		getrusage(RUSAGE_SELF, &after);
		dprintf(STDOUT_FILENO, "%ld\n", after.ru_minflt - before.ru_minflt);
	}
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "plain", plain },
	{ "strict", strict },
	{ "filtered", filtered },
	{ "exec_with_loader_calls", exec_with_loader_calls },
	{ "exec_with_musl_loader_calls", exec_with_musl_loader_calls },
	{ "exec_without_files", exec_without_files },
	{ "load_under_filter", load_under_filter },
	{ "list_descriptors", list_descriptors },
	{ "lock_memory", lock_memory },
	{ "read_own_mappings", read_own_mappings },
	{ "count_faults", count_faults },
};

int main(int argc, char **argv)
{
	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
