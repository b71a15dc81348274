/* SPDX-License-Identifier: MIT */
/* What the loader does in its own way on x86-64. */
#ifndef JFRPROF_LIB_X86_64_MACHINE_H
#define JFRPROF_LIB_X86_64_MACHINE_H

#include <elf.h>
#include <stdbool.h>

#define MACHINE_PAGE_SIZE 4096UL

/* Whether the loader stores a symbol's address in a whole word for it. */
static inline bool relocation_holds_address(const Elf64_Rela *relocation)
{
	unsigned int type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

#endif
