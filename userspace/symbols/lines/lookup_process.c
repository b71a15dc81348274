// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/lookup_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

/* A lookup's limits grow with the files that it reads. docs/limits.md states them. */
#define MIB ((uint64_t)1 << 20)
#define BASE_SECONDS 10
#define BYTES_PER_SECOND (2 * MIB)
#define ADDRESSES_PER_SECOND 20000
#define MAX_SECONDS 300
#define BASE_MEMORY (512 * MIB)
#define MEMORY_PER_FILE_BYTE 16
#define MAX_ANSWER_BYTES (1024 * MIB)
/* A lookup that takes no CPU time for so long is waiting for a file system that hangs. */
#define MAX_IDLE_SECONDS 15
#define READ_BYTES 65536

#define EXIT_NO_MEMORY 1 /* which is how libdw exits */

/* The child's. */
static struct {
	uint64_t inherited_memory, base_seconds, file_bytes;
	atomic_bool *is_downloading; /* shared with the parent */
} child;

static void limit(int resource, uint64_t value)
{
	struct rlimit limits;

	if (getrlimit(resource, &limits))
		return;
	limits.rlim_cur = MIN(value, limits.rlim_max);
	setrlimit(resource, &limits);
}

/* What RLIMIT_DATA counts. */
static uint64_t data_bytes(void)
{
	FILE *status = fopen("/proc/self/statm", "re");
	unsigned long pages = 0;

	if (status && fscanf(status, "%*u %*u %*u %*u %*u %lu", &pages) != 1)
		pages = 0;
	if (status)
		fclose(status);
	return (uint64_t)pages * getpagesize();
}

static void allow_for_file(uint64_t file_bytes)
{
	uint64_t half_of_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 2;

	child.file_bytes = MIN(child.file_bytes + MIN(file_bytes, half_of_memory), half_of_memory);
	limit(RLIMIT_CPU,
	      MIN(child.base_seconds + child.file_bytes / BYTES_PER_SECOND, MAX_SECONDS));
	limit(RLIMIT_DATA,
	      child.inherited_memory +
		      MIN(BASE_MEMORY + MEMORY_PER_FILE_BYTE * child.file_bytes, half_of_memory));
}

/* libdebuginfod has time limits of its own, and a large file may take long to receive. */
static void note_download(bool is_downloading)
{
	if (is_downloading)
		limit(RLIMIT_CPU, MAX_SECONDS);
	else if (*child.is_downloading)
		child.base_seconds += clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NSEC_PER_SEC;
	*child.is_downloading = is_downloading;
	if (!is_downloading)
		allow_for_file(0);
}

static void run_child(const struct line_request *request, int fd)
{
	static const struct lookup_hooks hooks = { allow_for_file, note_download };
	struct answer_sender sender = { fdopen(fd, "w"), INTERN_INIT(MEM_SYMBOLS) };

	if (!sender.out)
		_exit(EXIT_NO_MEMORY);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGXCPU, SIG_DFL);
	limit(RLIMIT_CORE, 0);
	child.inherited_memory = data_bytes();
	child.base_seconds = BASE_SECONDS + request->count / ADDRESSES_PER_SECOND;
	allow_for_file(0);
	lookup_answer(request, &hooks, &sender);
	_exit(fflush(sender.out) ? EXIT_NO_MEMORY : 0);
}

/* Reads until the child has ended, or gives up on it with a problem. */
static enum lines_problem read_all(int fd, pid_t pid, struct buffer *sent)
{
	clockid_t clock = CLOCK_MONOTONIC;
	uint64_t cpu_ns = 0;
	int idle_seconds = 0;

	clock_getcpuclockid(pid, &clock);
	while (idle_seconds < MAX_IDLE_SECONDS) {
		uint64_t last_cpu_ns = cpu_ns;
		uint8_t *room;
		ssize_t got;

		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1000) <= 0) {
			cpu_ns = clock_ns(clock);
			idle_seconds = cpu_ns != last_cpu_ns || *child.is_downloading ?
					       0 :
					       idle_seconds + 1;
			continue;
		}
		room = sent->size < MAX_ANSWER_BYTES ? buffer_reserve(sent, READ_BYTES) : NULL;
		if (!room)
			return LINES_TOO_LARGE;
		got = read(fd, room, READ_BYTES);
		if (!got)
			return LINES_NO_PROBLEM;
		sent->size += MAX(got, 0);
	}
	return LINES_HANGS;
}

static enum lines_problem collect(int fd, pid_t pid, struct buffer *sent)
{
	enum lines_problem problem = read_all(fd, pid, sent);
	int status = 0;

	if (problem)
		kill(pid, SIGKILL);
	/* Not even SIGKILL ends a request that a FUSE server has read. */
	while (waitpid(pid, &status, problem == LINES_HANGS ? WNOHANG : 0) < 0 && errno == EINTR)
		;
	if (problem || !status)
		return problem;
	if (WIFEXITED(status) || WTERMSIG(status) == SIGKILL)
		return LINES_TOO_LARGE;
	return WTERMSIG(status) == SIGXCPU ? LINES_TOO_SLOW : LINES_DAMAGED;
}

static enum lines_problem ask_child(const struct line_request *request, struct buffer *sent)
{
	enum lines_problem problem;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return LINES_NO_PROCESS;
	fflush(NULL);
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_child(request, ends[1]);
	}
	close(ends[1]);
	problem = pid < 0 ? LINES_NO_PROCESS : collect(ends[0], pid, sent);
	close(ends[0]);
	return problem;
}

int lookup_in_process(const struct line_request *request, struct line_answers *answers)
{
	void *shared = mmap(NULL, sizeof(*child.is_downloading), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct buffer sent = BUFFER_INIT(MEM_SYMBOLS);
	enum lines_problem problem = LINES_NO_PROCESS;
	int err;

	if (shared != MAP_FAILED) {
		child.is_downloading = shared;
		problem = ask_child(request, &sent);
		munmap(shared, sizeof(*child.is_downloading));
	}
	err = line_answers_receive(answers, request->count, &sent);
	answers->problem = MAX(answers->problem, problem);
	buffer_free(&sent);
	return err;
}
