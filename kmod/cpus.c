// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/sched/mm.h>

#include "core/cpu_buffers.h"
#include "core/node_pages.h"
#include "core/request.h"
#include "cpus.h"
#include "events/sampler.h"
#include "events/stall.h"

static enum cpuhp_state hotplug_state;

static size_t runtime_offset(const struct jfrprof_session *session)
{
	return sizeof(struct jfrprof_buffers) +
	       (session->max_depth + JFRPROF_MAX_KERNEL_FRAMES) * sizeof(u64);
}

/* The window, if there is one, comes last. */
static size_t window_offset(const struct jfrprof_session *session)
{
	return runtime_offset(session) + jfrprof_runtime_buffers_size(session->max_depth);
}

static size_t buffers_size(const struct jfrprof_session *session)
{
	return PAGE_ALIGN(window_offset(session) +
			  session->sends_stack_changes * sizeof(struct jfrprof_stack_window));
}

static long percpu_size(void)
{
	return sizeof(struct jfrprof_cpu) * num_possible_cpus();
}

static void charge_buffers(struct jfrprof_session *session, long count)
{
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_SESSION,
			      count * (long)buffers_size(session));
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_RINGS,
			      count * (long)(PAGE_SIZE + session->ring_bytes));
}

static struct jfrprof_buffers *alloc_buffers(struct jfrprof_session *session, int node)
{
	struct mem_cgroup *previous = set_active_memcg(session->memory.memcg);
	struct jfrprof_buffers *buffers = jfrprof_node_pages_alloc(buffers_size(session), node);
	int err = buffers ? jfrprof_ring_init(&buffers->ring, session->ring_bytes, node) : -ENOMEM;

	set_active_memcg(previous);
	if (err) {
		jfrprof_node_pages_free(buffers, buffers_size(session));
		return NULL;
	}
	buffers->runtime = (void *)buffers + runtime_offset(session);
	if (session->sends_stack_changes)
		buffers->window = (void *)buffers + window_offset(session);
	charge_buffers(session, 1);
	return buffers;
}

static void free_buffers(struct jfrprof_session *session, struct jfrprof_buffers *buffers)
{
	if (!buffers)
		return;
	jfrprof_ring_destroy(&buffers->ring);
	jfrprof_node_pages_free(buffers, buffers_size(session));
	charge_buffers(session, -1);
}

struct gift {
	struct jfrprof_session *session;
	struct jfrprof_buffers *buffers;
};

/* Context: an interrupt on the CPU itself, which is therefore between two events. */
static void accept_buffers(void *data)
{
	const struct gift *gift = data;
	struct jfrprof_session *session = gift->session;

	/* A reader that sees the new count can map the ring, and the other way round. */
	raw_spin_lock(&session->shared.ring_lock);
	this_cpu_ptr(session->cpus)->buffers = gift->buffers;
	session->shared.nr_rings++;
	raw_spin_unlock(&session->shared.ring_lock);
	jfrprof_request(session, JFRPROF_REQUEST_WAKE);
}

bool jfrprof_cpus_give_buffers(struct jfrprof_session *session)
{
	int number;

	for_each_possible_cpu(number) {
		struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);
		struct gift gift = { .session = session };

		if (!READ_ONCE(cpu->wants_buffers))
			continue;
		gift.buffers = alloc_buffers(session, cpu_to_node(number));
		if (!gift.buffers)
			return false;
		/* A CPU that has gone offline will ask again. */
		if (smp_call_function_single(number, accept_buffers, &gift, true))
			free_buffers(session, gift.buffers);
		WRITE_ONCE(cpu->wants_buffers, false);
	}
	return true;
}

unsigned int jfrprof_nr_rings(struct jfrprof_session *session)
{
	unsigned long flags;
	unsigned int count;

	raw_spin_lock_irqsave(&session->shared.ring_lock, flags);
	count = session->shared.nr_rings;
	raw_spin_unlock_irqrestore(&session->shared.ring_lock, flags);
	return count;
}

