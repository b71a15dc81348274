// SPDX-License-Identifier: MIT
#include "lib/malloc/redirect.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "lib/core/system_call.h"
#include "lib/malloc/functions.h"
#include "lib/malloc/lookup.h"
#include "lib/malloc/object.h"
#include "lib/malloc/x86_64/machine.h"

#define PAGE_START(address) ((address) & ~(MACHINE_PAGE_SIZE - 1))
#define HIDDEN __attribute__((visibility("hidden")))

/* Calls of the function @name, where that is the one in @original, are to reach @entry. */
struct route {
	const char *name;
	any_function _Atomic *original;
	any_function entry;
};

#define DECLARE_ENTRY(symbol, ...) HIDDEN void *entry_##symbol(uintptr_t, uintptr_t, uintptr_t);
#define DEFINE_ORIGINAL(symbol, ...) HIDDEN any_function _Atomic original_##symbol;
#define USUAL_ROUTE(symbol, ...) { #symbol, &function_##symbol.next, entry_##symbol },
#define OWN_ROUTE(symbol, ...) { #symbol, &original_##symbol, entry_##symbol },
#define USUAL_FUNCTIONS(X) X(free) X(realloc) X(calloc) PLAIN_ALLOCATORS(X)

USUAL_FUNCTIONS(DECLARE_ENTRY)
OWN_RELEASES(DECLARE_ENTRY)
OWN_RELEASES(DEFINE_ORIGINAL)

/* clang-format off */
static const struct route usual_routes[] = { USUAL_FUNCTIONS(USUAL_ROUTE) { 0 } };
static const struct route own_routes[] = {
	OWN_RELEASES(OWN_ROUTE)
	/* For the C library's, where another library stands between it and this one. */
	{ "free", &original___libc_free, entry___libc_free },
	{ "realloc", &original___libc_realloc, entry___libc_realloc },
	{ 0 }
};
/* clang-format on */

struct pass {
	bool past_this_library;
	uintptr_t lowest, highest; /* of the originals of own_routes */
};

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, uint32_t type,
				      uintptr_t address)
{
	for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++)
		if (each->p_type == type &&
		    (!address || address - (info->dlpi_addr + each->p_vaddr) < each->p_memsz))
			return each;
	return NULL;
}

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *info)
{
	const Elf64_Phdr *segment = find_segment(info, PT_DYNAMIC, 0);

	return segment ? (const void *)(info->dlpi_addr + segment->p_vaddr) : NULL;
}

/* A whole segment, so that it stays one mapping. */
static bool protect(const struct dl_phdr_info *info, const Elf64_Phdr *segment, int protection)
{
	uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;

	/* The loader leaves writable the page in which the part to be made read-only ends. */
	if (segment->p_type == PT_GNU_RELRO)
		end = PAGE_START(end);
	return !SYSTEM_CALL(mprotect, PAGE_START(start), end - PAGE_START(start), protection);
}

static bool defines_original(const struct object *object, const Elf64_Sym *symbol,
			     const struct route *route)
{
	return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       object->base + symbol->st_value == (uintptr_t)*route->original;
}

static void reroute_symbols(const struct object *object, const struct route *route)
{
	for (; route->name; route++) {
		Elf64_Sym *symbol = (Elf64_Sym *)object_find(object, route->name);

		if (defines_original(object, symbol, route))
			symbol->st_value = (uintptr_t)route->entry - object->base;
	}
}

/* If not, a library ahead of it builds on these functions, and would have a block counted twice. */
static bool gets_our_calls(const struct object *object)
{
	static const struct route telling[] = { USUAL_ROUTE(malloc) USUAL_ROUTE(free)
							USUAL_ROUTE(realloc) };

	for (size_t i = 0; i < sizeof(telling) / sizeof(telling[0]); i++)
		if (!defines_original(object, object_find(object, telling[i].name), &telling[i]))
			return false;
	return true;
}

static void find_originals(const struct object *object, struct pass *pass)
{
	for (const struct route *route = own_routes; route->name; route++) {
		const Elf64_Sym *symbol =
			*route->original ? NULL : object_find(object, route->name);
		uintptr_t address;

		if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
			continue;
		address = object->base + symbol->st_value;
		*route->original = (any_function)address;
		pass->lowest = address < pass->lowest ? address : pass->lowest;
		pass->highest = address > pass->highest ? address : pass->highest;
	}
}

static int reroute_allocator(struct dl_phdr_info *info, size_t size, void *context)
{
	const Elf64_Dyn *dynamic = dynamic_section(info);
	const struct object object = object_read(info->dlpi_addr, dynamic);
	struct pass *pass = context;
	const Elf64_Phdr *segment;

	(void)size;
	if (!pass->past_this_library || !object_find(&object, "malloc")) {
		pass->past_this_library |= dynamic == _DYNAMIC;
		return 0;
	}
	find_originals(&object, pass);
	/* Old linkers put the table beside the code, which a policy may forbid to make writable. */
	segment = find_segment(info, PT_LOAD, (uintptr_t)object.symbols);
	if (!segment || segment->p_flags != PF_R || !protect(info, segment, PROT_READ | PROT_WRITE))
		return 0;
	if (gets_our_calls(&object))
		reroute_symbols(&object, usual_routes);
	reroute_symbols(&object, own_routes);
	protect(info, segment, PROT_READ);
	return 0;
}

static void store(const struct dl_phdr_info *info, uintptr_t slot, any_function entry)
{
	const Elf64_Phdr *segment = find_segment(info, PT_LOAD, slot);
	const Elf64_Phdr *sealed = find_segment(info, PT_GNU_RELRO, 0);

	if (sealed && (slot < PAGE_START(info->dlpi_addr + sealed->p_vaddr) ||
		       slot >= PAGE_START(info->dlpi_addr + sealed->p_vaddr + sealed->p_memsz)))
		sealed = NULL;
	if (!segment || !(segment->p_flags & PF_W) ||
	    (sealed && !protect(info, sealed, PROT_READ | PROT_WRITE)))
		return;
	*(any_function *)slot = entry;
	if (sealed)
		protect(info, sealed, PROT_READ);
}

static void reroute_slots(const struct dl_phdr_info *info, struct relocations relocations,
			  const struct pass *pass)
{
	for (size_t i = 0; i < relocations.count; i++) {
		uintptr_t slot = info->dlpi_addr + relocations.entries[i].r_offset, target;
		const struct route *route = own_routes;

		if (!relocation_holds_address(&relocations.entries[i]) || slot % sizeof(target))
			continue;
		target = *(const uintptr_t *)slot;
		if (target < pass->lowest || target > pass->highest)
			continue;
		while (route->name && (uintptr_t)*route->original != target)
			route++;
		if (route->name)
			store(info, slot, route->entry);
	}
}

/* For the references that the loader has bound already. */
static int reroute_callers(struct dl_phdr_info *info, size_t size, void *pass)
{
	const struct object object = object_read(info->dlpi_addr, dynamic_section(info));

	(void)size;
	reroute_slots(info, object.of_data, pass);
	reroute_slots(info, object.of_calls, pass);
	return 0;
}

void redirect_allocator_calls(void)
{
	/* The C library's own: a sanitizer's stand-in for it is not set up yet. */
	__typeof__(dl_iterate_phdr) *for_each_object = lookup_last("dl_iterate_phdr").address;
	struct pass pass = { .lowest = UINTPTR_MAX };

	if (!for_each_object)
		return;
	for_each_object(reroute_allocator, &pass);
	for_each_object(reroute_callers, &pass);
}
