/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the stress test share. It runs only in a guest, against the module there. */
#ifndef JFRPROF_STRESS_H
#define JFRPROF_STRESS_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/macros.h"
#include "uapi/jfrprof_emit.h"

_Noreturn void check_failed(const char *file, int line, const char *claim);
#define CHECK(claim) ((claim) ? (void)0 : check_failed(__FILE__, __LINE__, #claim))
#define CHECK_FAILS(call, error) CHECK((call) == -1 && errno == (error))

/* Each thread has a sequence of its own, which follows from the seed. */
void random_seed(uint64_t seed);
uint64_t random_word(void);
unsigned int random_below(unsigned int limit);
void random_fill(void *bytes, size_t size);
void random_pause(unsigned int max_ms);

uint64_t now_ns(void);
void burn_ms(unsigned int cpu_ms);
void pin_to(pid_t process, unsigned int cpu);

/* These return 0 or -errno. */
int write_file(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
int set_tunable(const char *name, unsigned long value);
unsigned long read_number(const char *path);
unsigned long module_stat(const char *name);

/* A child that runs @body, exits with 0, and dies with its parent. */
pid_t spawn(void (*body)(void));
void kill_and_reap(pid_t child);
void reap_successful(pid_t child);
/* `jfrprof record` at a short period with stalls; of the whole machine if @target is 0. */
pid_t spawn_recorder(pid_t target);

/* Children that never end by themselves. */
void spin(void);
void emit_flood(void);
extern void (*const storms[5])(void);

/* Each part repeats its work @rounds times, and prints what it did. */
void stress_recorders(unsigned int rounds);
void stress_attach(unsigned int rounds);
void stress_descriptors(unsigned int rounds);
void stress_reload(unsigned int rounds);
void stress_cgroups(unsigned int rounds);
void stress_hotplug(unsigned int rounds);
void stress_allocation(unsigned int rounds);
void stress_calls(unsigned int rounds);
void stress_netlink(unsigned int rounds);
void stress_tunables(unsigned int rounds);
void stress_stacks(unsigned int rounds);
void stress_runtimes(unsigned int rounds);
void stress_sizes(unsigned int rounds);
void stress_overload(unsigned int rounds);
void stress_doorbell(unsigned int rounds);
void stress_rights(unsigned int rounds);

#endif
