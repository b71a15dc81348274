/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_FEATURES_STATIC_COMMAND_H
#define JFRPROF_FEATURES_STATIC_COMMAND_H

#include "recorder/feature.h"

int static_command_install(struct recorder *recorder, struct error *error);

#endif
