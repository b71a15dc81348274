// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts incidents together from their events, of which a death or a dump has several. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/crash_signals.h"
#include "base/hash.h"
#include "report/load/loader.h"

#define LONG_TEXT 1024
/* The events of one incident lie close together, though a flood of others can come between. */
#define MAX_LOOK_BACK 256
/* A dump waits five seconds for stacks before it writes its reason. */
#define MAX_REASON_DELAY_NS (10 * (int64_t)NSEC_PER_SEC)

static struct incidents *incidents_of(struct profile_loader *loader)
{
	return &loader->profile->incidents;
}

static int64_t time_of(const struct jfr_item *event)
{
	return jfr_item_time(event, "startTime");
}

static struct catalog_thread thread_of(struct profile_loader *loader, const struct jfr_item *event)
{
	return *catalog_thread(loader->catalog, load_thread(loader, event, "eventThread"));
}

/* Goes back from @after, or from the end if that is NULL. */
static struct incident *previous(struct profile_loader *loader, struct incident *after)
{
	const struct incidents *incidents = incidents_of(loader);
	size_t index = after ? (size_t)(after - incidents->list.items) : incidents->list.count;

	if (!index || incidents->list.count - index == MAX_LOOK_BACK)
		return NULL;
	return &incidents->list.items[index - 1];
}

static struct incident *latest_death(struct profile_loader *loader, uint32_t pid)
{
	struct incident *incident = NULL;

	while ((incident = previous(loader, incident)))
		if (incident_is_death(incident) && incident->pid == pid)
			break;
	return incident;
}

/* The death that an event belongs to. Once the process has exited, its pid is another's. */
static struct incident *death_at(struct profile_loader *loader, uint32_t pid, uint32_t name,
				 int64_t time_ns)
{
	struct incident *death = latest_death(loader, pid);

	if (death && (!death->exited_ns || time_ns <= death->exited_ns))
		return death;
	death = incidents_add(incidents_of(loader), INCIDENT_ENDING, time_ns);
	if (death) {
		death->pid = pid;
		death->process_name = name;
	}
	return death;
}

static struct incident_signal read_signal(struct profile_loader *loader,
					  const struct jfr_item *event)
{
	return (struct incident_signal){
		.time_ns = time_of(event),
		.number = jfr_item_integer(event, "signal"),
		.name = load_string(loader, event, "name"),
		.thread = load_thread(loader, event, "eventThread"),
		.stack = load_exact_stack(loader, event),
		.has_address = jfr_item_integer(event, "hasFaultAddress"),
		.address = jfr_item_integer(event, "faultAddress"),
	};
}

static void note_signal(struct incident *death, int signal)
{
	death->signal.number = signal;
	death->kind = MIN(death->kind, signal_is_crash(signal) ? INCIDENT_CRASH : INCIDENT_KILL);
}

int load_fatal_signal(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct catalog_thread thread = thread_of(loader, event);
	struct incident *death;

	if (!load_in_range(loader, time_of(event)) ||
	    !filter_passes_pid(loader->filter, thread.pid))
		return 0;
	/* A process takes one such signal, so the exit of the one before is missing. */
	death = latest_death(loader, thread.pid);
	if (death && death->signal.thread && !death->exited_ns)
		death->exited_ns = death->time_ns;
	death = death_at(loader, thread.pid, thread.process_name, time_of(event));
	if (!death)
		return -ENOMEM;
	death->signal = read_signal(loader, event);
	death->time_ns = death->signal.time_ns;
	death->more_like_it = MAX(death->more_like_it, load_count(event) - 1);
	note_signal(death, death->signal.number);
	return 0;
}

/* It is written as its process ends, so it counts even if it was long before the range. */
int load_handled_fault(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct catalog_thread thread = thread_of(loader, event);
	struct incident *death;

	if (!filter_passes_pid(loader->filter, thread.pid))
		return 0;
	death = death_at(loader, thread.pid, thread.process_name, time_of(event));
	if (!death)
		return -ENOMEM;
	death->fault = read_signal(loader, event);
	return 0;
}

