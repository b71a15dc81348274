// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/sched/mm.h>

#include "core/cpu_buffers.h"
#include "core/request.h"
#include "cpus.h"
#include "events/sampler.h"
#include "events/stall.h"

static enum cpuhp_state hotplug_state;

static size_t buffers_size(const struct jfrprof_session *session)
{
	return sizeof(struct jfrprof_buffers) +
	       (session->max_depth + JFRPROF_MAX_KERNEL_FRAMES) * sizeof(u64);
}

static long percpu_size(void)
{
	return sizeof(struct jfrprof_cpu) * num_possible_cpus();
}

static int add_buffers(struct jfrprof_session *session, struct jfrprof_cpu *cpu)
{
	struct jfrprof_memory *memory = &session->memory;
	struct jfrprof_buffers *buffers;
	struct mem_cgroup *previous;
	int err;

	buffers = jfrprof_alloc(memory, JFRPROF_MEMORY_SESSION, buffers_size(session), GFP_KERNEL);
	if (!buffers)
		return -ENOMEM;
	previous = set_active_memcg(memory->memcg);
	err = jfrprof_ring_init(&buffers->ring, session->ring_bytes);
	set_active_memcg(previous);
	if (err) {
		jfrprof_free(memory, JFRPROF_MEMORY_SESSION, buffers, buffers_size(session));
		return err;
	}
	jfrprof_memory_charge(memory, JFRPROF_MEMORY_RINGS, PAGE_SIZE + session->ring_bytes);
	/* Pairs with the acquire in jfrprof_cpus_map_ring(); the CPU itself needs none. */
	smp_store_release(&cpu->buffers, buffers);
	atomic_inc(&session->hotplug.nr_rings);
	return 0;
}

/* Context: the hotplug thread of CPU @number, on that CPU. */
static int cpu_came_online(unsigned int number, struct hlist_node *node)
{
	struct jfrprof_session *session = hlist_entry(node, struct jfrprof_session, hotplug.node);
	struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

	/* Never hold a CPU back: without a ring, its events are counted as lost. */
	if (!cpu->buffers && !add_buffers(session, cpu))
		jfrprof_request(session, JFRPROF_REQUEST_WAKE);
	local_irq_disable();
	jfrprof_sampler_allow(cpu);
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
	err = cpuhp_state_add_instance_nocalls(hotplug_state, &session->hotplug.node);
	if (err)
		return err;
	cpus_read_lock();
	for_each_online_cpu(number) {
		struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

		err = cpu->buffers ? 0 : add_buffers(session, cpu);
		if (err)
			break;
		jfrprof_sampler_allow(cpu);
	}
	cpus_read_unlock();
	if (err)
		jfrprof_cpus_ignore_hotplug(session);
	return err;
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
	struct jfrprof_memory *memory = &session->memory;
	int number;

	if (!session->cpus)
		return;
	for_each_possible_cpu(number) {
		struct jfrprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

		if (!cpu->buffers)
			continue;
		jfrprof_ring_destroy(&cpu->buffers->ring);
		jfrprof_memory_charge(memory, JFRPROF_MEMORY_RINGS,
				      -(long)(PAGE_SIZE + session->ring_bytes));
		jfrprof_free(memory, JFRPROF_MEMORY_SESSION, cpu->buffers, buffers_size(session));
	}
	jfrprof_memory_charge(memory, JFRPROF_MEMORY_SESSION, -percpu_size());
	free_percpu(session->cpus);
}

/* Context: holds the caller's mmap lock, so takes no lock of ours. */
int jfrprof_cpus_map_ring(struct jfrprof_session *session, struct vm_area_struct *vma)
{
	unsigned long pages = 1 + session->ring_bytes / PAGE_SIZE, number = vma->vm_pgoff / pages;
	const struct jfrprof_buffers *buffers;

	if (vma->vm_pgoff % pages || number >= nr_cpu_ids)
		return -EINVAL;
	if (!cpu_possible(number))
		return -ENODEV;
	/* Pairs with the release in add_buffers(). */
	buffers = smp_load_acquire(&per_cpu_ptr(session->cpus, number)->buffers);
	return buffers ? jfrprof_ring_map(&buffers->ring, vma) : -ENODEV;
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
