// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/context.h"

#include "base/macros.h"
#include "features/context/task_meter.h"
#include "recorder/feature.h"

/*
 * A machine has many idle processes. Beyond a few, they are looked for and read only once in so
 * many rounds, and keep their last resident size in between.
 */
#define FEW_PROCESSES 16
#define ROUNDS_PER_CENSUS 10

struct process_context {
	struct recorder *recorder;
	const struct target_options *target;
	struct task_meter meter;
	uint64_t previous_ns; /* on the records' clock */
	struct cpu_time machine;
	struct cpu_time cgroup;
	uint64_t peak_resident_bytes;

	bool is_census;
	struct cpu_load sum; /* of this round's processes */
};

static void measure_process(struct process_context *context, uint32_t pid, bool is_busy)
{
	struct metered_task *task = pid ? task_meter_see(&context->meter, pid) : NULL;
	struct task_stat stat;
	struct cpu_load load;

	if (!task || task->read_round == context->meter.round ||
	    !(is_busy || context->is_census || !task->read_round))
		return;
	if (!proc_read_process(pid, &stat)) {
		task->resident_bytes = 0;
		return;
	}
	load = task_meter_take(&context->meter, task, &stat);
	context->sum.user += load.user;
	context->sum.system += load.system;
	if (load.user + load.system > 0 && recorder_is_due(context->recorder, JFR_PROCESS_LOAD))
		jfr_write(recorder_writer(context->recorder), process_load,
			  .time = recorder_now(context->recorder), .pid = pid, .name = stat.name,
			  .user = load.user, .system = load.system,
			  .resident = stat.resident_bytes);
}

static void visit_thread(void *state, const struct thread *thread)
{
	struct process_context *context = state;
	bool is_busy = thread->last_event_ns >= context->previous_ns;

	/* A thread that has left the cgroup may still be known, so there only an event counts. */
	if (is_busy || context->target->kind != TARGET_CGROUP)
		measure_process(context, thread->pid, is_busy);
}

static void visit_process(void *context, uint32_t pid)
{
	measure_process(context, pid, true);
}

/* Once it has exited, a named target's pid may be someone else's. */
static void visit_named(struct process_context *context, uint32_t pid)
{
	const struct metered_task *task = map_get(&context->meter.tasks, pid);

	if (!context->previous_ns || (task && task->resident_bytes))
		visit_process(context, pid);
}

static void measure_targets(struct process_context *context)
{
	const struct target_options *target = context->target;

	context->sum = (struct cpu_load){ 0 };
	context->is_census = context->meter.tasks.count <= FEW_PROCESSES ||
			     context->meter.round % ROUNDS_PER_CENSUS == 1;
	for (size_t i = 0; i < target->nr_pids; i++)
		visit_named(context, target->pids[i]);
	visit_named(context, recorder_command_pid(context->recorder));
	if (context->is_census && (target->kind == TARGET_CGROUP || target->kind == TARGET_ALL))
		proc_for_each_process(recorder_cgroup_fd(context->recorder), visit_process,
				      context);
	recorder_for_each_thread(context->recorder, visit_thread, context);
	if (context->is_census)
		task_meter_end_round(&context->meter);
}

static void write_resident_size(struct process_context *context)
{
	uint64_t total = 0;

	map_for_each(slot, &context->meter.tasks) total +=
		((const struct metered_task *)slot->pointer)->resident_bytes;
	context->peak_resident_bytes = MAX(context->peak_resident_bytes, total);
	if (total && recorder_is_due(context->recorder, JFR_RESIDENT_SET_SIZE))
		jfr_write(recorder_writer(context->recorder), resident_set_size,
			  .time = recorder_now(context->recorder), .size = total,
			  .peak = context->peak_resident_bytes);
}

/* Where the kernel keeps a total, it also covers processes that came and went within the round. */
static void write_cpu_load(struct process_context *context)
{
	struct cpu_time before = context->machine;
	struct cpu_time cgroup_before = context->cgroup;
	struct cpu_load machine, targets = context->sum;

	if (!proc_read_machine(&context->machine))
		return;
	machine = task_meter_load(&context->meter, before, context->machine);
	if (context->target->kind == TARGET_ALL)
		targets = machine;
	else if (context->target->kind == TARGET_CGROUP &&
		 proc_read_cgroup(recorder_cgroup_fd(context->recorder), &context->cgroup))
		targets = task_meter_load(&context->meter, cgroup_before, context->cgroup);
	/* The two are counted in different ways, and the part must not exceed the whole. */
	if (context->meter.capacity_ns && recorder_is_due(context->recorder, JFR_CPU_LOAD))
		jfr_write(recorder_writer(context->recorder), cpu_load,
			  .time = recorder_now(context->recorder), .user = MIN(targets.user, 1.0),
			  .system = MIN(targets.system, 1.0),
			  .machine = MIN(
				  MAX(machine.user + machine.system, targets.user + targets.system),
				  1.0));
}

static void tick(void *state)
{
	struct process_context *context = state;
	struct recorder *recorder = context->recorder;

	if (!recorder_is_due(recorder, JFR_CPU_LOAD) &&
	    !recorder_is_due(recorder, JFR_PROCESS_LOAD) &&
	    !recorder_is_due(recorder, JFR_RESIDENT_SET_SIZE))
		return;
	task_meter_begin_round(&context->meter);
	measure_targets(context);
	write_resident_size(context);
	write_cpu_load(context);
	context->previous_ns = recorder_now(recorder);
}

static void on_process_exit(void *state, const struct event *event)
{
	struct process_context *context = state;
	struct metered_task *task =
		event->thread ? map_get(&context->meter.tasks, event->thread->pid) : NULL;

	if (task)
		task->resident_bytes = 0;
}

static void destroy(void *state)
{
	struct process_context *context = state;

	task_meter_free(&context->meter);
	mem_free(MEM_RECORDER, context);
}

static const struct feature feature = {
	.handle = { [JFRPROF_RECORD_PROCESS_EXIT] = on_process_exit },
	.tick = tick,
	.destroy = destroy,
};

/* The readings from which the first round's loads are counted. */
static void take_first_readings(struct process_context *context)
{
	task_meter_begin_round(&context->meter);
	proc_read_machine(&context->machine);
	if (context->target->kind == TARGET_CGROUP)
		proc_read_cgroup(recorder_cgroup_fd(context->recorder), &context->cgroup);
	for (size_t i = 0; i < context->target->nr_pids; i++)
		visit_process(context, context->target->pids[i]);
}

int process_context_install(struct recorder *recorder, struct error *error)
{
	const struct recorder_options *options = recorder_options(recorder);
	struct process_context *context;

	if (!jfr_settings_wants(&options->settings, JFR_CPU_LOAD) &&
	    !jfr_settings_wants(&options->settings, JFR_PROCESS_LOAD) &&
	    !jfr_settings_wants(&options->settings, JFR_RESIDENT_SET_SIZE))
		return 0;
	context = mem_calloc(MEM_RECORDER, 1, sizeof(*context));
	if (!context)
		return refuse(error, "out of memory");
	context->recorder = recorder;
	context->target = &options->target;
	task_meter_init(&context->meter);
	take_first_readings(context);
	return recorder_add_feature(recorder, &feature, context) ? refuse(error, "out of memory") :
								   0;
}
