// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/encode.h"
#include "jfr/write/event_encoder.h"
#include "jfr/write/live_file.h"
#include "jfr/write/metadata.h"

/* Buffered bytes at which the writer flushes by itself, and at which it drops while it cannot. */
#define FLUSH_BYTES ((size_t)60 << 10)
#define BACKLOG_BYTES ((size_t)1 << 20)
/* The JDK's own chunk size. Threads stay in memory for two chunks, so they are limited too. */
#define FULL_CHUNK_BYTES ((uint64_t)12 << 20)
#define FULL_CHUNK_THREADS 16384
#define DEFAULT_KEY_LIMIT (1U << 21)
#define SAMPLE_BOUND 32
/* Reading two clocks takes time, so a smaller difference between them may be no step at all. */
#define MIN_CLOCK_STEP_NS NSEC_PER_SEC

struct jfr_writer {
	/* Until a chunk's first flush, its output begins with the metadata. */
	struct jfr_event_encoder encoder;
	struct buffer metadata;
	/* jfr_write_sample() may append without further checks while the output is shorter. */
	size_t fast_limit;
	/* One number for each buffered jdk.ExecutionSample, if jfrprof.LeafOffsets is on. */
	struct buffer leaf_offsets;
	uint32_t leaf_offset_bits; /* all of them, ored */

	struct jfr_live_file file;
	struct jfr_chunk_header header; /* as far as it has been flushed */
	uint64_t chunk_start;
	uint64_t next_tick_offset;
	bool needs_separator;
	int error; /* of the last flush */

	uint64_t buffered[JFR_EVENT_COUNT];
	uint64_t lost[JFR_EVENT_COUNT]; /* and not yet reported */
	uint64_t lost_unreported;
	int lost_error;
	struct jfr_stack_tally buffered_stacks;
	struct jfr_writer_stats totals; /* its bytes and duration lack the current chunk */

	uint32_t key_limit;
	void (*chunk_begun)(struct jfr_writer *writer, uint64_t now, void *context);
	void *context;
};

static size_t buffered_bytes(const struct jfr_writer *writer)
{
	return writer->encoder.out.size + writer->encoder.pools.entry_bytes;
}

static void update_fast_limit(struct jfr_writer *writer)
{
	const struct jfr_event_settings *samples =
		&writer->encoder.settings.event[JFR_EXECUTION_SAMPLE];
	size_t room = MIN(writer->encoder.out.capacity, FLUSH_BYTES);

	/* Each sample adds more to the output than to the offsets. */
	writer->fast_limit = 0;
	if (samples->enabled && samples->stack_trace && room > SAMPLE_BOUND &&
	    writer->encoder.settings.event[JFR_LEAF_OFFSETS].enabled &&
	    buffer_reserve(&writer->leaf_offsets, room - MIN(room, writer->encoder.out.size)))
		writer->fast_limit = room - SAMPLE_BOUND;
}

static bool is_sample(enum jfr_event event)
{
	return event == JFR_EXECUTION_SAMPLE || event == JFR_CPU_TIME_SAMPLE;
}

static void count_buffered(struct jfr_writer *writer, enum jfr_event event, const void *fields)
{
	const struct jfr_stack *stack;

	writer->buffered[event]++;
	if (!is_sample(event) && event != JFR_ALLOCATION_SAMPLE && event != JFR_LATENCY &&
	    event != JFR_STALL)
		return;
	stack = jfr_encoded_stack(&writer->encoder, event, fields);
	if (stack)
		writer->buffered_stacks.count[stack->verdict]++;
}

static void forget_buffered(struct jfr_writer *writer)
{
	memset(writer->buffered, 0, sizeof(writer->buffered));
	buffer_clear(&writer->leaf_offsets);
	writer->leaf_offset_bits = 0;
	writer->buffered_stacks = (struct jfr_stack_tally){ 0 };
}

static void count_lost(struct jfr_writer *writer, enum jfr_event event, uint64_t count, int error)
{
	writer->lost[event] += count;
	writer->lost_unreported += count;
	writer->totals.events_lost += count;
	writer->totals.samples_lost += is_sample(event) ? count : 0;
	writer->lost_error = error;
}

