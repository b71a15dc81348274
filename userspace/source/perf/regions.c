// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/regions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/macros.h"
#include "source/perf/proc.h"

/* Past this many, most have probably been unmapped, so /proc is asked. */
#define MAX_REGIONS 16384
#define LOWEST_64_BIT_ADDRESS (1ULL << 32)

void regions_clear(struct regions *regions, struct mapped_files *files)
{
	for (size_t i = 0; i < regions->list.count; i++)
		if (regions->list.items[i].file)
			mapped_file_put(files, regions->list.items[i].file);
	array_free(&regions->list, MEM_MAPPINGS);
	*regions = (struct regions){ .is_complete = true };
}

static struct region hold(struct region region)
{
	if (region.file)
		region.file->references++;
	return region;
}

void regions_copy(struct regions *to, const struct regions *from)
{
	*to = (struct regions){ .has_generated_code = from->has_generated_code };
	if (array_reserve(&to->list, from->list.count, MEM_MAPPINGS))
		return;
	for (size_t i = 0; i < from->list.count; i++)
		to->list.items[to->list.count++] = hold(from->list.items[i]);
	to->is_complete = from->is_complete;
}

static size_t first_ending_after(const struct regions *regions, uint64_t address)
{
	size_t low = 0, high = regions->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (regions->list.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

const struct region *regions_find(const struct regions *regions, uint64_t address)
{
	size_t index = first_ending_after(regions, address);

	return index < regions->list.count && regions->list.items[index].start <= address ?
		       &regions->list.items[index] :
		       NULL;
}

/* Takes over @region's reference. The list has room for two more. */
static void lay_over(struct regions *regions, struct mapped_files *files, struct region region)
{
	size_t first = first_ending_after(regions, region.start), last = first, nr_pieces = 0;
	struct region *items = regions->list.items, pieces[3];

	while (last < regions->list.count && items[last].start < region.end)
		last++;
	if (first < last && items[first].start < region.start) {
		pieces[nr_pieces] = hold(items[first]);
		pieces[nr_pieces++].end = region.start;
	}
	pieces[nr_pieces++] = region;
	if (first < last && items[last - 1].end > region.end) {
		pieces[nr_pieces] = hold(items[last - 1]);
		pieces[nr_pieces].offset += region.end - items[last - 1].start;
		pieces[nr_pieces++].start = region.end;
	}
	for (size_t i = first; i < last; i++)
		if (items[i].file)
			mapped_file_put(files, items[i].file);
	memmove(items + first + nr_pieces, items + last,
		(regions->list.count - last) * sizeof(*items));
	memcpy(items + first, pieces, nr_pieces * sizeof(*items));
	regions->list.count += nr_pieces - (last - first);
}

static bool is_generated(const struct region *region)
{
	return !region->file && !region->is_vdso;
}

/* Shared anonymous memory and huge pages have an inode, but nothing that could be opened. */
static bool has_file(const struct seen_mapping *mapping)
{
	static const char *const pseudo_files[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(pseudo_files); i++)
		if (!strncmp(mapping->path, pseudo_files[i], strlen(pseudo_files[i])))
			return false;
	return mapping->inode && mapping->path[0] == '/';
}

/*
 * What the kernel has mapped has a name in brackets. But so has memory that its program has named,
 * and any that spans the program's break, as the 512 MiB that V8 reserves for code can.
 */
static bool is_kernels_own(const struct seen_mapping *mapping)
{
	return mapping->path[0] == '[' && strncmp(mapping->path, "[anon", 5) != 0 &&
	       strcmp(mapping->path, "[heap]") != 0;
}

void regions_add(struct regions *regions, struct mapped_files *files,
		 const struct seen_mapping *mapping)
{
	struct region region = { .start = mapping->start, .end = mapping->end };
	const struct region *known = regions_find(regions, mapping->start);

	if (region.start >= region.end || !strcmp(mapping->path, "[vsyscall]"))
		return;
	region.is_vdso = !strcmp(mapping->path, "[vdso]") && region.start >= LOWEST_64_BIT_ADDRESS;
	/* A JIT makes the same pages executable over and over. */
	if (!has_file(mapping) && !region.is_vdso && known && is_generated(known) &&
	    known->end >= region.end)
		return;
	if (array_reserve(&regions->list, regions->list.count + 2, MEM_MAPPINGS) ||
	    (has_file(mapping) && !(region.file = mapped_file_get(files, mapping)))) {
		regions->is_complete = false;
		return;
	}
	region.offset = region.file ? mapping->offset : 0;
	lay_over(regions, files, region);
	regions->has_generated_code |= is_generated(&region) && !is_kernels_own(mapping);
	regions->is_announced = false;
	regions->is_complete &= !mapping->is_new || regions->list.count % MAX_REGIONS;
}

void regions_read(struct regions *regions, struct mapped_files *files, struct errands *errands,
		  pid_t pid, pid_t tid)
{
	char *rest = proc_read(errands, OBSTACLE_MMAP_LOCK(pid), "/proc/%d/task/%d/maps", pid, tid),
	     *line;
	struct regions old = *regions;

	if (!rest)
		return;
	*regions = (struct regions){ .is_complete = true };
	while ((line = strsep(&rest, "\n"))) {
		struct seen_mapping mapping = { .pid = pid };
		unsigned int major, minor;
		char rights[5];
		int length;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
			   &mapping.start, &mapping.end, rights, &mapping.offset, &major, &minor,
			   &mapping.inode, &length) != 7 ||
		    rights[2] != 'x')
			continue;
		mapping.device = makedev(major, minor);
		mapping.path = line + length;
		regions_add(regions, files, &mapping);
	}
	/* Last, so that the files which are still mapped keep their ids. */
	regions_clear(&old, files);
}

static bool write_mappings(const struct regions *regions, const struct record_output *output,
			   uint64_t space_id)
{
	struct jfrprof_mappings_record *record;
	struct jfrprof_mapping *mappings;
	size_t size = sizeof(*record) + regions->list.count * sizeof(*mappings);

	record = mem_calloc(MEM_MAPPINGS, 1, size);
	if (!record)
		return false;
	record->space_id = space_id;
	record->nr_mappings = regions->list.count;
	mappings = (void *)(record + 1);
	for (size_t i = 0; i < regions->list.count; i++) {
		const struct region *region = &regions->list.items[i];

		mappings[i] = (struct jfrprof_mapping){
			.start = region->start,
			.end = region->end,
			.offset = region->offset,
			.file_id = region->file	   ? region->file->id :
				   region->is_vdso ? JFRPROF_FILE_VDSO :
						     JFRPROF_FILE_ANONYMOUS,
		};
	}
	output_record(output, &record->header, JFRPROF_RECORD_MAPPINGS, sizeof(*record), size);
	mem_free(MEM_MAPPINGS, record);
	return true;
}

bool regions_announce(struct regions *regions, struct mapped_files *files, uint64_t space_id,
		      pid_t pid)
{
	/* Repeated now and then, since the process that a file was last seen in may have gone. */
	if (regions->is_announced &&
	    files->output->time_ns < regions->announced_at_ns + NSEC_PER_SEC)
		return true;
	regions->announced_at_ns = files->output->time_ns;
	for (size_t i = 0; i < regions->list.count; i++) {
		const struct region *region = &regions->list.items[i];

		if (region->file)
			mapped_file_announce(files, region->file, pid, region->start, region->end);
	}
	if (!regions->is_announced)
		regions->is_announced = write_mappings(regions, files->output, space_id);
	return regions->is_announced;
}
