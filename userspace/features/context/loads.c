// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/context.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "features/context/proc_stat.h"
#include "recorder/feature.h"

/* The kernel counts the machine's CPU time in steps of 10 ms. */
#define SHORTEST_ROUND_NS (200 * NSEC_PER_MSEC)
/* In a second a CPU can give 100 threads, and their processes, enough time to be listed. */
#define LOADS_PER_CPU 256

/* Shares of all CPUs. */
struct cpu_load {
	double user;
	double system;
};

/* A round is the time between two readings. */
struct loads {
	struct recorder *recorder;
	uint64_t read_at_ns;
	uint64_t round_began_ns; /* on the records' clock */
	double capacity_ns;	 /* all CPUs' time in the round */
	struct cpu_time machine, cgroup;
	uint64_t peak_resident_bytes;

	struct jfrprof_measure measured;
	struct map by_tid; /* into @busy, while threads are written */
	struct jfrprof_load busy[];
};

static struct cpu_load load_of(const struct loads *loads, uint64_t user_ns, uint64_t system_ns)
{
	return (struct cpu_load){ MIN(user_ns / loads->capacity_ns, 1.0),
				  MIN(system_ns / loads->capacity_ns, 1.0) };
}

/* A total that has fallen is that of a cgroup which was made again. */
static struct cpu_load load_since(const struct loads *loads, struct cpu_time before,
				  struct cpu_time now)
{
	if (now.user_ns < before.user_ns || now.system_ns < before.system_ns)
		before = (struct cpu_time){ 0 };
	return load_of(loads, now.user_ns - before.user_ns, now.system_ns - before.system_ns);
}

static bool read_cgroup(struct loads *loads)
{
	if (proc_read_cgroup(recorder_cgroup_fd(loads->recorder), &loads->cgroup))
		return true;
	loads->cgroup = (struct cpu_time){ 0 };
	return false;
}

/* Returns the processes' sum. */
static struct cpu_time write_processes(struct loads *loads)
{
	struct cpu_time sum = { 0 };

	for (size_t i = 0; i < loads->measured.out_nr_loads; i++) {
		const struct jfrprof_load *process = &loads->busy[i];
		struct cpu_load load = load_of(loads, process->user_ns, process->system_ns);

		if (process->tid)
			continue;
		sum.user_ns += process->user_ns;
		sum.system_ns += process->system_ns;
		if (process->pid && recorder_is_due(loads->recorder, JFR_PROCESS_LOAD))
			jfr_write(recorder_writer(loads->recorder), process_load,
				  .time = recorder_now(loads->recorder), .pid = process->pid,
				  .name = process->name, .user = load.user, .system = load.system,
				  .resident = process->resident_bytes);
	}
	return sum;
}

static void write_thread(void *state, const struct thread *thread)
{
	struct loads *loads = state;
	const struct jfrprof_load *time = map_get(&loads->by_tid, thread->tid);
	struct cpu_load load;

	/* Without an event in this round, its name may be out of date. */
	if (!time || !thread->tid || thread->last_event_ns < loads->round_began_ns)
		return;
	load = load_of(loads, time->user_ns, time->system_ns);
	jfr_write(recorder_writer(loads->recorder), thread_cpu_load,
		  .time = recorder_now(loads->recorder), .thread = thread->constant,
		  .user = load.user, .system = load.system);
}

static void write_threads(struct loads *loads)
{
	/* A kernel thread is listed only as a process, which has no memory. */
	for (size_t i = 0; i < loads->measured.out_nr_loads; i++) {
		struct jfrprof_load *load = &loads->busy[i];

		if (load->tid || !load->resident_bytes)
			map_put(&loads->by_tid, load->tid ?: load->pid, load);
	}
	if (loads->by_tid.count)
		recorder_for_each_thread(loads->recorder, write_thread, loads);
	map_free(&loads->by_tid);
}