static void encode_new_modules(struct jfr_writer *writer)
{
	const struct jfr_pools *pools = &writer->encoder.pools;

	if (!writer->encoder.settings.event[JFR_MODULE].enabled)
		return;
	for (size_t i = 0; i < pools->new_modules.count; i++) {
		struct jfr_module *module = pools->new_modules.items[i];
		struct jfr_module_info event = {
			.time = writer->chunk_start,
			.module = module,
			.path = jfr_next_string(module->strings),
			.code_address = module->code.address,
			.code_offset = module->code.file_offset,
			.code_size = module->code.size,
		};

		event.build_id = jfr_next_string(event.path);
		if (*event.path)
			jfr_encode_event(&writer->encoder, JFR_MODULE, &event);
	}
}

static void encode_new_functions(struct jfr_writer *writer)
{
	const struct jfr_pools *pools = &writer->encoder.pools;

	if (!writer->encoder.settings.event[JFR_FUNCTION].enabled)
		return;
	for (size_t i = 0; i < pools->new_functions.count; i++) {
		struct jfr_method *method = pools->new_functions.items[i];
		struct jfr_function_info event = {
			.time = writer->chunk_start,
			.method = method,
			.address = method->address,
		};

		jfr_encode_event(&writer->encoder, JFR_FUNCTION, &event);
	}
}

static void encode_leaf_offsets(struct jfr_writer *writer)
{
	struct jfr_ints offsets = { writer->buffered[JFR_EXECUTION_SAMPLE],
				    writer->leaf_offsets.data, writer->leaf_offsets.size };

	if (writer->leaf_offset_bits)
		jfr_encode_event(&writer->encoder, JFR_LEAF_OFFSETS,
				 &(struct jfr_leaf_offsets){ writer->chunk_start, &offsets });
}

static void encode_losses(struct jfr_writer *writer, uint64_t now)
{
	char reason[128];

	if (!writer->lost_unreported || !writer->encoder.settings.event[JFR_EVENTS_LOST].enabled)
		return;
	snprintf(reason, sizeof(reason), "not written: %s", strerror(-writer->lost_error));
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		struct jfr_events_lost lost = { now, jfr_event_table[event].name, reason,
						writer->lost[event] };

		if (lost.count)
			jfr_encode_event(&writer->encoder, JFR_EVENTS_LOST, &lost);
	}
}

static int write_separator(struct jfr_writer *writer)
{
	struct buffer segment = BUFFER_INIT(MEM_OUTPUT);
	struct jfr_chunk_header header = writer->header;
	int err;

	jfr_separator_segment(&segment, writer->metadata.data, writer->metadata.size);
	err = segment.failed ?
		      -ENOMEM :
		      jfr_live_file_append(&writer->file, &header, &segment, writer->metadata.size,
					   header.start_ticks, true);
	buffer_free(&segment);
	if (err)
		return err;
	writer->totals.bytes += header.size;
	writer->needs_separator = false;
	return 0;
}

static uint64_t end_ticks(const struct jfr_writer *writer, uint64_t now)
{
	uint64_t so_far = writer->header.start_ticks + writer->header.duration;
	uint64_t ticks = jfr_writer_date(writer, now) + writer->encoder.tick_offset;

	return (int64_t)(ticks - so_far) > 0 ? ticks : so_far;
}

static int write_segment(struct jfr_writer *writer, uint64_t now, bool closes)
{
	static const uint8_t unsealed_head[JFR_CHECKPOINT_HEAD_SIZE];
	struct buffer *out = &writer->encoder.out;
	int err = writer->needs_separator ? write_separator(writer) : 0;
	size_t checkpoint;

	if (err)
		return err;
	out->failed = false;
	encode_new_modules(writer);
	encode_new_functions(writer);
	encode_leaf_offsets(writer);
	encode_losses(writer, now);
	checkpoint = out->size;
	buffer_append(out, unsealed_head, sizeof(unsealed_head));
	jfr_pools_append(&writer->encoder.pools, out);
	if (out->failed)
		return -ENOMEM;
	return jfr_live_file_append(&writer->file, &writer->header, out, checkpoint,
				    end_ticks(writer, now), closes);
}

