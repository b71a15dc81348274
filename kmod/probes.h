/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tracepoints that a session listens to. Context: may sleep. */
#ifndef JFRPROF_KMOD_PROBES_H
#define JFRPROF_KMOD_PROBES_H

#include "core/state.h"

int jfrprof_probes_init(void);
/* Registers those that @config and @kind need, and no others. Context: control_mutex. */
int jfrprof_probes_update(struct jfrprof_session *session, const struct jfrprof_config *config,
			  enum jfrprof_target_kind kind);
/* Returns once none is running. Context: control_mutex. */
void jfrprof_probes_remove(struct jfrprof_session *session);

#endif
