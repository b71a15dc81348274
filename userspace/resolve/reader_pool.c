// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/reader_pool.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "resolve/reader_link.h"

#define MAX_READERS 48
#define MAX_WORKING_PER_USER 2
/* Past this, a user other than root gets no more files read, and leaves readers for the rest. */
#define MAX_STUCK_PER_USER 8
#define IDLE_SECONDS 10
#define THREAD_STACK_BYTES (256 * 1024)

/* Stand-ins for a device number, where a load waits for something other than its file. */
#define DEVICE_OF_PERF_MAPS UINT64_MAX
#define DEVICE_OF_DOWNLOADS (UINT64_MAX - 1)

struct lane {
	uid_t uid;
	uint32_t pid_namespace;
	uint64_t device;
};

/* A thread of ours and the reader that it talks to. */
struct reader_slot {
	enum slot_state {
		SLOT_EMPTY,
		SLOT_IDLE,
		SLOT_WORKING,
		SLOT_STUCK,
		SLOT_ENDED, /* the thread is still to be joined */
	} state;
	struct lane lane;  /* unless idle */
	struct load *load; /* until the thread takes it */
	struct reader_pool *pool;
	pthread_t thread;
	pthread_cond_t wake;
};

struct reader_pool {
	const struct reader_spawner *spawner;
	struct source *source;
	void (*finish)(struct load *load);
	int cancel_fd;

	pthread_mutex_t lock; /* for the rest */
	struct job_queue waiting;
	struct reader_slot slots[MAX_READERS];
	bool is_stopping;
};

static void *run_slot(void *argument);

static struct lane lane_of(const struct load_request *request)
{
	struct lane lane = { request->client.uid, request->client.pid_namespace, request->device };

	if (request->steps == LOAD_PERF_MAP)
		lane.device = DEVICE_OF_PERF_MAPS;
	else if (request->steps == LOAD_DOWNLOAD)
		lane = (struct lane){ .uid = (uid_t)-1, .device = DEVICE_OF_DOWNLOADS };
	return lane;
}

/* Returns 0 if a load of @lane may start, -EBUSY if it must wait, or -ETIMEDOUT if it would hang. */
static int check_lane(const struct reader_pool *pool, struct lane lane)
{
	unsigned int nr_working = 0, nr_stuck = 0;

	for (const struct reader_slot *slot = pool->slots; slot < pool->slots + MAX_READERS;
	     slot++) {
		if ((slot->state != SLOT_WORKING && slot->state != SLOT_STUCK) ||
		    slot->lane.uid != lane.uid)
			continue;
		if (slot->lane.pid_namespace == lane.pid_namespace &&
		    slot->lane.device == lane.device)
			return slot->state == SLOT_STUCK ? -ETIMEDOUT : -EBUSY;
		nr_working += slot->state == SLOT_WORKING;
		nr_stuck += slot->state == SLOT_STUCK;
	}
	if (lane.uid && nr_stuck >= MAX_STUCK_PER_USER)
		return -ETIMEDOUT;
	return nr_working < MAX_WORKING_PER_USER ? 0 : -EBUSY;
}

