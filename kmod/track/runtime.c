// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/random.h>
#include <linux/unistd.h>

#include "arch/x86_64/machine.h"
#include "track/runtime.h"
#include "track/snapshot.h"
#include "track/space.h"

/* Bounds the time with interrupts off. */
#define MAX_SEARCHED_REGIONS 2048
/* In space->runtime_memo: 1 + the region's index, or 0. The other bits say when that was true. */
#define MEMO_REGION GENMASK_ULL(15, 0)

static struct jfrprof_runtime_extents measure(const struct jfrprof_runtime_layout *layout)
{
	const u8 frame = max(max(layout->frame_previous, layout->frame_function),
			     max(layout->frame_position, layout->frame_kind));
	const u8 function =
		max(max3(layout->function_type, layout->function_name, layout->function_file),
		    max3(layout->function_lines, layout->function_first_line,
			 layout->function_version));
	const u8 string = max3(layout->string_length, layout->string_flags, layout->string_digest);

	return (struct jfrprof_runtime_extents){ frame + 8, function + 8,
						 max(string + 8, layout->string_plain_start +
									 JFRPROF_SHORT_STRING) };
}

int jfrprof_runtime_load(struct jfrprof_session *session, const struct jfrprof_load_runtime *load)
{
	struct jfrprof_loaded_layout *layout;
	struct jfrprof_file *file;
	int err;

	if (load->reserved || memchr_inv(load->layout.reserved, 0, sizeof(load->layout.reserved)))
		return -EINVAL;
	if (load->layout.flags & ~(JFRPROF_LAYOUT_HAS_CALLS | JFRPROF_LAYOUT_COMPARE_NAMES |
				   JFRPROF_LAYOUT_ENTRY_IS_MARK))
		return -EOPNOTSUPP;
	layout = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_MAPPINGS, sizeof(*layout),
			       GFP_KERNEL);
	if (!layout)
		return -ENOMEM;
	*layout = (struct jfrprof_loaded_layout){ load->layout, measure(&load->layout) };
	mutex_lock(&session->reclaim_mutex);
	file = jfrprof_file_by_id(session, load->file_id);
	err = !file ? -ENOENT : file->runtime ? -EEXIST : 0;
	if (!err) {
		if (!session->runtimes.nr_loaded)
			session->runtimes.salt = get_random_u64();
		/* The layout, the pointer, the count. Pairs with the acquires below. */
		smp_store_release(&file->runtime, &layout->layout);
		/* As above. */
		smp_store_release(&session->runtimes.nr_loaded, session->runtimes.nr_loaded + 1);
	}
	mutex_unlock(&session->reclaim_mutex);
	if (err)
		jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, layout, sizeof(*layout));
	return err;
}

static const struct jfrprof_runtime_layout *layout_in(const struct jfrprof_region *region)
{
	/* Pairs with the first release in jfrprof_runtime_load(). */
	return region->file ? smp_load_acquire(&region->file->runtime) : NULL;
}

static noinline unsigned int search_regions(const struct jfrprof_snapshot *snapshot)
{
	unsigned int i;

	for (i = 0; i < min_t(unsigned int, snapshot->nr_regions, MAX_SEARCHED_REGIONS); i++)
		if (layout_in(&snapshot->regions[i]))
			return i + 1;
	return 0;
}

struct jfrprof_runtime jfrprof_runtime_of(const struct jfrprof_session *session,
					  struct jfrprof_space *space)
{
	const struct jfrprof_snapshot *snapshot = rcu_dereference_raw(space->snapshot);
	u64 memo = READ_ONCE(space->runtime_memo), as_of;
	const struct jfrprof_region *region;
	const struct jfrprof_runtime_layout *layout;

	if (!snapshot)
		return (struct jfrprof_runtime){};
	/* Pairs with the second release in jfrprof_runtime_load(). */
	as_of = snapshot->serial << 32 | smp_load_acquire(&session->runtimes.nr_loaded) << 16;
	if (unlikely((memo & ~MEMO_REGION) != as_of)) {
		memo = as_of | search_regions(snapshot);
		WRITE_ONCE(space->runtime_memo, memo);
	}
	if ((memo & MEMO_REGION) - 1 >= snapshot->nr_regions)
		return (struct jfrprof_runtime){};
	region = &snapshot->regions[(memo & MEMO_REGION) - 1];
	layout = layout_in(region);
	return (struct jfrprof_runtime){ layout,
					 layout ? region->start - region->offset + layout->root :
						  0 };
}

bool jfrprof_awaits_runtime_lock(const struct jfrprof_session *session,
				 const struct jfrprof_thread *thread, struct task_struct *task)
{
	struct jfrprof_space *space = rcu_dereference_raw(thread->space);
	struct jfrprof_system_call call;
	struct jfrprof_runtime runtime;

	if (!jfrprof_has_runtimes(session) || !space)
		return false;
	call = jfrprof_system_call_of(task);
	if (call.number != __NR_futex)
		return false;
	runtime = jfrprof_runtime_of(session, space);
	return runtime.layout && call.arguments[0] - runtime.root < runtime.layout->root_bytes;
}
