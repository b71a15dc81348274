// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies the filter to each event. */
#include "report/load/loader.h"

static bool thread_wanted(struct profile_loader *loader, uint32_t thread)
{
	struct map_slot *verdict = map_find(&loader->thread_verdicts, thread);

	if (verdict)
		return verdict->value;
	verdict = map_insert(&loader->thread_verdicts, thread);
	if (!verdict) {
		loader->catalog->failed = true;
		return false;
	}
	verdict->value = filter_passes_thread(loader->filter, loader->catalog, thread);
	return verdict->value;
}

bool load_wanted(struct profile_loader *loader, enum view view, uint32_t thread, int64_t start_ns,
		 int64_t end_ns)
{
	bool in_range = start_ns < loader->to_ns &&
			(start_ns >= loader->from_ns || end_ns > loader->from_ns);

	if (in_range && thread_wanted(loader, thread))
		return true;
	loader->profile->facts.filtered_out[view]++;
	return false;
}
