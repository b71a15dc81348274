// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/context.h"

#include "features/context/task_meter.h"
#include "recorder/feature.h"

struct thread_context {
	struct recorder *recorder;
	struct task_meter meter;
	uint64_t previous_ns; /* on the records' clock */
};

/* Reading /proc costs several samples' worth, so threads that had no event are left alone. */
static void measure_thread(void *state, const struct thread *thread)
{
	struct thread_context *context = state;
	struct metered_task *task =
		thread->tid ? task_meter_see(&context->meter, thread->tid) : NULL;
	struct task_stat stat;
	struct cpu_load load;

	if (!task || thread->last_event_ns < context->previous_ns ||
	    !proc_read_thread(thread->pid, thread->tid, &stat))
		return;
	load = task_meter_take(&context->meter, task, &stat);
	if (load.user + load.system > 0)
		jfr_write(recorder_writer(context->recorder), thread_cpu_load,
			  .time = recorder_now(context->recorder), .thread = thread->constant,
			  .user = load.user, .system = load.system);
}

static void tick(void *state)
{
	struct thread_context *context = state;

	if (!recorder_is_due(context->recorder, JFR_THREAD_CPU_LOAD))
		return;
	task_meter_begin_round(&context->meter);
	recorder_for_each_thread(context->recorder, measure_thread, context);
	task_meter_end_round(&context->meter);
	context->previous_ns = recorder_now(context->recorder);
}

static void destroy(void *state)
{
	struct thread_context *context = state;

	task_meter_free(&context->meter);
	mem_free(MEM_RECORDER, context);
}

static const struct feature feature = { .tick = tick, .destroy = destroy };

int thread_context_install(struct recorder *recorder, struct error *error)
{
	struct thread_context *context;

	if (!jfr_settings_wants(&recorder_options(recorder)->settings, JFR_THREAD_CPU_LOAD))
		return 0;
	context = mem_calloc(MEM_RECORDER, 1, sizeof(*context));
	if (!context)
		return refuse(error, "out of memory");
	context->recorder = recorder;
	task_meter_init(&context->meter);
	return recorder_add_feature(recorder, &feature, context) ? refuse(error, "out of memory") :
								   0;
}
