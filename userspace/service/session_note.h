/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel lists the module's sessions, but no others. So a recorder on perf events keeps a
 * locked file about itself up to date, beside its user's control sockets.
 */
#ifndef JFRPROF_SERVICE_SESSION_NOTE_H
#define JFRPROF_SERVICE_SESSION_NOTE_H

#include "recorder/recorder.h"
#include "source/session_list.h"

/* After the other features. A recording goes on if its note cannot be written. */
int session_note_install(struct recorder *recorder, struct error *error);

/* Visits the running recorders whose notes this user may read. */
void session_notes_list(const struct session_visitor *visitor);

#endif
