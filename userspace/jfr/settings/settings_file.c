// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/settings/settings_file.h"

#include <errno.h>
#include <expat.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/escape.h"
#include "jfr/settings/spelling.h"

#define MAX_WORD 256
/* A name this close to one of ours is a mistake. No event of the JDK's is. */
#define MISSPELLING_DISTANCE 2

enum depth {
	IN_CONFIGURATION = 1,
	IN_EVENT,
	IN_SETTING
};

struct reader {
	XML_Parser parser;
	const char *path;
	struct jfr_settings settings;
	struct error *error;
	bool failed;
	unsigned long skipped_lines;

	unsigned int depth;
	unsigned int skipped_depth; /* of the element being skipped, or 0 */
	enum jfr_event event;
	char setting[MAX_WORD];
	char value[MAX_WORD];
	size_t value_length;
	unsigned long setting_line;
};

static void fail_at(struct reader *reader, unsigned long line, const struct error *cause)
{
	if (reader->failed)
		return;
	reader->failed = true;
	refuse(reader->error, "%s:%lu: %s", reader->path, reader->skipped_lines + line,
	       cause->text);
	XML_StopParser(reader->parser, XML_FALSE);
}

#define fail(reader, ...)                                                            \
	do {                                                                         \
		struct error cause;                                                  \
                                                                                     \
		refuse(&cause, __VA_ARGS__);                                         \
		fail_at(reader, XML_GetCurrentLineNumber((reader)->parser), &cause); \
	} while (0)

static const char *name_attribute(struct reader *reader, const char *element,
				  const char **attributes)
{
	for (; *attributes; attributes += 2)
		if (jfr_is_word(attributes[0], "name"))
			return attributes[1];
	fail(reader, "<%.80s> needs a 'name' attribute", element);
	return NULL;
}

/*
 * Every word that matters is ASCII. Other characters are named by number, since some are invisible;
 * in a file with no byte order mark, these are its bytes.
 */
static int check_ascii(const char *word, struct error *error)
{
	char codes[64] = "";
	size_t used = 0;
	uint32_t code;

	for (const char *c = word; *c && used < sizeof(codes);) {
		c += utf8_decode(c, &code) ?: 1;
		if (code > 0x7f)
			used += snprintf(codes + used, sizeof(codes) - used, " 0x%x", code);
	}
	if (!used)
		return 0;
	return refuse(
		error,
		"'%.80s' has characters that are not ASCII:%s; type it again, with plain spaces and 'us' for microseconds",
		word, codes);
}

/* A Java application's own events, such as com.example.Stall, may have any name. */
static bool is_applications(const char *name)
{
	return strchr(name, '.') != strrchr(name, '.');
}

/* jdk.ThreadStart is no misspelling of jfrprof.ThreadStack, though jdk.Stall is one of jfrprof.Stall. */
static bool is_misspelt(const char *name, const struct jfr_spelling *spelling)
{
	if (!strncasecmp(name, "jdk.", 4) && strncmp(spelling->nearest, "jdk.", 4))
		return !strcasecmp(name + 4, strchr(spelling->nearest, '.') + 1);
	return spelling->distance <= MISSPELLING_DISTANCE && !is_applications(name);
}

static void begin_event(struct reader *reader, const char *name)
{
	int event = jfr_event_named(name);
	struct jfr_spelling spelling;
	struct error fault;

	if (!is_applications(name) && check_ascii(name, &fault)) {
		fail(reader, "%s", fault.text);
		return;
	}
	if (event >= 0) {
		reader->event = event;
		return;
	}
	spelling = jfr_nearest_event(name);
	if (strcasestr(name, "jfrprof.") || is_misspelt(name, &spelling))
		fail(reader, "there is no event '%.80s'; did you mean '%s'?", name,
		     spelling.nearest);
	else
		reader->skipped_depth = reader->depth; /* only Java has it */
}

static void begin_setting(struct reader *reader, const char *name)
{
	snprintf(reader->setting, sizeof(reader->setting), "%s", name);
	reader->value_length = 0;
	reader->setting_line = XML_GetCurrentLineNumber(reader->parser);
}

static void begin_known_element(struct reader *reader, const char *element, const char **attributes)
{
	static const char *const expected[] = {
		[IN_CONFIGURATION] = "configuration", [IN_EVENT] = "event", [IN_SETTING] = "setting"
	};
	const char *name;

	if (reader->depth > IN_SETTING) {
		fail(reader, "<setting> holds a value, not <%.80s>", element);
		return;
	}
	if (!jfr_is_word(element, expected[reader->depth])) {
		fail(reader, "found <%.80s> where <%s> belongs", element, expected[reader->depth]);
		return;
	}
	if (reader->depth == IN_CONFIGURATION)
		return;
	name = name_attribute(reader, element, attributes);
	if (name && reader->depth == IN_EVENT)
		begin_event(reader, name);
	else if (name)
		begin_setting(reader, name);
}