static int flush(struct jfr_writer *writer, uint64_t now, bool closes)
{
	size_t events_size = writer->encoder.out.size;

	writer->error = write_segment(writer, now, closes);
	if (writer->error) {
		writer->encoder.out.size = events_size;
		writer->totals.failed_flushes++;
		writer->totals.last_failure = writer->error;
		return writer->error;
	}
	buffer_clear(&writer->encoder.out);
	jfr_pools_clear(&writer->encoder.pools);
	writer->totals.samples +=
		writer->buffered[JFR_EXECUTION_SAMPLE] + writer->buffered[JFR_CPU_TIME_SAMPLE];
	jfr_tally_add(&writer->totals.stacks, &writer->buffered_stacks);
	forget_buffered(writer);
	update_fast_limit(writer);
	memset(writer->lost, 0, sizeof(writer->lost));
	writer->lost_unreported = 0;
	return 0;
}

int jfr_writer_flush(struct jfr_writer *writer, uint64_t now)
{
	return flush(writer, now, false);
}

/* If what is buffered cannot be written, the chunk is closed with just the count of it. */
static int close_chunk(struct jfr_writer *writer, uint64_t now)
{
	int err = flush(writer, now, true);

	if (!err)
		return 0;
	for (int event = 0; event < JFR_EVENT_COUNT; event++)
		count_lost(writer, event, writer->buffered[event], err);
	forget_buffered(writer);
	buffer_clear(&writer->encoder.out);
	jfr_pools_clear(&writer->encoder.pools);
	update_fast_limit(writer);
	if (!writer->header.checkpoint)
		writer->needs_separator =
			true; /* the keys of the chunk before may have been freed */
	else if (flush(writer, now, true))
		jfr_live_file_abandon_chunk(&writer->file);
	return err;
}

int jfr_writer_finish(struct jfr_writer *writer, uint64_t now)
{
	int err = close_chunk(writer, now);

	jfr_live_file_finish(&writer->file);
	return err;
}

void jfr_writer_end_at(struct jfr_writer *writer, uint64_t time)
{
	writer->encoder.latest = time;
}

uint64_t jfr_writer_date(const struct jfr_writer *writer, uint64_t now)
{
	return MIN(now, writer->encoder.latest);
}

void jfr_writer_limit_file(struct jfr_writer *writer, uint64_t bytes)
{
	writer->file.limit = bytes;
}

/* Returns the stack that a sample of @stack is written with. */
static inline struct jfr_stack *split_leaf(struct jfr_stack *stack, uint32_t *leaf_offset)
{
	const struct jfr_variant *variant = (const void *)stack;

	*leaf_offset = 0;
	if (!stack || stack->head.kind != JFR_CONSTANT_VARIANT)
		return stack;
	*leaf_offset = variant->leaf_offset;
	return variant->base;
}

/* There is room for it. */
static inline void add_leaf_offset(struct jfr_writer *writer, uint32_t leaf_offset)
{
	struct buffer *offsets = &writer->leaf_offsets;

	offsets->size = jfr_put_varint(offsets->data + offsets->size, leaf_offset) - offsets->data;
	writer->leaf_offset_bits |= leaf_offset;
}

static bool encode(struct jfr_writer *writer, enum jfr_event event, const void *fields)
{
	struct jfr_execution_sample sample;
	uint32_t leaf_offset;

	if (event != JFR_EXECUTION_SAMPLE ||
	    !writer->encoder.settings.event[JFR_LEAF_OFFSETS].enabled)
		return jfr_encode_event(&writer->encoder, event, fields);
	memcpy(&sample, fields, sizeof(sample));
	sample.stack = split_leaf(sample.stack, &leaf_offset);
	if (!buffer_reserve(&writer->leaf_offsets, JFR_VARINT_MAX) ||
	    !jfr_encode_event(&writer->encoder, event, &sample))
		return false;
	add_leaf_offset(writer,
			writer->encoder.settings.event[event].stack_trace ? leaf_offset : 0);
	return true;
}

