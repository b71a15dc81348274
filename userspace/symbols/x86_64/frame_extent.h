/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guess at the size of a frame of generated code, from the bytes before its ip. */
#ifndef JFRPROF_SYMBOLS_X86_64_FRAME_EXTENT_H
#define JFRPROF_SYMBOLS_X86_64_FRAME_EXTENT_H

#include <stdint.h>

#include "uapi/x86_64/code_reader.h"

/*
 * The bytes that the nearest `sub $N, %rsp` before @ip takes, or 0. That instruction may be another
 * function's, or part of a longer one: the guess is grounds for doubt, and never for a step.
 */
uint64_t frame_extent(struct jfrprof_code_reader *code, uint64_t ip);

#endif