/* Context: the hotplug thread of CPU @number, on that CPU. */
static int cpu_came_online(unsigned int number, struct hlist_node *node)
{
	struct jfrprof_session *session = hlist_entry(node, struct jfrprof_session, hotplug.node);

	local_irq_disable();
	jfrprof_sampler_allow(per_cpu_ptr(session->cpus, number));
	local_irq_enable();
	return 0;
}

/* Context: as above. The kernel would otherwise move the timer to another CPU. */
static int cpu_going_offline(unsigned int number, struct hlist_node *node)
{
	struct jfrprof_session *session = hlist_entry(node, struct jfrprof_session, hotplug.node);

	local_irq_disable();
	jfrprof_sampler_forbid(per_cpu_ptr(session->cpus, number));
	local_irq_enable();
	return 0;
}

int jfrprof_cpus_create(struct jfrprof_session *session)
{
	int number, err;

	session->cpus = alloc_percpu_gfp(struct jfrprof_cpu, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!session->cpus)
		return -ENOMEM;
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_SESSION, percpu_size());
	for_each_possible_cpu(number) {
		struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

		cpu->session = session;
		jfrprof_sampler_init(cpu);
		jfrprof_stall_init(cpu);
	}
	raw_spin_lock_init(&session->shared.walk_lock);
	raw_spin_lock_init(&session->shared.ring_lock);
	session->shared.buffers = alloc_buffers(session, NUMA_NO_NODE);
	if (!session->shared.buffers)
		return -ENOMEM;
	session->shared.nr_rings = 1;
	err = cpuhp_state_add_instance_nocalls(hotplug_state, &session->hotplug.node);
	if (err)
		return err;
	cpus_read_lock();
	for_each_online_cpu(number)
		jfrprof_sampler_allow(per_cpu_ptr(session->cpus, number));
	cpus_read_unlock();
	return 0;
}

static void park_this_cpu(void *data)
{
	struct jfrprof_session *session = data;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);

	jfrprof_sampler_forbid(cpu);
	cpu->running = NULL;
}

/* Ends all events, since each needs cpu->running, which a stopped session never sets again. */
void jfrprof_cpus_park(struct jfrprof_session *session)
{
	int number;

	on_each_cpu(park_this_cpu, session, true);
	for_each_possible_cpu(number)
		jfrprof_stall_sync(per_cpu_ptr(session->cpus, number));
}

void jfrprof_cpus_ignore_hotplug(struct jfrprof_session *session)
{
	cpuhp_state_remove_instance_nocalls(hotplug_state, &session->hotplug.node);
}

void jfrprof_cpus_destroy(struct jfrprof_session *session)
{
	int number;

	if (!session->cpus)
		return;
	for_each_possible_cpu(number)
		free_buffers(session, per_cpu_ptr(session->cpus, number)->buffers);
	free_buffers(session, session->shared.buffers);
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_SESSION, -percpu_size());
	free_percpu(session->cpus);
}

/* Context: holds the caller's mmap lock, so takes no mutex of ours. */
int jfrprof_cpus_map_ring(struct jfrprof_session *session, struct vm_area_struct *vma)
{
	unsigned long pages = 1 + session->ring_bytes / PAGE_SIZE, number = vma->vm_pgoff / pages;
	const struct jfrprof_buffers *buffers = NULL;

	if (vma->vm_pgoff % pages || number > JFRPROF_SHARED_RING)
		return -EINVAL;
	raw_spin_lock_irq(&session->shared.ring_lock);
	if (number == JFRPROF_SHARED_RING)
		buffers = session->shared.buffers;
	else if (cpu_possible(number))
		buffers = per_cpu_ptr(session->cpus, number)->buffers;
	raw_spin_unlock_irq(&session->shared.ring_lock);
	return buffers ? jfrprof_ring_map(&buffers->ring, vma, number == JFRPROF_SHARED_RING) :
			 -ENODEV;
}

int jfrprof_cpus_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "jfrprof:online", cpu_came_online,
					    cpu_going_offline);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void jfrprof_cpus_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
