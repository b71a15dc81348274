/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_FEATURES_INSTALL_H
#define JFRPROF_FEATURES_INSTALL_H

#include "recorder/recorder.h"

/* Adds the features that the recorder's options ask for. */
int features_install(struct recorder *recorder, struct error *error);

#endif
