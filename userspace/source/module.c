// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/module.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "source/rings.h"
#include "source/session.h"
#include "uapi/jfrprof_unwind.h"

#define PARAMETERS "/sys/module/jfrprof/parameters/"
#define STACK_COPY_BYTES (128 * 1024)

struct module_session {
	struct source source;
	struct rings rings;
};

static struct rings *rings_of(struct source *source)
{
	return &container_of(source, struct module_session, source)->rings;
}

static int refuse_rights(struct error *error)
{
	refuse(error, "no permission to record: it takes CAP_PERFMON and CAP_SYS_PTRACE "
		      "outside any user namespace; run it with sudo");
	return -EPERM;
}

static int refuse_device(int err, struct error *error)
{
	if (err == -EACCES || err == -EPERM) {
		refuse(error,
		       "cannot open " JFRPROF_DEVICE ": %s; run it with sudo, and in a "
		       "container add '--device " JFRPROF_DEVICE "'",
		       strerror(-err));
		return -EPERM;
	}
	refuse(error,
	       "cannot open " JFRPROF_DEVICE ": %s; load the module with 'sudo modprobe "
	       "jfrprof' or 'sudo insmod jfrprof.ko', or see 'jfrprof doctor'",
	       strerror(-err));
	return err == -ENOENT || err == -ENXIO ? -ENODEV : err;
}

static int create_session(struct source *source, struct jfrprof_create *create, struct error *error)
{
	int err;

	source->fd = session_open();
	if (source->fd < 0)
		return refuse_device(source->fd, error);
	err = session_call(source->fd, JFRPROF_IOC_CREATE, create);
	if (err == -EPERM)
		return refuse_rights(error);
	if (err == -EUSERS)
		return refuse(error, "too many recordings are running; end one of those in "
				     "'jfrprof status', or raise " PARAMETERS "max_sessions");
	if (err)
		return refuse(error, "cannot create a session: %s; see 'jfrprof doctor'",
			      strerror(-err));
	if (create->out_abi_version < JFRPROF_ABI_VERSION)
		return refuse(
			error,
			"the loaded module is older than this jfrprof; unload it with "
			"'sudo rmmod jfrprof' and load the one that came with jfrprof " JFRPROF_VERSION);
	if (create->out_unwind_version != JFRPROF_UNWIND_VERSION)
		return refuse(error,
			      "the loaded module takes unwind tables of version %u, not %u; "
			      "load the module that came with jfrprof " JFRPROF_VERSION,
			      create->out_unwind_version, JFRPROF_UNWIND_VERSION);
	if (create->out_abi_version < JFRPROF_ABI_VERSION)
		return refuse(error, "the loaded module is older than this command; "
				     "load the module that came with jfrprof " JFRPROF_VERSION);
	source->session_id = create->out_session_id;
	source->max_depth = create->out_max_depth;
	return 0;
}

static int refresh(struct source *source)
{
	struct rings *rings = rings_of(source);
	int err;

	source->status.size = sizeof(source->status);
	err = session_call(source->fd, JFRPROF_IOC_STATUS, &source->status);
	if (!err && source->status.out_nr_rings > rings->nr_mapped)
		err = rings_map_new(rings, source->fd);
	return err;
}

static int set_up(struct source *source, const char *session_name, struct error *error)
{
	struct jfrprof_create create = { .size = sizeof(create),
					 .flags = JFRPROF_CREATE_STACK_CHANGES,
					 .stack_copy_bytes = STACK_COPY_BYTES };
	int err;

	snprintf(create.name, sizeof(create.name), "%s", session_name ?: "");
	err = create_session(source, &create, error);
	if (err)
		return err;
	err = rings_init(rings_of(source), create.out_nr_cpus, create.out_ring_bytes);
	if (!err)
		err = refresh(source);
	return err ? refuse(error, "cannot set the session up: %s", strerror(-err)) : 0;
}

static void close_session(struct source *source)
{
	rings_free(rings_of(source));
	if (source->fd >= 0)
		close(source->fd);
	mem_free(MEM_RECORDER, container_of(source, struct module_session, source));
}

static int open_session(struct source **result, const char *session_name, struct error *error)
{
	struct module_session *session = mem_calloc(MEM_RECORDER, 1, sizeof(*session));
	int err;

	if (!session)
		return refuse(error, "out of memory");
	session->source.operations = &module_source;
	err = set_up(&session->source, session_name, error);
	if (err)
		close_session(&session->source);
	else
		*result = &session->source;
	return err;
}

