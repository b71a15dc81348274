// SPDX-License-Identifier: GPL-2.0-or-later
/* Rings the doorbell while everything else that can touch its pages does. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "client.h"
#include "lib/core/doorbell.h"

#define PAGE JFRPROF_DOORBELL_DISTANCE
#define PERIOD_NS (10 * NSEC_PER_MSEC)

static char *pages;
static _Atomic bool done;

static void map_pages(void)
{
	int fd = open(JFRPROF_DEVICE, O_RDONLY);

	pages = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, fd, JFRPROF_DOORBELL_OFFSET);
	CHECK(pages != MAP_FAILED && !close(fd));
}

static uint32_t generation_at(const void *page)
{
	return ((const volatile struct jfrprof_settings_page *)page)->generation;
}

static long ring_scope(uint64_t duration_ns)
{
	struct jfrprof_emit_scope scope = { sizeof(scope), .duration_ns = duration_ns };

	return doorbell_ring(pages + PAGE, JFRPROF_IOC_EMIT_SCOPE, &scope);
}

static void ring(void)
{
	CHECK(!ring_scope(1));
}

static void on_timer(int number)
{
	(void)number;
	ring();
}

static void *ring_until_done(void *unused)
{
	while (!done)
		ring();
	return unused;
}

/* Keeps a writer waiting for the mmap lock, and splits and joins the mapping. */
static void *remap_until_done(void *unused)
{
	while (!done) {
		munmap(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       PAGE);
		CHECK(!madvise(pages, PAGE, random_below(2) ? MADV_RANDOM : MADV_NORMAL));
	}
	return unused;
}

static void let_the_kernel_touch(void)
{
	char byte, *doorbell = pages + PAGE;
	struct iovec here = { &byte, 1 }, there = { doorbell, 1 };
	int memory = open("/proc/self/mem", O_RDWR), ends[2];

	CHECK(memory >= 0 && !pipe(ends));
	CHECK_FAILS(write(ends[1], doorbell, 1), EFAULT);
	/* The debug kernel is built without this call, which the run on 6.1 covers. */
	CHECK(process_vm_readv(getpid(), &here, 1, &there, 1, 0) == -1 &&
	      (errno == EFAULT || errno == ENOSYS));
	CHECK_FAILS(pread(memory, &byte, 1, (uintptr_t)doorbell), EIO);
	CHECK_FAILS(pwrite(memory, "x", 1, (uintptr_t)pages), EIO);
	CHECK_FAILS(mprotect(pages, 2 * PAGE, PROT_READ | PROT_WRITE), EACCES);
	CHECK(madvise(pages, 2 * PAGE, MADV_POPULATE_READ));
	CHECK(!madvise(pages, 2 * PAGE, MADV_DONTNEED) && generation_at(pages));
	CHECK(!mlock(pages, 2 * PAGE) && !munlock(pages, 2 * PAGE));
	CHECK(doorbell_ring(doorbell, JFRPROF_IOC_EMIT_FREE, doorbell) == -EFAULT);
	CHECK(doorbell_ring(doorbell, JFRPROF_IOC_EMIT_FREE, (void *)-4096L) == -EFAULT);
	CHECK(doorbell_ring(doorbell, JFRPROF_IOC_CREATE, &byte) == -ENOTTY);
	CHECK(!close(memory) && !close(ends[0]) && !close(ends[1]));
}

static void move_and_cut(void)
{
	char *room = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 2; i++)
		CHECK(mremap(pages + i * PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			     room + i * PAGE) != MAP_FAILED);
	pages = room;
	CHECK(mremap(pages + PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE) == MAP_FAILED);
	CHECK(generation_at(pages) && !munmap(pages, PAGE));
	ring();
}

static void lock_everything(void)
{
	CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
	ring();
	CHECK(!mlockall(MCL_FUTURE));
	map_pages();
	ring();
}

static void jam_then_fork(void)
{
	uint32_t before = generation_at(pages);

	(void)*(volatile char *)(pages + PAGE);
	CHECK(ring_scope(1) == -ENOSYS && generation_at(pages) != before);
	CHECK(!madvise(pages, 2 * PAGE, MADV_DONTNEED) && ring_scope(1) == -ENOSYS);
	reap_successful(spawn(ring));
}

static void dump_core(void)
{
	const struct rlimit limit = { 1 << 20, 1 << 20 };

	CHECK(!chdir(getenv("TMPDIR")) && !setrlimit(RLIMIT_CORE, &limit));
	CHECK(!write_file("/proc/self/coredump_filter", "0x1ff"));
	abort();
}

