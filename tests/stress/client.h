/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A bare session, which checks every record and answers each file with a table of random rules. */
#ifndef JFRPROF_STRESS_CLIENT_H
#define JFRPROF_STRESS_CLIENT_H

#include "stress.h"

#define CLIENT_MAX_CPUS 9 /* the last is the shared ring */

struct client {
	int fd;
	dev_t claimable_device;	     /* if not 0, files elsewhere are not claimed */
	bool follows_frame_pointers; /* its tables say so, and are not random */
	struct jfrprof_create create;
	struct jfrprof_ring_page *rings[CLIENT_MAX_CPUS];
	uint64_t last_time[CLIENT_MAX_CPUS];
	uint64_t records[JFRPROF_NR_RECORD_TYPES];
	uint64_t samples_on[CLIENT_MAX_CPUS];
	uint64_t stack_ends[JFRPROF_NR_STACK_ENDS];
	uint64_t periods, periods_lost;
	uint64_t last_space_id;
	struct jfrprof_status status; /* as of the last drain */
};

/* These return 0 or -errno. A session records everything that there is. */
int client_open(struct client *client, uint64_t period_ns);
int client_configure(struct client *client, uint64_t period_ns);
int client_attach(struct client *client, enum jfrprof_target_kind kind, int id);
int client_command(struct client *client, unsigned long command, uint32_t flags);

void client_start(struct client *client, uint64_t period_ns, enum jfrprof_target_kind kind, int id);
void client_drain(struct client *client);
void client_drain_for(struct client *client, unsigned int ms);
/* Drains until *@count has grown by @more, and fails after a minute. */
void client_await(struct client *client, const uint64_t *count, uint64_t more);
/* Stops, checks that every period was written or reported lost, and closes. */
void client_finish(struct client *client);
void client_unmap(struct client *client);

#endif