static int configure(struct source *source, const struct jfrprof_config *config,
		     struct error *error)
{
	struct jfrprof_config request = *config;
	int err = session_call(source->fd, JFRPROF_IOC_CONFIGURE, &request);

	if (err == -ERANGE)
		refuse(error,
		       "--cpu takes from " PARAMETERS "min_period_ns (100 us by default) to 1 h");
	else if (err)
		refuse(error, "cannot configure the session: %s", strerror(-err));
	return err;
}

static int attach(struct source *source, const struct jfrprof_attach *target)
{
	struct jfrprof_attach request = *target;

	return session_call(source->fd, JFRPROF_IOC_ATTACH, &request);
}

static int measure(struct source *source, struct jfrprof_measure *request)
{
	return session_call(source->fd, JFRPROF_IOC_MEASURE, request);
}

static int check_pages(struct source *source, struct jfrprof_check_pages *request)
{
	return session_call(source->fd, JFRPROF_IOC_CHECK_PAGES, request);
}

static int command(struct source *source, unsigned long request, uint32_t flags)
{
	struct jfrprof_command argument = { .size = sizeof(argument), .flags = flags };

	return session_call(source->fd, request, &argument);
}

static int stop(struct source *source)
{
	return command(source, JFRPROF_IOC_STOP, 0);
}

static int drain(struct source *source, record_reader *read, void *context)
{
	struct rings *rings = rings_of(source);
	int err = refresh(source);

	source->nr_unreadable += rings_drain(rings, source->status.out_now_ns, read, context);
	source->has_overflowed = rings->has_overflowed;
	return err;
}

static int report_losses(struct source *source, bool continuing)
{
	(void)continuing;
	return command(source, JFRPROF_IOC_FLUSH, 0);
}

static int report_blocked(struct source *source, bool continuing)
{
	return command(source, JFRPROF_IOC_REPORT_BLOCKED,
		       continuing ? JFRPROF_BLOCKED_CONTINUE : 0);
}

static int report_threads(struct source *source, bool continuing)
{
	return command(source, JFRPROF_IOC_REPORT_THREADS,
		       continuing ? JFRPROF_BLOCKED_CONTINUE : 0);
}

static int list_waiters(struct source *source, struct jfrprof_list_waiters *request)
{
	return session_call(source->fd, JFRPROF_IOC_LIST_WAITERS, request);
}

static int claim_file(struct source *source, uint32_t file_id, char path[PATH_MAX])
{
	struct jfrprof_claim_file claim = {
		.size = sizeof(claim),
		.flags = JFRPROF_CLAIM_PATH_ONLY,
		.file_id = file_id,
		.path_size = PATH_MAX,
		.path = (uintptr_t)path,
	};

	return session_call(source->fd, JFRPROF_IOC_CLAIM_FILE, &claim) ?: claim.out_fd;
}

static int release_files(struct source *source, uint64_t time_ns)
{
	struct jfrprof_release_files request = { .size = sizeof(request), .before_ns = time_ns };

	return session_call(source->fd, JFRPROF_IOC_RELEASE_FILES, &request);
}

static int load_table(struct source *source, const struct jfrprof_load_table *table)
{
	struct jfrprof_load_table request = *table;

	return session_call(source->fd, JFRPROF_IOC_LOAD_TABLE, &request);
}

static int load_runtime(struct source *source, const struct jfrprof_load_runtime *runtime)
{
	struct jfrprof_load_runtime request = *runtime;

	return session_call(source->fd, JFRPROF_IOC_LOAD_RUNTIME, &request);
}

static int name_kernel_address(struct source *source, struct jfrprof_kernel_symbol *symbol)
{
	return session_call(source->fd, JFRPROF_IOC_KERNEL_SYMBOL, symbol);
}

const struct source_operations module_source = {
	.name = "module",
	.abilities = SOURCE_EVERYTHING,
	.open = open_session,
	.close = close_session,
	.configure = configure,
	.attach = attach,
	.stop = stop,
	.refresh = refresh,
	.drain = drain,
	.measure = measure,
	.check_pages = check_pages,
	.report_losses = report_losses,
	.report_blocked = report_blocked,
	.report_threads = report_threads,
	.list_waiters = list_waiters,
	.claim_file = claim_file,
	.release_files = release_files,
	.load_table = load_table,
	.load_runtime = load_runtime,
	.name_kernel_address = name_kernel_address,
};