int load_process_exit(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	uint32_t pid = jfr_item_integer(event, "pid");
	int signal = jfr_item_integer(event, "signal");
	bool oom_killed = jfr_item_integer(event, "oomKilled");
	bool is_incident =
		oom_killed || signal_is_crash(signal) || jfr_item_integer(event, "failed");
	struct incident *death = latest_death(loader, pid);

	if (death && death->exited_ns)
		death = NULL;
	if (death && death->signal.number && signal == death->signal.number) {
		/* The signal has made it an incident, and says when. */
	} else if (is_incident && load_in_range(loader, time_of(event)) &&
		   filter_passes_pid(loader->filter, pid)) {
		death = death ?: incidents_add(incidents_of(loader), INCIDENT_ENDING, 0);
		if (!death)
			return -ENOMEM;
		death->time_ns = time_of(event);
	} else {
		if (death && death->kind == INCIDENT_ENDING)
			incidents_remove(incidents_of(loader), death);
		return 0;
	}
	death->pid = pid;
	death->process_name = load_string(loader, event, "name");
	death->exited_ns = time_of(event);
	death->status = jfr_item_integer(event, "status");
	death->more_like_it = MAX(death->more_like_it, load_count(event) - 1);
	if (signal)
		note_signal(death, signal);
	else
		death->kind = INCIDENT_EXIT;
	if (oom_killed)
		death->kind = INCIDENT_OOM;
	return 0;
}

static struct incident_thread read_thread(struct profile_loader *loader,
					  const struct jfr_item *event)
{
	return (struct incident_thread){
		.thread = load_thread(loader, event, "eventThread"),
		.stack = load_exact_stack(loader, event),
		.state = load_string(loader, event, "state"),
		.kind = load_string(loader, event, "kind"),
		.holder = load_thread(loader, event, "holder"),
		.lock = jfr_item_integer(event, "lock"),
		.waited_ns = jfr_item_span(event, "waited"),
	};
}

static struct incident *latest_dump(struct profile_loader *loader)
{
	struct incident *incident = NULL;

	while ((incident = previous(loader, incident)))
		if (incident->kind == INCIDENT_DUMP)
			break;
	return incident;
}

int load_thread_stack(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	uint32_t id = load_thread(loader, event, "eventThread");
	struct catalog_thread thread = *catalog_thread(loader->catalog, id);
	int64_t time_ns = time_of(event);
	struct incident_thread entry;
	struct incident *incident;

	if (!load_in_range(loader, time_ns))
		return 0;
	if (!jfr_item_integer(event, "dying")) {
		incident = latest_dump(loader);
		if (!incident || incident->time_ns != time_ns)
			incident = incidents_add(incidents_of(loader), INCIDENT_DUMP, time_ns);
	} else if (filter_passes_pid(loader->filter, thread.pid)) {
		incident = death_at(loader, thread.pid, thread.process_name, time_ns);
	} else {
		return 0;
	}
	if (!incident)
		return -ENOMEM;
	if (!filter_passes_thread(loader->filter, loader->catalog, id)) {
		incident->threads_left_out++;
		return 0;
	}
	entry = read_thread(loader, event);
	return incidents_add_thread(incidents_of(loader), incident, &entry);
}

/* Lets a deadlock be explained in a recording that has no stalls. Reports count none of this. */
static int hold_waits_of(struct profile_loader *loader, const struct incident *cycle)
{
	int err = 0;

	for (size_t i = 0; i < cycle->threads.count && !err; i++) {
		const struct incident_thread *member = &cycle->threads.items[i];
		const struct wait wait = {
			.start_ns = cycle->time_ns - MAX(member->waited_ns, 1),
			.end_ns = cycle->time_ns,
			.lock = member->lock,
			.tid = catalog_thread(loader->catalog, member->thread)->tid,
			.thread = member->thread,
			.stack = member->stack,
			.holder = member->holder,
			.label = catalog_add_string(loader->catalog, wait_kinds[WAIT_LOCK].name),
			.sort = SORT_STALL,
			.kind = WAIT_LOCK,
			.is_ongoing = true,
			.is_wanted = filter_passes_thread(loader->filter, loader->catalog,
							  member->thread),
			.is_counted = true,
		};

		err = hold_wait(loader, &wait);
	}
	return err;
}

/* Every dump has the cycles that still stand. The first to show one counts. */
static int end_cycle(struct profile_loader *loader, struct incident *cycle)
{
	struct incident *dump = previous(loader, cycle);
	uint64_t identity = loader->recording.key;
	struct map_slot *seen;
	int err = 0;

	for (size_t i = 0; i < cycle->threads.count; i++)
		identity +=
			hash_combine(cycle->threads.items[i].lock, cycle->threads.items[i].thread);
	seen = map_insert(&loader->deadlocks, identity);
	if (!seen)
		return -ENOMEM;
	if (seen->value++) {
		incidents_remove(incidents_of(loader), cycle);
		return 0;
	}
	if (loader->profile->history.is_detailed && !facts_of(loader)->enabled[VIEW_STALLS])
		err = hold_waits_of(loader, cycle);
	/* It is written after its dump's threads, but is what to read first. */
	if (dump && dump->kind == INCIDENT_DUMP && dump->time_ns == cycle->time_ns) {
		struct incident first = *cycle;

		*cycle = *dump;
		*dump = first;
	}
	return err;
}

