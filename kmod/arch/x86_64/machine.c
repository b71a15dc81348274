// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/sched/task_stack.h>

#include <asm/unistd.h>
#include <asm/unwind.h>

#include "arch/x86_64/machine.h"
#include "arch/x86_64/page_table.h"
#include "core/compat.h"

/* A function may keep data, and an epilogue's rules may point, this far below sp. */
#define RED_ZONE 128
#define REG_AX 0
/* An interrupt handler's own frames, at most. */
#define MAX_HANDLER_FRAMES 32

/* NULL if @task has none that make sense. */
static __always_inline struct pt_regs *saved_user_regs(struct task_struct *task)
{
	/* Another task may die at any moment. Its pointer is then cleared, but RCU keeps the stack. */
	void *stack = READ_ONCE(task->stack);
	struct pt_regs *regs;

	if (!stack)
		return NULL;
	regs = (struct pt_regs *)(stack + THREAD_SIZE - TOP_OF_KERNEL_STACK_PADDING) - 1;
	/* During exec and sigreturn the registers are being replaced, and may not go together. */
	if (jfrprof_never_in_user_space(task) || task->in_execve || !user_mode(regs))
		return NULL;
	return regs;
}

struct jfrprof_system_call jfrprof_system_call_of(struct task_struct *task)
{
	struct pt_regs *regs = saved_user_regs(task);

	/* A dying task keeps the number of the call that it was killed in. */
	if (!regs || (task->flags & PF_EXITING) || (task_thread_info(task)->status & TS_COMPAT))
		return (struct jfrprof_system_call){ .number = -1 };
	return (struct jfrprof_system_call){ (int)regs->orig_ax,
					     { regs->di, regs->si, regs->dx, regs->r10 } };
}

static __always_inline void set_four(u64 *words, u64 a, u64 b, u64 c, u64 d)
{
	words[0] = a;
	words[1] = b;
	words[2] = c;
	words[3] = d;
	barrier();
}

enum jfrprof_user_mode jfrprof_user_registers(struct task_struct *task,
					      struct jfrprof_registers *registers)
{
	struct pt_regs *regs = saved_user_regs(task);

	if (!regs)
		return JFRPROF_USER_NONE;
	/* Four at a time, or the compiler loads all before it stores any, and spills them. */
	set_four(registers->gpr, regs->ax, regs->dx, regs->cx, regs->bx);
	set_four(registers->gpr + 4, regs->si, regs->di, regs->bp, regs->sp);
	set_four(registers->gpr + 8, regs->r8, regs->r9, regs->r10, regs->r11);
	set_four(registers->gpr + 12, regs->r12, regs->r13, regs->r14, regs->r15);
	registers->ip = regs->ip;
	registers->known = BIT(JFRPROF_NR_REGS) - 1;
	registers->flags = JFRPROF_REGS_EXACT_IP;
	if (!user_64bit_mode(regs))
		return JFRPROF_USER_32_BIT;
	if (regs->orig_ax == __NR_rt_sigreturn)
		return JFRPROF_USER_NONE;
	/* In a system call ax holds the result so far, which only in a clone says anything. */
	if ((long)regs->orig_ax >= 0 && regs->orig_ax != __NR_clone && regs->orig_ax != __NR_clone3)
		registers->known &= ~BIT(REG_AX);
	return JFRPROF_USER_64_BIT;
}

struct jfrprof_stack_extent jfrprof_stack_extent(const struct task_struct *task,
						 const struct mm_struct *mm, unsigned long sp,
						 unsigned long limit)
{
	/* The first thread's stack ends at its arguments, and another's at its control block. */
	const unsigned long tops[] = { mm->start_stack, task->thread.fsbase };
	struct jfrprof_stack_extent extent = { (sp & ~7UL) - RED_ZONE, limit, true };
	int i;

	for (i = 0; i < ARRAY_SIZE(tops); i++) {
		unsigned long length = ALIGN(tops[i] + sizeof(long) - extent.start, 8);

		if (tops[i] >= sp && length <= extent.length) {
			extent.length = length;
			extent.capped = false;
		}
	}
	return extent;
}

/* The entry that maps an address: of the last level, or of a huge page. */
struct leaf_entry {
	const unsigned long *slot;
	unsigned long value;
	unsigned long size; /* of what it maps */
};

static __always_inline struct leaf_entry leaf_at(const void *slot, unsigned long value,
						 unsigned long size)
{
	return (struct leaf_entry){ slot, value, size };
}

