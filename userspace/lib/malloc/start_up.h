/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_START_UP_H
#define JFRPROF_LIB_START_UP_H

/*
 * Makes all the system calls that the library will ever make, unless that is done. The constructor
 * calls it, and so does a block that is allocated even earlier.
 */
void start_up(void);

#endif