void jfr_write_event(struct jfr_writer *writer, enum jfr_event event, const void *fields)
{
	const struct jfr_event_settings *settings = &writer->encoder.settings.event[event];
	uint64_t time, duration;

	if (!settings->enabled)
		return;
	if (settings->threshold_ns) {
		memcpy(&duration, (const char *)fields + sizeof(time), sizeof(duration));
		if (duration < settings->threshold_ns)
			return;
	}
	if (buffered_bytes(writer) >= FLUSH_BYTES && !writer->error) {
		memcpy(&time, fields, sizeof(time));
		jfr_writer_flush(writer, time);
	}
	if (buffered_bytes(writer) >= BACKLOG_BYTES)
		count_lost(writer, event, 1, writer->error);
	else if (!encode(writer, event, fields))
		count_lost(writer, event, 1, -ENOMEM);
	else
		count_buffered(writer, event, fields);
	update_fast_limit(writer);
}

/* The thread and the stack are defined, and there is room. */
static inline void append_sample(struct jfr_writer *writer, uint64_t time,
				 const struct jfr_thread *thread, const struct jfr_stack *stack,
				 uint32_t leaf_offset)
{
	struct jfr_event_encoder *encoder = &writer->encoder;
	uint8_t *start = encoder->out.data + encoder->out.size, *out;

	writer->buffered[JFR_EXECUTION_SAMPLE]++;
	writer->buffered_stacks.count[stack->verdict]++;
	start[1] = jfr_event_type_id(JFR_EXECUTION_SAMPLE);
	out = jfr_put_varint(start + 2, time + encoder->tick_offset);
	out = jfr_put_varint(out, thread->head.key);
	out = jfr_put_varint(out, stack->head.key);
	*out++ = JFR_THREAD_STATE_KEY;
	*start = out - start;
	encoder->out.size += out - start;
	add_leaf_offset(writer, leaf_offset);
}

static __attribute__((noinline)) void write_sample_slowly(struct jfr_writer *writer, uint64_t time,
							  struct jfr_thread *thread,
							  struct jfr_stack *stack,
							  uint32_t leaf_offset)
{
	struct jfr_pools *pools = &writer->encoder.pools;

	if (writer->encoder.out.size < writer->fast_limit && buffered_bytes(writer) < FLUSH_BYTES &&
	    jfr_pools_key(pools, thread) && jfr_pools_key(pools, stack)) {
		append_sample(writer, time, thread, stack, leaf_offset);
		return;
	}
	stack = leaf_offset ? jfr_stack_get_variant(writer, stack, leaf_offset) : jfr_hold(stack);
	jfr_write(writer, execution_sample, .time = time, .thread = thread, .stack = stack);
	jfr_release(stack);
}

void jfr_write_sample(struct jfr_writer *writer, uint64_t time, struct jfr_thread *thread,
		      struct jfr_stack *stack, uint32_t leaf_offset)
{
	uint32_t chunk = writer->encoder.pools.constants.chunk;

	if (unlikely(writer->encoder.out.size >= writer->fast_limit || !thread || !stack ||
		     thread->head.chunk != chunk || stack->head.chunk != chunk))
		write_sample_slowly(writer, time, thread, stack, leaf_offset);
	else
		append_sample(writer, time, thread, stack, leaf_offset);
}

static void write_number_setting(struct jfr_writer *writer, uint64_t now, enum jfr_event event,
				 const char *name, uint64_t number)
{
	char text[JFR_VALUE_TEXT_SIZE];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	jfr_write(writer, active_setting, .time = now, .id = jfr_event_type_id(event), .name = name,
		  .value = text);
}

/* async-profiler's converter takes any "interval" for the CPU period in ns, so ours has another name. */
static void write_converters_settings(struct jfr_writer *writer, uint64_t now)
{
	const struct jfr_event_settings *events = writer->encoder.settings.event;
	const struct jfr_pace *period = &events[JFR_EXECUTION_SAMPLE].period;

	if (period->kind == JFR_PACE_PERIOD)
		write_number_setting(writer, now, JFR_EXECUTION_SAMPLE, "interval", period->ns);
	write_number_setting(writer, now, JFR_ALLOCATION_SAMPLE, "alloc",
			     events[JFR_ALLOCATION_SAMPLE].interval_bytes);
}

