// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/cpu.h"

#include "base/clock.h"
#include "features/overhead.h"
#include "recorder/targets.h"

#define MAX_STRETCHED_PERIOD_NS NSEC_PER_SEC
/* More copies of one sample than this would only fill the file; the rest counts as lost. */
#define MAX_COPIES 65536

struct cpu_sampler {
	struct recorder *recorder;
	struct jfr_writer *writer;
	bool follows_cpu_count;
	bool has_stacks;
	uint64_t wanted_period_ns;
	unsigned int stretch;
	uint64_t period_ns; /* the kernel's: the wanted one times the stretch */

	/* What one jdk.ExecutionSample stands for, and the CPU time that none stands for yet. */
	uint64_t recorded_period_ns;
	uint64_t carried_ns;

	struct overhead_reading reading;
	uint64_t periods_at_reading;
};

/* The period that the settings ask for on the CPUs that are usable now; 0 if it is off. */
static uint64_t cpu_period_ns(const struct recorder_options *options)
{
	return jfr_settings_cpu_period(&options->settings, targets_usable_cpus(&options->target));
}

static void write_lost(struct cpu_sampler *sampler, const struct event *event, uint64_t count)
{
	count = MIN(count, INT32_MAX);
	if (!count)
		return;
	recorder_count_lost_samples(sampler->recorder, count);
	jfr_write(sampler->writer, cpu_time_samples_lost, .time = event->record->time_ns,
		  .count = count, .thread = event->thread ? event->thread->constant : NULL);
}

static uint64_t in_recorded_periods(struct cpu_sampler *sampler, uint64_t periods,
				    uint64_t period_ns)
{
	uint64_t total_ns;

	if (likely(period_ns == sampler->recorded_period_ns))
		return periods;
	total_ns = sampler->carried_ns + periods * period_ns;
	sampler->carried_ns = total_ns % sampler->recorded_period_ns;
	return total_ns / sampler->recorded_period_ns;
}

static __attribute__((noinline)) void write_copies(void *state, const struct event *event)
{
	const struct jfrprof_cpu_sample_record *sample = (const void *)event->record;
	struct cpu_sampler *sampler = state;
	uint64_t copies = in_recorded_periods(sampler, sample->periods, sample->period_ns);

	if (unlikely(copies > MAX_COPIES)) {
		write_lost(sampler, event, copies - MAX_COPIES);
		copies = MAX_COPIES;
	}
	while (copies--)
		jfr_write_sample(sampler->writer, sample->header.time_ns, event->thread->constant,
				 event->stack, event->leaf_offset);
}

static void write_execution_samples(void *state, const struct event *event)
{
	const struct jfrprof_cpu_sample_record *sample = (const void *)event->record;
	const struct cpu_sampler *sampler = state;

	if (likely(sample->periods == 1 && sample->period_ns == sampler->recorded_period_ns))
		jfr_write_sample(sampler->writer, sample->header.time_ns, event->thread->constant,
				 event->stack, event->leaf_offset);
	else
		write_copies(state, event);
}

static void write_lost_execution_samples(void *state, const struct event *event)
{
	const struct jfrprof_cpu_lost_record *lost = (const void *)event->record;
	struct cpu_sampler *sampler = state;

	write_lost(sampler, event, in_recorded_periods(sampler, lost->periods, sampler->period_ns));
}

static void write_cpu_time_sample(void *state, const struct event *event)
{
	const struct jfrprof_cpu_sample_record *sample = (const void *)event->record;
	struct cpu_sampler *sampler = state;
	struct jfr_stack *stack =
		jfr_stack_get_variant(sampler->writer, event->stack, event->leaf_offset);

	jfr_write(sampler->writer, cpu_time_sample, .time = sample->header.time_ns, .stack = stack,
		  .thread = event->thread->constant,
		  .failed = sampler->has_stacks && !jfr_stack_depth(event->stack),
		  .period = sample->period_ns * sample->periods);
	jfr_release(stack);
}

static void write_lost_cpu_time_samples(void *state, const struct event *event)
{
	const struct jfrprof_cpu_lost_record *lost = (const void *)event->record;

	write_lost(state, event, lost->periods);
}

static void configure(void *state, struct jfrprof_config *config)
{
	const struct cpu_sampler *sampler = state;

	config->cpu_period_ns = sampler->period_ns;
}

static void chunk_begun(void *state, struct jfr_writer *writer, uint64_t now)
{
	struct cpu_sampler *sampler = state;

	(void)now;
	sampler->writer = writer;
}

