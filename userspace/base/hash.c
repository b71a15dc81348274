// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/hash.h"

#include <pthread.h>
#include <sys/random.h>

static uint64_t secret;

static void draw_secret(void)
{
	/* Early in a boot there may be no entropy, and the address is random enough. */
	if (getrandom(&secret, sizeof(secret), GRND_NONBLOCK) != sizeof(secret))
		secret = hash_u64((uintptr_t)&secret);
	secret |= 1;
}

uint64_t hash_secret(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, draw_secret);
	return secret;
}
