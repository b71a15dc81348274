// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/elf_contents.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/macros.h"

#ifndef ELFCOMPRESS_ZSTD /* in glibc since 2.37 */
#define ELFCOMPRESS_ZSTD 2
#endif

struct elf_bytes elf_bytes_alloc(uint64_t size)
{
	struct elf_bytes bytes = { 0 };

	if (size && size <= ELF_MAX_SECTION_BYTES)
		bytes.data = mem_alloc(MEM_SYMBOLS, size + 1);
	if (bytes.data) {
		bytes.data[size] = 0;
		bytes.size = size;
	}
	return bytes;
}

void elf_bytes_free(struct elf_bytes *bytes)
{
	mem_free(MEM_SYMBOLS, bytes->data);
	*bytes = (struct elf_bytes){ 0 };
}

static bool is_inside(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

bool elf_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size)
{
	if (!is_inside(file, offset, size))
		return false;
	offset += file->start;
	if (file->fd < 0) {
		memcpy(buffer, file->image + offset, size);
		return true;
	}
	for (size_t done = 0; done < size;) {
		ssize_t got =
			pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));

		if (got > 0)
			done += got;
		else if (!got || errno != EINTR)
			return false;
	}
	return true;
}

struct elf_bytes elf_read_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct elf_bytes bytes = elf_bytes_alloc(is_inside(file, offset, size) ? size : 0);

	if (bytes.size && !elf_read(file, offset, bytes.data, size))
		elf_bytes_free(&bytes);
	return bytes;
}

static const Elf64_Phdr *segment_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

struct elf_bytes elf_read_address(const struct elf_file *file, uint64_t address, uint64_t max_size)
{
	const Elf64_Phdr *segment = segment_at(file, address);
	struct elf_bytes bytes = { 0 };

	if (segment) {
		uint64_t within = address - segment->p_vaddr;

		bytes = elf_read_bytes(file, segment->p_offset + within,
				       MIN(max_size, segment->p_filesz - within));
		bytes.address = address;
	}
	return bytes;
}

static bool unpack_zlib(struct cursor packed, uint8_t *out, size_t size)
{
	uLongf written = size;

	return uncompress(out, &written, packed.at, cursor_left(&packed)) == Z_OK &&
	       written == size;
}

/* Few files need libzstd, so it adds to the recorder's resident size only while one is read. */
static bool unpack_zstd(struct cursor packed, uint8_t *out, size_t size)
{
	void *library = dlopen("libzstd.so.1", RTLD_NOW);
	__typeof__(ZSTD_decompress) *decompress;
	bool unpacked;

	if (!library)
		return false;
	decompress = dlsym(library, "ZSTD_decompress");
	unpacked = decompress && decompress(out, size, packed.at, cursor_left(&packed)) == size;
	dlclose(library);
	return unpacked;
}

bool elf_unpack(uint32_t method, struct cursor packed, uint8_t *out, size_t size)
{
	if (method == ELFCOMPRESS_ZLIB)
		return unpack_zlib(packed, out, size);
	return method == ELFCOMPRESS_ZSTD && unpack_zstd(packed, out, size);
}

static struct elf_bytes unpack_section(const struct elf_bytes *section)
{
	struct cursor packed = elf_bytes_at(section, sizeof(Elf64_Chdr));
	struct elf_bytes bytes = { 0 };
	Elf64_Chdr header;

	if (packed.failed)
		return bytes;
	memcpy(&header, section->data, sizeof(header));
	if (header.ch_type == ELFCOMPRESS_ZLIB || header.ch_type == ELFCOMPRESS_ZSTD)
		bytes = elf_bytes_alloc(header.ch_size);
	if (bytes.size && !elf_unpack(header.ch_type, packed, bytes.data, bytes.size))
		elf_bytes_free(&bytes);
	return bytes;
}

struct elf_bytes elf_read_section(const struct elf_file *file, const Elf64_Shdr *section)
{
	struct elf_bytes bytes = { 0 };

	if (!section || section->sh_type == SHT_NOBITS)
		return bytes;
	bytes = elf_read_bytes(file, section->sh_offset, section->sh_size);
	if (section->sh_flags & SHF_COMPRESSED) {
		struct elf_bytes packed = bytes;

		bytes = unpack_section(&packed);
		elf_bytes_free(&packed);
	}
	bytes.address = section->sh_addr;
	return bytes;
}

const char *elf_section_name(const struct elf_file *file, const Elf64_Shdr *section)
{
	return elf_bytes_string(&file->section_names, section->sh_name);
}

const Elf64_Shdr *elf_section_named(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    !strcmp(elf_section_name(file, section), name))
			return section;
	}
	return NULL;
}

const Elf64_Shdr *elf_section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		if (file->sections.items[i].sh_type == type && file->sections.items[i].sh_size)
			return &file->sections.items[i];
	}
	return NULL;
}

const Elf64_Phdr *elf_segment_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		if (file->segments.items[i].p_type == type && file->segments.items[i].p_filesz)
			return &file->segments.items[i];
	}
	return NULL;
}

bool elf_code_range(const struct elf_file *file, uint64_t address, uint64_t size,
		    struct code_range *range)
{
	const Elf64_Phdr *segment = segment_at(file, address);
	uint64_t within, offset;

	if (!segment || !(segment->p_flags & PF_X))
		return false;
	within = address - segment->p_vaddr;
	offset = segment->p_offset + within;
	if (!size || size > segment->p_filesz - within || offset >= UINT32_MAX ||
	    size >= UINT32_MAX - offset)
		return false;
	*range = (struct code_range){ offset, offset + size };
	return true;
}