/* Loading files is left out: it happens once, and no period would make it cheaper. */
static double measure_overhead(struct cpu_sampler *sampler)
{
	const __u64 *counters = recorder_status(sampler->recorder)->out_counters;
	uint64_t periods = counters[JFRPROF_COUNT_PERIODS] - sampler->periods_at_reading;
	struct overhead_reading earlier = sampler->reading;

	sampler->periods_at_reading += periods;
	sampler->reading = (struct overhead_reading){
		.wall_ns = recorder_now(sampler->recorder),
		.target_cpu_ns = earlier.target_cpu_ns + periods * sampler->period_ns,
		.cost_ns = counters[JFRPROF_COUNT_BUSY_NS] + clock_ns(CLOCK_THREAD_CPUTIME_ID),
	};
	return overhead_between(&earlier, &sampler->reading);
}

static void retune(struct cpu_sampler *sampler, uint64_t wanted_ns, unsigned int stretch,
		   double overhead)
{
	struct recorder *recorder = sampler->recorder;
	uint64_t previous_ns = sampler->period_ns;
	const char *reason = stretch > sampler->stretch ? "over the overhead budget" :
			     stretch < sampler->stretch ? "within the overhead budget" :
							  "the number of usable CPUs changed";
	struct error ignored;

	sampler->period_ns = wanted_ns * stretch;
	if (sampler->period_ns == previous_ns || recorder_reconfigure(recorder, &ignored)) {
		sampler->period_ns = previous_ns;
		return;
	}
	sampler->wanted_period_ns = wanted_ns;
	sampler->stretch = stretch;
	jfr_write(sampler->writer, period_change, .time = recorder_now(recorder),
		  .period = sampler->period_ns, .previous_period = previous_ns, .reason = reason,
		  .overhead = overhead);
}

static void tick(void *state)
{
	struct cpu_sampler *sampler = state;
	const struct recorder_options *options = recorder_options(sampler->recorder);
	uint64_t wanted_ns =
		sampler->follows_cpu_count ? cpu_period_ns(options) : sampler->wanted_period_ns;
	double overhead = measure_overhead(sampler);
	unsigned int stretch = 1;

	if (!wanted_ns)
		return;
	if (options->max_overhead > 0)
		stretch = overhead_next_stretch(sampler->stretch, overhead, options->max_overhead,
						MAX(MAX_STRETCHED_PERIOD_NS / wanted_ns, 1));
	retune(sampler, wanted_ns, stretch, overhead);
}

static void destroy(void *state)
{
	mem_free(MEM_RECORDER, state);
}

static const struct feature execution_samples = {
	.handle[JFRPROF_RECORD_CPU_SAMPLE] = write_execution_samples,
	.handle[JFRPROF_RECORD_CPU_LOST] = write_lost_execution_samples,
	.configure = configure,
	.chunk_begun = chunk_begun,
	.tick = tick,
	.destroy = destroy,
};

static const struct feature cpu_time_samples = {
	.handle[JFRPROF_RECORD_CPU_SAMPLE] = write_cpu_time_sample,
	.handle[JFRPROF_RECORD_CPU_LOST] = write_lost_cpu_time_samples,
	.configure = configure,
	.chunk_begun = chunk_begun,
	.tick = tick,
	.destroy = destroy,
};

int cpu_install(struct recorder *recorder, struct error *error)
{
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	enum jfr_event event = jfr_settings_cpu_event(settings);
	uint64_t period_ns = cpu_period_ns(recorder_options(recorder));
	bool weighted = event == JFR_CPU_TIME_SAMPLE;
	struct cpu_sampler *sampler;

	if (!period_ns)
		return 0;
	sampler = mem_alloc(MEM_RECORDER, sizeof(*sampler));
	if (!sampler)
		return refuse(error, "out of memory");
	*sampler = (struct cpu_sampler){
		.recorder = recorder,
		.follows_cpu_count = jfr_settings_cpu_period(settings, 1) !=
				     jfr_settings_cpu_period(settings, 2),
		.has_stacks = settings->event[event].stack_trace,
		.wanted_period_ns = period_ns,
		.stretch = 1,
		.period_ns = period_ns,
		.recorded_period_ns = period_ns,
	};
	measure_overhead(sampler);
	/* The event has no weight, so readers need the period itself, even if a rate was given. */
	if (!weighted)
		recorder_recorded_settings(recorder)->event[event].period =
			(struct jfr_pace){ .kind = JFR_PACE_PERIOD, .ns = period_ns };
	if (recorder_add_feature(recorder, weighted ? &cpu_time_samples : &execution_samples,
				 sampler))
		return refuse(error, "out of memory");
	return 0;
}
