// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/waits/waits.h"

static void write_wakeup(struct jfr_writer *writer, const struct weighted_event *wakeup)
{
	jfr_write(writer, wakeup, .time = wakeup->time, .thread = wakeup->thread,
		  .stack = wakeup->stack);
}

static const struct share_kind kind = { .id = SHARE_WAKEUPS,
					.event = "jfrprof.Wakeup",
					.plural = "wakeups",
					.is_detail = true,
					.write = write_wakeup };

/* Its size is that of its stall, so that in a flood the longest keep their wakers' stacks. */
static void handle_wakeup(void *shares, const struct event *event)
{
	const struct jfrprof_wakeup_record *record = (const void *)event->record;
	struct account account = account_of(event);

	shares_offer(shares, &kind, &account,
		     &(struct weighted_event){ .time = record->woken_ns,
					       .size = record->waited_ns,
					       .count = 1,
					       .total = record->waited_ns,
					       .label = (uintptr_t)event->stack,
					       .thread = event->thread->constant,
					       .stack = event->stack });
}

static void configure(void *shares, struct jfrprof_config *config)
{
	config->flags |= JFRPROF_CONFIG_WAKEUPS;
	if (!waits_want_stack(shares, JFR_WAKEUP))
		config->stackless_types |= 1U << JFRPROF_RECORD_WAKEUP;
}

int wakeups_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = { .handle[JFRPROF_RECORD_WAKEUP] = handle_wakeup,
						.configure = configure };

	if (waits_want(shares, JFR_WAKEUP) &&
	    recorder_add_feature(shares_recorder(shares), &feature, shares))
		return refuse(error, "out of memory");
	return 0;
}
