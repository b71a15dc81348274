/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_START_UP_H
#define JFRPROF_LIB_START_UP_H

/*
 * Connects to the module, unless that is done. The constructor, after which the library makes no
 * system call, calls it, and so does a block that is allocated even earlier.
 */
void start_up(void);

#endif
