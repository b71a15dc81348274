/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opening a mapped file for the reader, wherever it lives and whether or not it has a name. */
#ifndef JFRPROF_KMOD_TRACK_CLAIM_H
#define JFRPROF_KMOD_TRACK_CLAIM_H

#include "core/state.h"

/* Context: may sleep, for as long as the file system likes. */
int jfrprof_claim_file(struct jfrprof_session *session, void __user *argument);
int jfrprof_release_files(struct jfrprof_session *session, void __user *argument);

#endif
