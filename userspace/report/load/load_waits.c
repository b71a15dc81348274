// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a chunk's scopes, stalls and short waits, with their wakers' stacks and processes' titles. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "jfr/events.h"
#include "report/load/loader.h"
#include "report/load/wait_frames.h"

/* From this length on, the wait for a CPU that ends an idle wait is trouble of its own. */
#define LEAST_TAIL_NS ((int64_t)(20 * NSEC_PER_MSEC))
#define MOST_WAKEUPS ((size_t)1 << 20)
#define TITLE_SIZE 512
#define TITLE_GOES_ON " ..."

static struct wait read_span(struct profile_loader *loader, const struct jfr_item *event,
			     enum wait_sort sort)
{
	struct wait wait = {
		.sort = sort,
		.thread = load_thread(loader, event, "eventThread"),
		.start_ns = jfr_item_time(event, "startTime"),
		.merged_count = load_count(event) - 1,
		.merged_ns = jfr_item_span(event, sort == SORT_SHORT ? "weight" : "mergedDuration"),
	};
	int64_t span_ns = sort == SORT_SCOPE ? 0 : jfr_item_span(event, "mergedSpan");

	wait.tid = catalog_thread(loader->catalog, wait.thread)->tid;
	wait.end_ns = wait.start_ns + jfr_item_span(event, "duration");
	wait.merged_from_ns = wait.start_ns;
	wait.merged_to_ns = wait.end_ns;
	if (span_ns) {
		wait.merged_to_ns = MAX(wait.end_ns - jfr_item_span(event, "mergedLag"), 0);
		wait.merged_from_ns = MAX(wait.merged_to_ns - span_ns, 0);
	}
	return wait;
}

/* What the filter drops is still read, since it may be what the rest was waiting for. */
static void apply_filter(struct profile_loader *loader, const struct jfr_item *event,
			 enum view view, struct wait *wait)
{
	wait->is_wanted = load_wanted(loader, event,
				      (struct cell_key){ .view = view, .thread = wait->thread },
				      MIN(wait->start_ns, wait->merged_from_ns), wait->end_ns);
	if (wait->is_wanted && wait->sort != SORT_SHORT)
		wait->stack = load_counted_stack(loader, event, view);
	else if (wait->sort != SORT_SCOPE)
		wait->stack = load_stack(loader, event);
}

static uint32_t load_scope_name(struct profile_loader *loader, const struct jfr_item *event)
{
	char text[CATALOG_MAX_NAME];
	uint32_t name;

	if (loader->profile->scope_times.count < PROFILE_MOST_SCOPE_NAMES)
		return load_string(loader, event, "name");
	name = catalog_find_string(loader->catalog,
				   jfr_item_string(event, "name", text, sizeof(text)));
	return name && profile_scope_times(loader->profile, name) ?
		       name :
		       catalog_add_string(loader->catalog, OTHER_SCOPE_NAMES);
}

int load_scope(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait scope = read_span(loader, event, SORT_SCOPE);
	int err = 0;

	scope.concern = CONCERN_IN_SCOPE;
	apply_filter(loader, event, VIEW_LATENCY, &scope);
	if (scope.is_wanted) {
		scope.label = load_scope_name(loader, event);
		err = profile_add_scope_time(loader->profile, scope.label, wait_length(&scope),
					     scope.merged_count + 1);
	}
	return err ?: hold_wait(loader, &scope);
}

static void set_kind(struct profile_loader *loader, struct wait *wait, enum wait_kind kind)
{
	wait->kind = kind;
	wait->label = catalog_add_string(loader->catalog, wait_kinds[kind].name);
}

static enum wait_kind kind_of_state(const char *state)
{
	if (!strcmp(state, JFR_STALL_CPU))
		return WAIT_CPU;
	return strcmp(state, JFR_STALL_IO) ? WAIT_UNKNOWN : WAIT_IO;
}

static void read_kind(struct profile_loader *loader, const struct jfr_item *event,
		      struct wait *wait)
{
	const struct catalog *catalog = loader->catalog;
	uint32_t given = load_string(loader, event, "kind");
	enum wait_kind kind;
	struct wait whole;

	wait->label = given ?: wait->state;
	wait->kind = given ? wait_kind_named(catalog_string(catalog, given)) :
			     kind_of_state(catalog_string(catalog, wait->state));
	if (given && wait->kind == WAIT_UNKNOWN)
		return;
	whole = *wait;
	whole.stack = load_whole_stack(loader, event);
	kind = kind_by_frames(catalog, &whole, &loader->frame_evidence);
	if (kind == WAIT_LOCK && !wait->holder && !wait->is_signalled)
		wait->holder = wait->waker;
	if (kind != wait->kind || (kind && !given))
		set_kind(loader, wait, kind);
}

static struct wait read_wait(struct profile_loader *loader, const struct jfr_item *event,
			     enum wait_sort sort)
{
	struct wait wait = read_span(loader, event, sort);

	apply_filter(loader, event, sort == SORT_STALL ? VIEW_STALLS : VIEW_WALL, &wait);
	wait.runnable_ns = MIN(jfr_item_span(event, "runnableTime"), wait_length(&wait));
	wait.waker = load_thread(loader, event, "waker");
	wait.holder = load_thread(loader, event, "holder");
	wait.lock = jfr_item_integer(event, "lock");
	wait.state = load_string(loader, event, "state");
	wait.is_ongoing = jfr_item_integer(event, "ongoing");
	wait.is_signalled = jfr_item_integer(event, "signalled");
	wait.is_remainder = jfr_item_integer(event, "remainder");
	read_kind(loader, event, &wait);
	return wait;
}