int load_deadlock(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct catalog_thread thread = thread_of(loader, event);
	int64_t position = jfr_item_integer(event, "position");
	struct incident *cycle = previous(loader, NULL);
	struct incident_thread entry;
	int err;

	if (!load_in_range(loader, time_of(event)) ||
	    !filter_passes_pid(loader->filter, thread.pid))
		return 0;
	if (!position) {
		cycle = incidents_add(incidents_of(loader), INCIDENT_DEADLOCK, time_of(event));
		if (!cycle)
			return -ENOMEM;
		cycle->pid = thread.pid;
		cycle->process_name = thread.process_name;
	} else if (!cycle || cycle->kind != INCIDENT_DEADLOCK || cycle->time_ns != time_of(event)) {
		return 0;
	}
	entry = read_thread(loader, event);
	err = incidents_add_thread(incidents_of(loader), cycle, &entry);
	if (!err && position == jfr_item_integer(event, "cycleLength") - 1)
		err = end_cycle(loader, cycle);
	return err;
}

/* The threads' stacks come first, and then a reason for each trigger that the dump serves. */
int load_dump_reason(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct incident *dump = latest_dump(loader);
	char reason[SHORT_TEXT], text[LONG_TEXT];
	int64_t time_ns = time_of(event);
	bool is_another_reason = dump && dump->text && time_ns == loader->dump_reason_ns;

	if (!load_in_range(loader, time_ns))
		return 0;
	if (!is_another_reason &&
	    (!dump || dump->text || time_ns - dump->time_ns > MAX_REASON_DELAY_NS))
		dump = incidents_add(incidents_of(loader), INCIDENT_DUMP, time_ns);
	if (!dump)
		return -ENOMEM;
	snprintf(text, sizeof(text), "%s%s%s", catalog_string(loader->catalog, dump->text),
		 dump->text ? ", " : "", jfr_item_string(event, "reason", reason, sizeof(reason)));
	dump->text = catalog_add_string(loader->catalog, text);
	loader->dump_reason_ns = time_ns;
	return 0;
}

int load_warning(void *loader, const struct jfr_item *event)
{
	struct incident *warning;
	char text[LONG_TEXT];

	if (!load_in_range(loader, time_of(event)))
		return 0;
	warning = incidents_add(incidents_of(loader), INCIDENT_WARNING, time_of(event));
	if (!warning)
		return -ENOMEM;
	warning->text = catalog_add_string(((struct profile_loader *)loader)->catalog,
					   jfr_item_string(event, "message", text, sizeof(text)));
	return 0;
}

/* Keeps the threads whose stacks pass --focus and --ignore, and the incident if any stack does. */
static bool passes_patterns(struct profile_loader *loader, struct incident *incident)
{
	uint32_t own = incident->signal.stack ?: incident->fault.stack;
	size_t count = incident->threads.count, kept = 0;
	bool is_cycle = incident->kind == INCIDENT_DEADLOCK;

	if (!loader->filter->patterns.count)
		return true;
	for (size_t i = 0; i < count; i++) {
		const struct incident_thread *thread = &incident->threads.items[i];

		if (!load_stack_wanted(loader, thread->stack))
			continue;
		if (!is_cycle)
			incident->threads.items[kept] = *thread;
		kept++;
	}
	if (!is_cycle) {
		incident->threads_left_out += count - kept;
		incidents_of(loader)->nr_threads -= count - kept;
		incident->threads.count = kept;
	}
	return kept || ((own || !count) && load_stack_wanted(loader, own));
}

void load_finish_incidents(struct profile_loader *loader)
{
	struct incidents *incidents = incidents_of(loader);

	/* What is left of a death outside the range: its handled fault. */
	for (size_t i = incidents->list.count; i--;)
		if (!load_in_range(loader, incidents->list.items[i].time_ns) ||
		    !passes_patterns(loader, &incidents->list.items[i]))
			incidents_remove(incidents, &incidents->list.items[i]);
	map_free(&loader->deadlocks);
}
