// SPDX-License-Identifier: GPL-2.0-or-later
/* The module's start and end. Every open file holds the module, so no session outlives it. */
#include <linux/module.h>

#include "core/settings_page.h"
#include "cpus.h"
#include "device.h"
#include "netlink.h"
#include "probes.h"
#include "stats.h"
#include "worker.h"

static int __init jfrprof_init(void)
{
	int err = jfrprof_probes_init();

	if (err)
		return err;
	jfrprof_stats_init();
	err = jfrprof_settings_init();
	if (err)
		return err;
	err = jfrprof_workqueue_init();
	if (err)
		goto err_settings_exit;
	err = jfrprof_cpus_init();
	if (err)
		goto err_workqueue_exit;
	err = jfrprof_netlink_init();
	if (err)
		goto err_cpus_exit;
	err = jfrprof_device_init();
	if (err)
		goto err_netlink_exit;
	return 0;

err_netlink_exit:
	jfrprof_netlink_exit();
err_cpus_exit:
	jfrprof_cpus_exit();
err_workqueue_exit:
	jfrprof_workqueue_exit();
err_settings_exit:
	jfrprof_settings_exit();
	return err;
}

static void __exit jfrprof_exit(void)
{
	jfrprof_device_exit();
	jfrprof_netlink_exit();
	jfrprof_cpus_exit();
	jfrprof_workqueue_exit();
	jfrprof_settings_exit();
}

module_init(jfrprof_init);
module_exit(jfrprof_exit);

MODULE_DESCRIPTION("Flight recorder for native programs");
MODULE_VERSION(JFRPROF_VERSION);
MODULE_LICENSE("GPL");
