// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * wild_call HOW: crashes under main > culprit, by a call through a pointer that is null, unmapped
 * or to data. With "handled" the null call's handler aborts.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void (*volatile callback)(void);
static char data[64] = "no code";

static __attribute__((noipa)) void give_up(int number)
{
	(void)number;
	abort();
}

static __attribute__((noipa, optimize("no-optimize-sibling-calls"))) void culprit(void)
{
	callback();
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "null";

	if (!strcmp(how, "unmapped"))
		callback = (void (*)(void))0x123456789a;
	if (!strcmp(how, "data"))
		callback = (void (*)(void))data;
	if (!strcmp(how, "handled"))
		signal(SIGSEGV, give_up);
	culprit();
	return 0;
}
