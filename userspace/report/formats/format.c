// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/formats/format.h"

const struct report_format report_formats[] = {
	{
		.name = "text",
		.extensions = { ".txt" },
		.write = report_write_text,
		.is_wrapped = true,
		.shows_all_views = true,
	},
	{
		.name = "collapsed",
		.extensions = { ".collapsed", ".folded" },
		.write = report_write_collapsed,
		.is_bare = true,
		.counts_periods = true,
	},
	{
		.name = "html",
		.extensions = { ".html", ".htm" },
		.write = report_write_html,
		.needs_threads = true,
		.needs_timeline = true,
		.shows_all_views = true,
	},
	{
		.name = "pprof",
		.extensions = { ".pprof", ".pprof.gz", ".pb.gz", ".pb", ".prof" },
		.write = report_write_pprof,
		.needs_addresses = true,
		.needs_threads = true,
		.is_bare = true,
		.is_binary = true,
	},
	{
		.name = "firefox",
		.extensions = { ".firefox.json" },
		.write = report_write_firefox,
		.needs_events = true,
		.shows_all_views = true,
	},
	{
		.name = "json",
		.extensions = { ".json" },
		.write = report_write_json,
		.shows_all_views = true,
	},
	{ 0 },
};
