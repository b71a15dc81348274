/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A file that a target has mapped. It is untrusted, and is only ever read with pread(), so it may
 * shrink or change at any time. Reads can block on the file system: keep them off the draining
 * thread. Nothing made from an elf_file refers to it, so close it as soon as that is made.
 */
#ifndef JFRPROF_SYMBOLS_ELF_ELF_FILE_H
#define JFRPROF_SYMBOLS_ELF_ELF_FILE_H

#include <stddef.h>
#include <stdint.h>

/* In hex with its NUL. Longer ids are ignored. */
#define BUILD_ID_TEXT_SIZE (2 * 64 + 1)

struct elf_file;

/*
 * Borrows @fd until elf_file_close(). A regular file that is not ELF (a JIT's memfd) or is
 * damaged opens too, and has less in it. Returns 0, -ENOMEM, or -EINVAL for other kinds of file.
 */
int elf_file_open(int fd, struct elf_file **file);

/* The vDSO of this process, which is that of every 64-bit process. -ENOENT if there is none. */
int elf_file_open_vdso(struct elf_file **file);

/* Borrows @image until elf_file_close(). */
int elf_file_open_memory(const void *image, size_t size, struct elf_file **file);

/* The rest of @whole from @start on, which lies within it. Close it before @whole. */
int elf_file_open_part(const struct elf_file *whole, uint64_t start, struct elf_file **file);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* The first executable segment. All 0 if there is none. */
struct elf_code {
	uint64_t address, offset, size;
};

struct elf_code elf_file_code(const struct elf_file *file);

/* Lower-case hex, or "" if there is none. Valid until elf_file_close(). */
const char *elf_file_build_id(const struct elf_file *file);

#endif
