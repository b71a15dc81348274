/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of this directory sees of an elf_file. */
#ifndef JFRPROF_SYMBOLS_ELF_ELF_CONTENTS_H
#define JFRPROF_SYMBOLS_ELF_ELF_CONTENTS_H

#include <elf.h>

#include "base/buffer.h"
#include "symbols/elf/cursor.h"
#include "symbols/elf/elf_file.h"

/* A larger section, compressed or not, is treated as missing. */
#define ELF_MAX_SECTION_BYTES (256u << 20)

/* Bytes read from a file, with a NUL behind them. Empty if they could not be had. */
struct elf_bytes {
	uint8_t *data;
	size_t size;
	uint64_t address;
};

struct elf_file {
	int fd; /* -1 for an image in memory */
	bool owns_fd;
	const uint8_t *image;
	struct elf_bytes owned_image;
	uint64_t start; /* of the ELF header in fd, from which every offset counts */
	uint64_t size;

	bool is_elf;
	bool is_32_bit; /* its headers below have been widened */
	Elf64_Ehdr header;
	ARRAY(Elf64_Phdr) segments;
	ARRAY(Elf64_Shdr) sections;
	struct elf_bytes section_names;
	char build_id[BUILD_ID_TEXT_SIZE];
};

static inline struct cursor elf_bytes_at(const struct elf_bytes *bytes, uint64_t offset)
{
	return cursor_over(bytes->data, bytes->size, offset);
}

/* "" if @offset is out of bounds. */
static inline const char *elf_bytes_string(const struct elf_bytes *bytes, uint64_t offset)
{
	return offset < bytes->size ? (const char *)bytes->data + offset : "";
}

/* Room for @size bytes; empty past ELF_MAX_SECTION_BYTES or when out of memory. */
struct elf_bytes elf_bytes_alloc(uint64_t size);
void elf_bytes_free(struct elf_bytes *bytes);

/* Whether all @size bytes were there. */
bool elf_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);
struct elf_bytes elf_read_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);

/* From @address up to @max_size bytes, or the end of its segment. */
struct elf_bytes elf_read_address(const struct elf_file *file, uint64_t address, uint64_t max_size);

/* Whether @packed, in ELFCOMPRESS_ZLIB or ELFCOMPRESS_ZSTD, held exactly @size bytes. */
bool elf_unpack(uint32_t method, struct cursor packed, uint8_t *out, size_t size);

/* Decompresses if need be. @section may be NULL. */
struct elf_bytes elf_read_section(const struct elf_file *file, const Elf64_Shdr *section);

/* The first of each that has contents, or NULL. */
const Elf64_Shdr *elf_section_named(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_section_of_type(const struct elf_file *file, uint32_t type);
const Elf64_Phdr *elf_segment_of_type(const struct elf_file *file, uint32_t type);

const char *elf_section_name(const struct elf_file *file, const Elf64_Shdr *section);

/* A run of code, in file offsets. */
struct code_range {
	uint32_t start;
	uint32_t end;
};

/* Such a run, with its bytes. */
struct code_gap {
	struct code_range range;
	const uint8_t *code;
};

/* False unless all of it lies in one executable segment, within the file's first 4 GiB. */
bool elf_code_range(const struct elf_file *file, uint64_t address, uint64_t size,
		    struct code_range *range);

#endif
