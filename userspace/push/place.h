/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How far a repository has been sent to one server, kept in a file of that repository. A request is
 * saved there before it is first tried, so one whose outcome a kill hid is repeated byte for byte.
 */
#ifndef JFRPROF_PUSH_PLACE_H
#define JFRPROF_PUSH_PLACE_H

#include "base/error.h"
#include "push/request.h"

/* The next profile to make is that of @view from @from_ns on, in the chunk file @number. */
struct push_cursor {
	uint64_t number;  /* 0 before the first */
	int64_t start_ns; /* of that file, which tells it from a later one of its number */
	int64_t end_ns;
	int64_t from_ns;
	unsigned int view; /* PUSH_CURSOR_DONE once the file has no more */
};

#define PUSH_CURSOR_DONE 1000

struct push_place {
	struct push_cursor cursor;
	struct push_request pending;
	int directory; /* -1 until it is attached */
	int lock;
	char name[32];
};

void place_init(struct push_place *place, const char *server_identity);
void place_free(struct push_place *place);

/*
 * Opens and locks the repository at @path, unless it is the one that is held already, and reads the
 * place saved there. Both return 0, or -errno with a whole message in @error.
 */
int place_attach(struct push_place *place, const char *path, struct error *error);
int place_save(const struct push_place *place, const char *path, struct error *error);

#endif
