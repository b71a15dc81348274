/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fast hashes for in-memory tables. They are not cryptographic and never reach a file. */
#ifndef JFRPROF_BASE_HASH_H
#define JFRPROF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Folding both halves of the product lets every input bit reach the low bits. */
static inline uint64_t hash_u64(uint64_t value)
{
	__uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
	return hash_u64(hash ^ value);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	const unsigned char *bytes = data;
	uint64_t hash = hash_u64(size + 1), word;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hash_combine(hash, word);
	}
	if (!size)
		return hash;
	for (word = 0; size; size--)
		word = word << 8 | *bytes++;
	return hash_combine(hash, word);
}

#endif
