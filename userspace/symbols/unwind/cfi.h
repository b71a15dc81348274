/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entries of .eh_frame and .debug_frame: DWARF's call frame information. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CFI_H
#define JFRPROF_SYMBOLS_UNWIND_CFI_H

#include "symbols/elf/elf_contents.h"

struct cfi_section {
	struct elf_bytes bytes;
	bool is_debug_frame;
	bool is_32_bit;
};

/* A CIE: what the entries of many functions share. */
struct cfi_common {
	size_t offset_plus_one; /* in the section; 0 until one is read */
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t address_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct cursor program;
};

/* An FDE. Zero it before its first use; reusing it saves reading the same CIE again. */
struct cfi_entry {
	size_t offset; /* in the section */
	uint64_t address;
	uint64_t size;
	struct cursor program;
	struct cfi_common common;
	uint64_t dropped_until; /* the end of the dropped code just before, or 0 */
};

/* Both are empty if there is none. Free .bytes when done. */
struct cfi_section cfi_read_eh_frame(const struct elf_file *file);
struct cfi_section cfi_read_debug_frame(const struct elf_file *file);

/* Reads the first sound FDE of live code at or after @offset, and moves @offset past it. */
bool cfi_next_entry(const struct cfi_section *section, size_t *offset, struct cfi_entry *entry);

/* Reads an address in one of the DW_EH_PE_ encodings. @cursor points into @bytes. */
uint64_t cfi_read_address(const struct elf_bytes *bytes, struct cursor *cursor, uint8_t encoding);

#endif
