// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/source.h"

#include "base/macros.h"

int source_configure(struct source *source, const struct jfrprof_config *config,
		     struct error *error)
{
	const struct {
		bool is_wanted;
		enum source_ability ability;
		const char *name;
	} uses[] = {
		{ config->cpu_period_ns, SOURCE_CPU_SAMPLES, "CPU time" },
		{ config->stall_threshold_ns, SOURCE_STALLS, "stalls" },
		{ config->alloc_interval_bytes, SOURCE_ALLOCATIONS, "allocations" },
		{ config->flags & JFRPROF_CONFIG_SCOPES, SOURCE_SCOPES, "scopes" },
		{ config->flags & JFRPROF_CONFIG_EXITS, SOURCE_EXITS, "exits" },
		{ config->resident_interval_bytes, SOURCE_RESIDENT, "resident memory" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (uses[i].is_wanted && !source_can(source, uses[i].ability))
			return refuse(error, "the %s source cannot record %s; turn that off",
				      source->operations->name, uses[i].name);
	return source_call(source, configure, config, error);
}
