// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libelf is not asked to unpack anything: it would unpack the location lists too, which are often
 * a third of a file, and Debian 12's knows no zstd.
 */
#include "symbols/lines/debug_sections.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Real debug information shrinks to no less than a twentieth. A bomb shrinks to a thousandth. */
#define MAX_GROWTH 64
#define ALWAYS_UNPACKED_BYTES ((uint64_t)16 << 20)
#define GNU_MAGIC "ZLIB"

const char *const debug_section_names[NR_DEBUG_SECTIONS] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",
	[DEBUG_STR] = "str",	       [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_ADDR] = "addr",	       [DEBUG_RANGES] = "ranges",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_LINE_STR] = "line_str",
	[DEBUG_LINE] = "line",	       [DEBUG_CU_INDEX] = "cu_index",
};

/* Older toolchains mark a packed section by the name .zdebug_NAME. */
static const Elf64_Shdr *find_section(const struct elf_file *file, enum debug_section which,
				      bool is_split, bool *is_gnu_packed)
{
	const char *suffix = is_split && which != DEBUG_CU_INDEX ? ".dwo" : "";
	const Elf64_Shdr *section;
	char name[32];

	snprintf(name, sizeof(name), ".debug_%s%s", debug_section_names[which], suffix);
	section = elf_section_named(file, name);
	*is_gnu_packed = !section;
	snprintf(name, sizeof(name), ".zdebug_%s%s", debug_section_names[which], suffix);
	return section ?: elf_section_named(file, name);
}

bool debug_sections_present(const struct elf_file *file, bool is_split)
{
	bool is_gnu_packed;

	return find_section(file, DEBUG_INFO, is_split, &is_gnu_packed);
}

static void unmap(struct section_bytes *bytes)
{
	size_t lead = (uintptr_t)bytes->data % getpagesize();

	if (bytes->size)
		munmap((void *)(bytes->data - lead), lead + bytes->size);
	*bytes = (struct section_bytes){ 0 };
}

static int map_section(const struct elf_file *file, const Elf64_Shdr *section,
		       struct section_bytes *bytes)
{
	size_t lead = section->sh_offset % getpagesize();
	uint8_t *mapping;

	if (section->sh_offset > file->size || section->sh_size > file->size - section->sh_offset)
		return -EBADMSG;
	mapping = mmap(NULL, lead + section->sh_size, PROT_READ, MAP_PRIVATE, file->fd,
		       (off_t)(section->sh_offset - lead));
	if (mapping == MAP_FAILED)
		return -ENOMEM;
	*bytes = (struct section_bytes){ mapping + lead, section->sh_size };
	/* cppcheck-suppress memleak ; @bytes leads back to it */
	return 0;
}

/* Leaves @packed at the stream. Returns the size that it claims to have. */
static uint64_t read_packing(const struct elf_file *file, struct cursor *packed, bool is_gnu_packed,
			     uint32_t *method)
{
	size_t word = file->is_32_bit ? 4 : 8;
	uint64_t size;

	if (is_gnu_packed) {
		*method = ELFCOMPRESS_ZLIB;
		cursor_skip(packed, strlen(GNU_MAGIC));
		return be64toh(cursor_unsigned(packed, 8));
	}
	*method = (uint32_t)cursor_unsigned(packed, word);
	size = cursor_unsigned(packed, word);
	cursor_skip(packed, word); /* the alignment */
	return size;
}

static int unpack(const struct elf_file *file, struct cursor packed, bool is_gnu_packed,
		  struct section_bytes *bytes)
{
	uint32_t method;
	uint64_t size = read_packing(file, &packed, is_gnu_packed, &method);
	uint8_t *room;

	if (packed.failed || !size)
		return -EBADMSG;
	if (size > ALWAYS_UNPACKED_BYTES && size / MAX_GROWTH > cursor_left(&packed))
		return -ENOMEM;
	room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return -ENOMEM;
	*bytes = (struct section_bytes){ room, size };
	return elf_unpack(method, packed, room, size) ? 0 : -EBADMSG;
}

static int load_section(const struct elf_file *file, enum debug_section which, bool is_split,
			struct section_bytes *bytes)
{
	bool is_gnu_packed;
	const Elf64_Shdr *section = find_section(file, which, is_split, &is_gnu_packed);
	struct section_bytes packed = { 0 };
	int err;

	if (!section)
		return 0;
	if (!is_gnu_packed && !(section->sh_flags & SHF_COMPRESSED))
		return map_section(file, section, bytes);
	err = map_section(file, section, &packed) ?:
		      unpack(file, cursor_over(packed.data, packed.size, 0), is_gnu_packed, bytes);
	unmap(&packed);
	return err;
}

int debug_sections_load(struct debug_sections *sections, const struct elf_file *file, bool is_split)
{
	int err = 0;

	*sections = (struct debug_sections){ .is_split = is_split };
	for (int which = 0; which < NR_DEBUG_SECTIONS && !err; which++)
		err = load_section(file, which, is_split, &sections->of[which]);
	return err;
}

void debug_sections_free(struct debug_sections *sections)
{
	for (int which = 0; which < NR_DEBUG_SECTIONS; which++)
		unmap(&sections->of[which]);
}
