// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/time_namespace.h>

#include "core/argument.h"
#include "core/compat.h"
#include "core/listener.h"
#include "core/settings_page.h"
#include "events/library_calls.h"
#include "stack/event_with_stack.h"
#include "track/late_frees.h"
#include "track/space.h"
#include "uapi/jfrprof_emit.h"

#define LIBRARIES (JFRPROF_LIBRARY_MALLOC | JFRPROF_LIBRARY_API)
#define QUERY_FLAGS (LIBRARIES | JFRPROF_LIBRARY_OWN_MALLOC | JFRPROF_LIBRARY_MALLOC_AHEAD)

struct alloc_call {
	struct jfrprof_emit_alloc alloc;
	bool written;
};

static const struct jfrprof_event_kind alloc_kind = {
	.type = JFRPROF_RECORD_ALLOC,
	.size = sizeof(struct jfrprof_alloc_record),
	.fill = JFRPROF_FILL_EMITTED,
	.lost = JFRPROF_COUNT_ALLOCS_LOST,
};

static const struct jfrprof_event_kind scope_kind = {
	.type = JFRPROF_RECORD_SCOPE,
	.size = sizeof(struct jfrprof_scope_record),
	.fill = JFRPROF_FILL_EMITTED,
	.lost = JFRPROF_COUNT_SCOPES_LOST,
};

/* Calls @visit, with interrupts off, for each session that has the caller's address space. */
static void for_each_watcher(void (*visit)(struct jfrprof_cpu *cpu, struct jfrprof_space *space,
					   void *argument),
			     void *argument)
{
	struct jfrprof_session *session;

	rcu_read_lock();
	list_for_each_entry_rcu(session, &jfrprof_sessions, link) {
		struct jfrprof_space *space;

		local_irq_disable();
		space = READ_ONCE(session->stopped) ? NULL :
						      jfrprof_space_find(session, current->mm);
		if (space)
			visit(this_cpu_ptr(session->cpus), space, argument);
		local_irq_enable();
	}
	rcu_read_unlock();
}

static bool records_caller(const struct jfrprof_cpu *cpu)
{
	return cpu->running && jfrprof_target_still_covers_current(cpu->session);
}

/* If the ring is full, the caller's next event brings the THREAD record with the new traits. */
static void add_traits(struct jfrprof_cpu *cpu, struct jfrprof_space *space, u32 traits)
{
	if ((traits & ~atomic_fetch_or(traits, &space->library_traits)) && records_caller(cpu))
		jfrprof_thread_announce_slow(cpu->session, cpu->running, current,
					     JFRPROF_FILL_FREES);
}

static u32 traits_of(const struct jfrprof_query *query)
{
	if (!(query->flags & JFRPROF_LIBRARY_MALLOC))
		return 0;
	return JFRPROF_THREAD_MALLOC_LIBRARY |
	       (query->flags & JFRPROF_LIBRARY_OWN_MALLOC ? JFRPROF_THREAD_OWN_MALLOC : 0) |
	       (query->flags & JFRPROF_LIBRARY_MALLOC_AHEAD ? JFRPROF_THREAD_MALLOC_AHEAD : 0);
}

static void say_hello(struct jfrprof_cpu *cpu, struct jfrprof_space *space, u32 libraries)
{
	struct jfrprof_session *session = cpu->session;
	struct jfrprof_hello_record record = { .thread_id = cpu->running->identity.thread_id };

	if (!(libraries & ~READ_ONCE(space->libraries)) ||
	    !jfrprof_thread_announce(session, cpu->running, current, JFRPROF_FILL_FREES))
		return;
	raw_spin_lock(&session->lock);
	record.libraries = space->libraries | libraries;
	if (jfrprof_record_write(session, JFRPROF_RECORD_HELLO, &record, JFRPROF_FILL_FREES))
		WRITE_ONCE(space->libraries, record.libraries);
	raw_spin_unlock(&session->lock);
}

