/* SPDX-License-Identifier: MIT */
/*
 * The process's line to /dev/jfrprof. The descriptor is only borrowed from a program that may
 * close or replace it at any time, so it is checked before each use and opened again if need be.
 * Every function here may be called from any thread or signal handler.
 */
#ifndef JFRPROF_LIB_DEVICE_H
#define JFRPROF_LIB_DEVICE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Stands in for the settings page's generation: 0 until that page is mapped, then 1. */
extern volatile uint32_t device_placeholder_generation;

/* The generation on the settings page, or the placeholder. */
extern const volatile uint32_t *_Atomic device_generation;

/* Maps the settings page, unless that is done. Returns whether it is mapped. */
bool device_connect(void);

/* Returns whether the kernel took the call. */
bool device_call(unsigned long command, void *argument);

/*
 * The tripwire is a mapping whose removal tells the kernel that frees were lost. Unlike an ioctl,
 * that works without a descriptor or a path. device_set_tripwire() returns whether it is in place.
 */
bool device_set_tripwire(void);
void device_trip(void);

#endif
