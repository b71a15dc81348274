/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_RANDOM_H
#define JFRPROF_LIB_RANDOM_H

#include <stdint.h>

/* Makes this process's seeds differ from its parent's, and from those of its last run. */
void random_stir(uint64_t entropy);

/* A different state for each call. */
uint64_t random_seed(void);

/* Bytes to the next sample: exponential with mean @interval, rounded up. */
uint64_t random_distance(uint64_t *state, uint64_t interval);

#endif
