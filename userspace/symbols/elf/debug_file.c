// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/debug_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/elf_contents.h"
#include "symbols/elf/rooted_path.h"

#define MAX_CHECKSUMMED_BYTES (1u << 30)
#define MAX_EMBEDDED_BYTES (64u << 20)
#define MAX_XZ_MEMORY (80u << 20)

struct debug_search {
	const char *build_id;
	char link[NAME_MAX + 1]; /* "" without a debug link */
	uint32_t link_checksum;
	int root_fd;
	struct elf_file *found;
};

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uLong checksum = crc32(0, NULL, 0);
	uint8_t block[16384];

	if (file->size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t done = 0; done < file->size; done += sizeof(block)) {
		size_t size = MIN(sizeof(block), file->size - done);

		if (!elf_read(file, done, block, size))
			return false;
		checksum = crc32(checksum, block, size);
	}
	return checksum == wanted;
}

static bool is_wanted(const struct debug_search *search, const struct elf_file *candidate)
{
	/* A debug link may well name the stripped file itself. */
	if (!elf_section_of_type(candidate, SHT_SYMTAB))
		return false;
	if (search->build_id[0])
		return !strcmp(search->build_id, candidate->build_id);
	return has_checksum(candidate, search->link_checksum);
}

/* Takes @fd over. It is negative if there is no file. */
static void try_descriptor(struct debug_search *search, int fd)
{
	struct elf_file *candidate;

	if (fd < 0)
		return;
	if (elf_file_open(fd, &candidate)) {
		close(fd);
		return;
	}
	candidate->owns_fd = true;
	if (is_wanted(search, candidate))
		search->found = candidate;
	else
		elf_file_close(candidate);
}

static __attribute__((format(printf, 2, 3))) void try_path(struct debug_search *search,
							   const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int length;

	if (search->found)
		return;
	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (length < PATH_MAX)
		try_descriptor(search, rooted_path_open(search->root_fd, path));
}

void debug_file_link(const struct elf_file *file, char link[NAME_MAX + 1], uint32_t *checksum)
{
	struct elf_bytes bytes = elf_read_section(file, elf_section_named(file, ".gnu_debuglink"));
	const char *name = elf_bytes_string(&bytes, 0);
	size_t length = strlen(name);
	struct cursor rest = elf_bytes_at(&bytes, (length + 4) & ~3UL);

	*checksum = cursor_u32(&rest);
	if (!rest.failed && length <= NAME_MAX && !strchr(name, '/'))
		memcpy(link, name, length + 1);
	elf_bytes_free(&bytes);
}

static void search_root(struct debug_search *search, int root_fd, const char *path)
{
	const char *slash = path && path[0] == '/' ? strrchr(path, '/') : NULL;

	search->root_fd = root_fd;
	if (search->build_id[0])
		try_path(search, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", search->build_id,
			 search->build_id + 2);
	if (slash && search->link[0]) {
		int length = (int)(slash - path);

		try_path(search, "%.*s/%s", length, path, search->link);
		try_path(search, "%.*s/.debug/%s", length, path, search->link);
		try_path(search, DEBUG_DIRECTORY "%.*s/%s", length, path, search->link);
	}
}

struct elf_file *debug_file_find(struct elf_file *file, const struct file_origin *origin)
{
	struct debug_search search = { .build_id = file->build_id };
	const char *path = origin ? origin->path : NULL;

	debug_file_link(file, search.link, &search.link_checksum);
	if (origin && origin->root_fd >= 0)
		search_root(&search, origin->root_fd, path);
	search_root(&search, AT_FDCWD, path);
	if (!search.found && origin && origin->may_download)
		try_descriptor(&search, debuginfod_fetch(file->build_id));
	return search.found;
}

/* xz gives the size only at the stream's end, so grow until it fits. */
static struct elf_bytes decode_xz(const struct elf_bytes *packed,
				  __typeof__(lzma_stream_buffer_decode) *decode)
{
	lzma_ret result = LZMA_BUF_ERROR;
	struct elf_bytes image = { 0 };

	for (size_t room = 4 * packed->size; result == LZMA_BUF_ERROR; room *= 4) {
		uint64_t memory_limit = MAX_XZ_MEMORY;
		size_t read = 0, written = 0;

		image = elf_bytes_alloc(MIN(room, MAX_EMBEDDED_BYTES));
		if (!image.size)
			break;
		result = decode(&memory_limit, 0, NULL, packed->data, &read, packed->size,
				image.data, &written, image.size);
		image.size = written;
		if (result != LZMA_OK)
			elf_bytes_free(&image);
		if (room >= MAX_EMBEDDED_BYTES)
			break;
	}
	return image;
}

/* Few files need liblzma, so it is loaded only while one is read. */
static struct elf_bytes unpack_xz(const struct elf_bytes *packed)
{
	void *library = packed->size ? dlopen("liblzma.so.5", RTLD_NOW) : NULL;
	__typeof__(lzma_stream_buffer_decode) *decode;
	struct elf_bytes image = { 0 };

	if (!library)
		return image;
	decode = dlsym(library, "lzma_stream_buffer_decode");
	if (decode)
		image = decode_xz(packed, decode);
	dlclose(library);
	return image;
}

struct elf_file *debug_file_embedded(struct elf_file *file)
{
	struct elf_bytes packed = elf_read_section(file, elf_section_named(file, ".gnu_debugdata"));
	struct elf_bytes image = unpack_xz(&packed);
	struct elf_file *embedded;

	elf_bytes_free(&packed);
	if (!image.size || elf_file_open_memory(image.data, image.size, &embedded)) {
		elf_bytes_free(&image);
		return NULL;
	}
	embedded->owned_image = image;
	return embedded;
}
