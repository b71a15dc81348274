// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: causes chain|condition|socket|tcp|latch|quota|fsync [PATH]
 * The thread "request" is held up once, for about 300 ms, by one known cause, beside idle threads.
 * "quota" joins the cgroup whose cgroup.procs is PATH; "fsync" syncs the file PATH.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../cpu_clock.h"

#define SITE static __attribute__((noipa))
#define WORK_NS 300000000LL
#define SETTLE_US 100000
#define STAY() __asm__ volatile("")

static pthread_mutex_t catalog = PTHREAD_MUTEX_INITIALIZER, state = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;
static int channel[2];
static bool is_ready;
static volatile bool is_catalog_kept;
static const char *path;
static char *title;

static void start(void *(*run)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, NULL);
}

static void send_byte(int fd)
{
	if (write(fd, "", 1) != 1)
		err(1, "write");
}

static void receive_byte(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		err(1, "read");
}

SITE void *await_work(void *unused)
{
	prctl(PR_SET_NAME, "spare");
	pthread_mutex_lock(&state);
	pthread_cond_wait(&never, &state);
	return unused;
}

SITE void sort_entries(void)
{
	burn_until(thread_cpu_ns() + WORK_NS);
}

SITE void send_answer(void)
{
	send_byte(channel[1]);
	STAY();
}

SITE void *serve(void *unused)
{
	prctl(PR_SET_NAME, "sorter");
	receive_byte(channel[1]);
	sort_entries();
	send_answer();
	pause();
	return unused;
}

SITE void ask_sorter(void)
{
	send_byte(channel[0]);
	receive_byte(channel[0]);
	STAY();
}

SITE void *keep_catalog(void *unused)
{
	prctl(PR_SET_NAME, "keeper");
	pthread_mutex_lock(&catalog);
	is_catalog_kept = true;
	ask_sorter();
	pthread_mutex_unlock(&catalog);
	pause();
	return unused;
}

SITE void chain(void)
{
	start(serve);
	usleep(SETTLE_US);
	start(keep_catalog);
	do
		usleep(10000);
	while (!is_catalog_kept);
	pthread_mutex_lock(&catalog);
	STAY();
}

SITE void *produce(void *unused)
{
	prctl(PR_SET_NAME, "sorter");
	sort_entries();
	pthread_mutex_lock(&state);
	is_ready = true;
	pthread_mutex_unlock(&state);
	pthread_cond_signal(&changed);
	pause();
	return unused;
}

SITE void condition(void)
{
	start(produce);
	pthread_mutex_lock(&state);
	while (!is_ready)
		pthread_cond_wait(&changed, &state);
}

/* As setproctitle() does. The program is started by a path that is long enough. */
static void set_title(const char *text)
{
	if (strlen(title) < strlen(text))
		errx(1, "no room for a title");
	strcpy(title, text);
}

static void start_server(void)
{
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		set_title("shop: sorter");
		serve(NULL);
	}
	usleep(SETTLE_US);
}

SITE void over_socket(void)
{
	start_server();
	ask_sorter();
	STAY();
}

SITE void over_tcp(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	channel[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) ||
	    connect(channel[0], (void *)&address, size))
		err(1, "cannot connect");
	channel[1] = accept(listener, NULL, NULL);
	over_socket();
	STAY();
}

/* A database's way: the waiter polls, and the holder, another process, writes to it. */
SITE void wait_for_row_lock(void)
{
	send_byte(channel[0]);
	poll(&(struct pollfd){ .fd = channel[0], .events = POLLIN }, 1, -1);
	STAY();
}

SITE void latch(void)
{
	start_server();
	wait_for_row_lock();
	STAY();
}

SITE void over_quota(void)
{
	int procs = open(path, O_WRONLY);

	if (write(procs, "0", 1) != 1)
		err(1, "%s", path);
	burn_until(thread_cpu_ns() + WORK_NS / 6);
}

SITE void commit(void)
{
	int fd = open(path, O_RDONLY);

	send_byte(STDOUT_FILENO);
	usleep(SETTLE_US);
	if (fsync(fd))
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "chain", chain },  { "condition", condition }, { "socket", over_socket },
		{ "tcp", over_tcp }, { "latch", latch },	 { "quota", over_quota },
		{ "fsync", commit },
	};

	if (argc < 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, channel))
		return 2;
	title = argv[0];
	path = argv[2];
	for (int i = 0; i < 4; i++)
		start(await_work);
	prctl(PR_SET_NAME, "request");
	usleep(SETTLE_US);
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			usleep(SETTLE_US);
			return 0;
		}
	}
	return 2;
}
