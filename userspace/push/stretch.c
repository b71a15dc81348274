// SPDX-License-Identifier: GPL-2.0-or-later
#include "push/stretch.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "report/formats/report.h"
#include "report/load/load.h"

/* What Pyroscope takes in one profile unless it is set otherwise. */
#define MAX_SAMPLES 16000
#define MAX_UNPACKED_BYTES ((uint32_t)4 << 20)
#define SHORTEST_PART_NS ((int64_t)NSEC_PER_MSEC)

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define MAX_NAME 64
#define MAX_VALUE 400

/* Pyroscope's syntax has no escapes, so what it cannot hold becomes '_'. */
static char *put_name(char *out, const char *name, const char *allowed)
{
	for (size_t i = 0; i < MAX_NAME && name[i]; i++)
		*out++ = strchr(allowed, name[i]) ? name[i] : '_';
	return out;
}

static char *put_value(char *out, const char *value)
{
	size_t length = strnlen(value, MAX_VALUE);

	while (length && (value[length] & 0xc0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++)
		*out++ = strchr("{,}", value[i]) ? '_' : value[i];
	return out;
}

static void name_series(const struct profile *profile, char *out)
{
	const struct facts *facts = &profile->facts;
	const struct catalog *catalog = profile->catalog;

	_Static_assert(MAX_NAME + 3 + FACTS_MAX_LABELS * (MAX_NAME + MAX_VALUE + 7) <=
			       REQUEST_SERIES_SIZE,
		       "every label fits");
	out = put_name(out, facts->name ? catalog_string(catalog, facts->name) : "jfrprof",
		       NAME_CHARACTERS "-/");
	*out++ = '{';
	for (size_t i = 0; i < facts->label_count; i++) {
		const char *key = catalog_string(catalog, facts->labels[i].key);

		out = stpcpy(out, i ? "," : "");
		/* The server keeps names with "__" for itself, and takes none that start with a digit. */
		if (strchr("0123456789", *key) || !strncmp(key, "__", 2))
			out = stpcpy(out, "key_");
		out = stpcpy(put_name(out, key, NAME_CHARACTERS), "=");
		out = put_value(out, catalog_string(catalog, facts->labels[i].value));
	}
	strcpy(out, "}");
}

static int write_pprof(const struct profile *profile, enum view view, struct buffer *body)
{
	struct report report = { .profile = profile, .view = view };
	char *bytes = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&bytes, &size);
	int err = out ? report_write_pprof(&report, out) : -ENOMEM;

	if (out && fclose(out))
		err = -ENOMEM;
	buffer_clear(body);
	err = err ?: buffer_append(body, bytes, size);
	free(bytes);
	return err;
}

static bool fits(const struct profile *profile, enum view view, const struct buffer *gzipped)
{
	uint32_t unpacked_bytes;
	size_t samples = 0;

	for (size_t i = 0; i < profile_cell_count(profile); i++)
		samples += profile_cell(profile, i).key.view == view;
	memcpy(&unpacked_bytes, gzipped->data + gzipped->size - sizeof(unpacked_bytes),
	       sizeof(unpacked_bytes));
	return samples <= MAX_SAMPLES && le32toh(unpacked_bytes) <= MAX_UNPACKED_BYTES;
}

/* What is live at one moment is not the sum of shorter stretches. */
static bool can_split(enum view view, const struct facts *facts)
{
	return !view_table[view].is_snapshot &&
	       facts->to_ns - facts->from_ns >= 2 * SHORTEST_PART_NS;
}

/*
 * Makes the profile of the first view from the cursor's on that has one, up to @until_ns or, if
 * that is 0, the file's end. Returns 1 and lowers @until_ns if it is too large.
 */
static int take_from(const struct profile *profile, struct push_cursor *cursor, int64_t *until_ns,
		     struct push_request *request)
{
	const struct facts *facts = &profile->facts;
	bool is_whole = !cursor->from_ns && !*until_ns;
	int err;

	while (is_whole && cursor->view < STACK_VIEW_COUNT && !profile_has(profile, cursor->view))
		cursor->view++;
	if (cursor->view >= STACK_VIEW_COUNT) {
		cursor->view = PUSH_CURSOR_DONE;
		return 0;
	}
	if (profile_has(profile, cursor->view)) {
		err = write_pprof(profile, cursor->view, &request->body);
		if (err)
			return err;
		if (!fits(profile, cursor->view, &request->body) &&
		    can_split(cursor->view, facts)) {
			*until_ns = facts->from_ns + (facts->to_ns - facts->from_ns) / 2;
			return 1;
		}
		name_series(profile, request->series);
		request->from_ns = facts->from_ns;
		request->until_ns = facts->to_ns;
	}
	cursor->from_ns = *until_ns;
	cursor->view += !*until_ns;
	return 0;
}

static int try_part(const struct input *input, struct push_cursor *cursor, int64_t *until_ns,
		    struct push_request *request, struct error *error)
{
	struct filter filter = {
		.from = { cursor->from_ns ? MOMENT_DATE : MOMENT_UNSET, cursor->from_ns },
		.to = { *until_ns ? MOMENT_DATE : MOMENT_UNSET, *until_ns },
	};
	struct load_options options = { .filter = &filter, .keep_earlier_time = true };
	struct catalog catalog;
	struct profile profile;
	int result;

	catalog_init(&catalog);
	profile_init(&profile, &catalog);
	/* Pyroscope makes a series of each label's value, and threads come and go. */
	profile.keeps_programs = true;
	buffer_clear(&request->body);
	result = profile_load(&profile, input, 1, &options, error);
	if (!result) {
		result = take_from(&profile, cursor, until_ns, request);
		if (result < 0)
			refuse(error, "cannot make a profile of %s: %s", input->name,
			       strerror(-result));
	}
	profile_free(&profile);
	catalog_free(&catalog);
	return result == -E2BIG ? -EINVAL : result;
}

int stretch_next_request(const char *name, int fd, struct push_cursor *cursor,
			 struct push_request *request, struct error *error)
{
	struct input input = { .name = name, .fd = fd, .size = MAX(lseek(fd, 0, SEEK_END), 0) };
	int64_t until_ns = 0;
	int result;

	do
		result = try_part(&input, cursor, &until_ns, request, error);
	while (result > 0);
	if (result)
		buffer_clear(&request->body);
	return result;
}
