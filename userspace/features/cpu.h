/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPU-time samples, as jdk.ExecutionSample or jdk.CPUTimeSample, and the period they are taken at. */
#ifndef JFRPROF_FEATURES_CPU_H
#define JFRPROF_FEATURES_CPU_H

#include "recorder/feature.h"

int cpu_install(struct recorder *recorder, struct error *error);

#endif
