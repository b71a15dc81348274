// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/symbolize/rewrite.h"

#include <errno.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/cursor.h"
#include "jfr/encode.h"
#include "jfr/frames.h"
#include "report/symbolize/new_constants.h"

#define STACK_TYPE "jdk.types.StackTrace"
#define METHOD_TYPE "jdk.types.Method"
#define SYMBOL_TYPE "jdk.types.Symbol"
/* The stacks of samples whose leaves have offsets get keys above any that the recorder gives. */
#define FIRST_SAMPLE_STACK (1u << 29)
#define KEY_BASES (1u << 27)
/* What the size of a checkpoint has room for. */
#define MAX_CHECKPOINT_BYTES (1u << 7 * JFR_SIZE_WIDTH)

struct rewriter {
	FILE *out;
	struct rewrite_totals *totals;
	struct new_constants constants;
	uint64_t next_sample_stack;
	/* The chunk that was written last, if it is one of ours. */
	struct jfr_chunk_header previous;

	/* Of the current chunk. */
	struct buffer segment;
	struct map sample_stacks; /* the recorded key << 32 | the leaf's offset -> the new key */
	struct new_pool kept;	  /* of the type that is being copied */
	uint64_t kept_type, nr_pools;
	struct buffer pools;
};

static bool is_a(const struct jfr_item *item, const char *type)
{
	return !strcmp(jfr_item_type_name(item), type);
}

/* Its fields are the time, the thread, the stack and the state. */
static int copy_sample(struct rewriter *rewriter, const struct jfr_item *event,
		       uint32_t leaf_offset)
{
	struct jfr_item stack = constant_of(event, "stackTrace", STACK_TYPE);
	struct jfr_cursor fields = { .at = event->at, .end = event->end };
	struct buffer *out = &rewriter->segment;
	size_t start = begin_event(out, jfr_item_type_id(event));
	struct map_slot *key;
	int err = 0;

	append_number(out, jfr_cursor_number(&fields));
	append_number(out, jfr_cursor_number(&fields));
	key = map_insert(&rewriter->sample_stacks, jfr_cursor_number(&fields) << 32 | leaf_offset);
	if (!key)
		return -ENOMEM;
	if (!key->value && jfr_item_present(&stack)) {
		key->value = rewriter->next_sample_stack++;
		err = new_constants_add_stack(&rewriter->constants, key->value, &stack,
					      leaf_offset);
	}
	append_number(out, key->value);
	buffer_append(out, fields.at, fields.end - fields.at);
	end_event(out, start);
	return err;
}

static int copy_event(void *context, const struct jfr_item *event)
{
	struct rewriter *rewriter = context;
	uint32_t leaf_offset = chunk_code_leaf_offset(&rewriter->constants.code, event);
	size_t start;

	if (leaf_offset)
		return copy_sample(rewriter, event, leaf_offset);
	if (is_a(event, "jfrprof.Function") || is_a(event, "jfrprof.LeafOffsets"))
		return 0;
	start = begin_event(&rewriter->segment, jfr_item_type_id(event));
	buffer_append(&rewriter->segment, event->at, event->end - event->at);
	end_event(&rewriter->segment, start);
	return 0;
}

/* The JDK refuses an empty pool. */
static void add_pool(struct rewriter *rewriter, uint64_t type, const struct new_pool *pool)
{
	rewriter->pools.failed |= pool->entries.failed;
	if (!pool->count)
		return;
	append_number(&rewriter->pools, type);
	append_number(&rewriter->pools, pool->count);
	buffer_append(&rewriter->pools, pool->entries.data, pool->entries.size);
	rewriter->nr_pools++;
}

static void end_kept_pool(struct rewriter *rewriter)
{
	add_pool(rewriter, rewriter->kept_type, &rewriter->kept);
	buffer_clear(&rewriter->kept.entries);
	rewriter->kept.count = 0;
}

