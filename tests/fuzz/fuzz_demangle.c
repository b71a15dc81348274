// SPDX-License-Identifier: GPL-2.0-or-later
/* The first byte picks the scheme. What this looks for above all is a name that takes long. */
/* Run with: tests/fuzz/corpus/demangle */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "symbols/names/demangle.h"
#include "symbols/names/symbol_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char raw[SYMBOL_MAX_RAW_NAME + 1], name[SYMBOL_NAME_SIZE];

	if (!size)
		return 0;
	snprintf(raw, sizeof(raw), "_%c%.*s", data[0] & 1 ? 'R' : 'Z', (int)size - 1, data + 1);
	demangle(raw, name);
	assert(name[0] && memchr(name, 0, sizeof(name)));
	return 0;
}
