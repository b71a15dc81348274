// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/lines/libdw.h"

#include <dlfcn.h>
#include <stdio.h>

#define NAME_BYTES 32
/* Beside the debug sections, an image has the null section and one of names. */
#define NAMES_SECTION 1
#define FIRST_SECTION 2
#define NR_SECTIONS (FIRST_SECTION + DEBUG_CU_INDEX)

struct libdw dw;

#define LIBELF_FUNCTIONS(each) each(end) each(getdata) each(getscn) each(memory) each(version)
#define LIBELF_MEMBER(name) __typeof__(elf_##name) *name;

static struct {
	LIBELF_FUNCTIONS(LIBELF_MEMBER)
} elf;

/* An ELF file of headers alone. Its sections get their contents through libelf. */
struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[NR_SECTIONS];
	char names[NR_SECTIONS][NAME_BYTES];
};

#define FIND_IN_LIBDW(name) found &= (dw.name = dlsym(library, "dwarf_" #name)) != NULL;
#define FIND_IN_LIBELF(name) found &= (elf.name = dlsym(library, "elf_" #name)) != NULL;

bool libdw_load(void)
{
	static void *library; /* never closed */
	bool found = true;

	library = dlopen("libdw.so.1", RTLD_LAZY);
	if (!library)
		return false;
	LIBDW_FUNCTIONS(FIND_IN_LIBDW)
	LIBELF_FUNCTIONS(FIND_IN_LIBELF)
	return found && elf.version(EV_CURRENT) != EV_NONE;
}

static void fill_image(struct image *image, bool is_split)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(image->header),
		.e_shoff = offsetof(struct image, sections),
		.e_shentsize = sizeof(*image->sections),
		.e_shnum = NR_SECTIONS,
		.e_shstrndx = NAMES_SECTION,
	};
	for (int i = NAMES_SECTION; i < NR_SECTIONS; i++) {
		image->sections[i] = (Elf64_Shdr){
			.sh_name = i * NAME_BYTES,
			.sh_type = i == NAMES_SECTION ? SHT_STRTAB : SHT_PROGBITS,
			.sh_offset = offsetof(struct image, names),
			.sh_size = sizeof(image->names),
			.sh_addralign = 1,
		};
		if (i >= FIRST_SECTION)
			snprintf(image->names[i], NAME_BYTES, ".debug_%s%s",
				 debug_section_names[i - FIRST_SECTION], is_split ? ".dwo" : "");
	}
}

Dwarf *libdw_begin(const struct debug_sections *sections)
{
	/* libelf only reads an image, so one serves all the files of its kind. */
	static struct image images[2];
	struct image *image = &images[sections->is_split];
	Dwarf *dwarf = NULL;
	int i = FIRST_SECTION;
	Elf *file;

	fill_image(image, sections->is_split);
	file = elf.memory((char *)image, sizeof(*image));
	for (Elf_Data *data; i < NR_SECTIONS && (data = elf.getdata(elf.getscn(file, i), NULL));
	     i++) {
		data->d_buf = (void *)sections->of[i - FIRST_SECTION].data;
		data->d_size = sections->of[i - FIRST_SECTION].size;
	}
	if (i == NR_SECTIONS)
		dwarf = dw.begin_elf(file, DWARF_C_READ, NULL);
	if (!dwarf)
		elf.end(file);
	return dwarf;
}

void libdw_end(Dwarf *dwarf)
{
	Elf *file = dwarf ? dw.getelf(dwarf) : NULL;

	if (!dwarf)
		return;
	dw.end(dwarf);
	elf.end(file);
}

const char *libdw_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dw.formstring(dw.attr(die, name, &attribute));
}

uint64_t libdw_number(Dwarf_Die *die, unsigned int name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dw.formudata(dw.attr(die, name, &attribute), &number) ? fallback : number;
}
