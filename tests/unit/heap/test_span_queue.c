// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/macros.h"
#include "features/heap/span_queue.h"

static void worked_example_holds_at_every_step(void **state)
{
	static const struct {
		char name;
		uint64_t bytes; /* 0 frees */
		const char *queue;
		uint64_t total, total_in_queue;
	} steps[] = {
		{ 'A', 100, "A100 ", 100, 100 },	  { 'B', 40, "A100 B40 ", 140, 140 },
		{ 'C', 70, "A100 B40 C70 ", 210, 210 },	  { 'D', 30, "A100 B40 C70 ", 240, 210 },
		{ 'E', 10, "A100 C110 E40 ", 250, 250 },  { 'F', 60, "A100 C110 F100 ", 310, 310 },
		{ 'F', 0, "A100 C110 ", 310, 210 },	  { 'D', 0, "A100 C110 ", 310, 210 },
		{ 'G', 20, "A100 C110 G120 ", 330, 330 }, { 'H', 150, "C210 G120 H150 ", 480, 480 },
		{ 'G', 0, "C210 H270 ", 480, 480 },	  { 'C', 0, "H480 ", 480, 480 },
	};
	struct span_node nodes[8] = { 0 };
	struct span_queue queue;

	span_queue_init(&queue, 3);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		char text[64] = "";

		if (steps[i].bytes)
			span_queue_offer(&queue, &nodes[steps[i].name - 'A'], steps[i].bytes);
		else
			span_queue_remove(&queue, &nodes[steps[i].name - 'A']);
		for (struct span_node *node = queue.oldest; node; node = node->younger)
			sprintf(strchr(text, 0), "%c%lu ", (int)('A' + (node - nodes)),
				span_of(node));
		assert_string_equal(text, steps[i].queue);
		assert_int_equal(queue.total, steps[i].total);
		assert_int_equal(queue.total_in_queue, steps[i].total_in_queue);
	}
	span_queue_free(&queue);
}

static void evicted_span_goes_to_the_younger_neighbour(void **state)
{
	static const uint64_t orders[][11] = {
		{ 1, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109 },
		{ 10, 11, 12, 13, 14, 1, 100, 101, 102, 103, 104 },
		{ 10, 11, 12, 13, 14, 15, 16, 17, 18, 1, 100 },
	};

	for (size_t order = 0; order < ARRAY_SIZE(orders); order++) {
		const uint64_t *sizes = orders[order];
		struct span_node nodes[11] = { 0 };
		struct span_queue queue;

		span_queue_init(&queue, 10);
		for (size_t i = 0; i < 11; i++)
			span_queue_offer(&queue, &nodes[i], sizes[i]);
		for (size_t i = 0; i < 11; i++) {
			assert_int_equal(span_is_queued(&nodes[i]), sizes[i] != 1);
			assert_int_equal(span_of(&nodes[i]), sizes[i] == 100 ? 101 : sizes[i]);
		}
		span_queue_free(&queue);
	}
}

static void queue_of_size_zero_refuses_everything(void **state)
{
	struct span_node node = { 0 };
	struct span_queue queue;

	span_queue_init(&queue, 0);
	assert_ptr_equal(span_queue_offer(&queue, &node, 10), &node);
	assert_null(queue.oldest);
}

#define MODEL_CAPACITY 16

/* Knows no spans, only where on the timeline each queued sample was offered. */
struct model {
	struct {
		struct span_node *node;
		uint64_t offered_at;
	} queued[MODEL_CAPACITY];
	size_t count;
	uint64_t total;
};

static uint64_t model_start(const struct model *model, size_t index)
{
	return index ? model->queued[index - 1].offered_at : 0;
}

static uint64_t model_span(const struct model *model, size_t index)
{
	return model->queued[index].offered_at - model_start(model, index);
}

static struct span_node *model_remove(struct model *model, size_t index)
{
	struct span_node *node = model->queued[index].node;

	for (model->count--; index < model->count; index++)
		model->queued[index] = model->queued[index + 1];
	return node;
}

static struct span_node *model_offer(struct model *model, struct span_node *node, uint64_t bytes)
{
	struct span_node *evicted = NULL;

	model->total += bytes;
	if (model->count == MODEL_CAPACITY) {
		size_t smallest = 0;

		for (size_t i = 1; i < model->count; i++)
			if (model_span(model, i) < model_span(model, smallest))
				smallest = i;
		if (model_span(model, smallest) > model->total - model_start(model, model->count))
			return node;
		evicted = model_remove(model, smallest);
	}
	model->queued[model->count].node = node;
	model->queued[model->count++].offered_at = model->total;
	return evicted;
}

static bool matches(const struct span_queue *queue, const struct model *model)
{
	const struct span_node *node = queue->oldest, *older = NULL;

	for (size_t i = 0; i < model->count; i++, older = node, node = node->younger)
		if (node != model->queued[i].node || node->older != older ||
		    !span_is_queued(node) || span_of(node) != model_span(model, i))
			return false;
	return !node && queue->youngest == older && queue->by_span.nodes.count == model->count &&
	       queue->total == model->total &&
	       queue->total_in_queue == model_start(model, model->count);
}

static void million_random_operations_match_a_plain_model(void **state)
{
	struct span_node nodes[MODEL_CAPACITY + 1] = { 0 };
	size_t evictions = 0, refusals = 0;
	struct model model = { 0 };
	struct span_queue queue;

	srandom(1);
	span_queue_init(&queue, MODEL_CAPACITY);
	for (int step = 0; step < 1000000; step++) {
		/* Alternates between phases that fill the queue and phases that empty it. */
		if (model.count && random() % 100 < (step / 500 % 2 ? 60 : 10)) {
			span_queue_remove(&queue, model_remove(&model, random() % model.count));
		} else {
			uint64_t bytes = 1 + random() % (random() % 4 ? 4 : 100);
			struct span_node *node = nodes, *left_out;

			while (span_is_queued(node))
				node++;
			left_out = span_queue_offer(&queue, node, bytes);
			assert_ptr_equal(left_out, model_offer(&model, node, bytes));
			refusals += left_out == node;
			evictions += left_out && left_out != node;
		}
		if (!matches(&queue, &model))
			fail_msg("differs from the model at step %d", step);
	}
	assert_true(evictions > 10000 && refusals > 10000);
	span_queue_free(&queue);
}

/* One block in ten leaks, and the rest are freed fifty samples later. */
static void survivors_of_a_steady_leak_cover_the_run(void **state)
{
	enum {
		SAMPLES = 200000,
		LIFETIME = 50
	};
	struct span_node *nodes = calloc(SAMPLES, sizeof(*nodes));
	struct span_node *previous = nodes;
	struct span_queue queue;

	srandom(2);
	span_queue_init(&queue, 256);
	for (size_t i = 0; i < SAMPLES; i++) {
		span_queue_offer(&queue, &nodes[i], 500000 + random() % 50000);
		if (i >= LIFETIME && random() % 10)
			span_queue_remove(&queue, &nodes[i - LIFETIME]);
	}
	for (struct span_node *node = queue.oldest; node; previous = node, node = node->younger)
		assert_in_range(node - previous, 0, SAMPLES / 20);
	assert_in_range(nodes + SAMPLES - previous, 0, SAMPLES / 20);
	span_queue_free(&queue);
	free(nodes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(worked_example_holds_at_every_step),
		cmocka_unit_test(evicted_span_goes_to_the_younger_neighbour),
		cmocka_unit_test(queue_of_size_zero_refuses_everything),
		cmocka_unit_test(million_random_operations_match_a_plain_model),
		cmocka_unit_test(survivors_of_a_steady_leak_cover_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
