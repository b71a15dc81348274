/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a dump when a target crashes, is killed for lack of memory, fails, hangs or is slow. */
#ifndef JFRPROF_SERVICE_TRIGGERS_H
#define JFRPROF_SERVICE_TRIGGERS_H

#include "recorder/recorder.h"
#include "service/trigger_options.h"
#include "store/repository.h"

/* Adds the feature if any trigger is enabled. @output and @repository must outlive the recorder. */
int triggers_install(struct recorder *recorder, const struct trigger_options *options,
		     struct recorder_output *output, struct repository *repository,
		     struct error *error);

#endif
