// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/frame_names.h"

#define UNKNOWN "unknown"

static struct jfr_method *method_in(struct jfr_writer *writer, const char *module_name,
				    const char *name, enum jfr_frame_type type)
{
	struct jfr_module *module = jfr_module_get(writer, module_name, NULL, NULL);
	struct jfr_method *method = jfr_method_get(writer, module, name, type);

	jfr_release(module);
	return method;
}

struct frame_place file_frame_place(const struct file *file, uint64_t offset)
{
	uint64_t address, start;
	uint32_t size;

	if (!file || !file->name || !file->module)
		return (struct frame_place){ 0 };
	if (file->symbols && symbol_table_locate(file->symbols, offset, &address, &start, &size))
		return (struct frame_place){ start, address - start, size };
	/* The address lets a report find the name that the recorder could not. */
	if (!file->symbols && offset - file->code.offset < file->code.size)
		return (struct frame_place){ offset - file->code.offset + file->code.address, 0,
					     0 };
	return (struct frame_place){ 0 };
}

struct jfr_method *file_frame_method(struct jfr_writer *writer, const struct file *file,
				     uint64_t offset, struct frame_place place)
{
	struct symbol symbol;

	if (!file || !file->name || !file->module)
		return method_in(writer, UNKNOWN, UNKNOWN, JFR_FRAME_NATIVE);
	if (place.start)
		symbol_table_name_address(file->symbols, place.start + place.within, file->name,
					  &symbol);
	else
		symbol_table_name(file->symbols, offset, file->name, &symbol);
	return jfr_method_get_at(writer, file->module, symbol.name,
				 symbol.language == SYMBOL_C ? JFR_FRAME_NATIVE : JFR_FRAME_CPP,
				 place.start);
}

struct jfr_method *kernel_frame_method(struct jfr_writer *writer, struct source *source,
				       uint64_t address)
{
	struct jfrprof_kernel_symbol symbol = { .size = sizeof(symbol), .address = address };

	/* Without a name the frame says nothing: its address would give the kernel's layout away. */
	if (source_call(source, name_kernel_address, &symbol))
		return method_in(writer, "kernel", UNKNOWN, JFR_FRAME_KERNEL);
	return method_in(writer, symbol.out_module[0] ? symbol.out_module : "kernel",
			 symbol.out_name, JFR_FRAME_KERNEL);
}
