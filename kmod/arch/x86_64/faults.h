/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What can be known of a page fault before it is handled. Context: interrupts off. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_FAULTS_H
#define JFRPROF_KMOD_ARCH_X86_64_FAULTS_H

#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/sched.h>

#include <asm/trap_pf.h>

static inline bool jfrprof_fault_is_write(unsigned long error_code)
{
	return error_code & X86_PF_WRITE;
}

#define JFRPROF_WRITE_INDEX X86_PF_WRITE

/* 0 for a read. As an index it costs an instruction less than a bool would. */
static inline unsigned long jfrprof_fault_write_index(unsigned long error_code)
{
	return error_code & X86_PF_WRITE;
}

static inline bool jfrprof_fault_is_from_user(unsigned long error_code)
{
	return error_code & X86_PF_USER;
}

static inline bool jfrprof_fault_had_interrupts_on(const struct pt_regs *regs)
{
	return regs->flags & X86_EFLAGS_IF;
}

/*
 * The table whose entries can map huge pages, for the gibibyte of a thread's last fault. Walking
 * down to it would cost a fault more than all the rest of its probe. Zeroed, it is empty.
 *
 * A page table is freed only after a TLB flush, which first raises the generation and then waits
 * for the CPUs that have interrupts off. So the table stays for as long as the generation does.
 */
struct jfrprof_huge_table {
	/* Both are just past the table, so that an empty one covers nothing. */
	unsigned long end_index;
	const pmd_t *end;
	const struct mm_struct *mm; /* no reference: empty this at exec */
	u64 generation;
};

/*
 * Whether @table has @address, and there a table of small pages, so that no fault brings a huge one.
 * It must be empty, or of the current address space.
 */
static __always_inline bool jfrprof_known_to_be_split(const struct jfrprof_huge_table *table,
						      unsigned long address)
{
	const long index = (address >> PMD_SHIFT) - table->end_index;

	if ((unsigned long)index < (unsigned long)-PTRS_PER_PMD ||
	    table->generation != atomic64_read(&table->mm->context.tlb_gen))
		return false;
	/* An empty entry's low byte is 0, and a huge page's has its top bit set. */
	BUILD_BUG_ON(_PAGE_PSE != 0x80);
	return data_race(*(const s8 *)(table->end + index) > 0);
}

/* Looks in the current address space. Returns false, and changes nothing, if there is none yet. */
static __always_inline bool jfrprof_huge_table_find(struct jfrprof_huge_table *table,
						    unsigned long address)
{
	struct mm_struct *mm = current->mm;
	/* Before the walk, so that a table which is freed after it is not trusted. */
	const u64 generation = atomic64_read_acquire(&mm->context.tlb_gen);
	pgd_t *pgdp = pgd_offset(mm, address), pgd = READ_ONCE(*pgdp);
	p4d_t *p4dp, p4d;
	pud_t pud;

	if (pgd_none(pgd))
		return false;
	p4dp = p4d_offset_lockless(pgdp, pgd, address);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return false;
	pud = READ_ONCE(*pud_offset_lockless(p4dp, p4d, address));
	if ((native_pud_val(pud) & (_PAGE_PRESENT | _PAGE_PSE)) != _PAGE_PRESENT)
		return false;
	*table = (struct jfrprof_huge_table){
		.end_index = ((address | ~PUD_MASK) >> PMD_SHIFT) + 1,
		.end = pud_pgtable(pud) + PTRS_PER_PMD,
		.mm = mm,
		.generation = generation,
	};
	return true;
}

#endif
