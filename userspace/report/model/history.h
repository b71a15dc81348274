/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What each thread did and when: its waits, scopes and CPU samples, whether or not the filter passes
 * them. Past a limit it keeps the longest waits and scopes, and fewer samples of greater weight.
 */
#ifndef JFRPROF_REPORT_MODEL_HISTORY_H
#define JFRPROF_REPORT_MODEL_HISTORY_H

#include "base/buffer.h"
#include "base/map.h"
#include "report/model/catalog.h"
#include "report/model/wait.h"

struct cpu_sample {
	int64_t time_ns;
	uint32_t tid, thread;
	uint32_t stack; /* 0 unless the history is detailed */
	float weight_ns;
};

struct wait_list {
	struct wait *items;
	size_t count, capacity;
};

struct history {
	bool is_detailed;   /* has every scope and the stacks of samples, and more room */
	bool has_forgotten; /* some of the shorter waits or scopes */
	struct wait_list waits, scopes;
	ARRAY(struct cpu_sample) samples;
	unsigned int sample_halvings;
	uint64_t random_state;
	struct map titles; /* pid -> string */
};

void history_init(struct history *history);
void history_free(struct history *history);

/* Both return 0 or -ENOMEM. */
int history_add(struct history *history, const struct wait *wait);
int history_add_sample(struct history *history, struct cpu_sample sample);

bool history_is_full(const struct history *history);
void history_forget_shortest(struct history *history);

/* Orders everything by thread and time, as the functions below need. */
void history_sort(struct history *history);

struct wait_range {
	struct wait *first, *end;
};

struct sample_range {
	const struct cpu_sample *first, *end;
};

/* Those of one thread that have some time from @from_ns up to @to_ns, without remainders. */
struct wait_range history_waits(const struct history *history, uint32_t tid, int64_t from_ns,
				int64_t to_ns);
struct sample_range history_samples(const struct history *history, uint32_t tid, int64_t from_ns,
				    int64_t to_ns);

/* A catalog's thread with this id that has waits or samples, or 0 if it was not recorded. */
uint32_t history_thread(const struct history *history, uint32_t tid);

/* The title of @thread's process, or "". */
const char *history_title(const struct history *history, const struct catalog *catalog,
			  uint32_t thread);

#endif
