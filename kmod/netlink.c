// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>
#include <net/genetlink.h>

#include "core/compat.h"
#include "netlink.h"
#include "stats.h"
#include "target.h"

static struct genl_family family;

static int put_cgroup(struct sk_buff *message, const struct jfrprof_session *session)
{
	char *path = kzalloc(JFRPROF_MAX_CGROUP_PATH, GFP_KERNEL | __GFP_NOWARN);
	int err;

	if (!path)
		return -ENOMEM;
	jfrprof_target_cgroup_path(session, path, JFRPROF_MAX_CGROUP_PATH);
	err = nla_put_string(message, JFRPROF_ATTR_TARGET_CGROUP, path);
	kfree(path);
	return err;
}

static int put_targets(struct sk_buff *message, struct jfrprof_session *session)
{
	enum jfrprof_target_kind kind = jfrprof_target_kind(session);
	u32 nr_pids;
	const u32 *pids = jfrprof_target_pids(session, &nr_pids);
	int err = nla_put_u32(message, JFRPROF_ATTR_TARGET_KIND, kind);

	if (!err && kind == JFRPROF_TARGET_PROCESS)
		err = nla_put(message, JFRPROF_ATTR_TARGET_PIDS, nr_pids * sizeof(u32), pids);
	if (!err && kind == JFRPROF_TARGET_CGROUP)
		err = put_cgroup(message, session);
	return err;
}

static int put_session(struct sk_buff *message, struct jfrprof_session *session)
{
	struct jfrprof_status status = { .size = sizeof(status) };
	struct jfrprof_config config;

	raw_spin_lock_irq(&session->lock);
	config = session->config;
	raw_spin_unlock_irq(&session->lock);
	jfrprof_stats_read(session, &status);
	if (nla_put_u32(message, JFRPROF_ATTR_SESSION_ID, session->id) ||
	    nla_put_string(message, JFRPROF_ATTR_NAME, session->name) ||
	    nla_put_u32(message, JFRPROF_ATTR_OWNER_UID,
			from_kuid_munged(&init_user_ns, session->owner_uid)) ||
	    nla_put_u32(message, JFRPROF_ATTR_OWNER_PID, session->owner_pid) ||
	    nla_put_u64_64bit(message, JFRPROF_ATTR_AGE_NS, status.out_now_ns - session->created_ns,
			      JFRPROF_ATTR_PAD) ||
	    (READ_ONCE(session->stopped) && nla_put_flag(message, JFRPROF_ATTR_STOPPED)) ||
	    nla_put(message, JFRPROF_ATTR_CONFIG, sizeof(config), &config) ||
	    nla_put(message, JFRPROF_ATTR_STATUS, sizeof(status), &status))
		return -EMSGSIZE;
	return put_targets(message, session);
}

static int put_message(struct sk_buff *message, struct jfrprof_session *session, u32 port,
		       u32 sequence, int flags, enum jfrprof_genl_command command)
{
	void *header = genlmsg_put(message, port, sequence, &family, flags, command);
	int err = header ? put_session(message, session) : -EMSGSIZE;

	if (err)
		genlmsg_cancel(message, header);
	else
		genlmsg_end(message, header);
	return err;
}

/* Asks of the socket's opener as well as of the caller. */
static int start_listing(struct netlink_callback *callback)
{
	if (!netlink_capable(callback->skb, CAP_PERFMON) ||
	    !netlink_capable(callback->skb, CAP_SYS_PTRACE))
		return -EPERM;
	return 0;
}

static int list_sessions(struct sk_buff *message, struct netlink_callback *callback)
{
	long *last_listed = &callback->args[0];
	struct jfrprof_session *session;
	int err = 0;

	mutex_lock(&jfrprof_sessions_mutex);
	list_for_each_entry(session, &jfrprof_sessions, link) {
		if (session->id <= *last_listed)
			continue;
		err = put_message(message, session, NETLINK_CB(callback->skb).portid,
				  callback->nlh->nlmsg_seq, NLM_F_MULTI, JFRPROF_CMD_LIST);
		if (err)
			break;
		*last_listed = session->id;
	}
	mutex_unlock(&jfrprof_sessions_mutex);
	return message->len ?: err;
}

void jfrprof_netlink_notify(struct jfrprof_session *session, enum jfrprof_genl_command command)
{
	struct sk_buff *message;

	if (!genl_has_listeners(&family, &init_net, 0))
		return;
	message = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL | __GFP_NOWARN);
	if (message && !put_message(message, session, 0, 0, 0, command)) {
		genlmsg_multicast(&family, message, 0, 0, GFP_KERNEL);
		return;
	}
	nlmsg_free(message);
	/* The listeners learn that they have missed something. */
	genl_set_err(&family, &init_net, 0, 0, -ENOBUFS);
}

static const struct genl_ops operations[] = {
	{ .cmd = JFRPROF_CMD_LIST, .start = start_listing, .dumpit = list_sessions },
};

static const struct genl_multicast_group groups[] = {
	{ .name = JFRPROF_GENL_GROUP, .flags = GENL_MCAST_CAP_SYS_ADMIN },
};

static struct genl_family family __ro_after_init = {
	.name = JFRPROF_GENL_NAME,
	.version = JFRPROF_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = operations,
	.n_ops = ARRAY_SIZE(operations),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int jfrprof_netlink_init(void)
{
	return genl_register_family(&family);
}

void jfrprof_netlink_exit(void)
{
	genl_unregister_family(&family);
}
