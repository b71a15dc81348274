/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbers that x86-64's ABI, compilers and C libraries fix. */
#ifndef JFRPROF_SYMBOLS_X86_64_ABI_H
#define JFRPROF_SYMBOLS_X86_64_ABI_H

#include <elf.h>

#define ABI_ELF_MACHINE EM_X86_64
#define ABI_RELATIVE_RELOCATION R_X86_64_RELATIVE
#define ABI_CALL_ALIGNMENT 16 /* of sp, just before a call */
#define ABI_FUNCTION_ALIGNMENT 16
#define ABI_DATA_ALIGNMENT 8 /* at least, of code that follows data */
/* Of the FDE of glibc's __restore_rt, which starts a byte before the code. */
#define ABI_SIGNAL_RETURN_BYTES 10
/* After the magic of Go's table: two zeros, the shortest instruction's size, a pointer's size. */
#define ABI_GO_TABLE_SIZES 0x08010000

#endif
