/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a thread that ptrace has stopped, with the product's tables and step function. */
#ifndef JFRPROF_TESTS_TRACED_PROCESS_H
#define JFRPROF_TESTS_TRACED_PROCESS_H

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "symbols/names/symbol_table.h"
#include "symbols/unwind/stack_walk.h"
#include "symbols/unwind/table_compiler.h"

#define MAX_FRAMES 512
#define MAX_FILES 1024
#define MAX_MAPPINGS 1024

struct traced_file {
	char *path;
	struct unwind_table *table;
	struct symbol_table *symbols;
};

struct traced_process {
	pid_t pid;
	struct jfrprof_mapping mappings[MAX_MAPPINGS];
	size_t nr_mappings;
	/* The last page read, which is good until the thread runs again. */
	uint64_t page_address;
	uint8_t page[PAGE_SIZE];
};

struct traced_stack {
	enum jfrprof_stack_end end;
	size_t nr_frames;
	__u64 frames[MAX_FRAMES];
};

static struct traced_file traced_files[MAX_FILES] = { { .path = "[anonymous]" } };

static inline uint32_t traced_file_id(const char *path)
{
	struct file_origin origin = { .root_fd = -1, .path = path };
	struct traced_file *file = traced_files + 1;
	struct elf_file *elf;
	int fd;

	for (; file->path; file++) {
		if (!strcmp(file->path, path))
			return file - traced_files;
	}
	fd = open(path, O_RDONLY);
	if (strcmp(path, "[vdso]") ? elf_file_open(fd, &elf) : elf_file_open_vdso(&elf))
		return JFRPROF_FILE_ANONYMOUS;
	if (file == traced_files + MAX_FILES - 1 ||
	    unwind_table_compile(elf, &origin, &file->table) ||
	    symbol_table_load(elf, &origin, &file->symbols))
		errx(1, "no room for %s", path);
	file->path = strdup(path);
	elf_file_close(elf);
	if (fd >= 0)
		close(fd);
	return file - traced_files;
}

static inline void traced_read_mappings(struct traced_process *process)
{
	char line[PATH_MAX + 128];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", process->pid);
	maps = fopen(line, "r");
	process->nr_mappings = 0;
	while (maps && process->nr_mappings < MAX_MAPPINGS && fgets(line, sizeof(line), maps)) {
		struct jfrprof_mapping *mapping = &process->mappings[process->nr_mappings];
		char *at = line, *path = strpbrk(line, "/[");

		line[strcspn(line, "\n")] = 0;
		mapping->start = strtoull(at, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		if (at[3] != 'x')
			continue;
		mapping->offset = strtoull(at + 5, NULL, 16);
		mapping->file_id = path ? traced_file_id(path) : JFRPROF_FILE_ANONYMOUS;
		process->nr_mappings++;
	}
	if (maps)
		fclose(maps);
}

static inline bool traced_copy(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static inline int traced_read(void *context, __u64 address, __u64 *value)
{
	struct traced_process *process = context;
	uint64_t offset = address % PAGE_SIZE;

	if (offset > PAGE_SIZE - sizeof(*value) || address < PAGE_SIZE)
		return !traced_copy(process->pid, address, value, sizeof(*value));
	if (process->page_address != address - offset) {
		if (!traced_copy(process->pid, address - offset, process->page, PAGE_SIZE))
			return -1;
		process->page_address = address - offset;
	}
	memcpy(value, process->page + offset, sizeof(*value));
	return 0;
}

static inline bool traced_find_table(void *context, uint32_t id, const struct unwind_table **table)
{
	(void)context;
	*table = traced_files[id].table;
	return true;
}

static inline const struct symbol_table *traced_find_symbols(void *context, uint32_t id)
{
	(void)context;
	return traced_files[id].symbols;
}

static inline void traced_walk(struct traced_process *process, const struct user_regs_struct *r,
			       struct traced_stack *stack)
{
	struct jfrprof_registers regs = {
		.gpr = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
			 r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 },
		.ip = r->rip,
		.known = 0xffff,
		.flags = JFRPROF_REGS_EXACT_IP,
	};
	struct stack_walk walk = {
		.mappings = process->mappings,
		.nr_mappings = process->nr_mappings,
		.find_table = traced_find_table,
		.find_symbols = traced_find_symbols,
		.frames = stack->frames,
		.max_frames = MAX_FRAMES,
	};

	process->page_address = 0;
	stack->end = stack_walk_from(&walk, regs, traced_read, process);
	stack->nr_frames = walk.nr_frames;
}

static inline uint64_t traced_address(const struct traced_process *process, uint64_t frame)
{
	if (frame & JFRPROF_FRAME_ANONYMOUS)
		return frame & ~JFRPROF_FRAME_ANONYMOUS;
	for (size_t i = 0; i < process->nr_mappings; i++) {
		const struct jfrprof_mapping *mapping = &process->mappings[i];
		uint64_t within = JFRPROF_FRAME_OFFSET(frame) - mapping->offset;

		if (mapping->file_id == JFRPROF_FRAME_FILE(frame) &&
		    within < mapping->end - mapping->start)
			return mapping->start + within;
	}
	return 0;
}

static inline const struct traced_file *traced_file_of(uint64_t frame)
{
	return &traced_files[frame & JFRPROF_FRAME_ANONYMOUS ? 0 : JFRPROF_FRAME_FILE(frame)];
}

static inline const struct jfrprof_unwind_rule *traced_rule(uint64_t frame)
{
	return unwind_table_rule(traced_file_of(frame)->table, JFRPROF_FRAME_OFFSET(frame));
}

/* One line on stderr, leaf first, with each frame's file offset. */
static inline void traced_print(const char *verdict, const struct traced_stack *stack)
{
	fprintf(stderr, "%s (end %d):", verdict, stack->end);
	for (size_t i = 0; i < stack->nr_frames; i++) {
		const struct traced_file *file = traced_file_of(stack->frames[i]);
		uint64_t offset = JFRPROF_FRAME_OFFSET(stack->frames[i]);
		struct symbol symbol;

		symbol_table_name(file->symbols, offset, basename(file->path), &symbol);
		fprintf(stderr, " %s@%" PRIx64, symbol.name, offset);
	}
	fputc('\n', stderr);
}

#endif
