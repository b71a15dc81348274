/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes lines of text fit a terminal. */
#ifndef JFRPROF_BASE_FIT_H
#define JFRPROF_BASE_FIT_H

#include <stdio.h>

/* $COLUMNS if that is set, or else the width of the terminal at @fd; 0 if @fd is no terminal. */
int fit_width_of(int fd);

/*
 * A stream that writes valid UTF-8 to a copy of @fd, in lines of at most @width columns unless that
 * is 0. A line that is too long loses the arguments of its templates, innermost first; what is still
 * too long goes on under its last column. NULL on failure, with errno set.
 */
FILE *fit_open(int fd, int width);

#endif
