/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libdw is loaded only where it is needed, so that it adds nothing to the recorder's size. */
#ifndef JFRPROF_SYMBOLS_LINES_LIBDW_H
#define JFRPROF_SYMBOLS_LINES_LIBDW_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "symbols/lines/debug_sections.h"

/* clang-format off */
#define LIBDW_FUNCTIONS(each) \
	each(attr) each(attr_integrate) each(begin_elf) each(child) each(cu_info) each(end) \
	each(formref_die) each(formstring) each(formudata) each(get_units) each(getelf) \
	each(lowpc) each(ranges) each(setalt) each(siblingof) each(tag)
/* clang-format on */

/* dw.NAME is dwarf_NAME(), once libdw_load() has succeeded. */
#define LIBDW_MEMBER(name) __typeof__(dwarf_##name) *name;
extern struct libdw {
	LIBDW_FUNCTIONS(LIBDW_MEMBER)
} dw;

bool libdw_load(void);

/* libdw gets nothing but @sections, which it borrows, and so opens no file. NULL on failure. */
Dwarf *libdw_begin(const struct debug_sections *sections);
/* Accepts NULL. */
void libdw_end(Dwarf *dwarf);

/* An attribute of @die itself; NULL or @fallback if it has none. */
const char *libdw_string(Dwarf_Die *die, unsigned int name);
uint64_t libdw_number(Dwarf_Die *die, unsigned int name, uint64_t fallback);

#endif
