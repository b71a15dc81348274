/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_DOORBELL_H
#define JFRPROF_LIB_DOORBELL_H

/* Returns the call's result or -errno, which is -ENOSYS if the doorbell is jammed. */
long doorbell_ring(const void *doorbell, unsigned int command, void *argument);

#endif
