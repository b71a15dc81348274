// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "core/argument.h"
#include "core/request.h"
#include "core/settings_page.h"
#include "cpus.h"
#include "device.h"
#include "events/blocked.h"
#include "events/doorbell.h"
#include "events/library_calls.h"
#include "events/load.h"
#include "events/thread_stacks.h"
#include "events/waiters.h"
#include "session.h"
#include "stack/kernel_symbol.h"
#include "stats.h"
#include "target.h"
#include "track/claim.h"
#include "track/file.h"
#include "track/resident.h"
#include "track/runtime.h"
#include "track/thread.h"
#include "uapi/jfrprof_emit.h"
#include "worker.h"

#define CONFIG_FLAGS                                                                         \
	(JFRPROF_CONFIG_KERNEL_FRAMES | JFRPROF_CONFIG_FREES | JFRPROF_CONFIG_SCOPES |       \
	 JFRPROF_CONFIG_EXITS | JFRPROF_CONFIG_WEIGHTED_WAITS | JFRPROF_CONFIG_SHORT_WAITS | \
	 JFRPROF_CONFIG_WAKEUPS | JFRPROF_CONFIG_TITLES | JFRPROF_CONFIG_LATE_FREES |        \
	 JFRPROF_CONFIG_INCIDENTS)

/* Asked at every call, so that a descriptor gives no rights to whoever inherits it. */
static bool may_record(void)
{
	return capable(CAP_PERFMON) && capable(CAP_SYS_PTRACE);
}

static struct jfrprof_session *session_of(const struct file *file)
{
	/* Pairs with the release in create_session(). */
	return smp_load_acquire(&file->private_data);
}

static int create_session(struct file *file, void __user *argument)
{
	struct jfrprof_session *session = ERR_PTR(-EBUSY);
	struct jfrprof_create create;
	int err = jfrprof_argument_read(&create, JFRPROF_CREATE_STACK_CHANGES, argument);

	/* Whoever opened it may still have it, and could then wait on it or keep it alive. */
	if (!file_ns_capable(file, &init_user_ns, CAP_PERFMON) ||
	    !file_ns_capable(file, &init_user_ns, CAP_SYS_PTRACE))
		return -EPERM;
	if (err)
		return err;
	mutex_lock(&jfrprof_sessions_mutex);
	if (!session_of(file))
		session = jfrprof_session_create(&create);
	if (!IS_ERR(session))
		/* Pairs with the acquire in session_of(). */
		smp_store_release(&file->private_data, session);
	mutex_unlock(&jfrprof_sessions_mutex);
	return PTR_ERR_OR_ZERO(session) ?: jfrprof_argument_write(&create, argument);
}

static int configure(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_config config;

	return jfrprof_argument_read(&config, CONFIG_FLAGS, argument) ?:
		       jfrprof_session_configure(session, &config)    ?:
		       jfrprof_argument_write(&config, argument);
}

static int attach(struct jfrprof_session *session, void __user *argument)
{
	const u32 flags = JFRPROF_ATTACH_CHILDREN | JFRPROF_ATTACH_AT_EXEC;
	struct jfrprof_attach target;

	return jfrprof_argument_read(&target, flags, argument) ?:
		       jfrprof_session_attach(session, &target);
}

static int stop(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_command command;
	int err = jfrprof_argument_read(&command, 0, argument);

	if (!err)
		jfrprof_session_stop(session);
	return err;
}

static int flush(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_command command;

	return jfrprof_argument_read(&command, 0, argument) ?: jfrprof_session_flush(session);
}

static int read_status(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_status status;
	int err = jfrprof_argument_read(&status, 0, argument);

	if (err)
		return err;
	/* The reader drains next, so only what comes after this needs to wake it again. */
	jfrprof_request_take(session, JFRPROF_REQUEST_WAKE);
	jfrprof_stats_read(session, &status);
	return jfrprof_argument_write(&status, argument);
}

static int load_table(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_load_table load;

	return jfrprof_argument_read(&load, 0, argument) ?: jfrprof_file_load_table(session, &load);
}

static int load_runtime(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_load_runtime load;

	return jfrprof_argument_read(&load, 0, argument) ?: jfrprof_runtime_load(session, &load);
}

static int name_kernel_frame(struct jfrprof_session *session, void __user *argument)
{
	return jfrprof_kernel_symbol(argument);
}

