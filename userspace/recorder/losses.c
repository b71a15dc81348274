// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/losses.h"

#include "base/macros.h"
#include "source/loss_counters.h"

#define ANY_EVENT "any"

static const char *const stack_end_reasons[NR_STACK_ENDS] = {
	[JFRPROF_STACK_COMPLETE] = JFR_STACK_COMPLETE,
	[JFRPROF_STACK_NO_USER] = JFR_STACK_NO_USER,
	[JFRPROF_STACK_NEEDS_TABLE] = "file not available",
	[JFRPROF_STACK_NEEDS_MAPPINGS] = "mappings not available",
	[JFRPROF_STACK_DEPTH_LIMIT] = "depth limit",
	[JFRPROF_STACK_NO_RULE] = "no unwind rule",
	[JFRPROF_STACK_UNKNOWN_REGISTER] = "unknown register",
	[JFRPROF_STACK_UNREADABLE] = "unreadable stack",
	[JFRPROF_STACK_NO_PROGRESS] = "no progress",
	[JFRPROF_STACK_BAD_ADDRESS] = "bad return address",
	[JFRPROF_STACK_32_BIT] = "32-bit task",
	[STACK_BYTES_DROPPED] = "no room for a stack copy",
	[STACK_FILE_LATE] = "file still being read",
	[STACK_FILE_HANGS] = "file system does not answer",
	[STACK_FILE_TOO_LARGE] = "memory ceiling",
	[STACK_BYTES_CAPPED] = "stack copy limit",
	[STACK_UNREAD] = "not read during the wait",
	[STACK_END_UNKNOWN] = "unknown reason",
};

void losses_free(struct losses *losses)
{
	array_free(&losses->unwritten, MEM_RECORDER);
}

void losses_add(struct losses *losses, const char *event, const char *reason, uint64_t count)
{
	struct loss *loss;

	if (!count)
		return;
	losses->totals.other_events_lost += count;
	for (size_t i = 0; i < losses->unwritten.count; i++) {
		loss = &losses->unwritten.items[i];
		if (loss->event == event && loss->reason == reason) {
			loss->count += count;
			return;
		}
	}
	loss = array_push(&losses->unwritten, MEM_RECORDER);
	if (loss)
		*loss = (struct loss){ event, reason, count };
}

bool losses_need_flush(struct losses *losses, const struct jfrprof_status *status)
{
	uint64_t before = losses->lost_at_last_flush;

	losses->lost_at_last_flush = status->out_counters[JFRPROF_COUNT_FREES_LATE];
	for (size_t i = 0; i < nr_loss_counters; i++)
		if (loss_counters[i].owes_records)
			losses->lost_at_last_flush +=
				status->out_counters[loss_counters[i].counter];
	return losses->lost_at_last_flush != before;
}

static uint64_t take(uint64_t *count)
{
	uint64_t taken = *count;

	*count = 0;
	return taken;
}

static void add_source_losses(struct losses *losses, const struct jfrprof_status *status)
{
	for (size_t i = 0; i < nr_loss_counters; i++) {
		const struct loss_counter *loss = &loss_counters[i];
		uint64_t count = status->out_counters[loss->counter];

		if (loss->event)
			losses_add(losses, loss->event, loss->reason,
				   count - losses->counters_written[loss->counter]);
		losses->counters_written[loss->counter] = count;
	}
}

static void write_stack_quality(struct jfr_writer *writer, uint64_t now_ns, struct stacks *stacks)
{
	for (size_t end = 0; end < NR_STACK_ENDS; end++) {
		uint64_t count = take(&stacks->count_by_end[end]);

		if (!count || !stack_end_reasons[end])
			continue;
		jfr_write(writer, stack_quality, .time = now_ns, .reason = stack_end_reasons[end],
			  .count = count);
	}
}

static void write_unsampled_time(struct losses *losses, struct jfr_writer *writer,
				 struct source *source)
{
	uint64_t unsampled_ns = take(&source->unsampled_ns);

	if (!unsampled_ns)
		return;
	losses->totals.unsampled_ns += unsampled_ns;
	losses->totals.unsampled_reason = source_can(source, SOURCE_KERNEL_TIME) ?
						  "missed by the timer, as at a thread's end" :
						  "in the kernel or missed by the timer";
	jfr_write(writer, unsampled_time, .time = source->status.out_now_ns,
		  .cpu_time = unsampled_ns, .reason = losses->totals.unsampled_reason);
}

void losses_write(struct losses *losses, struct jfr_writer *writer, struct source *source,
		  struct dispatcher *dispatcher)
{
	const struct jfrprof_status *status = &source->status;

	add_source_losses(losses, status);
	losses->totals.source = source->operations->name;
	losses->totals.rings_overflowed = source->has_overflowed;
	losses_add(losses, ANY_EVENT, "a malformed record",
		   take(&dispatcher->nr_malformed) + take(&source->nr_unreadable));
	losses_add(losses, "fork, mapping or exit", "the ring was full",
		   take(&source->nr_changes_lost));
	losses_add(losses, "context switch", "the ring was full", take(&source->nr_switches_lost));
	losses_add(losses, "process", "perf events do not follow a setuid program",
		   take(&source->nr_taken_away));
	write_unsampled_time(losses, writer, source);
	losses_add(losses, ANY_EVENT, "the recorder was out of memory",
		   take(&dispatcher->nr_out_of_memory));
	for (size_t i = 0; i < losses->unwritten.count; i++) {
		const struct loss *loss = &losses->unwritten.items[i];

		jfr_write(writer, events_lost, .time = status->out_now_ns, .event = loss->event,
			  .reason = loss->reason, .count = loss->count);
	}
	losses->unwritten.count = 0;
	write_stack_quality(writer, status->out_now_ns, &dispatcher->stacks);
}
