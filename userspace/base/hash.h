/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fast hashes for in-memory tables. They are not cryptographic and never reach a file. */
#ifndef JFRPROF_BASE_HASH_H
#define JFRPROF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL /* 2^64 divided by the golden ratio */

/* Folding both halves of the product lets every input bit reach the low bits. */
static inline uint64_t hash_multiply(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_multiply(value, HASH_MULTIPLIER);
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
	return hash_u64(hash ^ value);
}

static inline uint64_t hash_word_at(const unsigned char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Two words in one multiplication. The constant keeps a word of zeros from wiping the hash. */
static inline uint64_t hash_combine_pair(uint64_t hash, const unsigned char *bytes)
{
	return hash_multiply(hash_word_at(bytes) ^ hash, hash_word_at(bytes + 8) ^ HASH_MULTIPLIER);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	const unsigned char *bytes = data;
	uint64_t hash = hash_u64(size + 1), rest = 0;

	for (; size >= 32; size -= 32, bytes += 32)
		hash = hash_combine_pair(hash_combine_pair(hash, bytes), bytes + 16);
	for (; size >= 8; size -= 8, bytes += 8)
		hash = hash_combine(hash, hash_word_at(bytes));
	if (!size)
		return hash;
	while (size--)
		rest = rest << 8 | *bytes++;
	return hash_combine(hash, rest);
}

/* The next number below @limit of a repeatable sequence. @state may start as anything. */
static inline uint64_t hash_random_below(uint64_t *state, uint64_t limit)
{
	*state += 0xa0761d6478bd642fULL;
	return (__uint128_t)hash_u64(hash_u64(*state)) * limit >> 64;
}

/*
 * A random number, never 0, that stays the same within a process. The hashes above are fixed, so
 * a file can hold keys that collide; a table that meets such keys mixes this in.
 */
uint64_t hash_secret(void);

#endif
