// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Feeds arbitrary records to the whole recorder, with every event enabled. An input is a series
 * of (type, size of the variable part in words, contents); the header is filled in so that the
 * fuzzer gets past it, except after type 0, where the input supplies the header too. Unless the
 * type has the bit AS_IT_IS, ids and counts are made plausible as well.
 */
/* Run with: -len_control=0 -close_fd_mask=2 */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "source/records.h"
#include "tests/synthetic/synthetic.h"

#define NR_CPUS 2
#define MAX_WORDS 512
#define RECORDS_PER_DRAIN 8
#define FILE_ID 2
#define CODE_BYTES (1 << 15)
#define AS_IT_IS 0x40

struct input {
	const uint8_t *data;
	size_t size;
};

/* Past the end of the input there are zeros. */
static void take(struct input *input, void *to, size_t size)
{
	size_t available = MIN(size, input->size);

	memset(to, 0, size);
	memcpy(to, input->data, available);
	input->data += available;
	input->size -= available;
}

static void make_stack_plausible(struct jfrprof_stack *stack, size_t room)
{
	size_t nr_frames = (room - sizeof(*stack)) / sizeof(stack->frames[0]);
	struct jfrprof_pending *pending;

	stack->end %= JFRPROF_NR_STACK_ENDS;
	stack->nr_user %= nr_frames + 1;
	stack->nr_kernel %= nr_frames - stack->nr_user + 1;
	for (size_t i = 0; i < stack->nr_kernel + stack->nr_user; i++)
		stack->frames[i] &= JFRPROF_FRAME_ANONYMOUS | JFRPROF_FRAME(3, CODE_BYTES - 1);
	room -= raw_stack_size(stack);
	if (room < sizeof(*pending))
		return;
	pending = (void *)raw_stack_pending(stack);
	pending->registers.ip %= 2 * CODE_BYTES;
	pending->nr_bytes = room - sizeof(*pending);
}

static void make_plausible(struct jfrprof_record *record)
{
	if (record->type == JFRPROF_RECORD_PAD)
		return;
	((struct jfrprof_event *)record)->thread_id %= 3;
	if (record->type == JFRPROF_RECORD_THREAD)
		((struct jfrprof_thread_record *)record)->space_id %= 3;
	if (record_layouts[record->type].has_stack && record->size > record->body)
		make_stack_plausible((void *)record_body(record), record->size - record->body);
}

static void write_next(struct synthetic *session, struct input *input)
{
	__u64 words[MAX_WORDS];
	struct jfrprof_record *record = (void *)words;
	uint8_t lead[2];
	size_t type, fixed, size;

	take(input, lead, sizeof(lead));
	type = lead[0] % AS_IT_IS % JFRPROF_NR_RECORD_TYPES;
	fixed = MAX(record_layouts[type].min_body, sizeof(*record));
	size = fixed + lead[1] * sizeof(words[0]);
	take(input, record + 1, size - sizeof(*record));
	*record = (struct jfrprof_record){ type, fixed, size, ++session->now_ns };
	if (!(lead[0] & AS_IT_IS))
		make_plausible(record);
	if (type == JFRPROF_RECORD_PAD)
		take(input, record, offsetof(struct jfrprof_record, size));
	synthetic_write(lead[0] >> 7, record);
}

/* Id 0 is the one that the fuzzer finds first. */
static void announce(void)
{
	struct jfrprof_mapping code = { .end = CODE_BYTES, .file_id = FILE_ID };

	SYNTHETIC_EMIT(0, FILE, file, NULL, 0, .file_id = FILE_ID);
	SYNTHETIC_EMIT(0, MAPPINGS, mappings, &code, sizeof(code), .nr_mappings = 1);
	SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .pid = 1 << 30);
}

static bool produce(struct synthetic *session, unsigned int round)
{
	struct input *input = session->context;

	if (!round)
		announce();
	for (int i = 0; i < RECORDS_PER_DRAIN && input->size; i++)
		write_next(session, input);
	return input->size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	struct synthetic session = {
		.nr_cpus = NR_CPUS,
		.ring_bytes = 16384,
		.produce = produce,
		.context = &input,
		.file_path = "/bin/true",
		.clock_step_ns = 100 * NSEC_PER_MSEC,
	};

	jfr_settings_init(&session.options.settings, JFR_PRESET_PROFILE);
	session.options.settings.event[JFR_CPU_TIME_SAMPLE].enabled = size % 2;
	if (synthetic_record(&session))
		abort();
	return 0;
}
