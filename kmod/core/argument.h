/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Size-first ioctl arguments: see the conventions in uapi/jfrprof.h. Context: may sleep. */
#ifndef JFRPROF_KMOD_CORE_ARGUMENT_H
#define JFRPROF_KMOD_CORE_ARGUMENT_H

#include <linux/uaccess.h>

#include "uapi/jfrprof.h"
#include "uapi/jfrprof_emit.h"

/* The least that a caller may pass. An argument that is not listed here fails the build. */
/* clang-format off */
#define jfrprof_released_size(argument) _Generic(*(argument), \
	struct jfrprof_create: JFRPROF_CREATE_SIZE_V1, \
	struct jfrprof_config: JFRPROF_CONFIG_SIZE_V1, \
	struct jfrprof_attach: JFRPROF_ATTACH_SIZE_V1, \
	struct jfrprof_command: JFRPROF_COMMAND_SIZE_V1, \
	struct jfrprof_status: JFRPROF_STATUS_SIZE_V1, \
	struct jfrprof_claim_file: JFRPROF_CLAIM_FILE_SIZE_V1, \
	struct jfrprof_release_files: JFRPROF_RELEASE_FILES_SIZE_V1, \
	struct jfrprof_load_table: JFRPROF_LOAD_TABLE_SIZE_V1, \
	struct jfrprof_load_runtime: JFRPROF_LOAD_RUNTIME_SIZE_V1, \
	struct jfrprof_kernel_symbol: JFRPROF_KERNEL_SYMBOL_SIZE_V1, \
	struct jfrprof_measure: JFRPROF_MEASURE_SIZE_V1, \
	struct jfrprof_list_waiters: JFRPROF_LIST_WAITERS_SIZE_V1, \
	struct jfrprof_check_pages: JFRPROF_CHECK_PAGES_SIZE_V1, \
	struct jfrprof_query: JFRPROF_QUERY_SIZE_V1, \
	struct jfrprof_emit_alloc: JFRPROF_EMIT_ALLOC_SIZE_V1, \
	struct jfrprof_emit_free: JFRPROF_EMIT_FREE_SIZE_V1, \
	struct jfrprof_emit_scope: JFRPROF_EMIT_SCOPE_SIZE_V1)
/* clang-format on */

static inline int jfrprof_argument_copy_in(void *argument, size_t known_size, size_t min_size,
					   u32 known_flags, const void __user *from)
{
	struct jfrprof_command *head = argument;
	u32 size;
	int err;

	if (get_user(size, (const u32 __user *)from))
		return -EFAULT;
	if (size < min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(argument, known_size, from, size);
	if (err)
		return err;
	/* The caller's memory may have changed between the two reads. */
	head->size = min_t(u32, size, known_size);
	return head->flags & ~known_flags ? -EOPNOTSUPP : 0;
}

#define jfrprof_argument_read(argument, known_flags, from)                                       \
	jfrprof_argument_copy_in(argument, sizeof(*(argument)), jfrprof_released_size(argument), \
				 known_flags, from)

/* Writes back an argument that jfrprof_argument_read() accepted, but for its size. */
#define jfrprof_argument_write(argument, to)                                                \
	(copy_to_user((to) + sizeof(u32), (const char *)(argument) + sizeof(u32),           \
		      min_t(size_t, (argument)->size, sizeof(*(argument))) - sizeof(u32)) ? \
		 -EFAULT :                                                                  \
		 0)

#endif
