// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/samples.h"

#include <string.h>

#include "base/macros.h"
#include "source/records.h"
#include "source/x86_64/perf_registers.h"

struct fields {
	const uint8_t *at, *end;
	bool is_short;
};

static const void *take(struct fields *fields, uint64_t count, size_t size)
{
	const void *taken = fields->at;

	if (count > (size_t)(fields->end - fields->at) / size)
		fields->is_short = true;
	else
		fields->at += count * size;
	return taken;
}

static uint64_t take_number(struct fields *fields, size_t size)
{
	const void *taken = take(fields, 1, size);
	uint64_t number = 0;

	if (!fields->is_short)
		memcpy(&number, taken, size);
	return number;
}

static struct fields fields_of(const struct perf_event_header *record)
{
	return (struct fields){ (const uint8_t *)record +
					MIN(sizeof(struct perf_sample_head), record->size),
				(const uint8_t *)record + record->size, false };
}

bool sample_parse_registers(const struct perf_event_header *record,
			    struct jfrprof_registers *registers)
{
	struct fields fields = fields_of(record);
	uint64_t abi = take_number(&fields, sizeof(__u64));
	const __u64 *values = take(&fields, NR_PERF_REGISTERS, sizeof(__u64));

	if (fields.is_short || abi != PERF_SAMPLE_REGS_ABI_64)
		return false;
	*registers = registers_from_perf(values);
	return true;
}

bool sample_parse(const struct perf_event_header *record, unsigned int parts, struct sample *sample)
{
	struct fields fields = fields_of(record);
	bool has_stack = parts & SAMPLE_STACK;
	const __u64 *registers;
	uint64_t room;

	*sample = (struct sample){ .has_stack = has_stack,
				   .is_in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) !=
						   PERF_RECORD_MISC_USER };
	if (parts & SAMPLE_FAULT) {
		sample->address = take_number(&fields, sizeof(__u64));
		sample->ip = fields.is_short ? 0 : ((const struct perf_sample_head *)record)->ip;
	}
	if (has_stack) {
		sample->nr_kernel_frames = take_number(&fields, sizeof(__u64));
		sample->kernel_frames = take(&fields, sample->nr_kernel_frames, sizeof(__u64));
	}
	if (parts & SAMPLE_RAW) {
		sample->raw_bytes = take_number(&fields, sizeof(__u32));
		sample->raw = take(&fields, sample->raw_bytes, 1);
	}
	if (!has_stack)
		return !fields.is_short;
	sample->abi = take_number(&fields, sizeof(__u64));
	registers = take(&fields, sample->abi ? NR_PERF_REGISTERS : 0, sizeof(__u64));
	room = take_number(&fields, sizeof(__u64));
	sample->stack = take(&fields, room, 1);
	sample->stack_bytes = room ? take_number(&fields, sizeof(__u64)) : 0;
	if (fields.is_short || sample->stack_bytes > room)
		return false;
	sample->stack_is_capped = room && sample->stack_bytes == room;
	if (sample->abi)
		sample->registers = registers_from_perf(registers);
	return true;
}

static void add_kernel_frames(const struct sample *sample, struct jfrprof_stack *stack)
{
	for (size_t i = 0; i < sample->nr_kernel_frames; i++) {
		__u64 address = sample->kernel_frames[i];

		if (address >= PERF_CONTEXT_MAX || stack->nr_kernel == JFRPROF_MAX_KERNEL_FRAMES)
			continue;
		stack->frames[stack->nr_kernel] = address - !!stack->nr_kernel;
		stack->nr_kernel++;
	}
}

/* During exec the registers are still the old program's, and at exit the memory goes first. */
static bool has_user_stack(struct perf_thread *thread, const struct sample *sample)
{
	struct perf_process *process = thread->process;

	if (sample->stack_is_unread)
		return true;
	if (!sample->abi || !process->space_id || !sample->registers.ip || thread->ended_ns)
		return false;
	if (!sample->is_in_kernel ||
	    (sample->stack_bytes && regions_find(&process->regions, sample->registers.ip)))
		process->is_loading = false;
	return !process->is_loading;
}

/* Returns the bytes that it has added after @stack's frames. */
static size_t add_pending(struct tasks *tasks, const struct perf_thread *thread,
			  const struct sample *sample, struct jfrprof_stack *stack)
{
	struct jfrprof_pending *pending = (struct jfrprof_pending *)raw_stack_pending(stack);
	const struct regions *regions = &thread->process->regions;
	bool is_32_bit = sample->abi == PERF_SAMPLE_REGS_ABI_32;
	size_t size;

	*pending = (struct jfrprof_pending){
		.registers = sample->registers,
		.address = sample->registers.gpr[JFRPROF_REG_SP],
		.nr_bytes = is_32_bit ? 0 : sample->stack_bytes & -sizeof(__u64),
		.flags = (is_32_bit ? JFRPROF_PENDING_LEAF_ONLY : 0) |
			 (sample->stack_is_capped ? JFRPROF_PENDING_BYTES_CAPPED : 0) |
			 (sample->stack_is_unread ? PENDING_STACK_IS_UNREAD : 0),
	};
	if (pending->nr_bytes)
		memcpy(pending->bytes, sample->stack, pending->nr_bytes);
	size = sizeof(*pending) + pending->nr_bytes;
	if (regions->has_generated_code && pending->nr_bytes)
		size += code_lines_append(&tasks->errands, thread->process->pid, thread->tid,
					  regions, pending);
	return size;
}

void sample_write(struct tasks *tasks, struct perf_thread *thread, const struct sample *sample,
		  struct jfrprof_event *event, enum jfrprof_record_type type, size_t body)
{
	struct jfrprof_stack *stack = (void *)((char *)event + body);
	size_t size = body;

	*stack = (struct jfrprof_stack){ .end = JFRPROF_STACK_NOT_TAKEN };
	if (sample->has_stack) {
		add_kernel_frames(sample, stack);
		stack->end = JFRPROF_STACK_NO_USER;
	}
	if (sample->has_stack && has_user_stack(thread, sample)) {
		stack->end = tasks_announce_mappings(tasks, thread, sample->registers.ip) ?
				     JFRPROF_STACK_NEEDS_TABLE :
				     JFRPROF_STACK_NEEDS_MAPPINGS;
		size += add_pending(tasks, thread, sample, stack);
	}
	tasks_announce(tasks, thread);
	event->thread_id = thread->id;
	output_record(&tasks->output, &event->header, type, body, size + raw_stack_size(stack));
}
