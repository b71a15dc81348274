// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/incidents.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

#define MAX_INCIDENTS 4096
#define MAX_THREADS 262144
#define NR_GRAVITIES 4

static int gravity(const struct incident *incident)
{
	switch (incident->kind) {
	case INCIDENT_CRASH:
	case INCIDENT_OOM:
		return 3;
	case INCIDENT_DEADLOCK:
	case INCIDENT_EXIT:
		return 2;
	case INCIDENT_KILL:
	case INCIDENT_ENDING:
		return 1;
	default:
		return 0;
	}
}

struct incident_choice incidents_choose(const struct incidents *incidents, size_t most)
{
	struct incident_choice choice = { .next = incidents->list.items,
					  .end = incidents->list.items,
					  .least_gravity = NR_GRAVITIES - 1 };
	size_t counts[NR_GRAVITIES] = { 0 };

	for (size_t i = 0; i < incidents->list.count; i++)
		counts[gravity(choice.end++)]++;
	while (choice.least_gravity && counts[choice.least_gravity] < most)
		most -= counts[choice.least_gravity--];
	choice.to_skip = counts[choice.least_gravity] - MIN(most, counts[choice.least_gravity]);
	return choice;
}

const struct incident *incident_choice_next(struct incident_choice *choice)
{
	while (choice->next != choice->end) {
		const struct incident *incident = choice->next++;

		if (gravity(incident) == choice->least_gravity && choice->to_skip)
			choice->to_skip--;
		else if (gravity(incident) >= choice->least_gravity)
			return incident;
	}
	return NULL;
}

static void drop_threads(struct incidents *incidents, struct incident *incident)
{
	incidents->nr_threads -= incident->threads.count;
	incident->threads_left_out += incident->threads.count;
	array_free(&incident->threads, MEM_REPORT);
}

static void keep_worthiest(struct incidents *incidents, size_t most)
{
	struct incident_choice choice = incidents_choose(incidents, most);
	const struct incident *chosen = incident_choice_next(&choice);
	size_t kept = 0;

	for (size_t i = 0; i < incidents->list.count; i++) {
		struct incident *incident = &incidents->list.items[i];

		if (incident != chosen) {
			drop_threads(incidents, incident);
			incidents->left_out++;
			continue;
		}
		incidents->list.items[kept++] = *incident;
		chosen = incident_choice_next(&choice);
	}
	incidents->list.count = kept;
}

struct incident *incidents_add(struct incidents *incidents, enum incident_kind kind,
			       int64_t time_ns)
{
	struct incident *incident;

	if (incidents->list.count == MAX_INCIDENTS)
		keep_worthiest(incidents, MAX_INCIDENTS / 2);
	incident = array_push(&incidents->list, MEM_REPORT);
	if (incident)
		*incident = (struct incident){ .kind = kind, .time_ns = time_ns };
	return incident;
}

/* Frees half of the room, so that it is seldom done. */
static void drop_old_threads(struct incidents *incidents)
{
	for (int level = 0; level < NR_GRAVITIES; level++)
		for (size_t i = 0; i < incidents->list.count; i++)
			if (incidents->nr_threads > MAX_THREADS / 2 &&
			    gravity(&incidents->list.items[i]) == level)
				drop_threads(incidents, &incidents->list.items[i]);
}

int incidents_add_thread(struct incidents *incidents, struct incident *incident,
			 const struct incident_thread *thread)
{
	struct incident_thread *slot;

	if (incidents->nr_threads == MAX_THREADS)
		drop_old_threads(incidents);
	slot = array_push(&incident->threads, MEM_REPORT);
	if (!slot)
		return -ENOMEM;
	*slot = *thread;
	incidents->nr_threads++;
	return 0;
}

void incidents_remove(struct incidents *incidents, struct incident *incident)
{
	drop_threads(incidents, incident);
	incidents->list.count--;
	memmove(incident, incident + 1,
		(incidents->list.items + incidents->list.count - incident) * sizeof(*incident));
}

void incidents_free(struct incidents *incidents)
{
	for (size_t i = 0; i < incidents->list.count; i++)
		drop_threads(incidents, &incidents->list.items[i]);
	array_free(&incidents->list, MEM_REPORT);
}