static int start_thread(struct reader_slot *slot)
{
	pthread_attr_t attributes;
	int err;

	if (slot->state == SLOT_ENDED)
		pthread_join(slot->thread, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	err = pthread_create(&slot->thread, &attributes, run_slot, slot);
	pthread_attr_destroy(&attributes);
	slot->state = err ? SLOT_EMPTY : SLOT_IDLE;
	return -err;
}

/* The first idle slot, so that the others can time out; failing that, one without a thread. */
static struct reader_slot *find_free_slot(struct reader_pool *pool)
{
	struct reader_slot *unused = NULL;

	for (struct reader_slot *slot = pool->slots; slot < pool->slots + MAX_READERS; slot++) {
		if (slot->state == SLOT_IDLE)
			return slot;
		if (!unused && (slot->state == SLOT_EMPTY || slot->state == SLOT_ENDED))
			unused = slot;
	}
	return unused;
}

/* Returns 0, -EBUSY if @load must wait, or why it fails. */
static int assign(struct reader_pool *pool, struct load *load)
{
	struct lane lane = lane_of(&load->request);
	int err = pool->is_stopping ? -ECANCELED : check_lane(pool, lane);
	struct reader_slot *slot;

	if (err)
		return err;
	slot = find_free_slot(pool);
	if (!slot)
		return -EBUSY;
	if (slot->state != SLOT_IDLE && (err = start_thread(slot)))
		return err;
	slot->state = SLOT_WORKING;
	slot->lane = lane;
	slot->load = load;
	pthread_cond_signal(&slot->wake);
	return 0;
}

/* Starts or fails each waiting load that need wait no longer. Context: the pool's lock. */
static void schedule(struct reader_pool *pool)
{
	struct job_queue unseen = STAILQ_HEAD_INITIALIZER(unseen);
	struct job *job;

	STAILQ_CONCAT(&unseen, &pool->waiting);
	while ((job = STAILQ_FIRST(&unseen))) {
		struct load *load = container_of(job, struct load, job);
		int err;

		STAILQ_REMOVE_HEAD(&unseen, link);
		err = assign(pool, load);
		if (err == -EBUSY) {
			STAILQ_INSERT_TAIL(&pool->waiting, job, link);
		} else if (err) {
			load->outcome.error = err;
			pool->finish(load);
		}
	}
}

/* Returns NULL, with the slot ended, once there has been no work for a while. */
static struct load *await_load(struct reader_slot *slot)
{
	struct reader_pool *pool = slot->pool;
	struct timespec deadline;
	struct load *load;
	int err = 0;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += IDLE_SECONDS;
	pthread_mutex_lock(&pool->lock);
	while (!slot->load && !pool->is_stopping && !err)
		err = pthread_cond_clockwait(&slot->wake, &pool->lock, CLOCK_MONOTONIC, &deadline);
	load = slot->load;
	slot->load = NULL;
	if (!load)
		slot->state = SLOT_ENDED;
	pthread_mutex_unlock(&pool->lock);
	return load;
}

static void set_state(struct reader_slot *slot, enum slot_state state)
{
	pthread_mutex_lock(&slot->pool->lock);
	slot->state = state;
	schedule(slot->pool);
	pthread_mutex_unlock(&slot->pool->lock);
}

/* Returns what reader_link_perform() does. */
static int perform(struct reader_pool *pool, struct reader_link *link, struct load *load,
		   const struct load_client *user)
{
	int err = link->socket < 0 ? reader_link_open(link, pool->spawner, user) : 0;

	if (err)
		load->outcome.error = err;
	return err ?: reader_link_perform(link, load, pool->source);
}

static void work_on(struct reader_slot *slot, struct reader_link *link, struct load *load)
{
	struct reader_pool *pool = slot->pool;
	int err = perform(pool, link, load, NULL);
	/* A private FUSE mount, or NFS that squashes root, lets only the process's own user in. */
	bool needs_user = load->outcome.error == -EACCES && load->request.client.uid != geteuid();

	if (needs_user) {
		reader_link_close(link);
		err = perform(pool, link, load, &load->request.client);
		if (err == -EPIPE) /* the recorder may not change its user */
			load->outcome.error = -EACCES;
	}
	pool->finish(load);
	if (err == -ETIMEDOUT) {
		set_state(slot, SLOT_STUCK);
		reader_link_await_release(link);
	}
	if (err || needs_user)
		reader_link_close(link);
	set_state(slot, SLOT_IDLE);
}

static void *run_slot(void *argument)
{
	struct reader_slot *slot = argument;
	struct reader_link link = { .socket = -1, .cancel_fd = slot->pool->cancel_fd };
	struct load *load;

	prctl(PR_SET_NAME, "jfrprof-read");
	while ((load = await_load(slot)))
		work_on(slot, &link, load);
	reader_link_close(&link);
	return NULL;
}

struct reader_pool *reader_pool_create(const struct reader_spawner *spawner, struct source *source,
				       void (*finish)(struct load *load))
{
	struct reader_pool *pool = mem_alloc(MEM_RECORDER, sizeof(*pool));

	if (!pool)
		return NULL;
	*pool = (struct reader_pool){
		.spawner = spawner,
		.source = source,
		.finish = finish,
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.waiting = STAILQ_HEAD_INITIALIZER(pool->waiting),
	};
	for (size_t i = 0; i < MAX_READERS; i++)
		pool->slots[i] =
			(struct reader_slot){ .pool = pool, .wake = PTHREAD_COND_INITIALIZER };
	if (pool->cancel_fd >= 0)
		return pool;
	mem_free(MEM_RECORDER, pool);
	return NULL;
}

void reader_pool_destroy(struct reader_pool *pool)
{
	bool has_thread[MAX_READERS];

	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_stopping = true;
	schedule(pool);
	for (size_t i = 0; i < MAX_READERS; i++) {
		has_thread[i] = pool->slots[i].state != SLOT_EMPTY;
		pthread_cond_signal(&pool->slots[i].wake);
	}
	pthread_mutex_unlock(&pool->lock);
	eventfd_write(pool->cancel_fd, 1);
	for (size_t i = 0; i < MAX_READERS; i++)
		if (has_thread[i])
			pthread_join(pool->slots[i].thread, NULL);
	close(pool->cancel_fd);
	mem_free(MEM_RECORDER, pool);
}

void reader_pool_submit(struct reader_pool *pool, struct load *load)
{
	pthread_mutex_lock(&pool->lock);
	STAILQ_INSERT_TAIL(&pool->waiting, &load->job, link);
	schedule(pool);
	pthread_mutex_unlock(&pool->lock);
}
