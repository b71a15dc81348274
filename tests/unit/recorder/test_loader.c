// SPDX-License-Identifier: GPL-2.0-or-later
/* Build with: -Wl,--wrap=worker_submit */
/* The hand-over of a load between threads, with the worst timing forced. ASan is the judge. */
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include "resolve/loader.h"
#include "uapi/jfrprof_ring.h"

#include <cmocka.h>

static sem_t load_was_freed;

int __real_worker_submit(struct worker *worker, struct job *job);
int __wrap_worker_submit(struct worker *worker, struct job *job);

/* Holds the opener up just after it has passed a load on, as a preemption could. */
int __wrap_worker_submit(struct worker *worker, struct job *job)
{
	int err = __real_worker_submit(worker, job);

	if (gettid() != getpid())
		sem_wait(&load_was_freed);
	return err;
}

static void the_opener_leaves_a_load_alone_once_it_is_passed_on(void **state)
{
	struct load request = { .steps = LOAD_SYMBOLS, .file_id = JFRPROF_FILE_VDSO }, *done;
	struct loader *loader;

	sem_init(&load_was_freed, 0, 0);
	assert_int_equal(loader_create(&loader, NULL), 0);
	assert_int_equal(loader_submit(loader, &request), 0);
	assert_int_equal(poll(&(struct pollfd){ loader_done_fd(loader), POLLIN, 0 }, 1, 60000), 1);
	done = loader_next_done(loader);
	assert_non_null(done->symbols);
	load_free(done);
	sem_post(&load_was_freed);
	assert_true(loader_destroy(loader));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_opener_leaves_a_load_alone_once_it_is_passed_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