/* With interrupts off page tables are not freed under us, as in the kernel's own fast GUP. */
static __always_inline pud_t *find_pud(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgdp, pgd;
	p4d_t *p4dp, p4d;

	if (address >= TASK_SIZE_MAX)
		return NULL;
	pgdp = pgd_offset(mm, address);
	pgd = READ_ONCE(*pgdp);
	if (!(native_pgd_val(pgd) & _PAGE_PRESENT))
		return NULL;
	if (!pgtable_l5_enabled())
		return jfrprof_table_below(pgd_val(pgd), pud_index(address));
	p4dp = jfrprof_table_below(pgd_val(pgd), p4d_index(address));
	p4d = READ_ONCE(*p4dp);
	return p4d_present(p4d) ? jfrprof_table_below(p4d_val(p4d), pud_index(address)) : NULL;
}

static __always_inline struct leaf_entry find_leaf(struct mm_struct *mm, unsigned long address)
{
	pud_t *pudp = find_pud(mm, address), pud;
	pmd_t *pmdp, pmd;
	pte_t *ptep;

	if (!pudp)
		return (struct leaf_entry){};
	pud = READ_ONCE(*pudp);
	if (!jfrprof_points_at_table(native_pud_val(pud)))
		return leaf_at(pudp, native_pud_val(pud), PUD_SIZE);
	pmdp = jfrprof_table_below(pud_val(pud), pmd_index(address));
	pmd = READ_ONCE(*pmdp);
	if (!jfrprof_points_at_table(native_pmd_val(pmd)))
		return leaf_at(pmdp, native_pmd_val(pmd), PMD_SIZE);
	ptep = jfrprof_table_below(pmd_val(pmd), pte_index(address));
	return leaf_at(ptep, native_pte_val(READ_ONCE(*ptep)), PAGE_SIZE);
}

void jfrprof_page_table_find(struct jfrprof_page_table *table, unsigned long address)
{
	/* The real entry of a huge page may come to point at a table. */
	static const unsigned long plain = JFRPROF_PLAIN_MEMORY;
	const struct leaf_entry leaf = find_leaf(current->mm, address);
	const unsigned long number = jfrprof_page_table_number(address);

	if (likely(leaf.size == PAGE_SIZE))
		*table = (struct jfrprof_page_table){ number, leaf.slot - pte_index(address),
						      PTRS_PER_PTE - 1 };
	else if (jfrprof_entry_is_plain(leaf.value))
		*table = (struct jfrprof_page_table){ number, &plain, 0 };
	else
		table->number = ULONG_MAX;
}

void jfrprof_page_directory_find(struct jfrprof_page_directory *directory, unsigned long address)
{
	const pud_t *pudp = find_pud(current->mm, address);
	const unsigned long entry = pudp ? native_pud_val(READ_ONCE(*pudp)) : 0;

	directory->number = ULONG_MAX;
	/* A paravirtual Xen guest's entries hold the hypervisor's page numbers. */
	if (!jfrprof_points_at_table(entry) || cpu_feature_enabled(X86_FEATURE_XENPV))
		return;
	directory->number = jfrprof_page_directory_number(address);
	directory->entries = jfrprof_table_below(entry, 0);
}

bool jfrprof_user_page_readable(unsigned long address)
{
	return jfrprof_entry_is_plain(find_leaf(current->mm, address).value);
}

bool jfrprof_in_small_page_table(struct mm_struct *mm, unsigned long address)
{
	return find_leaf(mm, address).size == PAGE_SIZE;
}

/* With no reference the page may be freed meanwhile, which gives a wrong answer and nothing worse. */
static enum jfrprof_page_state state_of_frame(unsigned long frame)
{
	struct page *page = pfn_to_online_page(frame);
	struct folio *folio = page ? page_folio(page) : NULL;

	/* The huge page of zeros has no mapping, and neither has a driver's page. */
	if (!folio || !READ_ONCE(folio->mapping))
		return JFRPROF_PAGE_ABSENT;
	if (folio_test_anon(folio))
		return JFRPROF_PAGE_ANONYMOUS;
	/* The accessor asserts that the folio is not a tail page, which it may have become. */
	return test_bit(PG_swapbacked, (const unsigned long *)&folio->flags) ? JFRPROF_PAGE_SHARED :
									       JFRPROF_PAGE_FILE;
}

enum jfrprof_page_state jfrprof_page_state(struct mm_struct *mm, unsigned long address)
{
	const struct leaf_entry leaf = find_leaf(mm, address);
	const pte_t pte = native_make_pte(leaf.value);
	const pmd_t pmd = native_make_pmd(leaf.value);

