// SPDX-License-Identifier: GPL-2.0-or-later
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "family.h"
#include "stress.h"
#include "uapi/jfrprof_netlink.h"

struct family family_open(void)
{
	struct nl_sock *lookup = nl_socket_alloc();
	struct family family;

	CHECK(lookup && !genl_connect(lookup));
	family.id = genl_ctrl_resolve(lookup, JFRPROF_GENL_NAME);
	family.group = genl_ctrl_resolve_grp(lookup, JFRPROF_GENL_NAME, JFRPROF_GENL_GROUP);
	family.fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
	CHECK(family.id > 0 && family.group > 0 && family.fd >= 0);
	nl_socket_free(lookup);
	return family;
}

int family_list(const struct family *family)
{
	const struct {
		struct nlmsghdr header;
		struct genlmsghdr generic;
	} request = { { sizeof(request), family->id, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		      { JFRPROF_CMD_LIST, JFRPROF_GENL_VERSION, 0 } };
	static uint32_t buffer[8192];
	int sessions = 0;

	CHECK(send(family->fd, &request, sizeof(request), 0) > 0);
	for (;;) {
		int left = recv(family->fd, buffer, sizeof(buffer), 0);

		CHECK(left > 0);
		for (struct nlmsghdr *reply = (void *)buffer; nlmsg_ok(reply, left);
		     reply = nlmsg_next(reply, &left)) {
			if (reply->nlmsg_type != family->id)
				return *(int *)nlmsg_data(reply) ?: sessions;
			sessions++;
		}
	}
}
