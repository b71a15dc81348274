// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks, random numbers, files and child processes. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "stress.h"

static uint64_t next_seed;
static __thread unsigned short random_state[3];
static __thread bool seeded;

void check_failed(const char *file, int line, const char *claim)
{
	fprintf(stderr, "%s:%d: not true: %s (errno: %m)\n", file, line, claim);
	_exit(1);
}

void random_seed(uint64_t seed)
{
	next_seed = seed << 20;
	seeded = false;
}

uint64_t random_word(void)
{
	if (!seeded) {
		uint64_t seed =
			__atomic_add_fetch(&next_seed, 1, __ATOMIC_RELAXED) * 0x9e3779b97f4a7c15;

		memcpy(random_state, &seed, sizeof(random_state));
		seeded = true;
	}
	return (uint64_t)jrand48(random_state) << 32 ^ (uint32_t)jrand48(random_state);
}

unsigned int random_below(unsigned int limit)
{
	return (random_word() >> 16) % limit;
}

void random_fill(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = random_word() >> 24;
}

void random_pause(unsigned int max_ms)
{
	usleep(random_below(max_ms * 1000));
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

void burn_ms(unsigned int cpu_ms)
{
	uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_ms * NSEC_PER_MSEC;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 10000; i++)
			;
}

void pin_to(pid_t process, unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(process, sizeof(set), &set));
}

int write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), err;
	va_list arguments;

	if (fd < 0)
		return -errno;
	va_start(arguments, format);
	err = vdprintf(fd, format, arguments) < 0 ? -errno : 0;
	va_end(arguments);
	close(fd);
	return err;
}

int set_tunable(const char *name, unsigned long value)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/jfrprof/parameters/%s", name);
	return write_file(path, "%lu", value);
}

unsigned long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	unsigned long value;

	CHECK(file && fscanf(file, "%lu", &value) == 1);
	fclose(file);
	return value;
}

unsigned long module_stat(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/misc/jfrprof/stats/%s", name);
	return read_number(path);
}

pid_t spawn(void (*body)(void))
{
	uint64_t seed = random_word();
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return child;
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	random_seed(seed);
	body();
	_exit(0);
}

void kill_and_reap(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	CHECK(waitpid(child, &status, 0) == child);
	kill(-child, SIGKILL);
	/* It may have ended by itself, but not by failing a check. */
	CHECK(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
}

void reap_successful(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child);
	CHECK(status == 0);
}

static pid_t recorder_target;

static void run_recorder(void)
{
	char pid[16], output[64];

	snprintf(pid, sizeof(pid), "-p%d", recorder_target);
	snprintf(output, sizeof(output), "%s/stress-%u.jfr", getenv("TMPDIR"), random_below(4));
	execlp("jfrprof", "jfrprof", "record", "--cpu", "2ms", "--stalls", "5ms", "-o", output,
	       recorder_target ? pid : "-a", NULL);
	CHECK(false);
}

pid_t spawn_recorder(pid_t target)
{
	recorder_target = target;
	return spawn(run_recorder);
}
