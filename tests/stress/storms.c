// SPDX-License-Identifier: GPL-2.0-or-later
/* Targets that do one thing as fast as they can, until they are killed. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "stress.h"

void spin(void)
{
	for (;;)
		burn_ms(1000);
}

void emit_flood(void)
{
	int fd = open(JFRPROF_DEVICE, O_RDONLY);

	CHECK(fd >= 0);
	for (uint64_t block = 1;; block++) {
		struct jfrprof_query query = { sizeof(query), .flags = JFRPROF_LIBRARY_API };
		struct jfrprof_emit_scope scope = { sizeof(scope), .duration_ns = 5,
						    .name = "flood" };
		struct jfrprof_emit_alloc alloc = { sizeof(alloc), .block_id = block, .bytes = 64,
						    .interval_bytes = 4096 };
		struct jfrprof_emit_free release = { sizeof(release), .block_id = block };

		CHECK(!ioctl(fd, JFRPROF_IOC_QUERY, &query));
		CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_SCOPE, &scope));
		for (unsigned int i = 0; i < query.out_nr_samplers; i++) {
			alloc.session_id = query.out_samplers[i].session_id;
			CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_ALLOC, &alloc));
		}
		CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_FREE, &release));
	}
}

static void *exec_self(void *unused)
{
	(void)unused;
	execl("/proc/self/exe", "stress", NULL);
	_exit(0); /* it fails once the first thread has gone */
}

static void *work_briefly(void *unused)
{
	burn_ms(random_below(2));
	return unused;
}

static void fork_storm(void)
{
	for (;;) {
		bool crash = !random_below(4);
		pid_t child = fork();

		if (!child && crash)
			abort();
		if (!child) {
			work_briefly(NULL);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void exec_storm(void)
{
	for (;;) {
		pid_t child = vfork();

		if (!child)
			exec_self(NULL);
		waitpid(child, NULL, 0);
	}
}

/* The thread takes over the id of the leader, which dies in the middle of its work. */
static void second_thread_exec_storm(void)
{
	for (;;) {
		pid_t child = fork();
		pthread_t thread;

		if (!child) {
			CHECK(!pthread_create(&thread, NULL, exec_self, NULL));
			spin();
		}
		waitpid(child, NULL, 0);
	}
}

static void thread_storm(void)
{
	for (;;) {
		pthread_t threads[4];

		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			CHECK(!pthread_create(&threads[i], NULL, work_briefly, NULL));
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			pthread_join(threads[i], NULL);
	}
}

static void dlclose_storm(void)
{
	for (;;) {
		void *library = dlopen("libz.so.1", RTLD_NOW);
		unsigned long (*crc32)(unsigned long, const void *, unsigned int);
		static char data[1 << 18];

		if (!library)
			errx(EXIT_FAILURE, "%s", dlerror());
		*(void **)&crc32 = dlsym(library, "crc32");
		data[0] = crc32(0, data, sizeof(data));
		dlclose(library);
	}
}

void (*const storms[5])(void) = { fork_storm, exec_storm, second_thread_exec_storm, thread_storm,
				  dlclose_storm };
