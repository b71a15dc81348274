// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/cfi.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define MAX_AUGMENTATION 8
#define MAX_PADDING_BYTES 16
/* Each FDE runs its CIE's program again, so a long one would make the work quadratic. */
#define MAX_COMMON_PROGRAM_BYTES 256

struct record {
	bool is_common;
	uint64_t common_offset;
	struct cursor body;
};

static uint64_t read_format(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_sdata4:
		return cursor_signed(cursor, 4);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	case DW_EH_PE_sdata2:
		return cursor_signed(cursor, 2);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_address(const struct elf_bytes *bytes, struct cursor *cursor, uint8_t encoding)
{
	uint64_t here = bytes->address + (cursor->at - bytes->data);
	uint64_t value = read_format(cursor, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & ENCODING_BASE)
		cursor_fail(cursor);
	return value;
}

/* Only the pointer is taken from .eh_frame_hdr: its search table may be missing or wrong. */
static struct elf_bytes read_through_header(const struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_segment_of_type(file, PT_GNU_EH_FRAME);
	struct elf_bytes header, frames = { 0 };
	struct cursor cursor;
	uint64_t address;
	uint8_t encoding;

	if (!segment)
		return frames;
	header = elf_read_address(file, segment->p_vaddr, 16);
	cursor = elf_bytes_at(&header, 1);
	encoding = cursor_u8(&cursor);
	cursor_skip(&cursor, 2);
	address = cfi_read_address(&header, &cursor, encoding);
	if (!cursor.failed)
		frames = elf_read_address(file, address, ELF_MAX_SECTION_BYTES);
	elf_bytes_free(&header);
	return frames;
}

struct cfi_section cfi_read_eh_frame(const struct elf_file *file)
{
	struct cfi_section section = { .is_32_bit = file->is_32_bit };

	section.bytes = elf_read_section(file, elf_section_named(file, ".eh_frame"));
	if (!section.bytes.size)
		section.bytes = read_through_header(file);
	return section;
}

struct cfi_section cfi_read_debug_frame(const struct elf_file *file)
{
	return (struct cfi_section){
		.bytes = elf_read_section(file, elf_section_named(file, ".debug_frame")),
		.is_debug_frame = true,
		.is_32_bit = file->is_32_bit,
	};
}

/* Returns false at the end of the section. */
static bool read_record(const struct cfi_section *section, size_t *offset, struct record *record)
{
	struct cursor cursor = elf_bytes_at(&section->bytes, *offset);
	uint64_t length = cursor_u32(&cursor), id;
	size_t id_size = 4, id_offset;

	if (length == UINT32_MAX) {
		length = cursor_unsigned(&cursor, 8);
		id_size = section->is_debug_frame ? 8 : 4;
	}
	record->body = cursor_take(&cursor, length);
	if (cursor.failed || !length)
		return false;
	*offset = cursor.at - section->bytes.data;
	id_offset = *offset - length;
	id = cursor_unsigned(&record->body, id_size);
	if (section->is_debug_frame) {
		record->is_common = id == (id_size == 8 ? UINT64_MAX : UINT32_MAX);
		record->common_offset = id;
	} else {
		record->is_common = !id;
		record->common_offset = id_offset - id;
	}
	return true;
}

static bool read_augmentation(struct cursor letters, struct cursor *body, struct cfi_common *common)
{
	struct cursor data;

	if (!cursor_accept(&letters, 'z'))
		return !cursor_left(&letters);
	common->has_augmentation_data = true;
	data = cursor_take(body, cursor_uleb(body));
	while (cursor_left(&letters)) {
		switch (cursor_u8(&letters)) {
		case 'R':
			common->address_encoding = cursor_u8(&data);
			break;
		case 'P':
			read_format(&data, cursor_u8(&data));
			break;
		case 'L':
			cursor_skip(&data, 1);
			break;
		case 'S':
			common->is_signal_frame = true;
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

static bool read_common(const struct cfi_section *section, size_t offset, struct cfi_common *common)
{
	struct cursor *body = &common->program, letters;
	struct record record;
	size_t next = offset;
	uint8_t version;

	if (common->offset_plus_one && common->offset_plus_one - 1 == offset)
		return true;
	*common = (struct cfi_common){
		.address_encoding = section->is_32_bit ? DW_EH_PE_udata4 : DW_EH_PE_absptr,
	};
	if (!read_record(section, &next, &record) || !record.is_common)
		return false;
	*body = record.body;
	version = cursor_u8(body);
	/* The section's bytes end in a NUL. */
	letters = cursor_take(body, strnlen((const char *)body->at, MAX_AUGMENTATION));
	if (!cursor_accept(body, 0) || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4)
		cursor_skip(body, 2); /* the sizes of an address and of a segment selector */
	common->code_alignment = cursor_uleb(body);
	common->data_alignment = cursor_sleb(body);
	common->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (!read_augmentation(letters, body, common) || body->failed ||
	    cursor_left(body) > MAX_COMMON_PROGRAM_BYTES)
		return false;
	common->offset_plus_one = offset + 1;
	return true;
}

/*
 * A linker that drops a section leaves its entries in .debug_frame, as if it were at address 0.
 * With gold that is in the code's segment, so they would lie over live functions.
 */
static bool is_dropped(struct cfi_entry *entry)
{
	bool dropped =
		!entry->address ||
		(entry->dropped_until && entry->address - entry->dropped_until < MAX_PADDING_BYTES);

	entry->dropped_until = dropped ? entry->address + entry->size : 0;
	return dropped;
}

/* Nearly every FDE of .eh_frame has the CIE of the one before, and starts like this. */
struct usual_entry {
	uint32_t length; /* of what follows it */
	uint32_t common_distance;
	int32_t address; /* from this field */
	int32_t size;
	uint8_t augmentation_size;
} __attribute__((packed));

/* Returns false, having changed nothing, if the record at @offset is anything else. */
static bool read_usual_entry(const struct cfi_section *section, size_t *offset,
			     struct cfi_entry *entry)
{
	const struct cfi_common *common = &entry->common;
	size_t at = *offset, program, end;
	const struct usual_entry *head;
	uint64_t address;

	if (section->is_debug_frame || !common->offset_plus_one || entry->dropped_until ||
	    common->address_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    !common->has_augmentation_data || at + sizeof(*head) > section->bytes.size)
		return false;
	head = (const void *)(section->bytes.data + at);
	program = at + sizeof(*head) + head->augmentation_size;
	end = at + sizeof(head->length) + head->length;
	address =
		section->bytes.address + at + offsetof(struct usual_entry, address) + head->address;
	if (!head->common_distance ||
	    at + sizeof(head->length) - head->common_distance != common->offset_plus_one - 1 ||
	    head->augmentation_size >= 0x80 || program > end || end > section->bytes.size ||
	    !address)
		return false;
	entry->offset = at;
	entry->address = address;
	entry->size = head->size;
	entry->program =
		(struct cursor){ section->bytes.data + program, section->bytes.data + end, false };
	*offset = end;
	return true;
}

static __attribute__((noinline)) bool read_any_entry(const struct cfi_section *section,
						     size_t *offset, struct cfi_entry *entry)
{
	struct cursor *body = &entry->program;
	struct record record;

	for (entry->offset = *offset; read_record(section, offset, &record);
	     entry->offset = *offset) {
		if (record.is_common || !read_common(section, record.common_offset, &entry->common))
			continue;
		*body = record.body;
		entry->address =
			cfi_read_address(&section->bytes, body, entry->common.address_encoding);
		entry->size = read_format(body, entry->common.address_encoding);
		if (entry->common.has_augmentation_data)
			cursor_skip(body, cursor_uleb(body));
		if (!body->failed && !is_dropped(entry))
			return true;
	}
	return false;
}

bool cfi_next_entry(const struct cfi_section *section, size_t *offset, struct cfi_entry *entry)
{
	return read_usual_entry(section, offset, entry) || read_any_entry(section, offset, entry);
}