/* They share one time, because "jfr view active-settings" shows only the last batch. */
static void write_settings(struct jfr_writer *writer, uint64_t now)
{
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		for (int setting = 0; setting < JFR_SETTING_COUNT; setting++) {
			char text[JFR_VALUE_TEXT_SIZE];
			const char *value =
				jfr_settings_text(&writer->encoder.settings, event, setting, text);

			if (value)
				jfr_write(writer, active_setting, .time = now,
					  .id = jfr_event_type_id(event),
					  .name = setting == JFR_SETTING_INTERVAL ?
							  "byteInterval" :
							  jfr_setting_name(setting),
					  .value = value);
		}
	}
	write_converters_settings(writer, now);
}

/* The output has had room for the metadata since the writer was opened. */
static void begin_chunk(struct jfr_writer *writer, uint64_t now)
{
	struct jfr_event_encoder *encoder = &writer->encoder;

	writer->chunk_start = now;
	writer->header = (struct jfr_chunk_header){
		.size = JFR_CHUNK_HEADER_SIZE,
		.start_ticks = now + encoder->tick_offset,
		.start_epoch_ns = now + encoder->tick_offset + encoder->origin_epoch_ns,
	};
	buffer_append(&encoder->out, writer->metadata.data, writer->metadata.size);
	writer->needs_separator |= jfr_pools_begin_chunk(&encoder->pools, writer->key_limit);
	write_settings(writer, now);
	if (writer->chunk_begun)
		writer->chunk_begun(writer, now, writer->context);
}

static uint64_t chunk_bytes(const struct jfr_writer *writer)
{
	return writer->header.checkpoint ? writer->header.size : 0;
}

int jfr_writer_rotate(struct jfr_writer *writer, int fd, uint64_t now)
{
	int err = close_chunk(writer, now);

	now = end_ticks(writer, now) - writer->encoder.tick_offset;
	writer->totals.bytes += chunk_bytes(writer);
	writer->totals.duration_ns += writer->header.duration;
	if (fd != writer->file.fd)
		jfr_live_file_init(&writer->file, fd);
	writer->encoder.tick_offset = writer->next_tick_offset;
	begin_chunk(writer, now);
	return err;
}

void jfr_writer_set_wall_clock(struct jfr_writer *writer, uint64_t now, uint64_t now_epoch_ns)
{
	uint64_t offset = now_epoch_ns - writer->encoder.origin_epoch_ns - now;

	if (llabs((int64_t)(offset - writer->next_tick_offset)) > (int64_t)MIN_CLOCK_STEP_NS)
		writer->next_tick_offset = offset;
}

static long seconds_east_of_utc(uint64_t epoch_ns)
{
	time_t seconds = (time_t)(epoch_ns / NSEC_PER_SEC);
	struct tm local;

	return localtime_r(&seconds, &local) ? local.tm_gmtoff : 0;
}

int jfr_writer_open(struct jfr_writer **result, int fd, const struct jfr_writer_options *options)
{
	uint64_t start_epoch_ns = options->now_epoch_ns;
	struct jfr_writer *writer = mem_calloc(MEM_OUTPUT, 1, sizeof(*writer));
	struct jfr_event_encoder *encoder;

	if (!writer)
		return -ENOMEM;
	jfr_live_file_init(&writer->file, fd);
	writer->metadata = writer->leaf_offsets = BUFFER_INIT(MEM_OUTPUT);
	writer->needs_separator = options->origin_epoch_ns != 0;
	writer->key_limit = options->key_limit ?: DEFAULT_KEY_LIMIT;
	writer->chunk_begun = options->chunk_begun;
	writer->context = options->context;

	/* JDK 25 converts every chunk's ticks as it does the first's, so a restart keeps the origin. */
	encoder = &writer->encoder;
	encoder->origin_epoch_ns = options->origin_epoch_ns ?: start_epoch_ns;
	encoder->tick_offset = start_epoch_ns - encoder->origin_epoch_ns - options->now;
	writer->next_tick_offset = encoder->tick_offset;
	encoder->latest = UINT64_MAX;
	encoder->out = BUFFER_INIT(MEM_OUTPUT);
	encoder->settings = *options->settings;
	jfr_pools_init(&encoder->pools, start_epoch_ns, options->origin_epoch_ns);

	if (jfr_metadata_append(&writer->metadata, seconds_east_of_utc(start_epoch_ns)) ||
	    !buffer_reserve(&encoder->out, writer->metadata.size)) {
		jfr_writer_free(writer);
		return -ENOMEM;
	}
	*result = writer;
	begin_chunk(writer, options->now);
	return 0;
}

