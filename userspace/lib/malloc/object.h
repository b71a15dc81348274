/* SPDX-License-Identifier: MIT */
/* A loaded program or library, by its dynamic section. Nothing here calls into another library. */
#ifndef JFRPROF_LIB_OBJECT_H
#define JFRPROF_LIB_OBJECT_H

#include <link.h>
#include <stddef.h>
#include <stdint.h>

struct relocations {
	const Elf64_Rela *entries;
	size_t count;
};

struct object {
	uintptr_t base;
	const Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
	struct relocations of_data, of_calls; /* but for the relative ones that lead the first */
};

/* @dynamic may be NULL. */
struct object object_read(uintptr_t base, const Elf64_Dyn *dynamic);

/* The symbol by which @object defines @name, or NULL. */
const Elf64_Sym *object_find(const struct object *object, const char *name);

#endif
