/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user registers of a perf sample. */
#ifndef JFRPROF_SOURCE_X86_64_PERF_REGISTERS_H
#define JFRPROF_SOURCE_X86_64_PERF_REGISTERS_H

#include <asm/perf_regs.h>
#include <stdint.h>

#include "uapi/jfrprof_ring.h"

/* From ax to ip, and from r8 to r15. */
#define PERF_REGISTER_MASK (((2ULL << PERF_REG_X86_IP) - 1) | 0xffULL << PERF_REG_X86_R8)
#define NR_PERF_REGISTERS 17

/* @values are in the order of the mask's bits. */
static inline struct jfrprof_registers registers_from_perf(const __u64 *values)
{
	static const unsigned char places[JFRPROF_NR_REGS] = { 0, 3,  2,  1,  4,  5,  6,  7,
							       9, 10, 11, 12, 13, 14, 15, 16 };
	struct jfrprof_registers registers = { .ip = values[PERF_REG_X86_IP],
					       .known = (1U << JFRPROF_NR_REGS) - 1,
					       .flags = JFRPROF_REGS_EXACT_IP };

	for (unsigned int i = 0; i < JFRPROF_NR_REGS; i++)
		registers.gpr[i] = values[places[i]];
	return registers;
}

/* What /proc/PID/syscall shows. @arguments are the call's six, or NULL outside a call. */
static inline struct jfrprof_registers registers_from_call(const uint64_t *arguments, uint64_t sp,
							   uint64_t ip)
{
	static const unsigned char holders[] = { 5, 4, 1, 10, 8, 9 };
	struct jfrprof_registers registers = { .gpr[JFRPROF_REG_SP] = sp,
					       .ip = ip,
					       .known = 1U << JFRPROF_REG_SP,
					       .flags = JFRPROF_REGS_EXACT_IP };

	for (unsigned int i = 0; arguments && i < sizeof(holders); i++) {
		registers.gpr[holders[i]] = arguments[i];
		registers.known |= 1U << holders[i];
	}
	return registers;
}

#endif