static int copy_constant(void *context, uint64_t key, const struct jfr_item *constant)
{
	struct rewriter *rewriter = context;
	struct new_pool *pool = &rewriter->kept;

	if (is_a(constant, STACK_TYPE))
		return new_constants_add_stack(&rewriter->constants, key, constant, 0);
	if (is_a(constant, METHOD_TYPE) ||
	    (is_a(constant, SYMBOL_TYPE) && JFR_IS_METHOD_SYMBOL(key)))
		return 0;
	if (is_a(constant, SYMBOL_TYPE)) {
		pool = &rewriter->constants.symbol_pool;
	} else if (jfr_item_type_id(constant) != rewriter->kept_type) {
		end_kept_pool(rewriter);
		rewriter->kept_type = jfr_item_type_id(constant);
	}
	append_number(&pool->entries, key);
	buffer_append(&pool->entries, constant->at, jfr_item_size(constant));
	pool->count++;
	return 0;
}

static int make_pools(struct rewriter *rewriter, struct jfr_parser *parser)
{
	const struct new_constants *constants = &rewriter->constants;
	int err;

	buffer_clear(&rewriter->pools);
	rewriter->nr_pools = 0;
	err = jfr_parser_walk_constants(parser, NULL, copy_constant, rewriter);
	end_kept_pool(rewriter);
	add_pool(rewriter, jfr_parser_type_id(parser, SYMBOL_TYPE), &constants->symbol_pool);
	add_pool(rewriter, jfr_parser_type_id(parser, METHOD_TYPE), &constants->method_pool);
	add_pool(rewriter, jfr_parser_type_id(parser, STACK_TYPE), &constants->stack_pool);
	if (!err && rewriter->pools.size + 2 * JFR_CHECKPOINT_HEAD_SIZE > MAX_CHECKPOINT_BYTES)
		return -EFBIG;
	return err;
}

/* The segment is all of the chunk but its header, and @checkpoint is still to be sealed. */
static int write_chunk(struct rewriter *rewriter, struct jfr_chunk_header header, size_t checkpoint,
		       bool breaks_off)
{
	uint8_t bytes[JFR_CHUNK_HEADER_SIZE], padding[JFR_PADDING_HEAD_SIZE];
	const struct buffer *segment = &rewriter->segment;
	size_t padding_size = breaks_off ? sizeof(padding) : 0;

	if (segment->failed)
		return -ENOMEM;
	header.size = JFR_CHUNK_HEADER_SIZE;
	header.checkpoint = 0;
	jfr_segment_seal(&header, segment->data, checkpoint, segment->size,
			 header.start_ticks + header.duration);
	header.size += padding_size;
	jfr_chunk_header_encode(&header, bytes);
	jfr_put_padding(padding, sizeof(padding));
	fwrite(bytes, 1, sizeof(bytes), rewriter->out);
	fwrite(segment->data, 1, segment->size, rewriter->out);
	fwrite(padding, 1, padding_size, rewriter->out);
	return 0;
}

/* Where a chunk does not continue the one before, the JDK must forget that one's keys. */
static int separate(struct rewriter *rewriter, struct jfr_chunk_header header,
		    const uint8_t *metadata, size_t size)
{
	const struct jfr_chunk_header *previous = &rewriter->previous;

	if (!previous->duration || !header.duration ||
	    previous->start_ticks + previous->duration == header.start_ticks)
		return 0;
	header.duration = 0;
	jfr_separator_segment(&rewriter->segment, metadata, size);
	return write_chunk(rewriter, header, size, false);
}

static int rewrite_chunk(struct rewriter *rewriter, struct jfr_parser *parser,
			 struct jfr_chunk_header header, bool breaks_off)
{
	struct buffer *segment = &rewriter->segment;
	const uint8_t *metadata;
	size_t size, checkpoint;
	int err = jfr_parser_metadata(parser, &metadata, &size) ?:
			  separate(rewriter, header, metadata, size);

