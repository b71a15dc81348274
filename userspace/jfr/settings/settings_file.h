/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads .jfc files. jfr_settings_load() in settings.h is the usual way in. */
#ifndef JFR_SETTINGS_FILE_H
#define JFR_SETTINGS_FILE_H

#include "jfr/settings/settings.h"

/* The JDK's own files are about 40 KiB, and nest 5 deep. */
#define JFR_SETTINGS_MAX_BYTES ((size_t)1 << 20)
#define JFR_SETTINGS_MAX_DEPTH 32

/* Applies a whole document, or nothing of it. @path is for messages. Returns 0 or -errno. */
int jfr_settings_parse(struct jfr_settings *settings, const char *path, const char *document,
		       size_t size, struct error *error);

#endif
