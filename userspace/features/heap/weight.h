/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_FEATURES_HEAP_WEIGHT_H
#define JFRPROF_FEATURES_HEAP_WEIGHT_H

#include <stdint.h>

/* No block is larger than the address space. Sizes are a target's word, so they are cut to it. */
#define MAX_SAMPLE_WEIGHT (1ULL << 47)

/*
 * The bytes that a sampled block stands for: its size over the chance, 1 - exp(-size / interval),
 * that exponential distances with mean @interval hit it. An empty block stands for nothing.
 */
uint64_t sample_weight(uint64_t size, uint64_t interval);

#endif
