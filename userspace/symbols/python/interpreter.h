/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recognises CPython in a file, and says where it keeps its frames. */
#ifndef JFRPROF_SYMBOLS_PYTHON_INTERPRETER_H
#define JFRPROF_SYMBOLS_PYTHON_INTERPRETER_H

#include <stdbool.h>

#include "symbols/elf/elf_file.h"
#include "uapi/jfrprof_runtime.h"

#define LANGUAGE_PYTHON 1
#define PYTHON_KNOWN_VERSIONS "3.11 to 3.15"

struct python_interpreter {
	bool is_there, has_layout;
	uint8_t major, minor; /* 0 before 3.11, which does not say */
	struct jfrprof_runtime_layout layout;
};

struct python_interpreter python_interpreter_find(const struct elf_file *file, const char *path);

#endif