void jfr_writer_free(struct jfr_writer *writer)
{
	if (!writer)
		return;
	jfr_pools_free(&writer->encoder.pools);
	buffer_free(&writer->encoder.out);
	buffer_free(&writer->metadata);
	buffer_free(&writer->leaf_offsets);
	mem_free(MEM_OUTPUT, writer);
}

bool jfr_writer_wants_new_chunk(const struct jfr_writer *writer)
{
	return writer->header.size >= FULL_CHUNK_BYTES ||
	       writer->encoder.pools.threads_in_chunk >= FULL_CHUNK_THREADS ||
	       writer->next_tick_offset != writer->encoder.tick_offset;
}

void jfr_writer_stats(const struct jfr_writer *writer, struct jfr_writer_stats *stats)
{
	*stats = writer->totals;
	stats->bytes += chunk_bytes(writer);
	stats->duration_ns += writer->header.duration;
	stats->chunk_bytes = chunk_bytes(writer);
	stats->chunk_start = writer->chunk_start;
}

bool jfr_writer_takes(const struct jfr_writer *writer, enum jfr_event event)
{
	return writer->encoder.settings.event[event].enabled;
}

uint64_t jfr_writer_bytes_taken(const struct jfr_writer *writer)
{
	return writer->totals.bytes + chunk_bytes(writer) + buffered_bytes(writer);
}

void jfr_writer_trim(struct jfr_writer *writer)
{
	jfr_constants_trim(&writer->encoder.pools.constants);
}

struct jfr_module *jfr_module_get(struct jfr_writer *writer, const char *name, const char *path,
				  const char *build_id)
{
	return jfr_module_get_with_code(writer, name, path, build_id, (struct jfr_code_range){ 0 });
}

struct jfr_module *jfr_module_get_with_code(struct jfr_writer *writer, const char *name,
					    const char *path, const char *build_id,
					    struct jfr_code_range code)
{
	return jfr_constants_module(&writer->encoder.pools.constants, name, path, build_id, code);
}

struct jfr_method *jfr_method_get(struct jfr_writer *writer, struct jfr_module *module,
				  const char *name, enum jfr_frame_type type)
{
	return jfr_method_get_at(writer, module, name, type, 0);
}

struct jfr_method *jfr_method_get_at(struct jfr_writer *writer, struct jfr_module *module,
				     const char *name, enum jfr_frame_type type, uint64_t address)
{
	return jfr_constants_method(&writer->encoder.pools.constants, module, name, type, address);
}

struct jfr_stack *jfr_stack_get(struct jfr_writer *writer, const struct jfr_frame *frames,
				size_t depth, bool truncated)
{
	return jfr_constants_stack(&writer->encoder.pools.constants, frames, depth, truncated);
}

struct jfr_stack *jfr_stack_get_variant(struct jfr_writer *writer, struct jfr_stack *base,
					uint32_t leaf_offset)
{
	return jfr_constants_variant(&writer->encoder.pools.constants, base, leaf_offset);
}

size_t jfr_stack_depth(const struct jfr_stack *stack)
{
	return stack ? stack->depth : 0;
}

struct jfr_thread *jfr_thread_get(struct jfr_writer *writer, uint32_t tid, const char *name,
				  uint32_t pid, const char *process_name)
{
	return jfr_constants_thread(&writer->encoder.pools.constants, tid, name, pid, process_name);
}
