// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/chunk_index.h"

static int add(struct inputs *inputs, const struct input *input)
{
	struct input *slot = array_push(&inputs->files, MEM_REPORT);

	if (!slot) {
		close(input->fd);
		return -ENOMEM;
	}
	*slot = *input;
	/* The last stays open too: it may be the chunk that a recorder is writing. */
	if (inputs->files.count > INPUT_MAX_OPEN + 1)
		input_park(slot - 1);
	return 0;
}

/* NULL when out of memory. */
static const char *name_chunk(struct inputs *inputs, const char *path, uint64_t number)
{
	char **slot = array_push(&inputs->chunk_names, MEM_REPORT), name[CHUNK_NAME_SIZE];
	size_t length = strlen(path), size = length + 1 + CHUNK_NAME_SIZE;

	if (!slot || !(*slot = mem_alloc(MEM_REPORT, size)))
		return NULL;
	snprintf(*slot, size, "%s%s%s", path, path[length - 1] == '/' ? "" : "/",
		 chunk_file_name(number, name));
	return *slot;
}

/* The oldest are kept open, so a recorder that trims the repository takes nothing away. */
static int add_chunks(struct inputs *inputs, const char *path, int directory)
{
	struct chunk_index index = { 0 };
	size_t first = inputs->files.count;
	int err = chunk_index_read(&index, directory);

	for (size_t i = 0; !err && i < index.files.count; i++) {
		uint64_t number = index.files.items[i].number;
		struct input chunk = { .fd = chunk_file_open(directory, number),
				       .is_chunk_file = true,
				       .continues = inputs->files.count > first };

		if (chunk.fd == -ENOENT || chunk.fd == -EINVAL || chunk.fd == -ELOOP)
			continue;
		if (chunk.fd < 0) {
			err = chunk.fd;
			break;
		}
		chunk.size = lseek(chunk.fd, 0, SEEK_END);
		chunk.name = name_chunk(inputs, path, number) ?: path;
		chunk.can_reopen = chunk.name != path;
		err = add(inputs, &chunk);
	}
	chunk_index_free(&index);
	return err;
}

static int add_repository(struct inputs *inputs, const char *path, struct error *error)
{
	int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t before = inputs->files.count;
	int err = directory < 0 ? -errno : add_chunks(inputs, path, directory);

	if (directory >= 0)
		close(directory);
	if (err)
		return refuse(error, "cannot read the repository %s: %s%s", path, strerror(-err),
			      err == -EACCES ? "; it is private to its owner, so use sudo" : "");
	if (inputs->files.count == before)
		return refuse(
			error,
			"%s is a directory with no chunks; name the --repository of 'jfrprof start', or a file such as 'jfrprof dump' writes",
			path);
	return 0;
}

static int add_path(struct inputs *inputs, const char *path, struct error *error)
{
	struct input input;
	struct stat status;
	int err;

	if (strcmp(path, "-") && !stat(path, &status) && S_ISDIR(status.st_mode))
		return add_repository(inputs, path, error);
	err = input_open(&input, path, error);
	if (!err && add(inputs, &input))
		return refuse(error, "cannot read the files: %s", strerror(ENOMEM));
	return err;
}

int inputs_open(struct inputs *inputs, const char *const *paths, size_t count, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = add_path(inputs, paths[i], error);
	return err;
}

void inputs_close(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->files.count; i++)
		if (inputs->files.items[i].fd >= 0)
			close(inputs->files.items[i].fd);
	for (size_t i = 0; i < inputs->chunk_names.count; i++)
		mem_free(MEM_REPORT, inputs->chunk_names.items[i]);
	array_free(&inputs->files, MEM_REPORT);
	array_free(&inputs->chunk_names, MEM_REPORT);
}