/* A thread that was woken and then got no CPU was not idle for that part. */
static int hold_with_tail(struct profile_loader *loader, struct wait wait)
{
	struct wait tail = wait;

	if (!wait_kinds[wait.kind].can_be_idle || !wait.runnable_ns ||
	    (wait.runnable_ns < LEAST_TAIL_NS && wait.runnable_ns <= wait_length(&wait) / 2))
		return hold_wait(loader, &wait);
	set_kind(loader, &tail, WAIT_CPU);
	tail.is_signalled = false;
	tail.waker = tail.holder = tail.lock = 0;
	tail.merged_ns = (__uint128_t)wait.merged_ns * wait.runnable_ns / wait_length(&wait);
	wait.end_ns = tail.start_ns = wait_woken_at(&wait);
	wait.merged_ns -= tail.merged_ns;
	wait.runnable_ns = 0;
	wait.merged_count = 0;
	wait.is_head = true;
	return hold_wait(loader, &wait) ?: hold_wait(loader, &tail);
}

int load_short_wait(void *loader, const struct jfr_item *event)
{
	struct wait sample = read_wait(loader, event, SORT_SHORT);

	sample.merged_count = 1;
	return hold_with_tail(loader, sample);
}

static int release_open_stall(struct profile_loader *loader, struct wait *open, bool keep)
{
	int err = keep ? hold_with_tail(loader, *open) : 0;

	map_remove(&loader->open_stalls, open->thread);
	mem_free(MEM_REPORT, open);
	return err;
}

/*
 * Every dump reports the waits that are still going on, so one wait can appear many times. An
 * ongoing one is held back until it is clear that no later event covers it.
 */
int load_stall(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait stall = read_wait(loader, event, SORT_STALL);
	struct wait *open = stall.is_remainder ? NULL : map_get(&loader->open_stalls, stall.thread);
	bool same_wait = open && open->start_ns < stall.end_ns && stall.start_ns < open->end_ns;

	if (same_wait && stall.end_ns < open->end_ns && stall.is_ongoing)
		return 0;
	if (open && (same_wait || stall.is_ongoing)) {
		int err = release_open_stall(loader, open, !same_wait);

		if (err)
			return err;
	}
	if (!stall.is_ongoing || stall.is_remainder)
		return hold_with_tail(loader, stall);
	open = mem_alloc(MEM_REPORT, sizeof(*open));
	if (!open || map_put(&loader->open_stalls, stall.thread, open)) {
		mem_free(MEM_REPORT, open);
		return -ENOMEM;
	}
	*open = stall;
	return 0;
}

/* A JDK has an event type for each kind of wait. Its name serves as the state. */
int load_java_wait(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait stall = read_span(loader, event, SORT_STALL);

	apply_filter(loader, event, VIEW_STALLS, &stall);
	stall.label = stall.state = catalog_add_string(loader->catalog, jfr_item_type_name(event));
	return hold_wait(loader, &stall);
}

int load_wakeup(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct jfr_item trace = jfr_item_field(event, "stackTrace");
	uint32_t thread = load_thread(loader, event, "eventThread");
	struct map_slot *slot;

	if (!jfr_item_present(&trace) || loader->wakeups.count == MOST_WAKEUPS)
		return 0;
	slot = map_insert(&loader->wakeups,
			  load_wakeup_key(loader, thread, jfr_item_time(event, "startTime")));
	if (!slot)
		return -ENOMEM;
	slot->value = load_stack(loader, event);
	return 0;
}

/* The length of the whole words that both begin with, if there are two or more. */
static size_t common_words(const char *a, const char *b)
{
	size_t length = 0, words = 0;

	for (size_t i = 0; a[i] && a[i] == b[i]; i++) {
		if (a[i] != ' ' && (!a[i + 1] || a[i + 1] == ' ') &&
		    (!b[i + 1] || b[i + 1] == ' ')) {
			length = i + 1;
			words++;
		}
	}
	return words >= 2 ? length : 0;
}

/* A title often ends in what the process is doing just then. What stays the same names it. */
int load_title(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	uint32_t thread = load_thread(loader, event, "eventThread");
	uint32_t title = load_string(loader, event, "title");
	struct map_slot *known = map_insert(&loader->profile->history.titles,
					    catalog_thread(loader->catalog, thread)->pid);
	const char *text = catalog_string(loader->catalog, title);
	char common[TITLE_SIZE + sizeof(TITLE_GOES_ON)];
	size_t length;

	if (!known)
		return -ENOMEM;
	length = common_words(catalog_string(loader->catalog, known->value), text);
	if (length && length <= TITLE_SIZE && known->value != title) {
		snprintf(common, sizeof(common), "%.*s" TITLE_GOES_ON, (int)length, text);
		title = catalog_add_string(loader->catalog, common);
	}
	known->value = title;
	return 0;
}

int load_finish_waits(struct profile_loader *loader)
{
	int err = 0;

	map_for_each(slot, &loader->open_stalls)
	{
		if (!err)
			err = hold_with_tail(loader, *(struct wait *)slot->pointer);
		mem_free(MEM_REPORT, slot->pointer);
	}
	map_free(&loader->open_stalls);
	if (!err && !loader->catalog->failed)
		err = count_held_waits(loader);
	map_free(&loader->wakeups);
	map_free(&loader->frame_evidence);
	covered_time_free(&loader->covered);
	return err;
}