	if (pte_none(pte) || leaf.size == PUD_SIZE)
		return JFRPROF_PAGE_ABSENT;
	if (leaf.size == PAGE_SIZE ? !pte_present(pte) : !pmd_present(pmd))
		return JFRPROF_PAGE_SWAPPED;
	if (leaf.value & _PAGE_SPECIAL)
		return JFRPROF_PAGE_ABSENT;
	return state_of_frame(leaf.size == PAGE_SIZE ? pte_pfn(pte) : pmd_pfn(pmd));
}

/* Gives the frame of @address if @leaf has been made PROT_NONE; a swapped page's never is. */
static bool hidden_frame(const struct leaf_entry *leaf, unsigned long address, unsigned long *frame)
{
	const pte_t pte = native_make_pte(leaf->value);
	const pmd_t pmd = native_make_pmd(leaf->value);

	if (leaf->size == PAGE_SIZE && pte_protnone(pte))
		*frame = pte_pfn(pte);
	else if (leaf->size == PMD_SIZE && pmd_protnone(pmd) && (leaf->value & _PAGE_PSE))
		*frame = pmd_pfn(pmd) + pte_index(address);
	else
		return false;
	return !(leaf->value & JFRPROF_NOT_PLAIN_MEMORY);
}

bool jfrprof_hidden_page_find(struct jfrprof_hidden_page *page, unsigned long address)
{
	const struct leaf_entry leaf = find_leaf(current->mm, address);
	unsigned long frame;

	/* Only RAM that the page allocator manages is online: no device, and no persistent memory. */
	if (!hidden_frame(&leaf, address, &frame) || !pfn_to_online_page(frame))
		return false;
	*page = (struct jfrprof_hidden_page){ .address = address & PAGE_MASK,
					      .bytes = pfn_to_kaddr(frame),
					      .slot = leaf.slot,
					      .entry = leaf.value };
	return true;
}

/*
 * No TLB holds a PROT_NONE entry, so the kernel clears one without the IPI that we would hold back,
 * and the page can be freed at any moment. Reading it is harmless even then: it stays RAM, and if
 * it has left the direct map, as secret memory has, the copy fails. The bytes are the target's only
 * if the entry is the same afterwards.
 */
bool jfrprof_hidden_page_read(const struct jfrprof_hidden_page *page, void *to, unsigned long from,
			      unsigned long length)
{
	bool copied = !copy_from_kernel_nofault(to, page->bytes + offset_in_page(from), length);

	/* The bytes before the entry. Pairs with the atomic clearing that precedes the page's freeing. */
	smp_rmb();
	if (copied && READ_ONCE(*page->slot) == page->entry)
		return true;
	memset(to, 0, length);
	return false;
}

static unsigned int collect_frames(struct unwind_state *state, u64 *frames, unsigned int count)
{
	for (; count < JFRPROF_MAX_KERNEL_FRAMES && !unwind_done(state); unwind_next_frame(state)) {
		unsigned long address = unwind_get_return_address(state);

		if (!address)
			break;
		frames[count++] = unwind_get_entry_regs(state, NULL) ? address : address - 1;
	}
	return count;
}

unsigned int jfrprof_kernel_frames_from(struct pt_regs *regs, u64 *frames)
{
	struct unwind_state state;

	frames[0] = regs->ip;
	unwind_start(&state, current, regs, NULL);
	return collect_frames(&state, frames, 1);
}

unsigned int jfrprof_kernel_frames_interrupted(u64 *frames)
{
	struct unwind_state state;
	int skipped;

	unwind_start(&state, current, NULL, NULL);
	for (skipped = 0; skipped < MAX_HANDLER_FRAMES && !unwind_done(&state); skipped++) {
		if (unwind_get_entry_regs(&state, NULL))
			return collect_frames(&state, frames, 0);
		unwind_next_frame(&state);
	}
	return 0;
}

bool jfrprof_is_below_interrupt(void)
{
	struct unwind_state state;
	int depth;

	unwind_start(&state, current, NULL, NULL);
	for (depth = 0; depth < JFRPROF_MAX_KERNEL_FRAMES && !unwind_done(&state); depth++) {
		struct pt_regs *regs = unwind_get_entry_regs(&state, NULL);

		if (regs)
			return regs != task_pt_regs(current);
		unwind_next_frame(&state);
	}
	return true;
}

unsigned int jfrprof_kernel_frames_of(struct task_struct *task, u64 *frames)
{
	struct unwind_state state;

	unwind_start(&state, task, NULL, NULL);
	return collect_frames(&state, frames, 0);
}
