/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What to record, and from whom. */
#ifndef JFRPROF_RECORDER_OPTIONS_H
#define JFRPROF_RECORDER_OPTIONS_H

#include <sys/types.h>

#include "jfr/settings/settings.h"

enum target_kind {
	TARGET_NONE,
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_CGROUP,
	TARGET_ALL,
};

enum source_choice {
	SOURCE_CHOICE_AUTO,
	SOURCE_CHOICE_MODULE,
	SOURCE_CHOICE_PERF,
};

struct target_options {
	enum target_kind kind;
	char **command;	  /* NULL-terminated */
	const char *user; /* who runs the command, or NULL */
	pid_t *pids;
	size_t nr_pids;
	const char *cgroup;
	const char *unit;	 /* the systemd unit whose cgroup that is, or NULL */
	bool keeps_off_terminal; /* the command gets /dev/null in its place */
	bool no_children;
	bool descendants;      /* of the pids, that exist already */
	bool waits_for_cgroup; /* while it is missing or empty, rather than fail or end */
};

#define LABEL_MAX_VALUE 256

struct label_option {
	char key[65];
	const char *value;
};

/* Everything that it points to must outlive the recorder. */
struct recorder_options {
	const char *name; /* in listings and in the file; may be NULL */
	char **arguments; /* of our own command line, for the file; NULL-terminated, or NULL */
	struct jfr_settings settings;
	struct jfr_settings demanded; /* enabled are the events that a flag has asked for */
	bool demands_oom_kills;
	enum source_choice source;
	struct target_options target;
	struct label_option labels[16];
	size_t nr_labels;
	uint64_t duration_ns; /* 0: until the targets are gone */
	double max_overhead;  /* a fraction of the targets' CPU time; 0 for no limit */
	uint64_t max_memory;  /* of the recorder and its readers; 0 for the default */
	bool no_kernel_frames;
	bool no_python;
	bool debuginfod;
};

#endif
