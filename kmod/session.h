/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's life: create, configure, attach, stop, destroy. */
#ifndef JFRPROF_KMOD_SESSION_H
#define JFRPROF_KMOD_SESSION_H

#include "core/state.h"

/* Context: all of these may sleep. */
struct jfrprof_session *jfrprof_session_create(struct jfrprof_create *create);
void jfrprof_session_destroy(struct jfrprof_session *session);
int jfrprof_session_configure(struct jfrprof_session *session, struct jfrprof_config *config);
int jfrprof_session_attach(struct jfrprof_session *session, const struct jfrprof_attach *attach);
void jfrprof_session_stop(struct jfrprof_session *session);
int jfrprof_session_flush(struct jfrprof_session *session);

#endif
