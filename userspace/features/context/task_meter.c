// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/task_meter.h"

#include <unistd.h>

#include "base/clock.h"

/* The kernel counts CPU time in steps of 10 ms. */
#define SHORTEST_ROUND_NS (200 * NSEC_PER_MSEC)

void task_meter_init(struct task_meter *meter)
{
	*meter = (struct task_meter){ .tasks = MAP_INIT(MEM_THREADS),
				      .boot_ns = clock_ns(CLOCK_BOOTTIME) };
}

void task_meter_free(struct task_meter *meter)
{
	map_for_each(slot, &meter->tasks) mem_free(MEM_THREADS, slot->pointer);
	map_free(&meter->tasks);
}

void task_meter_begin_round(struct task_meter *meter)
{
	uint64_t now = clock_ns(CLOCK_BOOTTIME), elapsed = now - meter->boot_ns;

	meter->round++;
	meter->previous_boot_ns = meter->boot_ns;
	meter->boot_ns = now;
	meter->capacity_ns = elapsed < SHORTEST_ROUND_NS ?
				     0 :
				     (double)elapsed * (double)sysconf(_SC_NPROCESSORS_ONLN);
}

struct metered_task *task_meter_see(struct task_meter *meter, uint32_t id)
{
	struct metered_task *task = map_get(&meter->tasks, id);

	if (!task) {
		task = mem_calloc(MEM_THREADS, 1, sizeof(*task));
		if (!task || map_put(&meter->tasks, id, task)) {
			mem_free(MEM_THREADS, task);
			return NULL;
		}
	}
	task->seen_round = meter->round;
	return task;
}

static double share(const struct task_meter *meter, uint64_t before, uint64_t after)
{
	if (!meter->capacity_ns || after < before)
		return 0;
	return MIN((double)(after - before) / meter->capacity_ns, 1.0);
}

struct cpu_load task_meter_load(const struct task_meter *meter, struct cpu_time before,
				struct cpu_time after)
{
	return (struct cpu_load){ share(meter, before.user_ns, after.user_ns),
				  share(meter, before.system_ns, after.system_ns) };
}

struct cpu_load task_meter_take(struct task_meter *meter, struct metered_task *task,
				const struct task_stat *stat)
{
	struct cpu_time before = stat->time;

	if (task->read_round && task->start_ns == stat->start_ns)
		before = task->time;
	else if (task_began_after(stat, meter->previous_boot_ns))
		before = (struct cpu_time){ 0 };
	task->time = stat->time;
	task->start_ns = stat->start_ns;
	task->resident_bytes = stat->resident_bytes;
	task->read_round = meter->round;
	return task_meter_load(meter, before, stat->time);
}

static bool free_if_unseen(struct map_slot *slot, void *context)
{
	const struct task_meter *meter = context;
	struct metered_task *task = slot->pointer;

	if (task->seen_round == meter->round)
		return false;
	mem_free(MEM_THREADS, task);
	return true;
}

void task_meter_end_round(struct task_meter *meter)
{
	map_remove_if(&meter->tasks, free_if_unseen, meter);
}