/* Where the kernel keeps a total, it also covers processes that came and went within the round. */
static void write_cpu_load(struct loads *loads, struct cpu_time sum)
{
	enum target_kind kind = recorder_options(loads->recorder)->target.kind;
	struct cpu_time machine_before = loads->machine, cgroup_before = loads->cgroup;
	struct cpu_load machine, targets = load_of(loads, sum.user_ns, sum.system_ns);

	if (!proc_read_machine(&loads->machine))
		return;
	machine = load_since(loads, machine_before, loads->machine);
	if (kind == TARGET_ALL)
		targets = machine;
	else if (kind == TARGET_CGROUP && read_cgroup(loads))
		targets = load_since(loads, cgroup_before, loads->cgroup);
	/* The two are counted in different ways, and the part must not exceed the whole. */
	if (recorder_is_due(loads->recorder, JFR_CPU_LOAD))
		jfr_write(recorder_writer(loads->recorder), cpu_load,
			  .time = recorder_now(loads->recorder), .user = targets.user,
			  .system = targets.system,
			  .machine = MIN(
				  MAX(machine.user + machine.system, targets.user + targets.system),
				  1.0));
}

static void write_resident_size(struct loads *loads)
{
	uint64_t total = loads->measured.out_resident_bytes;

	loads->peak_resident_bytes = MAX(loads->peak_resident_bytes, total);
	if (total && recorder_is_due(loads->recorder, JFR_RESIDENT_SET_SIZE))
		jfr_write(recorder_writer(loads->recorder), resident_set_size,
			  .time = recorder_now(loads->recorder), .size = total,
			  .peak = loads->peak_resident_bytes);
}

/* Takes the readings from which the next round's loads are counted. */
static void begin_round(void *state)
{
	struct loads *loads = state;

	loads->read_at_ns = clock_ns(CLOCK_MONOTONIC);
	recorder_measure(loads->recorder, &loads->measured);
	proc_read_machine(&loads->machine);
	read_cgroup(loads);
}

static const enum jfr_event events[] = { JFR_CPU_LOAD, JFR_THREAD_CPU_LOAD, JFR_PROCESS_LOAD,
					 JFR_RESIDENT_SET_SIZE };

static void tick(void *state)
{
	struct loads *loads = state;
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - loads->read_at_ns;
	bool is_due = false;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		is_due |= recorder_is_due(loads->recorder, events[i]);
	if (!is_due || recorder_measure(loads->recorder, &loads->measured))
		return;
	write_resident_size(loads);
	if (elapsed_ns < SHORTEST_ROUND_NS) {
		begin_round(loads);
		return;
	}
	loads->read_at_ns += elapsed_ns;
	loads->capacity_ns = (double)elapsed_ns * (double)sysconf(_SC_NPROCESSORS_ONLN);
	write_cpu_load(loads, write_processes(loads));
	if (recorder_is_due(loads->recorder, JFR_THREAD_CPU_LOAD))
		write_threads(loads);
	loads->round_began_ns = recorder_now(loads->recorder);
}

static void destroy(void *loads)
{
	mem_free(MEM_RECORDER, loads);
}

int loads_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = { .started = begin_round,
						.tick = tick,
						.destroy = destroy };
	size_t capacity = LOADS_PER_CPU * MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	bool is_wanted = false;
	struct loads *loads;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		is_wanted |= jfr_settings_wants(&recorder_options(recorder)->settings, events[i]);
	if (!is_wanted)
		return 0;
	loads = mem_alloc(MEM_RECORDER, sizeof(*loads) + capacity * sizeof(*loads->busy));
	if (!loads)
		return refuse(error, "out of memory");
	*loads = (struct loads){
		.recorder = recorder,
		.measured = { .size = sizeof(loads->measured),
			      .loads = (uintptr_t)loads->busy,
			      .capacity = capacity },
		.by_tid = MAP_INIT(MEM_RECORDER),
	};
	return recorder_add_feature(recorder, &feature, loads) ? refuse(error, "out of memory") : 0;
}
