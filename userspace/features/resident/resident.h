/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_FEATURES_RESIDENT_RESIDENT_H
#define JFRPROF_FEATURES_RESIDENT_RESIDENT_H

#include "recorder/recorder.h"

int resident_install(struct recorder *recorder, struct error *error);

#endif
