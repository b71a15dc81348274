/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_CLI_RECORD_SUMMARY_H
#define JFRPROF_CLI_RECORD_SUMMARY_H

#include "recorder/recorder.h"

/* The closing line: samples, complete stacks, losses, and the size and length of @destination. */
void record_print_summary(const struct recorder *recorder, const char *destination);

#endif
