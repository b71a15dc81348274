// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The headers are read here rather than by libelf, which allocates whatever a file's counts ask
 * for: a sparse file could then take the recorder's memory.
 */
#include "symbols/elf/elf_contents.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS (1u << 18)
#define MAX_NOTE_BYTES 65536
#define MAX_NOTE_AREAS 16
#define GO_BUILD_ID_NOTE 4
#define GO_CONTENT_ID_BYTES 20

static bool read_header(struct elf_file *file)
{
	Elf64_Ehdr *header = &file->header;
	Elf32_Ehdr narrow;

	if (!elf_read(file, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	file->is_32_bit = header->e_ident[EI_CLASS] == ELFCLASS32;
	if (!file->is_32_bit)
		return true;
	memcpy(&narrow, header, sizeof(narrow));
	header->e_entry = narrow.e_entry;
	header->e_phoff = narrow.e_phoff;
	header->e_phnum = narrow.e_phnum;
	header->e_shoff = narrow.e_shoff;
	header->e_shnum = narrow.e_shnum;
	header->e_shstrndx = narrow.e_shstrndx;
	return true;
}

static Elf64_Phdr widen_segment(const Elf32_Phdr *narrow)
{
	return (Elf64_Phdr){
		.p_type = narrow->p_type,
		.p_flags = narrow->p_flags,
		.p_offset = narrow->p_offset,
		.p_vaddr = narrow->p_vaddr,
		.p_filesz = narrow->p_filesz,
		.p_align = narrow->p_align,
	};
}

static Elf64_Shdr widen_section(const Elf32_Shdr *narrow)
{
	return (Elf64_Shdr){
		.sh_name = narrow->sh_name,
		.sh_type = narrow->sh_type,
		.sh_flags = narrow->sh_flags,
		.sh_addr = narrow->sh_addr,
		.sh_offset = narrow->sh_offset,
		.sh_size = narrow->sh_size,
		.sh_link = narrow->sh_link,
		.sh_addralign = narrow->sh_addralign,
	};
}

static int read_segments(struct elf_file *file)
{
	size_t size = file->is_32_bit ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
	size_t count = MIN(file->header.e_phnum, MAX_SEGMENTS);
	struct elf_bytes bytes = elf_read_bytes(file, file->header.e_phoff, count * size);
	int err = array_reserve(&file->segments, count, MEM_SYMBOLS);

	for (size_t at = 0; !err && at < bytes.size; at += size) {
		const void *entry = bytes.data + at;

		file->segments.items[file->segments.count++] =
			file->is_32_bit ? widen_segment(entry) : *(const Elf64_Phdr *)entry;
	}
	elf_bytes_free(&bytes);
	return err;
}

static int read_section_headers(struct elf_file *file, size_t count)
{
	size_t size = file->is_32_bit ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
	struct elf_bytes bytes = elf_read_bytes(file, file->header.e_shoff, count * size);
	int err = array_reserve(&file->sections, bytes.size / size, MEM_SYMBOLS);

	file->sections.count = 0;
	for (size_t at = 0; !err && at < bytes.size; at += size) {
		const void *entry = bytes.data + at;

		file->sections.items[file->sections.count++] =
			file->is_32_bit ? widen_section(entry) : *(const Elf64_Shdr *)entry;
	}
	elf_bytes_free(&bytes);
	return err;
}

/* A count or an index that is too large for the file's header is in the first section's. */
static int read_sections(struct elf_file *file)
{
	size_t names = file->header.e_shstrndx;
	int err =
		read_section_headers(file, file->header.e_shoff ? MAX(file->header.e_shnum, 1) : 0);

	if (!file->sections.count)
		return err;
	if (names == SHN_XINDEX)
		names = file->sections.items[0].sh_link;
	if (!file->header.e_shnum)
		err = read_section_headers(file,
					   MIN(file->sections.items[0].sh_size, MAX_SECTIONS));
	if (names < file->sections.count)
		file->section_names = elf_read_section(file, &file->sections.items[names]);
	return err;
}

static bool has_name(struct cursor name, const char *wanted, size_t size)
{
	return cursor_left(&name) == size && !memcmp(name.at, wanted, size);
}

static void spell_id(struct cursor id, char text[BUILD_ID_TEXT_SIZE])
{
	for (; cursor_left(&id); text += 2)
		snprintf(text, 3, "%02x", cursor_u8(&id));
}

/* Go's id ends in a hash of the program's contents, which stands in for a missing GNU one. */
static void take_go_id(struct cursor id, char text[BUILD_ID_TEXT_SIZE])
{
	const uint8_t *slash = cursor_left(&id) ? memrchr(id.at, '/', cursor_left(&id)) : NULL;

	if (slash && id.end - slash - 1 == GO_CONTENT_ID_BYTES)
		spell_id((struct cursor){ .at = slash + 1, .end = id.end }, text);
}

static void scan_notes(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment,
		       char go_id[BUILD_ID_TEXT_SIZE])
{
	struct elf_bytes bytes = elf_read_bytes(file, offset, MIN(size, MAX_NOTE_BYTES));
	struct cursor notes = elf_bytes_at(&bytes, 0);
	size_t padding_mask = alignment == 8 ? 7 : 3;

	while (cursor_left(&notes) && !file->build_id[0]) {
		uint32_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		struct cursor name = cursor_take(&notes, name_size), id;

		cursor_skip(&notes, (size_t)(bytes.data - notes.at) & padding_mask);
		id = cursor_take(&notes, id_size);
		cursor_skip(&notes, (size_t)(bytes.data - notes.at) & padding_mask);
		if (type == NT_GNU_BUILD_ID && has_name(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) &&
		    id_size <= BUILD_ID_TEXT_SIZE / 2)
			spell_id(id, file->build_id);
		else if (type == GO_BUILD_ID_NOTE && has_name(name, "Go\0", 4))
			take_go_id(id, go_id);
	}
	elf_bytes_free(&bytes);
}

/* Sections come first: in a separate debug file, the segments' offsets mean nothing. */
static void read_build_id(struct elf_file *file)
{
	char go_id[BUILD_ID_TEXT_SIZE] = "";
	unsigned int areas = 0;

	for (size_t i = 0; i < file->sections.count && !file->build_id[0]; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if (section->sh_type == SHT_NOTE && areas++ < MAX_NOTE_AREAS)
			scan_notes(file, section->sh_offset, section->sh_size,
				   section->sh_addralign, go_id);
	}
	for (size_t i = 0; i < file->segments.count && !file->build_id[0]; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_NOTE)
			scan_notes(file, segment->p_offset, segment->p_filesz, segment->p_align,
				   go_id);
	}
	if (!file->build_id[0])
		memcpy(file->build_id, go_id, sizeof(go_id));
}

static int open_source(int fd, const void *image, uint64_t start, uint64_t size,
		       struct elf_file **result)
{
	struct elf_file *file = mem_calloc(MEM_SYMBOLS, 1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	file->fd = fd;
	file->image = image;
	file->start = start;
	file->size = size;
	file->is_elf = read_header(file);
	if (file->is_elf && (read_segments(file) || read_sections(file))) {
		elf_file_close(file);
		return -ENOMEM;
	}
	read_build_id(file);
	*result = file;
	return 0;
}

int elf_file_open(int fd, struct elf_file **file)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return -EINVAL;
	return open_source(fd, NULL, 0, status.st_size, file);
}

int elf_file_open_memory(const void *image, size_t size, struct elf_file **file)
{
	return open_source(-1, image, 0, size, file);
}

int elf_file_open_part(const struct elf_file *whole, uint64_t start, struct elf_file **file)
{
	return open_source(whole->fd, whole->image, start, whole->size - start, file);
}

int elf_file_open_vdso(struct elf_file **file)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -ENOENT;
	/* The kernel maps the whole image, whose last part is the section headers. */
	return elf_file_open_memory(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
				    file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	if (file->owns_fd)
		close(file->fd);
	elf_bytes_free(&file->owned_image);
	elf_bytes_free(&file->section_names);
	array_free(&file->sections, MEM_SYMBOLS);
	array_free(&file->segments, MEM_SYMBOLS);
	mem_free(MEM_SYMBOLS, file);
}

struct elf_code elf_file_code(const struct elf_file *file)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			return (struct elf_code){ segment->p_vaddr, segment->p_offset,
						  segment->p_filesz };
	}
	return (struct elf_code){ 0 };
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}
