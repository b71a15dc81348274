// SPDX-License-Identifier: GPL-2.0-or-later
#include "push/credentials.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_FILE_BYTES 65536

/* As Pyroscope's own clients call them. */
static const char *const names[CREDENTIAL_COUNT] = {
	[CREDENTIAL_USER] = "PYROSCOPE_BASIC_AUTH_USER",
	[CREDENTIAL_PASSWORD] = "PYROSCOPE_BASIC_AUTH_PASSWORD",
	[CREDENTIAL_TOKEN] = "PYROSCOPE_AUTH_TOKEN",
	[CREDENTIAL_TENANT] = "PYROSCOPE_TENANT_ID",
};

static char *trimmed(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static char *unquoted(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* A line break in a value would add a header to the request. */
static int set(struct credentials *credentials, enum credential which, const char *value,
	       struct error *error)
{
	if (strlen(value) >= CREDENTIAL_SIZE)
		return refuse(error, "%s is longer than the limit of %d bytes", names[which],
			      CREDENTIAL_SIZE - 1);
	for (const char *at = value; *at; at++)
		if (iscntrl((unsigned char)*at))
			return refuse(error, "%s holds a control character; remove it",
				      names[which]);
	strcpy(credentials->values[which], value);
	return 0;
}

static int take_line(struct credentials *credentials, char *line, const char *path, int number,
		     struct error *error)
{
	char *name = trimmed(strsep(&line, "="));

	if (*name == '#' || (!*name && !line))
		return 0;
	if (!strncmp(name, "export ", strlen("export ")))
		name = trimmed(name + strlen("export "));
	for (enum credential which = 0; line && which < CREDENTIAL_COUNT; which++)
		if (!strcasecmp(name, names[which]))
			return set(credentials, which, unquoted(trimmed(line)), error);
	return refuse(error, "%s:%d: expected NAME=VALUE, where NAME is %s, %s, %s or %s", path,
		      number, names[0], names[1], names[2], names[3]);
}

static int read_file(struct credentials *credentials, const char *path, struct error *error)
{
	char text[MAX_FILE_BYTES + 2] = "", *rest = text;
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
	int err = 0;

	if (!file || ferror(file))
		err = refuse(error, "cannot read the credentials in %s: %s", path, strerror(errno));
	else if (size > MAX_FILE_BYTES || strlen(text) != size)
		err = refuse(error, "%s is not a file of credentials: save up to 64 KiB of UTF-8",
			     path);
	if (file)
		fclose(file);
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		rest += strlen(BYTE_ORDER_MARK);
	for (int number = 1; !err && rest; number++)
		err = take_line(credentials, strsep(&rest, "\n"), path, number, error);
	return err;
}

static int read_environment(struct credentials *credentials, struct error *error)
{
	int err = 0;

	for (enum credential which = 0; !err && which < CREDENTIAL_COUNT; which++) {
		char value[CREDENTIAL_SIZE + 1];

		snprintf(value, sizeof(value), "%s", getenv(names[which]) ?: "");
		err = set(credentials, which, trimmed(value), error);
	}
	return err;
}

int credentials_load(struct credentials *credentials, const char *path, struct error *error)
{
	char(*values)[CREDENTIAL_SIZE] = credentials->values;
	int err;

	memset(credentials, 0, sizeof(*credentials));
	err = path ? read_file(credentials, path, error) : read_environment(credentials, error);
	if (err)
		return err;
	if (!*values[CREDENTIAL_USER] != !*values[CREDENTIAL_PASSWORD])
		return refuse(error, "give both %s and %s, or neither", names[CREDENTIAL_USER],
			      names[CREDENTIAL_PASSWORD]);
	if (*values[CREDENTIAL_USER] && *values[CREDENTIAL_TOKEN])
		return refuse(error, "give either %s or %s, not both", names[CREDENTIAL_USER],
			      names[CREDENTIAL_TOKEN]);
	return 0;
}
