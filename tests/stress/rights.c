// SPDX-License-Identifier: GPL-2.0-or-later
/* What the unprivileged cannot do, with their own descriptors and with root's. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/socket.h>

#include "client.h"
#include "family.h"

#define NOBODY 65534
#define PAGE 4096

/* Root's, inherited by the children. It records another process. */
static struct client session;
static struct family roots_family;
static int roots_unused_fd;

/* Returns 0 or errno. */
static int try_mapping(int fd, size_t length, int protection, off_t offset)
{
	void *mapping = mmap(NULL, length, protection, MAP_SHARED, fd, offset);

	return mapping == MAP_FAILED ? errno : munmap(mapping, length);
}

static void check_no_session_call_works(int fd)
{
	for (unsigned long command = JFRPROF_IOC_CREATE; command <= JFRPROF_IOC_REPORT_BLOCKED;
	     command++) {
		struct jfrprof_status largest = { .size = sizeof(largest) };

		CHECK_FAILS(ioctl(fd, command, &largest), EPERM);
	}
	CHECK(try_mapping(fd, PAGE + session.create.out_ring_bytes, PROT_READ, 0) == EPERM);
}

static void check_settings_are_read_only(int fd)
{
	const int both = PROT_READ | PROT_WRITE;
	void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, JFRPROF_SETTINGS_OFFSET);
	int memory = open("/proc/self/mem", O_RDWR);

	CHECK(page != MAP_FAILED);
	CHECK(try_mapping(fd, PAGE, both, JFRPROF_SETTINGS_OFFSET) == EPERM);
	CHECK_FAILS(mprotect(page, PAGE, both), EACCES);
	CHECK(memory < 0 || pwrite(memory, "x", 1, (uintptr_t)page) == -1);
	/* Nothing there tells of other processes. */
	for (size_t i = sizeof(struct jfrprof_settings_page); i < PAGE; i++)
		CHECK(!((const char *)page)[i]);
}

/* The calls succeed, and the parent sees that nothing was recorded. */
static void emit_as_a_stranger(int fd)
{
	struct jfrprof_query query = { sizeof(query), .flags = JFRPROF_LIBRARY_MALLOC };
	struct jfrprof_emit_scope scope = { sizeof(scope), .duration_ns = 1, .name = "forged" };
	struct jfrprof_emit_alloc alloc = { sizeof(alloc),
					    .session_id = session.create.out_session_id,
					    .block_id = 1, .interval_bytes = 1 };
	struct jfrprof_emit_free release = { sizeof(release), .block_id = 1 };

	CHECK(!ioctl(fd, JFRPROF_IOC_QUERY, &query));
	CHECK(!query.out_nr_samplers && query.out_scope_threshold_ns == JFRPROF_SCOPES_OFF);
	CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_SCOPE, &scope));
	CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_ALLOC, &alloc));
	CHECK(!ioctl(fd, JFRPROF_IOC_EMIT_FREE, &release));
}

static void check_powerless(void)
{
	const int descriptors[] = { open(JFRPROF_DEVICE, O_RDWR), session.fd, roots_unused_fd };
	struct family family = family_open();

	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
		CHECK(descriptors[i] >= 0);
		check_no_session_call_works(descriptors[i]);
		check_settings_are_read_only(descriptors[i]);
		emit_as_a_stranger(descriptors[i]);
	}
	/* The rings were not inherited. */
	CHECK_FAILS(msync(session.rings[session.create.out_nr_cpus - 1], PAGE, MS_ASYNC), ENOMEM);
	CHECK(family_list(&family) == -EPERM && family_list(&roots_family) == -EPERM);
	CHECK_FAILS(setsockopt(family.fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &family.group,
			       sizeof(int)),
		    EPERM);
	CHECK(set_tunable("max_sessions", 1) == -EACCES);
	CHECK_FAILS(access("/sys/class/misc/jfrprof/stats/samples", R_OK), EACCES);
}

static void as_nobody(void)
{
	CHECK(!setresuid(NOBODY, NOBODY, NOBODY));
	check_powerless();
}

static void as_root_of_a_user_namespace(void)
{
	CHECK(!setresuid(NOBODY, NOBODY, NOBODY) && !unshare(CLONE_NEWUSER));
	check_powerless();
}

static void with_one_capability_missing(void)
{
	static const char *const sets[] = { "cap_perfmon=p cap_sys_ptrace=ep",
					    "cap_perfmon=ep cap_sys_ptrace=p" };
	struct jfrprof_create create = { .size = sizeof(create) };
	int opened_without = -1;

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		CHECK(!cap_set_proc(cap_from_text(sets[i])));
		check_no_session_call_works(session.fd);
		opened_without = open(JFRPROF_DEVICE, O_RDWR);
	}
	/* The two are enough, but not on a descriptor that was opened without them. */
	CHECK(!cap_set_proc(cap_from_text("cap_perfmon,cap_sys_ptrace=ep")));
	CHECK_FAILS(ioctl(opened_without, JFRPROF_IOC_CREATE, &create), EPERM);
	CHECK(!ioctl(open(JFRPROF_DEVICE, O_RDWR), JFRPROF_IOC_CREATE, &create));
}

static void flood_as_nobody(void)
{
	pin_to(getpid(), 0);
	CHECK(!setresuid(NOBODY, NOBODY, NOBODY));
	emit_flood();
}

/* The reader sleeps until the flood has used up its share, and samples still find room. */
static void check_a_flood_starves_nothing(void)
{
	pid_t flood = spawn(flood_as_nobody);
	const __u64 *counters = session.status.out_counters;
	uint64_t samples = 0;

	client_start(&session, 5 * NSEC_PER_MSEC, JFRPROF_TARGET_PROCESS, flood);
	session.status.size = sizeof(session.status);
	for (int tries = 0; !samples || counters[JFRPROF_COUNT_SAMPLES] < samples + 20; tries++) {
		CHECK(tries < 6000 && !usleep(10000));
		CHECK(!ioctl(session.fd, JFRPROF_IOC_STATUS, &session.status));
		if (!samples &&
		    counters[JFRPROF_COUNT_FREES_LOST] + counters[JFRPROF_COUNT_SCOPES_LOST] > 100)
			samples = counters[JFRPROF_COUNT_SAMPLES] + 1;
	}
	CHECK(!counters[JFRPROF_COUNT_PERIODS_LOST]);
	kill_and_reap(flood);
	client_finish(&session);
}

void stress_rights(unsigned int rounds)
{
	while (rounds--) {
		pid_t target = spawn(spin);

		client_start(&session, 5 * NSEC_PER_MSEC, JFRPROF_TARGET_PROCESS, target);
		client_drain(&session);
		roots_family = family_open();
		roots_unused_fd = open(JFRPROF_DEVICE, O_RDWR);
		reap_successful(spawn(as_nobody));
		reap_successful(spawn(as_root_of_a_user_namespace));
		CHECK(family_list(&roots_family) == 1);
		reap_successful(spawn(with_one_capability_missing));
		close(roots_family.fd);
		close(roots_unused_fd);
		kill_and_reap(target);
		client_finish(&session);
		CHECK(!session.records[JFRPROF_RECORD_SCOPE] &&
		      !session.records[JFRPROF_RECORD_ALLOC] &&
		      !session.records[JFRPROF_RECORD_FREE] &&
		      !session.records[JFRPROF_RECORD_HELLO]);
		check_a_flood_starves_nothing();
	}
}