static void on_start(void *context, const char *element, const char **attributes)
{
	struct reader *reader = context;

	if (++reader->depth > JFR_SETTINGS_MAX_DEPTH)
		fail(reader, "elements nest more than %d deep", JFR_SETTINGS_MAX_DEPTH);
	if (reader->failed || reader->skipped_depth)
		return;
	/* The control section is for editors, which copy its choices into the settings. */
	if (reader->depth == IN_EVENT && jfr_is_word(element, "control"))
		reader->skipped_depth = reader->depth;
	else
		begin_known_element(reader, element, attributes);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Runs of blanks shrink to one, so that no amount of indentation makes a value too long. */
static void add_to_value(struct reader *reader, char c)
{
	size_t length = reader->value_length;

	if (is_blank(c) && (!length || reader->value[length - 1] == ' '))
		return;
	if (length == sizeof(reader->value) - 1)
		fail(reader, "the value is longer than %zu characters", length);
	else
		reader->value[reader->value_length++] = (char)(is_blank(c) ? ' ' : c);
}

static void on_text(void *context, const char *text, int length)
{
	struct reader *reader = context;

	for (int i = 0; i < length && !reader->failed && !reader->skipped_depth; i++) {
		if (reader->depth == IN_SETTING)
			add_to_value(reader, text[i]);
		else if (reader->depth == IN_EVENT && !is_blank(text[i]))
			fail(reader,
			     "text in <event> has no effect; put values in <setting name=\"...\">");
	}
}

static void end_setting(struct reader *reader)
{
	struct error cause;

	if (reader->value_length && reader->value[reader->value_length - 1] == ' ')
		reader->value_length--;
	reader->value[reader->value_length] = '\0';
	if (check_ascii(reader->setting, &cause) || check_ascii(reader->value, &cause) ||
	    jfr_settings_set(&reader->settings, reader->event, reader->setting, reader->value,
			     &cause))
		fail_at(reader, reader->setting_line, &cause);
}

static void on_end(void *context, const char *element)
{
	struct reader *reader = context;

	(void)element;
	if (reader->skipped_depth == reader->depth)
		reader->skipped_depth = 0;
	else if (!reader->skipped_depth && !reader->failed && reader->depth == IN_SETTING)
		end_setting(reader);
	reader->depth--;
}

static void on_doctype(void *context, const char *name, const char *system_id,
		       const char *public_id, int has_declarations)
{
	struct reader *reader = context;

	(void)name;
	(void)public_id;
	if (has_declarations || system_id)
		fail(reader, "a DOCTYPE can declare entities, which are not expanded; remove it");
}

/* XML allows nothing before its declaration, but a pasted file often has a blank line there. */
static size_t skip_leading_blanks(struct reader *reader, const char *document, size_t size)
{
	size_t skipped = 0;

	while (skipped < size && is_blank(document[skipped]))
		reader->skipped_lines += document[skipped++] == '\n';
	return skipped;
}

int jfr_settings_parse(struct jfr_settings *settings, const char *path, const char *document,
		       size_t size, struct error *error)
{
	struct reader reader = { .path = path, .settings = *settings, .error = error };
	size_t start = skip_leading_blanks(&reader, document, size);

	if (size > JFR_SETTINGS_MAX_BYTES)
		return refuse(error, "%s: too large for a settings file; the limit is 1 MiB", path);
	/*
	 * Editors change a file's encoding without changing its declaration. Told ISO-8859-1, expat
	 * ignores the declaration, takes any byte, and still knows UTF-16 and byte order marks.
	 */
	reader.parser = XML_ParserCreate("ISO-8859-1");
	if (!reader.parser) {
		refuse(error, "%s: %s", path, strerror(ENOMEM));
		return -ENOMEM;
	}
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
	if (XML_Parse(reader.parser, document + start, (int)(size - start), XML_TRUE) !=
	    XML_STATUS_OK)
		fail(&reader,
		     "not a JFR settings file: its XML is broken at column %lu: %s; "
		     "mend the tag there, or put stray text in <!-- -->",
		     XML_GetCurrentColumnNumber(reader.parser) + 1,
		     XML_ErrorString(XML_GetErrorCode(reader.parser)));
	XML_ParserFree(reader.parser);
	if (reader.failed)
		return -EINVAL;
	*settings = reader.settings;
	return 0;
}

/* Stops just past the limit, so that a device or a huge file is refused at once. */
static int read_document(const char *path, struct buffer *document)
{
	FILE *file = fopen(path, "rbe");
	char block[4096];
	size_t size;
	int err = 0;

	if (!file)
		return -errno;
	while (!err && document->size <= JFR_SETTINGS_MAX_BYTES &&
	       (size = fread(block, 1, sizeof(block), file)) > 0)
		err = buffer_append(document, block, size);
	if (!err && ferror(file))
		err = -errno;
	fclose(file);
	return err;
}

int jfr_settings_load(struct jfr_settings *settings, const char *source, struct error *error)
{
	struct buffer document = BUFFER_INIT(MEM_SETTINGS);
	bool profile = jfr_is_word(source, "profile");
	int err;

	jfr_settings_init(settings, profile ? JFR_PRESET_PROFILE : JFR_PRESET_DEFAULT);
	if (profile || jfr_is_word(source, "default"))
		return 0;
	err = read_document(source, &document);
	if (err)
		refuse(error,
		       "cannot read the settings file %s: %s; give 'default', 'profile' or a .jfc file",
		       source, strerror(-err));
	else
		err = jfr_settings_parse(settings, source,
					 document.size ? (char *)document.data : "", document.size,
					 error);
	buffer_free(&document);
	return err;
}
