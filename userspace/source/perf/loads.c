// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/loads.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

struct task_key {
	pid_t pid, tid;
};

struct reading {
	struct task_key task;
	struct task_stat stat;
};

static void read_all(const struct buffer *request, struct buffer *answer)
{
	const struct task_key *keys = (const void *)request->data;

	for (size_t i = 0; i < request->size / sizeof(*keys); i++) {
		struct reading reading = { .task = keys[i] };

		if (proc_stat_now(keys[i].pid, keys[i].tid, &reading.stat))
			buffer_append(answer, &reading, sizeof(reading));
	}
}

/* Every process, since an idle one has memory too, and the threads that were sampled. */
static void list_tasks(struct tasks *tasks, struct buffer *keys)
{
	map_for_each(slot, &tasks->processes)
	{
		struct perf_process *process = slot->pointer;
		struct task_key key = { process->pid, 0 };
		bool has_run = false;

		for (struct perf_thread *thread = LIST_FIRST(&process->threads); thread;
		     thread = LIST_NEXT(thread, sibling_link)) {
			if (thread->has_run && process->space_id)
				buffer_append(keys, &(struct task_key){ process->pid, thread->tid },
					      sizeof(key));
			has_run |= thread->has_run;
			thread->has_run = false;
		}
		if (process->space_id || has_run)
			buffer_append(keys, &key, sizeof(key));
	}
}

static void report(struct jfrprof_measure *request, const struct reading *reading,
		   struct reported_time *reported)
{
	struct jfrprof_load *loads = (struct jfrprof_load *)(uintptr_t)request->loads;
	const struct task_stat *stat = &reading->stat;
	struct jfrprof_load load = {
		.pid = reading->task.pid,
		.tid = reading->task.tid,
		.user_ns = stat->user_ns - MIN(stat->user_ns, reported->user_ns),
		.system_ns = stat->system_ns - MIN(stat->system_ns, reported->system_ns),
		.resident_bytes = reading->task.tid ? 0 : stat->resident_bytes,
	};

	if (reported->is_known) {
		if (load.user_ns + load.system_ns < JFRPROF_MIN_LOAD_NS ||
		    request->out_nr_loads == request->capacity)
			return;
		memcpy(load.name, stat->name, sizeof(load.name));
		loads[request->out_nr_loads++] = load;
	}
	*reported = (struct reported_time){ stat->user_ns, stat->system_ns, true };
}

int perf_measure_loads(struct tasks *tasks, struct jfrprof_measure *request)
{
	struct buffer *keys = errand_begin(&tasks->errands, OBSTACLE_EXEC_LOCK(0));
	const struct reading *readings;
	const struct buffer *answer;

	if (!keys)
		return -EAGAIN;
	list_tasks(tasks, keys);
	answer = errand_finish(&tasks->errands, read_all);
	if (!answer)
		return -EAGAIN;
	request->out_nr_loads = 0;
	request->out_resident_bytes = 0;
	readings = (const void *)answer->data;
	for (size_t i = 0; i < answer->size / sizeof(*readings); i++) {
		struct perf_process *process = map_get(&tasks->processes, readings[i].task.pid);
		struct perf_thread *thread = map_get(&tasks->threads, readings[i].task.tid);

		report(request, &readings[i], thread ? &thread->reported : &process->reported);
		if (!thread)
			request->out_resident_bytes += readings[i].stat.resident_bytes;
	}
	return 0;
}