static void answer_query(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *argument)
{
	const struct jfrprof_session *session = cpu->session;
	u64 interval = READ_ONCE(session->config.alloc_interval_bytes);
	struct jfrprof_query *query = argument;

	add_traits(cpu, space, traits_of(query));
	/* The answer is for the whole process, so one thread that was missed must not change it. */
	if (!jfrprof_target_still_covers_current(session) ||
	    (!cpu->running && jfrprof_thread_find(cpu->session, current)))
		return;
	if (cpu->running)
		say_hello(cpu, space, query->flags & LIBRARIES);
	if (jfrprof_session_has(session, JFRPROF_CONFIG_SCOPES))
		query->out_scope_threshold_ns = min(query->out_scope_threshold_ns,
						    READ_ONCE(session->config.scope_threshold_ns));
	/* Sessions can end and begin during the walk of their list. */
	if (interval && query->out_nr_samplers < JFRPROF_MAX_SESSIONS)
		query->out_samplers[query->out_nr_samplers++] = (struct jfrprof_alloc_sampler){
			.session_id = session->id,
			.flags = jfrprof_session_has(session, JFRPROF_CONFIG_FREES) ?
					 JFRPROF_SAMPLER_FREES :
					 0,
			.interval_bytes = interval,
		};
}

static int emit_query(void __user *argument)
{
	struct jfrprof_query query;
	int err = jfrprof_argument_read(&query, QUERY_FLAGS, argument);

	if (err)
		return err;
	jfrprof_listener_add_traits(current->mm, traits_of(&query));
	memset_after(&query, 0, flags);
	query.out_generation = jfrprof_settings_generation();
	query.out_scope_threshold_ns = JFRPROF_SCOPES_OFF;
	for_each_watcher(answer_query, &query);
	return jfrprof_argument_write(&query, argument);
}

/* Returns how many events this one is to be written for, or 0 to leave it out. */
static u32 thin(const struct jfrprof_cpu *cpu, struct jfrprof_thinning *thinning, u32 unthinned,
		u64 size, u64 now)
{
	if (!unthinned)
		return 1;
	return jfrprof_thin(thinning, size, now / NSEC_PER_SEC, unthinned,
			    jfrprof_ring_pressure(&jfrprof_buffers_of(cpu)->ring));
}

static void write_alloc(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *argument)
{
	struct alloc_call *call = argument;
	const struct jfrprof_emit_alloc *alloc = &call->alloc;
	struct jfrprof_session *session = cpu->session;
	struct jfrprof_alloc_record record = {
		.block_id = alloc->block_id,
		.address = alloc->address,
		.bytes = alloc->bytes,
		.interval_bytes = alloc->interval_bytes,
		.kind = alloc->kind,
		.flags = alloc->flags,
	};
	u32 count;
	u64 now;

	if (session->id != alloc->session_id || !READ_ONCE(session->config.alloc_interval_bytes) ||
	    !records_caller(cpu))
		return;
	/* An owed HEAP_GAP goes first: after the ALLOC, it would cast doubt on this block too. */
	if (!jfrprof_space_report_gap(session, space, JFRPROF_FILL_FREES)) {
		jfrprof_record_lost(cpu, JFRPROF_COUNT_ALLOCS_LOST, 1);
		return;
	}
	now = ktime_get_ns();
	count = thin(cpu, &space->allocs, READ_ONCE(session->config.unthinned_allocs), alloc->bytes,
		     now);
	if (!count)
		return;
	record.nr_thinned = count - 1;
	call->written =
		jfrprof_event_write(cpu, &alloc_kind, &record, alloc->skip_below, count, &now);
	if (call->written)
		jfrprof_space_mark_has_blocks(space);
}

static int emit_alloc(const void __user *argument)
{
	struct alloc_call call = {};
	int err = jfrprof_argument_read(&call.alloc, JFRPROF_ALLOC_UNTRACKED, argument);

	if (err)
		return err;
	if (call.alloc.kind >= JFRPROF_NR_ALLOC_KINDS || !call.alloc.interval_bytes)
		return -EINVAL;
	for_each_watcher(write_alloc, &call);
	return call.written ? 0 : JFRPROF_DOORBELL_DROPPED;
}

static bool wants_frees(const struct jfrprof_cpu *cpu, const struct jfrprof_space *space)
{
	return jfrprof_session_has(cpu->session, JFRPROF_CONFIG_FREES) &&
	       jfrprof_space_has_blocks(space);
}

