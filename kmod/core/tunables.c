// SPDX-License-Identifier: GPL-2.0-or-later
/* Module parameters, checked on write. A running session keeps its rings, depth and period. */
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/sysfs.h>
#include <linux/time64.h>

#include "core/tunables.h"
#include "uapi/jfrprof_emit.h"

struct tunable {
	unsigned long *value;
	unsigned long min, max;
	bool power_of_two;
};

static int tunable_set(const char *text, const struct kernel_param *param)
{
	const struct tunable *tunable = param->arg;
	unsigned long value;
	int err = kstrtoul(skip_spaces(text), 10, &value);

	if (!err && (value < tunable->min || value > tunable->max))
		err = -ERANGE;
	if (!err && tunable->power_of_two && !is_power_of_2(value))
		err = -EINVAL;
	if (err) {
		pr_info("%s must be %s from %lu to %lu\n", param->name,
			tunable->power_of_two ? "a power of two" : "a whole number", tunable->min,
			tunable->max);
		return err;
	}
	WRITE_ONCE(*tunable->value, value);
	return 0;
}

static int tunable_get(char *buffer, const struct kernel_param *param)
{
	const struct tunable *tunable = param->arg;

	return sysfs_emit(buffer, "%lu\n", READ_ONCE(*tunable->value));
}

static const struct kernel_param_ops tunable_ops = { .set = tunable_set, .get = tunable_get };

#define TUNABLE(name, initial, description, ...)                                 \
	unsigned long jfrprof_##name = initial;                                  \
	static struct tunable name##_tunable = { &jfrprof_##name, __VA_ARGS__ }; \
	module_param_cb(name, &tunable_ops, &name##_tunable, 0644);              \
	MODULE_PARM_DESC(name, description)

TUNABLE(min_period_ns, 100 * NSEC_PER_USEC, "Shortest CPU sampling period that a session may set",
	10 * NSEC_PER_USEC, NSEC_PER_SEC, false);
TUNABLE(ring_pages, 256, "Data pages in each per-CPU ring of a new session", 4, 16384, true);
TUNABLE(max_stack_depth, 512, "Most user frames in a stack, for new sessions", 1,
	JFRPROF_DEPTH_LIMIT, false);
TUNABLE(max_sessions, 8, "Most sessions at once", 1, JFRPROF_MAX_SESSIONS, false);
TUNABLE(max_table_bytes, SZ_128M, "Most memory for one session's unwind tables", SZ_64K, SZ_1G,
	false);
