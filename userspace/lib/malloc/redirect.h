/* SPDX-License-Identifier: MIT */
/*
 * Catches the calls that go around a preloaded library: to an allocator's own functions, through
 * dlsym() on a handle, and from a plugin that was loaded with RTLD_DEEPBIND.
 *
 * All of these find the function in the allocator's symbol table, so its entry there is changed to
 * lead to ours. No name is added, so a program that probes for one finds what it would have, and
 * dlsym() and dlopen() need no wrapper, which would change who they take their caller to be.
 */
#ifndef JFRPROF_LIB_REDIRECT_H
#define JFRPROF_LIB_REDIRECT_H

/* Once, at start-up, after functions_resolve_allocator() and when all objects are relocated. */
void redirect_allocator_calls(void);

#endif
