/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which ELF images the code under one file id comes from. Nearly always that is the file itself, but
 * libraries can be packed into another file, and text can be moved to anonymous memory.
 */
#ifndef JFRPROF_SYMBOLS_LAYOUT_CODE_LAYOUT_H
#define JFRPROF_SYMBOLS_LAYOUT_CODE_LAYOUT_H

#include <stdint.h>

#include "symbols/elf/elf_file.h"
#include "uapi/jfrprof_ring.h"

#define CODE_LAYOUT_MAX_IMAGES 64

struct code_image {
	uint64_t start; /* of the ELF header in the file */
	int64_t shift;	/* from an offset in the image to a frame's offset */
};

/* Without images, the code is generated. */
struct code_layout {
	size_t count;
	struct code_image images[CODE_LAYOUT_MAX_IMAGES]; /* by rising start */
};

/* @moved has no bytes for an ordinary file. */
void code_layout_find(const struct elf_file *file, const struct jfrprof_moved_text *moved,
		      struct code_layout *layout);

#endif
