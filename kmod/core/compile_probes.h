/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Questions to the kernel's headers, since vendors backport and a version number answers none.
 * Nothing includes this file: Kbuild compiles it once for each PROBE_NAME, and defines HAVE_NAME
 * for core/compat.h where that succeeds. The compiler's reasons are kept in NAME.probe.log.
 */

#define HAS_TYPE(function, type) static_assert(__builtin_types_compatible_p(typeof(function), type))
#define EXISTS(function) static_assert(sizeof(&function))

/* Every kernel passes, so a failure means that the other probes' failures say nothing. */
#ifdef PROBE_CONTROL
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>
EXISTS(hrtimer_cancel);
HAS_TYPE(find_vma, struct vm_area_struct *(struct mm_struct *, unsigned long));
#endif

#ifdef PROBE_STACK_GROWTH_UNDER_WRITE_LOCK
#include <linux/mm.h>
EXISTS(mas_find);
HAS_TYPE(expand_stack, struct vm_area_struct *(struct mm_struct *, unsigned long));
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
EXISTS(vm_flags_set);
#endif

#ifdef PROBE_GUP_WITHOUT_VMAS
#include <linux/mm.h>
HAS_TYPE(get_user_pages_remote, long(struct mm_struct *, unsigned long, unsigned long, unsigned int,
				     struct page **, int *));
#endif

#ifdef PROBE_INODE_GET_CTIME
#include <linux/fs.h>
EXISTS(inode_get_ctime);
#endif

#ifdef PROBE_FILE_USER_PATH
#include <linux/fs.h>
EXISTS(file_user_path);
#endif

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>
EXISTS(hrtimer_setup);
#endif

#ifdef PROBE_EXIT_TRACEPOINT_GROUP_DEAD
#include <trace/events/sched.h>
HAS_TYPE(check_trace_callback_type_sched_process_exit,
	 void(void (*)(void *, struct task_struct *, bool)));
#endif

#ifdef PROBE_GENERIC_FAULT_TRACEPOINTS
#include <trace/events/exceptions.h>
#endif

#ifdef PROBE_64_BIT_CLONE_FLAGS
#include <linux/sched.h>
#include <trace/events/task.h>
HAS_TYPE(check_trace_callback_type_task_newtask, void(void (*)(void *, struct task_struct *, u64)));
#endif