	if (err)
		return err;
	/* So that two files that are joined have no keys in common. */
	if (!rewriter->next_sample_stack) {
		rewriter->constants.key_base = hash_u64(header.start_epoch_ns) % KEY_BASES;
		rewriter->next_sample_stack = FIRST_SAMPLE_STACK + rewriter->constants.key_base;
	}
	buffer_clear(segment);
	buffer_append(segment, metadata, size);
	map_free(&rewriter->sample_stacks);
	err = new_constants_begin_chunk(&rewriter->constants, parser)	?:
		      jfr_parser_walk_all(parser, copy_event, rewriter) ?:
		      make_pools(rewriter, parser);
	if (err)
		return err;
	segment->failed |= rewriter->pools.failed || rewriter->constants.function_events.failed;
	buffer_append(segment, rewriter->constants.function_events.data,
		      rewriter->constants.function_events.size);
	checkpoint = segment->size;
	buffer_append(segment, (uint8_t[JFR_CHECKPOINT_HEAD_SIZE]){ 0 }, JFR_CHECKPOINT_HEAD_SIZE);
	append_number(segment, rewriter->nr_pools);
	buffer_append(segment, rewriter->pools.data, rewriter->pools.size);
	rewriter->previous = header;
	return write_chunk(rewriter, header, checkpoint, breaks_off);
}

static int copy_bytes(int fd, uint64_t offset, uint64_t size, FILE *out)
{
	uint8_t block[BUFSIZ];

	for (uint64_t done = 0; done < size;) {
		ssize_t got =
			pread(fd, block, MIN(sizeof(block), size - done), (off_t)(offset + done));

		if (got <= 0)
			return got ? -errno : -EIO;
		fwrite(block, 1, got, out);
		done += got;
	}
	return 0;
}

/* A blank chunk of ours goes as it is too, since it marks a recording that was not finished. */
static int take_chunk(struct rewriter *rewriter, const struct input *input,
		      struct jfr_parser *parser, const struct jfr_parsed_chunk *chunk)
{
	uint8_t bytes[JFR_CHUNK_HEADER_SIZE];
	struct jfr_chunk_header header;

	rewriter->totals->chunks++;
	if (pread(input->fd, bytes, sizeof(bytes), (off_t)chunk->offset) == sizeof(bytes) &&
	    jfr_chunk_header_decode(&header, bytes) &&
	    jfr_parser_declares(parser, "jfrprof.Module")) {
		header.duration = chunk->duration_ns;
		return rewrite_chunk(rewriter, parser, header, chunk->breaks_off);
	}
	rewriter->totals->foreign_chunks += chunk->duration_ns != 0;
	return copy_bytes(input->fd, chunk->offset, chunk->size, rewriter->out);
}

static int rewrite_input(struct rewriter *rewriter, const struct input *input, struct error *error)
{
	struct jfr_parser *parser = jfr_parser_new(input->fd, input->size);
	struct jfr_parsed_chunk chunk;
	int result = -ENOMEM;

	while (parser && (result = jfr_parser_next_chunk(parser, &chunk)) > 0) {
		if (chunk.damage)
			rewriter->totals->damaged_bytes += chunk.size;
		else if ((result = take_chunk(rewriter, input, parser, &chunk)))
			break;
	}
	jfr_parser_free(parser);
	if (result)
		return refuse(error, "cannot symbolize %s: %s", input->name, strerror(-result));
	return rewriter->totals->chunks || input->is_chunk_file ?
		       0 :
		       input_check_signature(input, error);
}

int rewrite_inputs(const struct input *inputs, size_t count, struct places *places, FILE *out,
		   struct rewrite_totals *totals, struct error *error)
{
	struct rewriter rewriter = {
		.out = out,
		.totals = totals,
		.segment = BUFFER_INIT(MEM_REPORT),
		.sample_stacks = MAP_INIT(MEM_REPORT),
		.kept.entries = BUFFER_INIT(MEM_REPORT),
		.pools = BUFFER_INIT(MEM_REPORT),
	};
	int err = 0;

	new_constants_init(&rewriter.constants, places);
	for (size_t i = 0; i < count && !err; i++) {
		struct input input;

		err = input_borrow(&inputs[i], &input, error);
		if (err)
			break;
		err = rewrite_input(&rewriter, &input, error);
		input_give_back(&inputs[i], &input);
	}
	new_constants_free(&rewriter.constants);
	buffer_free(&rewriter.segment);
	buffer_free(&rewriter.kept.entries);
	buffer_free(&rewriter.pools);
	map_free(&rewriter.sample_stacks);
	if (!err && !totals->chunks)
		return refuse(error, "nothing to symbolize: the input has no whole chunk");
	return err;
}
