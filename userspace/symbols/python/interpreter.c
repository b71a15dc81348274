// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/interpreter.h"

#include <string.h>

#include "base/macros.h"
#include "symbols/elf/elf_symbols.h"

#define STRING_KIND_SHIFT 2
#define STRING_IS_ASCII 0x40
/* What a string that is not ASCII has before its characters, beyond what one has that is. */
#define STRING_UTF8_FIELDS 16
#define FRAME_OWNED_BY_INTERPRETER 3

/* What 3.11 and 3.12 have in common. Later versions publish their offsets. */
#define EARLY_LAYOUT                                                                           \
	.root_instance = 48, .thread_next = 8, .thread_top = 56, .frame_position = 56,         \
	.function_type = 8, .function_file = 112, .function_name = 128, .function_lines = 136, \
	.type_words = 32, .string_length = 16, .string_flags = 32,                             \
	.string_width_shift = STRING_KIND_SHIFT, .string_plain_mask = STRING_IS_ASCII,         \
	.lines_length = 16, .lines_start = 32

static const struct jfrprof_runtime_layout layout_3_11 = {
	EARLY_LAYOUT,
	.flags = JFRPROF_LAYOUT_HAS_CALLS | JFRPROF_LAYOUT_COMPARE_NAMES,
	.instance_threads = 16,
	.thread_pointer = 152,
	.call_frame = 8,
	.call_previous = 16,
	.frame_previous = 48,
	.frame_function = 32,
	.frame_kind = 68,
	.least_entry_kind = 1,
	.function_first_line = 72,
	.function_version = 72,
	.string_digest = 24,
	.string_plain_start = 48,
	.string_other_start = 72,
};

static const struct jfrprof_runtime_layout layout_3_12 = {
	EARLY_LAYOUT,
	.flags = JFRPROF_LAYOUT_HAS_CALLS | JFRPROF_LAYOUT_ENTRY_IS_MARK,
	.instance_threads = 72,
	.thread_pointer = 136,
	.call_frame = 0,
	.call_previous = 8,
	.frame_previous = 8,
	.frame_function = 0,
	.frame_kind = 70,
	.least_entry_kind = FRAME_OWNED_BY_INTERPRETER,
	.function_first_line = 68,
	.function_version = 92,
	.string_plain_start = 40,
	.string_other_start = 56,
};

/* Where each offset stands in _Py_DebugOffsets, with which _PyRuntime begins. */
struct published {
	uint16_t next, current_frame, thread_id;
	uint16_t previous, executable, instr_ptr, owner;
	uint16_t filename, qualname, linetable, firstlineno, localsplusnames;
	uint16_t ob_type, bytes_size, bytes_data, state, length, ascii_size;
};

#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_FREE_THREADED 16
#define PUBLISHED_INTERPRETERS_HEAD 40
#define PUBLISHED_THREADS_HEAD 72
#define PUBLISHED_BYTES 744
#define FIRST_PUBLISHING_MINOR 13

/* clang-format off */
static const struct published published[] = {
	{ 168, 184, 192, 232, 240, 248, 264, 280, 296, 304, 312, 328, 360, 520, 528, 544, 552, 560 },
	{ 192, 208, 216, 256, 264, 272, 288, 320, 336, 344, 352, 368, 408, 600, 608, 624, 632, 640 },
	{ 192, 208, 240, 320, 328, 336, 352, 384, 400, 408, 416, 432, 472, 696, 704, 720, 728, 736 },
};
/* clang-format on */

struct offsets {
	struct elf_bytes bytes;
	bool is_bad;
};

static uint16_t offset_up_to(struct offsets *offsets, size_t position, uint16_t most)
{
	struct cursor cursor = elf_bytes_at(&offsets->bytes, position);
	uint64_t offset = cursor_unsigned(&cursor, 8);

	offsets->is_bad |= cursor.failed || offset > most;
	return offset;
}

static uint16_t far_offset(struct offsets *offsets, size_t position)
{
	return offset_up_to(offsets, position, UINT16_MAX - 8);
}

static uint8_t near_offset(struct offsets *offsets, size_t position)
{
	return offset_up_to(offsets, position, UINT8_MAX - 32);
}