static int report_blocked(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_command command;

	return jfrprof_argument_read(&command, JFRPROF_BLOCKED_CONTINUE, argument) ?:
		       jfrprof_report_blocked(session, command.flags);
}

static int report_threads(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_command command;

	return jfrprof_argument_read(&command, JFRPROF_BLOCKED_CONTINUE, argument) ?:
		       jfrprof_report_threads(session, command.flags);
}

static int list_waiters(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_list_waiters request;

	return jfrprof_argument_read(&request, 0, argument)    ?:
		       jfrprof_list_waiters(session, &request) ?:
		       jfrprof_argument_write(&request, argument);
}

static int measure(struct jfrprof_session *session, void __user *argument)
{
	struct jfrprof_measure request;

	return jfrprof_argument_read(&request, 0, argument)	?:
		       jfrprof_measure_loads(session, &request) ?:
		       jfrprof_argument_write(&request, argument);
}

typedef int (*session_call)(struct jfrprof_session *session, void __user *argument);

static session_call find_session_call(unsigned int command)
{
	switch (command) {
	case JFRPROF_IOC_CONFIGURE:
		return configure;
	case JFRPROF_IOC_ATTACH:
		return attach;
	case JFRPROF_IOC_STOP:
		return stop;
	case JFRPROF_IOC_FLUSH:
		return flush;
	case JFRPROF_IOC_STATUS:
		return read_status;
	case JFRPROF_IOC_CLAIM_FILE:
		return jfrprof_claim_file;
	case JFRPROF_IOC_RELEASE_FILES:
		return jfrprof_release_files;
	case JFRPROF_IOC_LOAD_TABLE:
		return load_table;
	case JFRPROF_IOC_LOAD_RUNTIME:
		return load_runtime;
	case JFRPROF_IOC_KERNEL_SYMBOL:
		return name_kernel_frame;
	case JFRPROF_IOC_REPORT_BLOCKED:
		return report_blocked;
	case JFRPROF_IOC_REPORT_THREADS:
		return report_threads;
	case JFRPROF_IOC_LIST_WAITERS:
		return list_waiters;
	case JFRPROF_IOC_MEASURE:
		return measure;
	case JFRPROF_IOC_CHECK_PAGES:
		return jfrprof_check_pages;
	default:
		return NULL;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	void __user *argument = (void __user *)address;
	struct jfrprof_session *session;
	session_call call;

	if (command == JFRPROF_IOC_CREATE)
		return may_record() ? create_session(file, argument) : -EPERM;
	call = find_session_call(command);
	/* Only the doorbell tells of a dropped sample. */
	if (!call)
		return min(jfrprof_library_call(command, argument), 0);
	if (!may_record())
		return -EPERM;
	session = session_of(file);
	return session ? call(session, argument) : -EBADFD;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct jfrprof_session *session = session_of(file);

	if (vma->vm_pgoff == JFRPROF_SETTINGS_OFFSET >> PAGE_SHIFT)
		return jfrprof_settings_map(vma);
	if (vma->vm_pgoff == JFRPROF_TRIPWIRE_OFFSET >> PAGE_SHIFT)
		return jfrprof_emit_map_tripwire(vma);
	if (vma->vm_pgoff == JFRPROF_DOORBELL_OFFSET >> PAGE_SHIFT)
		return jfrprof_doorbell_map(vma);
	if (!may_record())
		return -EPERM;
	return session ? jfrprof_cpus_map_ring(session, vma) : -EBADFD;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct jfrprof_session *session = session_of(file);
	__poll_t events = 0;

	if (!session)
		return EPOLLERR;
	jfrprof_worker_poll_wait(session, file, table);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_WAKE))
		events |= EPOLLIN | EPOLLRDNORM;
	if (jfrprof_target_kind(session) && !jfrprof_nr_live_threads(session))
		events |= EPOLLRDHUP;
	return events;
}

static int device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL; /* an emitter; the misc layer left its own pointer here */
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		jfrprof_session_destroy(file->private_data);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "jfrprof",
	.fops = &operations,
	.groups = jfrprof_stats_groups,
	.mode = 0666,
};

int jfrprof_device_init(void)
{
	return misc_register(&device);
}

void jfrprof_device_exit(void)
{
	misc_deregister(&device);
}
