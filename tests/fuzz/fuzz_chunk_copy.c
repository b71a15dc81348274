// SPDX-License-Identifier: GPL-2.0-or-later
/* Any bytes as a repository's file. Whatever is copied out must itself be intact. */
/* Run with: tests/fixtures/format-1 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jfr/chunk.h"
#include "jfr/write/chunk_copy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A second into the kept fixtures, which are the seeds, so that events get filtered. */
	struct jfr_copy first = { .fd = memfd_create("first", 0),
				  .from_epoch_ns = 1700000001000000000 };
	struct jfr_copy second = { .fd = memfd_create("second", 0) };
	int input = memfd_create("input", 0);
	off_t intact;

	if (jfr_write_fully(input, data, size, 0) || jfr_copy_chunks(&first, input, &intact))
		abort();
	first.after_gap = true;
	if (jfr_copy_chunks(&first, input, &intact) ||
	    jfr_copy_chunks(&second, first.fd, &intact) || intact != first.size)
		abort();
	close(input);
	close(first.fd);
	close(second.fd);
	return 0;
}
