// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/session_list.h"

#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <unistd.h>

#include "base/message.h"

#define RECEIVE_BUFFER_BYTES (1 << 20)

static const struct nla_policy policy[JFRPROF_NR_ATTRS] = {
	[JFRPROF_ATTR_SESSION_ID] = { .type = NLA_U32 },
	[JFRPROF_ATTR_NAME] = { .type = NLA_STRING },
	[JFRPROF_ATTR_OWNER_UID] = { .type = NLA_U32 },
	[JFRPROF_ATTR_OWNER_PID] = { .type = NLA_U32 },
	[JFRPROF_ATTR_AGE_NS] = { .type = NLA_U64 },
	[JFRPROF_ATTR_TARGET_KIND] = { .type = NLA_U32 },
	[JFRPROF_ATTR_TARGET_CGROUP] = { .type = NLA_STRING },
};

static uint32_t number_of(struct nlattr *attribute)
{
	return attribute ? nla_get_u32(attribute) : 0;
}

static const char *text_of(struct nlattr *attribute)
{
	return attribute ? nla_get_string(attribute) : "";
}

static int on_message(struct nl_msg *message, void *argument)
{
	const struct session_visitor *visitor = argument;
	struct nlattr *attributes[JFRPROF_NR_ATTRS];
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct session_info session;

	if (genlmsg_parse(header, 0, attributes, JFRPROF_NR_ATTRS - 1, policy))
		return NL_SKIP;
	session = (struct session_info){
		.command = genlmsg_hdr(header)->cmd,
		.id = number_of(attributes[JFRPROF_ATTR_SESSION_ID]),
		.name = text_of(attributes[JFRPROF_ATTR_NAME]),
		.owner_uid = number_of(attributes[JFRPROF_ATTR_OWNER_UID]),
		.owner_pid = number_of(attributes[JFRPROF_ATTR_OWNER_PID]),
		.stopped = attributes[JFRPROF_ATTR_STOPPED],
		.target_kind = number_of(attributes[JFRPROF_ATTR_TARGET_KIND]),
		.cgroup = text_of(attributes[JFRPROF_ATTR_TARGET_CGROUP]),
	};
	/* nla_memcpy() copies what both sides know, and nothing from an absent attribute. */
	nla_memcpy(&session.age_ns, attributes[JFRPROF_ATTR_AGE_NS], sizeof(session.age_ns));
	nla_memcpy(&session.config, attributes[JFRPROF_ATTR_CONFIG], sizeof(session.config));
	nla_memcpy(&session.status, attributes[JFRPROF_ATTR_STATUS], sizeof(session.status));
	session.nr_pids = nla_memcpy(session.pids, attributes[JFRPROF_ATTR_TARGET_PIDS],
				     sizeof(session.pids)) /
			  sizeof(session.pids[0]);
	visitor->visit(visitor->context, &session);
	return NL_OK;
}

static int explain(int failure, const char *rights, struct error *error)
{
	if (failure == -NLE_OBJ_NOTFOUND)
		return refuse(
			error,
			"the kernel has no jfrprof netlink family here; load the module with 'sudo modprobe jfrprof', and leave any network namespace");
	if (failure == -NLE_PERM || failure == -NLE_NOACCESS)
		return refuse(error,
			      "no permission to see the sessions: it takes %s; run it with sudo",
			      rights);
	return refuse(error, "cannot ask the kernel about its sessions: %s", nl_geterror(failure));
}

/* Returns the family's id, or libnl's error. */
static int connect_to_family(struct nl_sock *socket, const struct session_visitor *visitor)
{
	int result = socket ? genl_connect(socket) : -NLE_NOMEM;

	if (result < 0)
		return result;
	result = genl_ctrl_resolve(socket, JFRPROF_GENL_NAME);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_message, (void *)visitor);
	return result;
}

int sessions_list(const struct session_visitor *visitor, struct error *error)
{
	struct nl_sock *socket = nl_socket_alloc();
	int result = connect_to_family(socket, visitor);

	if (result >= 0)
		result = genl_send_simple(socket, result, JFRPROF_CMD_LIST, JFRPROF_GENL_VERSION,
					  NLM_F_DUMP);
	if (result >= 0)
		result = nl_recvmsgs_default(socket);
	nl_socket_free(socket);
	if (result >= 0)
		return 0;
	explain(result, "CAP_PERFMON and CAP_SYS_PTRACE", error);
	return result == -NLE_OBJ_NOTFOUND && access("/sys/module/jfrprof", F_OK) ? -ENODEV :
										    -EINVAL;
}

static int join_group(struct nl_sock *socket)
{
	int group = genl_ctrl_resolve_grp(socket, JFRPROF_GENL_NAME, JFRPROF_GENL_GROUP);

	if (group < 0)
		return group;
	nl_socket_disable_seq_check(socket);
	nl_socket_set_buffer_size(socket, RECEIVE_BUFFER_BYTES, 0);
	return nl_socket_add_membership(socket, group);
}

int sessions_monitor(const struct session_visitor *visitor, struct error *error)
{
	struct nl_sock *socket = nl_socket_alloc();
	int result = connect_to_family(socket, visitor);

	if (result >= 0)
		result = join_group(socket);
	if (result >= 0)
		visitor->listening(visitor->context);
	while (result >= 0) {
		result = nl_recvmsgs_default(socket);
		if (result == -NLE_NOMEM && errno == ENOBUFS) {
			message("some notices were missed: they came faster than they could be printed");
			result = 0;
		}
	}
	nl_socket_free(socket);
	return explain(result, "CAP_SYS_ADMIN", error);
}