static void write_free(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *argument)
{
	const struct jfrprof_emit_free *free = argument;
	const struct jfrprof_free_record record = { .space_id = space->id,
						    .block_id = free->block_id,
						    .flags = free->flags };

	if (wants_frees(cpu, space) &&
	    !jfrprof_record_write(cpu->session, JFRPROF_RECORD_FREE, &record, JFRPROF_FILL_FREES) &&
	    !jfrprof_late_frees_add(cpu->session, &record))
		jfrprof_space_lose_frees(cpu->session, space);
}

static int emit_free(const void __user *argument)
{
	struct jfrprof_emit_free free;
	int err = jfrprof_argument_read(&free, JFRPROF_FREE_UNSEEN, argument);

	if (!err)
		for_each_watcher(write_free, &free);
	return err;
}

static void write_gap(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *unused)
{
	if (wants_frees(cpu, space))
		jfrprof_space_lose_frees(cpu->session, space);
}

static void write_jam(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *unused)
{
	add_traits(cpu, space, JFRPROF_THREAD_JAMMED);
	write_gap(cpu, space, NULL);
}

void jfrprof_emit_jam(void)
{
	for_each_watcher(write_jam, NULL);
}

/* Only munmap() counts: exit, exec and a failed fork close the tripwire in a dead or other mm. */
static void tripwire_close(struct vm_area_struct *vma)
{
	if (vma->vm_mm == current->mm && atomic_read(&vma->vm_mm->mm_users))
		for_each_watcher(write_gap, NULL);
}

static const struct vm_operations_struct tripwire_operations = { .close = tripwire_close };

int jfrprof_emit_map_tripwire(struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || (vma->vm_flags & VM_ACCESS_FLAGS))
		return -EINVAL;
	vm_flags_clear(vma, VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &tripwire_operations;
	return 0;
}

static void write_scope(struct jfrprof_cpu *cpu, struct jfrprof_space *space, void *argument)
{
	const struct jfrprof_emit_scope *scope = argument;
	const struct jfrprof_session *session = cpu->session;
	struct jfrprof_scope_record record = { .duration_ns = scope->duration_ns };
	u32 count;
	u64 now;

	if (!jfrprof_session_has(session, JFRPROF_CONFIG_SCOPES) || !records_caller(cpu) ||
	    scope->duration_ns < READ_ONCE(session->config.scope_threshold_ns))
		return;
	now = ktime_get_ns();
	count = thin(cpu, &space->scopes, READ_ONCE(session->config.unthinned_scopes),
		     scope->duration_ns, now);
	if (!count)
		return;
	record.nr_thinned = count - 1;
	record.start_ns = scope->end_ns - scope->duration_ns;
	strscpy(record.name, scope->name, sizeof(record.name));
	jfrprof_event_write(cpu, &scope_kind, &record, scope->skip_below, count, &now);
}

static u64 caller_clock_shift(void)
{
	struct timespec64 shift = {};

	timens_add_monotonic(&shift);
	return timespec64_to_ns(&shift);
}

u64 jfrprof_caller_clock_ns(void)
{
	return ktime_get_ns() + caller_clock_shift();
}

static int emit_scope(const void __user *argument)
{
	u64 now = ktime_get_ns(), shift = caller_clock_shift();
	struct jfrprof_emit_scope scope;
	int err = jfrprof_argument_read(&scope, JFRPROF_SCOPE_FROM_START, argument);

	if (err)
		return err;
	/* Whatever the caller says, a scope lies between the boot and now. */
	scope.end_ns = scope.end_ns ? min(scope.end_ns - shift, now) : now;
	if (scope.flags & JFRPROF_SCOPE_FROM_START)
		scope.duration_ns = scope.end_ns - min(scope.duration_ns - shift, scope.end_ns);
	scope.duration_ns = min(scope.duration_ns, scope.end_ns);
	scope.name[sizeof(scope.name) - 1] = 0;
	for_each_watcher(write_scope, &scope);
	return 0;
}

int jfrprof_library_call(unsigned int command, void __user *argument)
{
	switch (command) {
	case JFRPROF_IOC_QUERY:
		return emit_query(argument);
	case JFRPROF_IOC_EMIT_ALLOC:
		return emit_alloc(argument);
	case JFRPROF_IOC_EMIT_FREE:
		return emit_free(argument);
	case JFRPROF_IOC_EMIT_SCOPE:
		return emit_scope(argument);
	default:
		return -ENOTTY;
	}
}
