// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/install.h"

#include "base/macros.h"
#include "features/context/context.h"
#include "features/cpu.h"
#include "features/exits.h"
#include "features/heap/heap.h"
#include "features/incidents/incidents.h"
#include "features/own_memory.h"
#include "features/provenance.h"
#include "features/renames.h"
#include "features/resident/resident.h"
#include "features/scopes.h"
#include "features/static_command.h"
#include "features/waits/waits.h"
#include "recorder/feature.h"

static int memory_install(struct recorder *recorder, struct error *error)
{
	struct leaks *leaks;

	return leaks_install(recorder, &leaks, error) ?: resident_install(recorder, leaks, error);
}

/* Each adds its feature if the options want it, and returns 0, or -errno with @error set. */
static int (*const installers[])(struct recorder *recorder, struct error *error) = {
	provenance_install,	 cpu_install,
	memory_install,		 preload_install,
	missing_library_install, machine_context_install,
	loads_install,		 own_memory_install,
	static_command_install,	 thread_stacks_install,
	deadlocks_install,
};

/* Likewise, for the events that a target can make at will. */
static int (*const sharing_installers[])(struct shares *shares, struct error *error) = {
	renames_install, stalls_install,      wakeups_install,	     titles_install,
	scopes_install,	 allocations_install, signal_events_install, exits_install,
};

int features_install(struct recorder *recorder, struct error *error)
{
	struct shares *shares;
	int err = shares_install(recorder, &shares, error);

	for (size_t i = 0; !err && i < ARRAY_SIZE(sharing_installers); i++)
		err = sharing_installers[i](shares, error);
	for (size_t i = 0; !err && i < ARRAY_SIZE(installers); i++)
		err = installers[i](recorder, error);
	return err;
}
