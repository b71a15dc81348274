/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds a process that gives its threads ever new names to its share: each name costs a constant. */
#ifndef JFRPROF_FEATURES_RENAMES_H
#define JFRPROF_FEATURES_RENAMES_H

#include "features/shares/shares.h"

int renames_install(struct shares *shares, struct error *error);

#endif
