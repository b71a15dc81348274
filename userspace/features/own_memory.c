// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/own_memory.h"

#include "base/memory.h"
#include "base/memory_ceiling.h"

struct own_memory {
	struct recorder *recorder;
	bool has_warned;
};

static const char *const kernel_kind_names[JFRPROF_NR_MEMORY_KINDS] = {
	[JFRPROF_MEMORY_SESSION] = "Kernel Session",
	[JFRPROF_MEMORY_RINGS] = "Kernel Rings",
	[JFRPROF_MEMORY_THREADS] = "Kernel Threads",
	[JFRPROF_MEMORY_MAPPINGS] = "Kernel Mappings",
	[JFRPROF_MEMORY_TABLES] = "Kernel Unwind Tables",
};

static void write_category(struct recorder *recorder, const char *name, struct mem_usage usage)
{
	if (recorder_is_due(recorder, JFR_NATIVE_MEMORY))
		jfr_write(recorder_writer(recorder), native_memory, .time = recorder_now(recorder),
			  .type = name, .reserved = usage.bytes, .committed = usage.bytes,
			  .peak = usage.peak);
}

static void write_usage(struct recorder *recorder)
{
	const struct jfrprof_status *status = recorder_status(recorder);
	struct mem_usage total = mem_usage_total();

	for (enum mem_category category = 0; category < MEM_CATEGORY_COUNT; category++)
		if (category != MEM_REPORT)
			write_category(recorder, mem_category_name(category), mem_usage(category));
	for (size_t kind = 0; kind < JFRPROF_NR_MEMORY_KINDS; kind++) {
		struct mem_usage usage = { status->out_memory_bytes[kind],
					   status->out_memory_peak_bytes[kind] };

		write_category(recorder, kernel_kind_names[kind], usage);
		total.bytes += usage.bytes;
		total.peak += usage.peak;
	}
	if (recorder_is_due(recorder, JFR_NATIVE_MEMORY_TOTAL))
		jfr_write(recorder_writer(recorder), native_memory_total,
			  .time = recorder_now(recorder), .reserved = total.bytes,
			  .committed = total.bytes, .peak = total.peak);
}

static void tick(void *state)
{
	struct own_memory *own = state;
	char ceiling[JFR_VALUE_TEXT_SIZE];

	write_usage(own->recorder);
	if (own->has_warned || !memory_ceiling_refusals())
		return;
	own->has_warned = true;
	recorder_warn(
		own->recorder,
		"the recorder has reached its memory ceiling of %s, so some stacks or events are missing; raise --max-memory",
		jfr_format_size(memory_ceiling(), ceiling));
}

static void destroy(void *state)
{
	mem_free(MEM_RECORDER, state);
}

int own_memory_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = { .tick = tick, .destroy = destroy };
	struct own_memory *own = mem_calloc(MEM_RECORDER, 1, sizeof(*own));

	if (own)
		own->recorder = recorder;
	if (!own || recorder_add_feature(recorder, &feature, own))
		return refuse(error, "out of memory");
	return 0;
}
