// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/state.h"

DEFINE_MUTEX(jfrprof_sessions_mutex);
LIST_HEAD(jfrprof_sessions);
unsigned int jfrprof_nr_sessions;
