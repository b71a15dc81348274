// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How many samples a second one recorder drains. Replays the rings of many busy CPUs, each running
 * its own thread, with 30-frame stacks in a real library; the kernel's side is not part of it.
 *
 * Usage: replay_rings [CPUS [DISTINCT_STACKS [SAMPLES [OUTPUT]]]]
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "tests/synthetic/synthetic.h"

#define DEPTH 30
#define FILE_ID 2
#define PERIOD_NS (10 * NSEC_PER_MSEC)
#define SAMPLES_PER_DRAIN 100 /* on each CPU: one second's worth */
#define CALL_SITES 4096
#define CALL_SITE_SPACING 256

struct replay {
	uint64_t distinct_stacks;
	uint64_t wanted;
	uint64_t code_offset;
	uint64_t produced;
	uint64_t delivered;
	bool measuring;
	uint64_t resumed_at_ns;
	uint64_t recorder_ns; /* CPU time, without that spent filling the rings */
};

static void write_sample(struct replay *replay, unsigned int cpu)
{
	uint64_t which = replay->produced++ % replay->distinct_stacks;
	struct {
		__u16 nr_kernel, nr_user;
		__u32 end;
		__u64 frames[DEPTH];
	} stack = { .nr_user = DEPTH, .end = JFRPROF_STACK_COMPLETE };

	for (size_t i = 0; i < DEPTH; i++) {
		uint64_t site = hash_combine(hash_u64(which + 1), i) % CALL_SITES;

		stack.frames[i] =
			JFRPROF_FRAME(FILE_ID, replay->code_offset + site * CALL_SITE_SPACING);
	}
	if (!SYNTHETIC_EMIT(cpu, CPU_SAMPLE, cpu_sample, &stack, sizeof(stack),
			    .thread_id = cpu + 1, .period_ns = PERIOD_NS, .periods = 1))
		abort();
}

static void announce(const struct synthetic *session)
{
	SYNTHETIC_EMIT(0, FILE, file, NULL, 0, .file_id = FILE_ID);
	for (unsigned int cpu = 0; cpu < session->nr_cpus; cpu++)
		SYNTHETIC_EMIT(cpu, THREAD, thread, NULL, 0, .thread_id = cpu + 1, .space_id = 1,
			       .pid = 1 << 30, .tid = (1 << 30) + cpu, .name = "worker");
	write_sample(session->context, 0);
}

static bool produce(struct synthetic *session, unsigned int round)
{
	struct replay *replay = session->context;

	if (!round)
		announce(session);
	/* The clock starts once the library's symbols are loaded. */
	if (!replay->delivered)
		return true;
	if (replay->measuring)
		replay->recorder_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - replay->resumed_at_ns;
	if (replay->produced > replay->wanted)
		return false;
	for (unsigned int i = 0; i < SAMPLES_PER_DRAIN * session->nr_cpus; i++)
		write_sample(replay, i % session->nr_cpus);
	replay->measuring = true;
	replay->resumed_at_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static void count_sample(void *state, const struct event *event)
{
	struct replay *replay = state;

	replay->delivered += !!event->stack;
}

static uint64_t argument_or(int argc, char **argv, int index, uint64_t otherwise)
{
	return index < argc ? MAX(strtoull(argv[index], NULL, 10), 1) : otherwise;
}

int main(int argc, char **argv)
{
	static const struct feature probe = { .handle[JFRPROF_RECORD_CPU_SAMPLE] = count_sample };
	struct replay replay = {
		.distinct_stacks = argument_or(argc, argv, 2, 10000),
		.wanted = argument_or(argc, argv, 3, 2000000),
	};
	struct synthetic session = {
		.nr_cpus = argument_or(argc, argv, 1, 256),
		.ring_bytes = 1 << 20,
		.output_path = argc > 4 ? argv[4] : NULL,
		.probe = &probe,
		.produce = produce,
		.context = &replay,
	};
	Dl_info libc;

	if (!dladdr(dlsym(RTLD_DEFAULT, "abort"), &libc))
		return EXIT_FAILURE;
	session.file_path = libc.dli_fname;
	replay.code_offset = (char *)libc.dli_saddr - (char *)libc.dli_fbase;
	jfr_settings_init(&session.options.settings, JFR_PRESET_DEFAULT);
	if (synthetic_record(&session) || replay.delivered != replay.produced ||
	    session.summary.other_events_lost) {
		fprintf(stderr, "replay_rings: not every sample was recorded\n");
		return EXIT_FAILURE;
	}
	printf("samples %" PRIu64 "\n", replay.delivered);
	printf("ns_per_sample %.0f\n", (double)replay.recorder_ns / replay.delivered);
	printf("samples_per_second %.0f\n", 1e9 * replay.delivered / replay.recorder_ns);
	return EXIT_SUCCESS;
}
