/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Samples the page faults that make memory resident, as uapi/jfrprof_pages.h describes. */
#ifndef JFRPROF_KMOD_EVENTS_FAULTS_H
#define JFRPROF_KMOD_EVENTS_FAULTS_H

#include "core/state.h"

/* Fails with EINVAL or ERANGE. */
int jfrprof_faults_check_config(const struct jfrprof_config *config);
/* Before the probes are registered, or while they are. Context: control_mutex. */
void jfrprof_faults_configure(struct jfrprof_session *session, const struct jfrprof_config *config);

/* Context: probes, with interrupts off, before the fault is handled. */
void jfrprof_on_user_fault(void *session, unsigned long address, struct pt_regs *regs,
			   unsigned long error_code);
void jfrprof_on_kernel_fault(void *session, unsigned long address, struct pt_regs *regs,
			     unsigned long error_code);

#endif
