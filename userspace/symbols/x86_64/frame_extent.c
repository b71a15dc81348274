// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/frame_extent.h"

#include "uapi/x86_64/decoder.h"

#define MAX_BYTES_BEFORE 256
#define REX_W 0x48
#define EXTENSION_ADD 0
#define EXTENSION_SUB 5

uint64_t frame_extent(struct jfrprof_code_reader *code, uint64_t ip)
{
	struct jfrprof_instruction found;

	for (uint64_t at = ip - 1; ip - at <= MAX_BYTES_BEFORE; at--) {
		if (jfrprof_code_byte(code, at) != REX_W || !jfrprof_decode(code, at, &found) ||
		    (found.opcode != 0x81 && found.opcode != 0x83) ||
		    found.rm != JFRPROF_ENCODED_SP)
			continue;
		if (found.extension == EXTENSION_SUB && found.immediate > 0)
			return found.immediate;
		if (found.extension == EXTENSION_ADD && found.immediate < 0)
			return -(int64_t)found.immediate;
	}
	return 0;
}
