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

static unsigned int matches_of(struct profile_loader *loader, uint32_t function)
{
	uint32_t name = catalog_function(loader->catalog, function)->name;
	struct map_slot *known = map_insert(&loader->name_matches, name);

	loader->catalog->failed |= !known;
	if (known && !known->value)
		known->value = 1 + filter_match_name(loader->filter,
						     catalog_string(loader->catalog, name));
	return known ? known->value - 1 : 0;
}

bool load_stack_wanted(struct profile_loader *loader, uint32_t id)
{
	struct map_slot *verdict = map_insert(&loader->stack_verdicts, id);
	unsigned int matches = 0;

	loader->catalog->failed |= !verdict;
	if (loader->catalog->failed)
		return false;
	if (!verdict->value) {
		for (uint32_t i = 0; id && i < catalog_stack(loader->catalog, id)->depth; i++)
			matches |= matches_of(loader,
					      catalog_stack(loader->catalog, id)->functions[i]);
		verdict->value = 1 + filter_passes_matches(loader->filter, matches);
	}
	return verdict->value - 1;
}

bool load_wanted(struct profile_loader *loader, const struct jfr_item *event, struct cell_key key,
		 int64_t start_ns, int64_t end_ns)
{
	bool in_range = start_ns < loader->to_ns &&
			(start_ns >= loader->from_ns || end_ns > loader->from_ns);

	if (in_range && thread_wanted(loader, key.thread) &&
	    (!loader->filter->patterns.count ||
	     load_stack_wanted(loader, load_whole_stack(loader, event))))
		return true;
	loader->profile->facts.filtered_out[key.view]++;
	return false;
}