static void ring_under_a_debugger(void)
{
	CHECK(!ptrace(PTRACE_TRACEME, 0, 0, 0));
	raise(SIGSTOP);
	ring();
	_exit(0);
}

static int await_status(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child);
	return status;
}

static void step_through_a_ring(void)
{
	pid_t child = spawn(ring_under_a_debugger);
	int status = await_status(child);

	CHECK_FAILS(ptrace(PTRACE_PEEKDATA, child, pages + PAGE, 0), EIO);
	for (; WIFSTOPPED(status); status = await_status(child))
		CHECK(!ptrace(PTRACE_SINGLESTEP, child, 0, 0));
	CHECK(!status);
}

static void ring_in_a_crowd(void)
{
	void *(*const bodies[])(void *) = { ring_until_done, ring_until_done, remap_until_done };
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	pthread_t threads[ARRAY_SIZE(bodies)] = { 0 };

	map_pages();
	signal(SIGALRM, on_timer);
	CHECK(!setitimer(ITIMER_REAL, &often, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK(!pthread_create(&threads[i], NULL, bodies[i], NULL));
	for (int i = 0; i < 10; i++)
		let_the_kernel_touch();
	reap_successful(spawn(move_and_cut));
	reap_successful(spawn(lock_everything));
	reap_successful(spawn(jam_then_fork));
	CHECK(WCOREDUMP(await_status(spawn(dump_core))));
	done = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	step_through_a_ring();
	ring();
}

static uint64_t records_since(struct client *client, enum jfrprof_record_type type)
{
	uint64_t before = client->records[type];

	client_drain(client);
	return client->records[type] - before;
}

static void check_threshold(struct client *client)
{
	struct jfrprof_config config = { sizeof(config), JFRPROF_CONFIG_SCOPES,
					 .scope_threshold_ns = 1000 };

	CHECK(!ioctl(client->fd, JFRPROF_IOC_CONFIGURE, &config));
	CHECK(!ring_scope(999) && !ring_scope(1000) && !ring_scope(1001));
	CHECK(records_since(client, JFRPROF_RECORD_SCOPE) == 2);
}

/* The libraries no longer use these, but other programs may. */
static void check_ioctls_and_tripwire(struct client *client)
{
	int fd = open(JFRPROF_DEVICE, O_RDONLY);
	void *shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, JFRPROF_SETTINGS_OFFSET);
	void *tripwire = mmap(NULL, PAGE, PROT_NONE, MAP_SHARED, fd, JFRPROF_TRIPWIRE_OFFSET);
	struct jfrprof_query query = { sizeof(query), .flags = JFRPROF_LIBRARY_MALLOC };
	struct jfrprof_emit_alloc alloc = { sizeof(alloc), .block_id = 1, .interval_bytes = 1 };
	uint32_t before = generation_at(shared);

	CHECK(!client_configure(client, 0) && !ioctl(fd, JFRPROF_IOC_QUERY, &query));
	CHECK(query.out_generation != before && query.out_generation == generation_at(shared));
	CHECK(records_since(client, JFRPROF_RECORD_HELLO) == 1);
	alloc.session_id = query.out_samplers[0].session_id;
	CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_ALLOC, &alloc));
	CHECK(records_since(client, JFRPROF_RECORD_ALLOC) == 1);
	CHECK(!close(fd) && !munmap(shared, PAGE) && !munmap(tripwire, PAGE));
	CHECK(records_since(client, JFRPROF_RECORD_HEAP_GAP) == 1);
}

static void check_what_arrives(void)
{
	struct client client;
	uint32_t before;

	map_pages();
	before = generation_at(pages);
	client_start(&client, 0, JFRPROF_TARGET_PROCESS, getpid());
	CHECK(generation_at(pages) != before);
	check_threshold(&client);
	check_ioctls_and_tripwire(&client);
	client_finish(&client);
}

static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	CHECK(!waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT));
	return info.si_pid;
}

void stress_doorbell(unsigned int rounds)
{
	reap_successful(spawn(check_what_arrives));
	while (rounds--) {
		struct client client;
		pid_t child;

		client_start(&client, PERIOD_NS, JFRPROF_TARGET_PROCESS, getpid());
		child = spawn(ring_in_a_crowd);
		while (!has_ended(child)) {
			client_drain_for(&client, 50);
			CHECK(!client_configure(&client, PERIOD_NS));
		}
		reap_successful(child);
		CHECK(client.records[JFRPROF_RECORD_SCOPE]);
		client_finish(&client);
	}
}
