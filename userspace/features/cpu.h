/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPU-time samples, as jdk.ExecutionSample or jdk.CPUTimeSample, and the period they are taken at. */
#ifndef JFRPROF_FEATURES_CPU_H
#define JFRPROF_FEATURES_CPU_H

#include "recorder/feature.h"

/* The period that the settings ask for on the CPUs that are usable now; 0 if it is off. */
uint64_t cpu_period_ns(const struct recorder_options *options);

int cpu_install(struct recorder *recorder, struct error *error);

#endif
