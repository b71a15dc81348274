// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/layout/code_layout.h"

#include <unistd.h>

#include "base/macros.h"
#include "symbols/elf/elf_contents.h"

/* An image can only be mapped if it starts on a page. */
#define PAGE_BYTES 4096ull
#define MAX_SEARCHED_PAGES (1u << 18)

static uint64_t page_start(uint64_t offset)
{
	return offset & ~(PAGE_BYTES - 1);
}

static bool is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* Whether the moved text, if it starts at @address, holds what @segment has there. */
static bool samples_match(const struct elf_file *file, const Elf64_Phdr *segment,
			  const struct jfrprof_moved_text *moved, uint64_t address)
{
	bool any_matched = false;

	for (size_t i = 0; i < JFRPROF_MOVED_TEXT_SAMPLES; i++) {
		uint64_t within =
			address + moved->bytes / JFRPROF_MOVED_TEXT_SAMPLES * i - segment->p_vaddr;
		uint64_t word;

		if (!moved->samples[i] || within >= segment->p_filesz ||
		    segment->p_filesz - within < sizeof(word))
			continue;
		if (!elf_read(file, segment->p_offset + within, &word, sizeof(word)) ||
		    word != moved->samples[i])
			return false;
		any_matched = true;
	}
	return any_matched;
}

static void place_at(const struct elf_file *file, const struct jfrprof_moved_text *moved,
		     uint64_t address, struct code_layout *layout)
{
	for (size_t i = 0; i < file->segments.count && !layout->count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (is_code(segment) && samples_match(file, segment, moved, address))
			layout->images[layout->count++] = (struct code_image){
				.shift = (int64_t)(segment->p_vaddr - segment->p_offset - address)
			};
	}
}

/* Several segments can share the page that is mapped next, each at an address of its own. */
static void place_moved_text(const struct elf_file *file, const struct jfrprof_moved_text *moved,
			     struct code_layout *layout)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *next = &file->segments.items[i];

		if (next->p_type == PT_LOAD && moved->next_offset >= page_start(next->p_offset) &&
		    moved->next_offset < next->p_offset + next->p_filesz)
			place_at(file, moved,
				 next->p_vaddr - next->p_offset + moved->next_offset -
					 moved->distance,
				 layout);
	}
}

/* Where the parts that the headers know of end. A damaged header can put that anywhere. */
static uint64_t image_end(const struct elf_file *image)
{
	uint64_t end = image->header.e_shoff + image->sections.count * sizeof(Elf64_Shdr);

	for (size_t i = 0; i < image->segments.count; i++)
		end = MAX(end,
			  image->segments.items[i].p_offset + image->segments.items[i].p_filesz);
	for (size_t i = 0; i < image->sections.count; i++) {
		const Elf64_Shdr *section = &image->sections.items[i];

		if (section->sh_type != SHT_NOBITS)
			end = MAX(end, section->sh_offset + section->sh_size);
	}
	return MIN(MAX(end, 1), image->size);
}

/* Returns the length of the image at @start, or 1 if there is none. */
static uint64_t take_image_at(const struct elf_file *file, uint64_t start,
			      struct code_layout *layout)
{
	struct elf_file *image;
	char magic[SELFMAG];
	uint64_t length = 1;

	if (!elf_read(file, start, magic, SELFMAG) || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
	    elf_file_open_part(file, start, &image))
		return length;
	if (image->is_elf) {
		layout->images[layout->count++] = (struct code_image){ start, (int64_t)start };
		length = image_end(image);
	}
	elf_file_close(image);
	return length;
}

/* Reading the holes of a sparse file would fill the page cache with them. */
static uint64_t next_page_with_data(const struct elf_file *file, uint64_t offset)
{
	off_t data;

	offset = page_start(offset + PAGE_BYTES - 1);
	data = file->fd < 0 ? (off_t)offset : lseek(file->fd, (off_t)offset, SEEK_DATA);
	return data < 0 ? file->size : MAX(offset, page_start(data));
}

void code_layout_find(const struct elf_file *file, const struct jfrprof_moved_text *moved,
		      struct code_layout *layout)
{
	/* A table's offsets have 32 bits. */
	uint64_t at = 0, end = MIN(file->size, UINT32_MAX);

	layout->count = 0;
	if (moved->bytes) {
		place_moved_text(file, moved, layout);
		return;
	}
	if (file->is_elf) {
		layout->images[layout->count++] = (struct code_image){ 0 };
		at = image_end(file);
	}
	for (size_t pages = 0;
	     pages < MAX_SEARCHED_PAGES && layout->count < CODE_LAYOUT_MAX_IMAGES &&
	     (at = next_page_with_data(file, at)) < end;
	     pages++)
		at += take_image_at(file, at, layout);
}
