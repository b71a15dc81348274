// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/exit_status.h"

#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/perf/proc.h"

#define MAX_PIDFDS 4096
#define CONNECTOR_BUFFER_BYTES (4 << 20)
#define HEARD_PATIENCE_MS 3000
#define STATUS_BITS 16
#define CONNECTOR_EXIT 0x80000000

/* struct pidfd_info, which older headers lack. */
struct process_info {
	uint64_t mask;
	uint64_t cgroup_id;
	uint32_t ids[11];
	int32_t exit_code;
};
#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
#define PROCESS_INFO_EXIT (1U << 3)

void exit_statuses_init(struct exit_statuses *statuses)
{
	*statuses = (struct exit_statuses){ .connector = -1, .heard = MAP_INIT(MEM_THREADS) };
}

static bool tell_connector(int socket, enum proc_cn_mcast_op operation)
{
	struct cn_msg body = { .id = { CN_IDX_PROC, CN_VAL_PROC }, .len = sizeof(operation) };
	struct nlmsghdr header = { .nlmsg_len = NLMSG_LENGTH(sizeof(body) + sizeof(operation)),
				   .nlmsg_type = NLMSG_DONE };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { &body, sizeof(body) },
				 { &operation, sizeof(operation) } };

	return sendmsg(socket,
		       &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) },
		       0) > 0;
}

void exit_statuses_free(struct exit_statuses *statuses)
{
	if (statuses->connector >= 0) {
		tell_connector(statuses->connector, PROC_CN_MCAST_IGNORE);
		close(statuses->connector);
	}
	map_free(&statuses->heard);
}

static int open_connector(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR);
	int bytes = CONNECTOR_BUFFER_BYTES;

	if (fd < 0)
		return -1;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes));
	if (!bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    tell_connector(fd, PROC_CN_MCAST_LISTEN))
		return fd;
	close(fd);
	return -1;
}

void exit_statuses_start(struct exit_statuses *statuses, bool of_many)
{
	statuses->pidfds_keep_status = kernel_is_at_least("6.15");
	/* The connector speaks of the whole machine, so a few processes do without it if they can. */
	if ((of_many || !statuses->pidfds_keep_status) && proc_has_initial_pids())
		statuses->connector = open_connector();
}

static uint64_t now_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC) / NSEC_PER_MSEC;
}

void exit_statuses_listen(struct exit_statuses *statuses)
{
	const size_t event_at = NLMSG_LENGTH(sizeof(struct cn_msg));
	struct sockaddr_nl sender = { 0 };
	socklen_t length = sizeof(sender);
	struct proc_event event;
	char message[256];

	while (statuses->connector >= 0 && recvfrom(statuses->connector, message, sizeof(message),
						    0, (struct sockaddr *)&sender, &length) >=
						   (ssize_t)(event_at + sizeof(event))) {
		struct map_slot *slot;

		memcpy(&event, message + event_at, sizeof(event));
		if (sender.nl_pid || event.what != CONNECTOR_EXIT)
			continue;
		/* Each thread is reported, and the last one with the status of the process. */
		slot = map_insert(&statuses->heard, event.event_data.exit.process_tgid);
		if (slot)
			slot->value =
				now_ms() << STATUS_BITS | (uint16_t)event.event_data.exit.exit_code;
	}
}

static bool is_old(struct map_slot *slot, void *now)
{
	return (slot->value >> STATUS_BITS) + HEARD_PATIENCE_MS < *(uint64_t *)now;
}

void exit_statuses_trim(struct exit_statuses *statuses)
{
	map_remove_if(&statuses->heard, is_old, &(uint64_t){ now_ms() });
}

int exit_status_watch(struct exit_statuses *statuses, pid_t pid)
{
	int pidfd;

	if (!statuses->pidfds_keep_status || statuses->connector >= 0 ||
	    statuses->nr_pidfds == MAX_PIDFDS)
		return -1;
	pidfd = syscall(SYS_pidfd_open, pid, 0);
	statuses->nr_pidfds += pidfd >= 0;
	return pidfd;
}

void exit_status_unwatch(struct exit_statuses *statuses, int pidfd)
{
	if (pidfd < 0)
		return;
	close(pidfd);
	statuses->nr_pidfds--;
}

static bool ask_pidfd(int pidfd, uint32_t *status)
{
	struct process_info info = { .mask = PROCESS_INFO_EXIT };

	if (pidfd < 0 || ioctl(pidfd, GET_PROCESS_INFO, &info) || !(info.mask & PROCESS_INFO_EXIT))
		return false;
	*status = info.exit_code;
	return true;
}

static bool ask_connector(struct exit_statuses *statuses, pid_t pid, uint32_t *status)
{
	const struct map_slot *slot;

	exit_statuses_listen(statuses);
	slot = map_find(&statuses->heard, pid);
	if (slot)
		*status = (uint16_t)slot->value;
	return map_remove(&statuses->heard, pid);
}

/* /proc shows a status of 0 to whoever may not trace the process, and refuses them this link. */
static bool is_hidden(pid_t pid)
{
	char path[64], link[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	return readlink(path, link, sizeof(link)) < 0 && errno == EACCES;
}

enum exit_answer exit_status_find(struct exit_statuses *statuses, struct errands *errands,
				  pid_t pid, int pidfd, uint32_t *status)
{
	struct task_stat stat;

	if (ask_pidfd(pidfd, status))
		return EXIT_KNOWN;
	if (!proc_stat(errands, pid, 0, &stat))
		return ask_pidfd(pidfd, status) || ask_connector(statuses, pid, status) ?
			       EXIT_KNOWN :
			       EXIT_UNKNOWN;
	if (!stat.is_exiting)
		return EXIT_NOT_ENDED;
	*status = stat.exit_status;
	if (*status)
		return EXIT_KNOWN;
	/* Before Linux 5.17, /proc has the first thread's status even if it ended ahead of the rest. */
	if (stat.state == 'Z' && ask_connector(statuses, pid, status))
		return EXIT_KNOWN;
	return is_hidden(pid) ? EXIT_UNKNOWN : EXIT_KNOWN;
}
