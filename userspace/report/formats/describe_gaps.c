// SPDX-License-Identifier: GPL-2.0-or-later
/* Says which modules lack names or lines, why, and what to do about it. */
#include "base/macros.h"
#include "report/formats/report.h"

#define FIND_FILE \
	"give the debug file with --symbols FILE|DIR, install its package, or use --debuginfod"
#define REPLACE_FILE "give a sound copy of the debug file with --symbols FILE"

struct explanation {
	const char *cause, *remedy;
};

static const struct explanation problems[NR_LINES_PROBLEMS] = {
	[LINES_NO_FILE] = { "no file with that id was found", FIND_FILE },
	[LINES_OTHER_BUILD] = { "another build is at its path now", FIND_FILE },
	[LINES_STRIPPED] = { "no debug information", "build with -g; or " FIND_FILE },
	[LINES_NO_SPLIT_FILE] = { "inlined functions are in .dwo or .dwp files that were not found",
				  "give the .dwo or .dwp files with --symbols DIR" },
	[LINES_NO_SHARED_FILE] = { "inlined functions are in a file of dwz's that was not found",
				   "give the file that .gnu_debugaltlink names with --symbols FILE" },
	[LINES_DAMAGED] = { "its debug file is damaged", REPLACE_FILE },
	[LINES_TOO_LARGE] = { "its debug file takes too much memory", REPLACE_FILE },
	[LINES_TOO_SLOW] = { "its debug file takes too long to read", REPLACE_FILE },
	[LINES_HANGS] = { "a file system does not answer", REPLACE_FILE },
	[LINES_NO_LIBDW] = { "libdw.so.1 cannot be loaded", "install libdw1" },
	[LINES_NO_PROCESS] = { "no process could be started to read it", "raise ulimit -u and -n" },
};

static const struct explanation kinds[] = {
	[GAP_NO_BUILD_ID] = { "no build id by which to check a debug file",
			      "link with -Wl,--build-id, and record again" },
	[GAP_NO_OFFSETS] = { "the recording has no offsets in it",
			     "record again with this version" },
	[GAP_NOT_COVERED] = { "its debug information leaves out most of this code",
			      "build all of it with -g" },
	[GAP_ONE_SIDED] = { "left out, since the other recording has none for it",
			    "give the debug files of both builds with --symbols" },
};

static const struct explanation *explain(const struct symbol_gap *gap)
{
	return gap->kind == GAP_PROBLEM ? &problems[gap->problem] : &kinds[gap->kind];
}

/* One remedy may contain another. */
static bool needs_saying(const struct symbol_gap *gaps, size_t count, size_t index)
{
	const char *remedy = explain(&gaps[index])->remedy;

	for (size_t i = 0; i < count; i++) {
		const char *other = explain(&gaps[i])->remedy;

		if (strstr(other, remedy) && (i < index || strcmp(other, remedy)))
			return false;
	}
	return true;
}

void describe_gaps(const struct symbol_gaps *gaps, const struct catalog *catalog, size_t most,
		   struct buffer *lines)
{
	size_t shown = MIN(gaps->list.count, most);

	for (size_t i = 0; i < shown; i++) {
		const struct symbol_gap *gap = &gaps->list.items[i];

		buffer_printf(lines, "No %s\t%s", gap->lacks_names ? "names" : "lines",
			      catalog_string(catalog, gap->name));
		if (gap->build_id)
			buffer_printf(lines, ", build id %s",
				      catalog_string(catalog, gap->build_id));
		buffer_printf(lines, ": %s\n", explain(gap)->cause);
	}
	if (shown < gaps->list.count)
		buffer_printf(lines,
			      "No lines\t%zu more modules, which 'jfrprof symbolize' lists\n",
			      gaps->list.count - shown);
	for (size_t i = 0; i < shown; i++)
		if (needs_saying(gaps->list.items, shown, i))
			buffer_printf(lines, "Remedy\t%s\n", explain(&gaps->list.items[i])->remedy);
}
