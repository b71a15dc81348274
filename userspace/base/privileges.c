// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/privileges.h"

#include <errno.h>
#include <sys/capability.h>
#include <sys/prctl.h>

bool privileges_include(int capability)
{
	cap_flag_value_t value = CAP_CLEAR;
	cap_t capabilities = cap_get_proc();

	cap_get_flag(capabilities, capability, CAP_EFFECTIVE, &value);
	cap_free(capabilities);
	return value == CAP_SET;
}

int privileges_drop(uint64_t keep)
{
	cap_t capabilities = cap_get_proc();
	int err = 0;

	if (!capabilities)
		return -errno;
	cap_clear_flag(capabilities, CAP_INHERITABLE);
	for (cap_value_t number = 0; number < 64; number++) {
		if (keep & CAPABILITY(number))
			continue;
		cap_set_flag(capabilities, CAP_EFFECTIVE, 1, &number, CAP_CLEAR);
		cap_set_flag(capabilities, CAP_PERMITTED, 1, &number, CAP_CLEAR);
	}
	/* Without no_new_privs, root would get everything back with one exec. */
	if (cap_set_proc(capabilities) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		err = -errno;
	cap_free(capabilities);
	return err;
}
