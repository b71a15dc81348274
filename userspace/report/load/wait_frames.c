// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/wait_frames.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

/* How far from the system call a frame still tells what is waited for. */
#define NEAR_FRAMES 8

union evidence {
	struct {
		bool is_read;
		uint8_t by_kernel, by_library; /* enum wait_kind */
		bool mentions_lock;
	};
	uint64_t packed;
};

struct sign {
	const char *part; /* of a function's name */
	enum wait_kind kind;
};

/* For recordings from before stalls had a kind. */
static const struct sign kernel_signs[] = {
	{ "futex_wait", WAIT_CONDITION },
	{ "do_nanosleep", WAIT_SLEEP },
	{ "sys_pause", WAIT_SLEEP },
	{ "sigsuspend", WAIT_SLEEP },
	{ "sigtimedwait", WAIT_SLEEP },
	{ "do_epoll_wait", WAIT_POLL },
	{ "do_sys_poll", WAIT_POLL },
	{ "do_select", WAIT_POLL },
	{ "pipe_read", WAIT_SOCKET },
	{ "pipe_write", WAIT_SOCKET },
	{ "_recvmsg", WAIT_SOCKET },
	{ "do_accept", WAIT_SOCKET },
	{ "do_wait", WAIT_CHILD },
	{ "locks_lock_inode_wait", WAIT_LOCK },
	{ 0 },
};

/* The nearest decides. Python's and Java's "locks" are left out: their idle threads wait on them. */
static const struct sign library_signs[] = {
	{ "lll_lock_wait", WAIT_LOCK },
	{ "pthread_mutex_", WAIT_LOCK },
	{ "pthread_rwlock_", WAIT_LOCK },
	{ "::lock_contended", WAIT_LOCK }, /* Rust */
	{ "::read_contended", WAIT_LOCK },
	{ "::write_contended", WAIT_LOCK },
	{ "RawMutex::lock_slow", WAIT_LOCK },
	{ "Mutex::LockSlow", WAIT_LOCK }, /* Abseil */
	{ "runtime.lock2", WAIT_LOCK },	  /* Go */
	{ "ProcSleep", WAIT_LOCK },	  /* PostgreSQL */
	{ "LWLockAcquire", WAIT_LOCK },
	{ "pthread_barrier_wait", WAIT_CONDITION },
	{ "pthread_cond_", WAIT_CONDITION },
	{ "Condvar::wait", WAIT_CONDITION },
	{ 0 },
};

static enum wait_kind kind_of_name(const struct sign *signs, const char *name)
{
	while (signs->part && !strstr(name, signs->part))
		signs++;
	return signs->kind;
}

/* As in wait_for_lock or LockAcquire, but not wait_for_clock, unlock or serve_lock_requests. */
static bool is_named_for_locking(const char *name)
{
	if (!strcasestr(name, "wait") && !strcasestr(name, "acquire") && !strcasestr(name, "take"))
		return false;
	for (const char *word = name; (word = strcasestr(word, "lock")); word++)
		if ((word == name || *word == 'L' || !isalpha((unsigned char)word[-1])) &&
		    !islower((unsigned char)word[strlen("lock")]))
			return true;
	return false;
}

static union evidence read_stack(const struct catalog *catalog, const struct catalog_stack *stack)
{
	uint32_t user = catalog_first_user_frame(catalog, stack);
	union evidence evidence = { .packed = 0 };

	evidence.is_read = true;
	for (uint32_t i = 0, near = 0; i < stack->depth && near < NEAR_FRAMES; i++) {
		const char *name = catalog_function_name(catalog, stack->functions[i]);

		if (i < user) {
			evidence.by_kernel = evidence.by_kernel ?: kind_of_name(kernel_signs, name);
			continue;
		}
		/* What a wait was must not depend on which debug files are at hand. */
		if (catalog_function(catalog, stack->functions[i])->is_inlined)
			continue;
		evidence.by_library = evidence.by_library ?: kind_of_name(library_signs, name);
		evidence.mentions_lock |= near++ < NEAR_FRAMES / 2 && is_named_for_locking(name);
	}
	return evidence;
}

enum wait_kind kind_by_frames(const struct catalog *catalog, const struct wait *wait,
			      struct map *memo)
{
	struct map_slot *slot = wait->stack ? map_insert(memo, wait->stack) : NULL;
	enum wait_kind kind = wait->kind;
	union evidence evidence;

	if (!slot)
		return kind;
	if (!slot->value)
		slot->value = read_stack(catalog, catalog_stack(catalog, wait->stack)).packed;
	evidence.packed = slot->value;
	if (kind == WAIT_UNKNOWN)
		kind = evidence.by_kernel;
	/* A counter that happens to be 2 looks like a contended mutex, but has no holder. */
	if (kind == WAIT_LOCK && !wait->holder && evidence.by_library == WAIT_CONDITION)
		return WAIT_CONDITION;
	if (!wait_kinds[kind].can_be_idle)
		return kind;
	if (evidence.by_library == WAIT_LOCK)
		return WAIT_LOCK;
	/* A program's own lock, whose holder writes to the waiter. */
	if (evidence.mentions_lock && (kind == WAIT_POLL || kind == WAIT_SOCKET) && wait->waker &&
	    !wait->is_signalled)
		return WAIT_LOCK;
	return kind;
}
