/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_NAMES_DEMANGLE_H
#define JFRPROF_SYMBOLS_NAMES_DEMANGLE_H

#include "symbols/names/symbol_table.h"

/*
 * Writes the readable form of @raw, or @raw itself if it is not mangled, is malformed, or would
 * take long. Needs up to 1 MiB of stack for the longest names.
 */
enum symbol_language demangle(const char *raw, char name[SYMBOL_NAME_SIZE]);

#endif
