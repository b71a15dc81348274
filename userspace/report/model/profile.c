// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/profile.h"

#include <errno.h>

#include "base/macros.h"

const char *const ranking_unit_names[] = { "function", "line", "thread", "process" };

void profile_init(struct profile *profile, struct catalog *catalog)
{
	*profile = (struct profile){
		.catalog = catalog,
		.cells = CELLS_INIT,
		.rooted_stacks = MAP_INIT(MEM_REPORT),
		.scope_times = MAP_INIT(MEM_REPORT),
	};
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		profile->thread_weights[view] = MAP_INIT(MEM_REPORT);
	history_init(&profile->history);
	wait_totals_init(&profile->wait_totals);
}

void profile_free(struct profile *profile)
{
	cells_free(&profile->cells);
	event_log_free(&profile->log);
	map_free(&profile->rooted_stacks);
	array_free(&profile->gaps.list, MEM_REPORT);
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		map_free(&profile->thread_weights[view]);
	map_for_each(slot, &profile->scope_times)
	{
		distribution_free(slot->pointer);
		mem_free(MEM_REPORT, slot->pointer);
	}
	map_free(&profile->scope_times);
	memory_findings_free(&profile->memory);
	incidents_free(&profile->incidents);
	history_free(&profile->history);
	wait_totals_free(&profile->wait_totals);
}

static uint32_t rooted_stack(struct profile *profile, const struct cell_key *key)
{
	const struct catalog_thread *thread = catalog_thread(profile->catalog, key->thread);
	uint32_t name = profile->roots == RANK_BY_THREAD ? thread->name : thread->process_name;
	struct map_slot *known =
		map_insert(&profile->rooted_stacks, (uint64_t)name << 32 | key->stack);

	if (known && !known->value)
		known->value = catalog_add_root(profile->catalog, key->stack, name);
	return known ? known->value : 0;
}

static uint32_t kept_thread(struct profile *profile, const struct cell_key *key)
{
	struct catalog_thread program = {
		.process_name = catalog_thread(profile->catalog, key->thread)->process_name
	};

	if (profile->keeps_programs)
		return catalog_add_thread(profile->catalog, program);
	return profile->keeps_threads || (key->view != VIEW_CPU && key->view != VIEW_ALLOC) ?
		       key->thread :
		       0;
}

static int add_event(struct profile *profile, struct cell event, enum event_shape shape,
		     int64_t start_ns, int64_t end_ns)
{
	enum view view = event.key.view;
	struct map_slot *by_thread = map_insert(&profile->thread_weights[view], event.key.thread);

	if (!by_thread || profile->catalog->failed)
		return -ENOMEM;
	by_thread->value += event.amount.weight;
	amount_add(&profile->totals[view], &event.amount);
	if (profile->roots >= RANK_BY_THREAD)
		event.key.stack = rooted_stack(profile, &event.key);
	if (!event.key.stack)
		return -ENOMEM;
	if ((view == VIEW_CPU || view == VIEW_ALLOC) &&
	    event_log_add_sample(&profile->log,
				 (struct logged_sample){ start_ns, event.amount.weight,
							 event.key.thread, event.key.stack, view }))
		return -ENOMEM;
	event.key.thread = kept_thread(profile, &event.key);
	if (profile->keeps_programs)
		event.key.waker = 0;
	if (!profile->timeline.slot_ns)
		return cells_add(&profile->cells, &event);
	return timeline_add(&profile->timeline, &profile->cells, &event, shape, start_ns, end_ns);
}

int profile_add(struct profile *profile, struct cell event, int64_t start_ns, int64_t end_ns)
{
	return add_event(profile, event, ONE_EVENT, start_ns, end_ns);
}

int profile_add_many(struct profile *profile, struct cell events, int64_t start_ns, int64_t end_ns)
{
	return add_event(profile, events, MANY_EVENTS, start_ns, end_ns);
}

int profile_add_scope_time(struct profile *profile, uint32_t name, uint64_t duration_ns,
			   uint64_t count)
{
	struct distribution *durations = profile_scope_times(profile, name);

	if (!durations) {
		durations = mem_calloc(MEM_REPORT, 1, sizeof(*durations));
		if (!durations || map_put(&profile->scope_times, name, durations)) {
			mem_free(MEM_REPORT, durations);
			return -ENOMEM;
		}
	}
	return distribution_add(durations, duration_ns, count);
}
