/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /dev/jfrprof: who may do what, and where each call goes. */
#ifndef JFRPROF_KMOD_DEVICE_H
#define JFRPROF_KMOD_DEVICE_H

int jfrprof_device_init(void);
void jfrprof_device_exit(void);

#endif