static struct jfrprof_runtime_layout published_layout(struct offsets *offsets,
						      const struct published *at)
{
	return (struct jfrprof_runtime_layout){
		.flags = JFRPROF_LAYOUT_ENTRY_IS_MARK,
		/* The main interpreter follows the newest. */
		.root_instance = far_offset(offsets, PUBLISHED_INTERPRETERS_HEAD) + 8,
		.instance_threads = far_offset(offsets, PUBLISHED_THREADS_HEAD),
		.thread_next = far_offset(offsets, at->next),
		.thread_pointer = far_offset(offsets, at->thread_id),
		.thread_top = far_offset(offsets, at->current_frame),
		.frame_previous = near_offset(offsets, at->previous),
		.frame_function = near_offset(offsets, at->executable),
		.frame_position = near_offset(offsets, at->instr_ptr),
		.frame_kind = near_offset(offsets, at->owner),
		.least_entry_kind = FRAME_OWNED_BY_INTERPRETER,
		.function_type = near_offset(offsets, at->ob_type),
		.function_name = near_offset(offsets, at->qualname),
		.function_file = near_offset(offsets, at->filename),
		.function_lines = near_offset(offsets, at->linetable),
		.function_first_line = near_offset(offsets, at->firstlineno),
		.function_version = near_offset(offsets, at->localsplusnames) - 4,
		/* tp_basicsize and tp_itemsize, after ob_type, ob_size and tp_name. */
		.type_words = near_offset(offsets, at->ob_type) + 24,
		.string_length = near_offset(offsets, at->length),
		.string_flags = near_offset(offsets, at->state),
		.string_width_shift = STRING_KIND_SHIFT,
		.string_plain_mask = STRING_IS_ASCII,
		.string_plain_start = near_offset(offsets, at->ascii_size),
		.string_other_start = near_offset(offsets, at->ascii_size) + STRING_UTF8_FIELDS,
		.lines_length = near_offset(offsets, at->bytes_size),
		.lines_start = near_offset(offsets, at->bytes_data),
	};
}

static bool read_published(const struct elf_file *file, uint64_t runtime,
			   struct python_interpreter *python)
{
	struct offsets offsets = { .bytes = elf_read_address(file, runtime, PUBLISHED_BYTES) };
	struct jfrprof_runtime_layout *layout = &python->layout;

	offsets.is_bad = offsets.bytes.size < PUBLISHED_BYTES ||
			 memcmp(offsets.bytes.data, PUBLISHED_COOKIE, strlen(PUBLISHED_COOKIE));
	*layout = published_layout(&offsets, &published[python->minor - FIRST_PUBLISHING_MINOR]);
	/* Without the GIL, the two bits before the kind have a byte to themselves. */
	if (offset_up_to(&offsets, PUBLISHED_FREE_THREADED, 1) && python->minor >= 14) {
		layout->string_flags++;
		layout->string_width_shift = 0;
		layout->string_plain_mask >>= STRING_KIND_SHIFT;
	}
	elf_bytes_free(&offsets.bytes);
	return !offsets.is_bad;
}

struct landmarks {
	Elf64_Sym evaluator, runtime, version;
};

static struct landmarks find_landmarks(const struct elf_file *file, uint32_t type)
{
	struct elf_symbols symbols = elf_symbols_read(file, type);
	struct landmarks found = { 0 };

	for (size_t i = 0; i < symbols.count; i++) {
		Elf64_Sym symbol = elf_symbols_get(&symbols, i);
		const char *name = elf_bytes_string(&symbols.strings, symbol.st_name);

		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		if (!strcmp(name, "PyEval_EvalCode"))
			found.evaluator = symbol;
		else if (!strcmp(name, "_PyRuntime"))
			found.runtime = symbol;
		else if (!strcmp(name, "Py_Version"))
			found.version = symbol;
	}
	elf_symbols_free(&symbols);
	return found;
}

static void read_version(const struct elf_file *file, uint64_t address,
			 struct python_interpreter *python)
{
	struct elf_bytes bytes = elf_read_address(file, address, 4);
	struct cursor cursor = elf_bytes_at(&bytes, 0);
	uint32_t version = cursor_u32(&cursor);

	python->major = version >> 24;
	python->minor = version >> 16;
	elf_bytes_free(&bytes);
}

static bool choose_layout(const struct elf_file *file, uint64_t runtime,
			  struct python_interpreter *python)
{
	if (file->is_32_bit || python->major != 3 || python->minor < 11 ||
	    python->minor >= FIRST_PUBLISHING_MINOR + ARRAY_SIZE(published))
		return false;
	if (python->minor >= FIRST_PUBLISHING_MINOR)
		return read_published(file, runtime, python);
	python->layout = python->minor == 11 ? layout_3_11 : layout_3_12;
	return true;
}

struct python_interpreter python_interpreter_find(const struct elf_file *file, const char *path)
{
	struct python_interpreter python = { 0 };
	struct elf_code code = elf_file_code(file);
	struct landmarks found;

	/* Other files' symbols are not worth reading for this. */
	if (!elf_section_named(file, ".PyRuntime") && !strstr(basename(path), "python"))
		return python;
	found = find_landmarks(file, SHT_DYNSYM);
	if (!found.evaluator.st_value)
		found = find_landmarks(file, SHT_SYMTAB);
	python.is_there = found.evaluator.st_value;
	if (!python.is_there || !found.version.st_value || !found.runtime.st_value)
		return python;
	read_version(file, found.version.st_value, &python);
	python.has_layout = choose_layout(file, found.runtime.st_value, &python);
	python.layout.language = LANGUAGE_PYTHON;
	python.layout.root = found.runtime.st_value - (code.address - code.offset);
	python.layout.root_bytes = found.runtime.st_size;
	return python;
}
