// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/eviction.h"

#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory_ceiling.h"
#include "resolve/jit_names.h"

#define IN_USE_NS (3 * NSEC_PER_SEC)
/* So that two large files in steady use do not push each other out all the time. */
#define REREAD_PAUSE_NS (10 * NSEC_PER_SEC)
#define WORTH_DROPPING_BYTES ((size_t)1 << 20)

static size_t held_bytes(void)
{
	return mem_usage(MEM_SYMBOLS).bytes + mem_usage(MEM_UNWIND_TABLES).bytes;
}

static int by_last_use(const void *left, const void *right)
{
	const struct file *a = *(struct file *const *)left, *b = *(struct file *const *)right;

	return (a->used_at_ns > b->used_at_ns) - (a->used_at_ns < b->used_at_ns);
}

static void evict_idle_files(struct files *files, size_t budget)
{
	ARRAY(struct file *) idle = { 0 };

	if (array_reserve(&idle, files->by_id.count + 1, MEM_RECORDER))
		return;
	map_for_each(slot, &files->by_id)
	{
		struct file *file = slot->pointer;

		if (!file->load && *files->now_ns > file->used_at_ns + IN_USE_NS)
			idle.items[idle.count++] = file;
	}
	qsort(idle.items, idle.count, sizeof(struct file *), by_last_use);
	for (size_t i = 0; i < idle.count && held_bytes() > budget; i++)
		file_drop_contents(idle.items[i]);
	array_free(&idle, MEM_RECORDER);
}

static struct jit_names *largest_perf_map(struct processes *processes)
{
	struct jit_names *largest = NULL;

	map_for_each(slot, &processes->spaces)
	{
		struct jit_names *names = ((struct space *)slot->pointer)->jit;

		if (jit_names_map_bytes(names) > jit_names_map_bytes(largest))
			largest = names;
	}
	return largest;
}

static struct file *largest_file(struct files *files)
{
	struct file *largest = NULL;

	map_for_each(slot, &files->by_id)
	{
		struct file *file = slot->pointer;

		if (!file->load &&
		    file_content_bytes(file) > (largest ? file_content_bytes(largest) : 0))
			largest = file;
	}
	return largest;
}

/* Returns false if there is nothing to drop. */
static bool evict_largest(struct files *files, struct processes *processes)
{
	struct jit_names *map = largest_perf_map(processes);
	struct file *file = largest_file(files);

	if (file && file_content_bytes(file) > jit_names_map_bytes(map)) {
		file_drop_contents(file);
		file->error = -ENOMEM;
		file->retry_at_ns = *files->now_ns + REREAD_PAUSE_NS;
	} else if (map) {
		jit_names_drop_map(map);
	}
	return file || map;
}

void evict_contents(struct files *files, struct processes *processes)
{
	size_t eighth = memory_ceiling() / 8;

	/* First the largest, so that one target's files cannot push out those of all the others. */
	while (held_bytes() > 3 * eighth && evict_largest(files, processes))
		;
	if (held_bytes() > 2 * eighth)
		evict_idle_files(files, 2 * eighth);
}

bool evict_for_load(struct files *files, struct processes *processes)
{
	size_t before = held_bytes();
	struct jit_names *map = largest_perf_map(processes);

	if (jit_names_map_bytes(map) >= WORTH_DROPPING_BYTES)
		jit_names_drop_map(map);
	else
		evict_idle_files(files, memory_ceiling() / 16);
	return held_bytes() + WORTH_DROPPING_BYTES <= before;
}
