/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which pages of the current address space can be read without a fault, and without acting on a
 * device. Context: interrupts off, which keeps page tables from being freed.
 */
#ifndef JFRPROF_KMOD_ARCH_X86_64_PAGE_TABLE_H
#define JFRPROF_KMOD_ARCH_X86_64_PAGE_TABLE_H

#include <linux/pgtable.h>

/* In a page table entry: no struct page, or not cached. */
#define JFRPROF_NOT_PLAIN_MEMORY (_PAGE_SPECIAL | _PAGE_PCD | _PAGE_PWT)
#define JFRPROF_PLAIN_MEMORY (_PAGE_PRESENT | _PAGE_USER)

static __always_inline bool jfrprof_points_at_table(unsigned long entry)
{
	return (entry & (_PAGE_PRESENT | _PAGE_PSE)) == _PAGE_PRESENT;
}

/* The kernel's own accessors would ask again whether the entry is a huge page's. */
static __always_inline void *jfrprof_table_below(unsigned long entry, unsigned long index)
{
	return (unsigned long *)__va(entry & PTE_PFN_MASK) + index;
}

/* The last level of the page tables around one address. */
struct jfrprof_page_table {
	unsigned long number; /* of the span that it covers; ULONG_MAX for none */
	const unsigned long *entries;
	unsigned long index_mask; /* 0 for a huge page, which has one entry for all */
};

static __always_inline unsigned long jfrprof_page_table_number(unsigned long address)
{
	return address >> PMD_SHIFT;
}

/* Leaves @table covering nothing if there is neither a table nor a plain huge page. */
void jfrprof_page_table_find(struct jfrprof_page_table *table, unsigned long address);

static __always_inline bool jfrprof_entry_is_plain(unsigned long entry)
{
	return (entry & (JFRPROF_PLAIN_MEMORY | JFRPROF_NOT_PLAIN_MEMORY)) == JFRPROF_PLAIN_MEMORY;
}

/* Whether @table covers @address, and shows resident, ordinary memory there. */
static __always_inline bool jfrprof_page_table_allows(const struct jfrprof_page_table *table,
						      unsigned long address)
{
	return jfrprof_page_table_number(address) == table->number &&
	       jfrprof_entry_is_plain(
		       READ_ONCE(table->entries[(address >> PAGE_SHIFT) & table->index_mask]));
}

/* The same for any address; @table then is that address's. */
static __always_inline bool jfrprof_page_is_plain(struct jfrprof_page_table *table,
						  unsigned long address)
{
	if (jfrprof_page_table_number(address) != table->number)
		jfrprof_page_table_find(table, address);
	return jfrprof_page_table_allows(table, address);
}

/* The level above: for reads that are scattered over many tables. */
struct jfrprof_page_directory {
	unsigned long number; /* of the span that it covers; ULONG_MAX for none */
	const unsigned long *entries;
};

static __always_inline unsigned long jfrprof_page_directory_number(unsigned long address)
{
	return address >> PUD_SHIFT;
}

/* Leaves @directory covering nothing if there is none, or its entries cannot be read as they are. */
void jfrprof_page_directory_find(struct jfrprof_page_directory *directory, unsigned long address);

/* As jfrprof_page_table_allows(). */
static __always_inline bool
jfrprof_page_directory_allows(const struct jfrprof_page_directory *directory, unsigned long address)
{
	unsigned long entry;

	if (unlikely(jfrprof_page_directory_number(address) != directory->number))
		return false;
	entry = READ_ONCE(directory->entries[pmd_index(address)]);
	if (likely(jfrprof_points_at_table(entry)))
		entry = READ_ONCE(*(unsigned long *)jfrprof_table_below(entry, pte_index(address)));
	return jfrprof_entry_is_plain(entry);
}

#endif
