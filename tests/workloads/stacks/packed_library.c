// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * packed_library MILLISECONDS FILE OFFSET...: maps the library at each offset of the file, as an
 * archive's loader does, and calls its entry point for that long.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define LIBRARY_ROOM (1 << 20)

typedef void entry_point(void);

static entry_point *map_library(int fd, off_t start)
{
	char *base = mmap(NULL, LIBRARY_ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Elf64_Phdr segment;
	Elf64_Ehdr header;

	if (base == MAP_FAILED || pread(fd, &header, sizeof(header), start) != sizeof(header))
		err(1, "cannot read the library's header");
	for (size_t i = 0; i < header.e_phnum; i++) {
		off_t at = start + header.e_phoff + i * sizeof(segment);
		const char *mapped;
		size_t lead;

		if (pread(fd, &segment, sizeof(segment), at) != sizeof(segment))
			err(1, "cannot read a segment's header");
		if (segment.p_type != PT_LOAD)
			continue;
		lead = segment.p_vaddr % PAGE;
		mapped = mmap(base + segment.p_vaddr - lead, segment.p_filesz + lead,
			      PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0),
			      MAP_PRIVATE | MAP_FIXED, fd, start + segment.p_offset - lead);
		if (mapped != base + segment.p_vaddr - lead)
			err(1, "cannot map a segment");
	}
	return (entry_point *)(base + header.e_entry);
}

int main(int argc, char **argv)
{
	int fd = argc > 2 ? open(argv[2], O_RDONLY) : -1;

	if (fd < 0)
		errx(2, "usage: packed_library MILLISECONDS FILE OFFSET...");
	for (int i = 3; i < argc; i++) {
		entry_point *entry = map_library(fd, strtol(argv[i], NULL, 10));
		clock_t until = clock() + strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000);

		while (clock() < until)
			entry();
	}
	return 0;
}
