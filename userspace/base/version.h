/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_BASE_VERSION_H
#define JFRPROF_BASE_VERSION_H

#ifndef JFRPROF_VERSION
#define JFRPROF_VERSION "0.1.0"
#endif

#endif
