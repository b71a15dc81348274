// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/device.h>

#include "cpus.h"
#include "stats.h"
#include "track/thread.h"

struct tally {
	u64 counters[JFRPROF_NR_COUNTERS];
	u64 longest_event_ns;
};

/* Of the sessions that have ended. Under jfrprof_sessions_mutex. */
static struct tally ended;

static void add_session(struct tally *tally, struct jfrprof_session *session)
{
	int number, i;

	for_each_possible_cpu(number) {
		const struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

		for (i = 0; i < JFRPROF_NR_COUNTERS; i++)
			tally->counters[i] += READ_ONCE(cpu->counters[i]);
		tally->longest_event_ns =
			max(tally->longest_event_ns, READ_ONCE(cpu->longest_event_ns));
	}
}

void jfrprof_stats_keep(struct jfrprof_session *session)
{
	lockdep_assert_held(&jfrprof_sessions_mutex);
	add_session(&ended, session);
}

void jfrprof_stats_read(struct jfrprof_session *session, struct jfrprof_status *status)
{
	const struct jfrprof_usage *usage = &session->memory.usage;
	struct tally tally = {};
	int kind;

	BUILD_BUG_ON(JFRPROF_NR_COUNTERS > JFRPROF_MAX_COUNTERS);
	BUILD_BUG_ON(JFRPROF_NR_MEMORY_KINDS > JFRPROF_MAX_MEMORY_KINDS);
	memset_after(status, 0, flags);
	add_session(&tally, session);
	memcpy(status->out_counters, tally.counters, sizeof(tally.counters));
	status->out_longest_event_ns = tally.longest_event_ns;
	for (kind = 0; kind < JFRPROF_NR_MEMORY_KINDS; kind++) {
		status->out_memory_bytes[kind] = atomic_long_read(&usage->bytes[kind]);
		status->out_memory_peak_bytes[kind] = atomic_long_read(&usage->peak[kind]);
	}
	status->out_nr_threads = jfrprof_nr_live_threads(session);
	status->out_now_ns = ktime_get_ns();
	/* After the time, so that it includes every ring with an earlier record. */
	status->out_nr_rings = jfrprof_nr_rings(session);
}

static struct tally total(void)
{
	struct jfrprof_session *session;
	struct tally tally;

	mutex_lock(&jfrprof_sessions_mutex);
	tally = ended;
	list_for_each_entry(session, &jfrprof_sessions, link)
		add_session(&tally, session);
	mutex_unlock(&jfrprof_sessions_mutex);
	return tally;
}

static u64 read_counter(int index)
{
	return total().counters[index];
}

static u64 read_longest_event(int unused)
{
	return total().longest_event_ns;
}

static u64 read_sessions(int unused)
{
	return READ_ONCE(jfrprof_nr_sessions);
}

static u64 read_memory(int kind)
{
	return atomic_long_read(&jfrprof_total_usage.bytes[kind]);
}

static u64 read_memory_peak(int kind)
{
	return atomic_long_read(&jfrprof_total_usage.peak[kind]);
}

struct stat_file {
	struct device_attribute attribute;
	u64 (*read)(int index);
	int index;
};

static ssize_t show_stat(struct device *device, struct device_attribute *attribute, char *buffer)
{
	const struct stat_file *file = container_of(attribute, struct stat_file, attribute);

	return sysfs_emit(buffer, "%llu\n", file->read(file->index));
}

/* Exact counts of another user's samples and stalls would say what that user is doing. */
#define STAT(name, read, index)                                  \
	{                                                        \
		__ATTR(name, 0400, show_stat, NULL), read, index \
	}
#define COUNTER(name, index) STAT(name, read_counter, JFRPROF_COUNT_##index)
#define MEMORY(name, kind)                                               \
	STAT(memory_##name##_bytes, read_memory, JFRPROF_MEMORY_##kind), \
		STAT(memory_##name##_peak_bytes, read_memory_peak, JFRPROF_MEMORY_##kind)

static struct stat_file stat_files[] = {
	COUNTER(periods, PERIODS),
	COUNTER(samples, SAMPLES),
	COUNTER(periods_lost, PERIODS_LOST),
	COUNTER(allocs_lost, ALLOCS_LOST),
	COUNTER(frees_lost, FREES_LOST),
	COUNTER(scopes_lost, SCOPES_LOST),
	COUNTER(stalls_lost, STALLS_LOST),
	COUNTER(stalls_limited, STALLS_LIMITED),
	COUNTER(short_waits_lost, SHORT_WAITS_LOST),
	COUNTER(wakeups_lost, WAKEUPS_LOST),
	COUNTER(thread_stacks_lost, THREAD_STACKS_LOST),
	COUNTER(exits_lost, EXITS_LOST),
	COUNTER(faults_lost, FAULTS_LOST),
	COUNTER(frees_late, FREES_LATE),
	COUNTER(threads_missed, THREADS_MISSED),
	COUNTER(stacks_complete, STACKS_COMPLETE),
	COUNTER(stacks_pending, STACKS_PENDING),
	COUNTER(stacks_truncated, STACKS_TRUNCATED),
	COUNTER(stacks_no_user, STACKS_NO_USER),
	COUNTER(backoffs, BACKOFFS),
	COUNTER(busy_ns, BUSY_NS),
	COUNTER(snapshots, SNAPSHOTS),
	COUNTER(tables_evicted, TABLES_EVICTED),
	STAT(longest_event_ns, read_longest_event, 0),
	STAT(sessions, read_sessions, 0),
	MEMORY(session, SESSION),
	MEMORY(rings, RINGS),
	MEMORY(threads, THREADS),
	MEMORY(mappings, MAPPINGS),
	MEMORY(tables, TABLES),
};

static struct attribute *stat_attributes[ARRAY_SIZE(stat_files) + 1];
static const struct attribute_group stats_group = { .name = "stats", .attrs = stat_attributes };
const struct attribute_group *jfrprof_stats_groups[] = { &stats_group, NULL };

void jfrprof_stats_init(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(stat_files); i++)
		stat_attributes[i] = &stat_files[i].attribute.attr;
}
