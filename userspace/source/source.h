/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where records come from. A source speaks in the records and structs of uapi/, whatever stands
 * behind it, and nothing above this folder knows which one it is.
 */
#ifndef JFRPROF_SOURCE_SOURCE_H
#define JFRPROF_SOURCE_SOURCE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "uapi/jfrprof.h"

enum source_ability {
	SOURCE_CPU_SAMPLES = 1 << 0,
	SOURCE_STALLS = 1 << 1,
	SOURCE_ALLOCATIONS = 1 << 2,
	SOURCE_SCOPES = 1 << 3,
	SOURCE_EXITS = 1 << 4,
	SOURCE_RESIDENT = 1 << 5, /* FAULT records */
	SOURCE_THREADS = 1 << 6, /* report_threads(), list_waiters() and JFRPROF_CONFIG_INCIDENTS */

	SOURCE_KERNEL_TIME = 1 << 16, /* CPU samples while a thread is in the kernel */
	SOURCE_WHOLE_CPUS = 1 << 17,  /* a cgroup or the machine as the target */
	SOURCE_SIGNALS = 1 << 18,
	SOURCE_OOM_KILLS = 1 << 19,
	SOURCE_KERNEL_FRAMES = 1 << 21, /* known only once it is configured */
	SOURCE_WAKERS = 1 << 23,
	SOURCE_TITLES = 1 << 24,
	SOURCE_LISTING = 1 << 22, /* the kernel lists its sessions */
};
#define SOURCE_EVERYTHING (~0U)

struct source {
	const struct source_operations *operations;
	uint64_t
		capabilities; /* bit n: once attached it needs capability n, besides the usual ones */
	unsigned int denied; /* the abilities that this user has no right to */
	int fd; /* to poll: POLLIN asks for a drain, POLLRDHUP says that the targets are gone */
	bool targets_are_gone; /* says the same as of the latest drain, where @fd cannot */
	uint32_t session_id;
	size_t max_depth; /* user frames */

	/* The time and the counters, as of the latest refresh() or drain(). */
	struct jfrprof_status status;
	bool has_overflowed;
	uint64_t nr_unreadable;	  /* times that records were skipped because a size made no sense */
	uint64_t nr_changes_lost; /* forks, mappings and exits that a source never heard of */
	uint64_t nr_switches_lost;
	uint64_t nr_taken_away; /* processes that the kernel stopped showing to it */
	uint64_t unsampled_ns;	/* the targets' CPU time that no sample or loss stands for */
};

/* @record's size is checked, the rest is not. It is valid only during the call. */
typedef void record_reader(void *context, const struct jfrprof_record *record);

/* Each returns 0 or -errno. Only those under "Any thread" may be called off the draining thread. */
struct source_operations {
	const char *name;
	unsigned int abilities; /* enum source_ability */

	/*
	 * @session_name is for listings, and may be NULL. Starts no thread. -ENODEV says that the
	 * source is not there, and -EPERM that it is not for this user.
	 */
	int (*open)(struct source **source, const char *session_name, struct error *error);
	void (*close)(struct source *source);

	/* With -ERANGE, @error says which CPU periods it takes. */
	int (*configure)(struct source *source, const struct jfrprof_config *config,
			 struct error *error);
	/* -EMEDIUMTYPE is for a cgroup that this source cannot watch. */
	int (*attach)(struct source *source, const struct jfrprof_attach *target);
	/* No event follows, but those before it can still be drained. */
	int (*stop)(struct source *source);

	int (*refresh)(struct source *source);
	/* Refreshes, and then passes every record up to that moment to @read, in time order. */
	int (*drain)(struct source *source, record_reader *read, void *context);

	int (*measure)(struct source *source, struct jfrprof_measure *request);

	/* Never waits for the target. Needed for SOURCE_RESIDENT and for SOURCE_ALLOCATIONS. */
	int (*check_pages)(struct source *source, struct jfrprof_check_pages *request);

	int (*list_waiters)(struct source *source, struct jfrprof_list_waiters *request);

	/* These queue records. After -ENOSPC, drain and call again with @continuing set. */
	int (*report_losses)(struct source *source, bool continuing);
	int (*report_blocked)(struct source *source, bool continuing);
	int (*report_threads)(struct source *source, bool continuing);

	/* Any thread. */

	/* Returns an O_PATH descriptor, or -errno; @path may be filled in even then. Never hangs. */
	int (*claim_file)(struct source *source, uint32_t file_id, char path[PATH_MAX]);
	/* The next three are NULL if the source walks no stack itself. */
	/* No file will be claimed for a stack from before @time_ns: their mounts may go. */
	int (*release_files)(struct source *source, uint64_t time_ns);
	int (*load_table)(struct source *source, const struct jfrprof_load_table *table);
	int (*load_runtime)(struct source *source, const struct jfrprof_load_runtime *runtime);
	int (*name_kernel_address)(struct source *source, struct jfrprof_kernel_symbol *symbol);
};

#define source_call(source, operation, ...) (source)->operations->operation(source, ##__VA_ARGS__)

static inline bool source_can(const struct source *source, enum source_ability ability)
{
	return source->operations->abilities & ~source->denied & ability;
}

/* Applies @config, or refuses by name what this source cannot record. */
int source_configure(struct source *source, const struct jfrprof_config *config,
		     struct error *error);

#endif
