/* SPDX-License-Identifier: MIT */
/*
 * The process's line to the module: a mapping of /dev/jfrprof, made at start-up. After that the
 * library holds no descriptor, which the program could take or close, and makes no system call,
 * which a seccomp filter could kill it for.
 */
#ifndef JFRPROF_LIB_DEVICE_H
#define JFRPROF_LIB_DEVICE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Stands in for the settings page's generation: 0 until that page is mapped, then 1. */
extern volatile uint32_t device_placeholder_generation;

/* The generation on the process's settings page, or the placeholder. */
extern const volatile uint32_t *_Atomic device_generation;

/* Maps the device if it is there. Call it once, at start-up. */
void device_connect(void);

static inline bool device_is_connected(void)
{
	return device_placeholder_generation;
}

/* Any thread or signal handler may call the rest. */

/* @command is a JFRPROF_IOC_* of jfrprof_emit.h. Returns whether the call had its effect. */
bool device_call(unsigned int command, void *argument);

/*
 * CLOCK_MONOTONIC, or 0 without the module. The vDSO would not do: it falls back on a system call
 * with some clock sources, and seccomp's strict mode makes its read of the CPU's counter fatal.
 */
uint64_t device_clock_ns(void);

#endif
