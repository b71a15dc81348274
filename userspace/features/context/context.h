/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a reader of a dump needs beside the stacks. Each is a feature; see install.c. */
#ifndef JFRPROF_FEATURES_CONTEXT_CONTEXT_H
#define JFRPROF_FEATURES_CONTEXT_CONTEXT_H

#include "recorder/recorder.h"

/* jdk.OSInformation, jdk.CPUInformation and jdk.PhysicalMemory. */
int machine_context_install(struct recorder *recorder, struct error *error);

/* jdk.CPULoad, jdk.ThreadCPULoad, jdk.ResidentSetSize and jfrprof.ProcessLoad. */
int loads_install(struct recorder *recorder, struct error *error);

#endif
