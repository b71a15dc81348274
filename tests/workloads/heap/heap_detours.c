// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Frees blocks of malloc() by ways that go around a preloaded free(). Built with -DPLUGIN it is a
 * plugin for that, and with -DPOOL an allocator that has a call of its own which nobody knows.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noipa))
#define BLOCK_BYTES 100001
#define KEPT_BYTES (1 << 20)
#define NR_BLOCKS 20

#if defined(PLUGIN)

void plugin_release(void *block);
void *plugin_keep(void);

void plugin_release(void *block)
{
	free(block);
}

void *plugin_keep(void)
{
	void *volatile block = malloc(KEPT_BYTES);

	return block;
}

#elif defined(POOL)

void *__libc_malloc(size_t size);
void pool_release(void *block);

static void *spare;

void *malloc(size_t size)
{
	void *block = size == BLOCK_BYTES ? spare : NULL;

	if (block)
		spare = NULL;
	return block ?: __libc_malloc(size);
}

void pool_release(void *block)
{
	spare = block;
}

#else

void sdallocx(void *block, size_t size, int flags) __attribute__((weak));
void *mallocx(size_t size, int flags) __attribute__((weak));
void tc_free(void *block) __attribute__((weak));
void *mi_heap_get_default(void) __attribute__((weak));
void *mi_heap_recalloc_aligned_at(void *heap, void *block, size_t count, size_t size,
				  size_t alignment, size_t offset) __attribute__((weak));
void __libc_free(void *block);

static void (*found)(void *block);

SITE static void *make_block(void)
{
	void *volatile block = malloc(BLOCK_BYTES);

	return block;
}

SITE static void keep_block(void)
{
	void *volatile block = malloc(KEPT_BYTES);

	(void)block;
}

/* Takes all six argument registers, and the block in the second. */
static void resize_in_heap(void *block)
{
	char *moved = mi_heap_recalloc_aligned_at(mi_heap_get_default(), block, 3, 200000, 256, 8);

	if (((size_t)moved + 8) % 256 || moved[599999])
		errx(EXIT_FAILURE, "an argument was changed on the way");
}

static void release(const char *how, void *block)
{
	if (!strcmp(how, "sdallocx"))
		sdallocx(block, BLOCK_BYTES, 0);
	else if (!strcmp(how, "tc_free"))
		tc_free(block);
	else if (!strcmp(how, "mi_heap"))
		resize_in_heap(block);
	else if (!strcmp(how, "__libc_free"))
		__libc_free(block);
	else
		found(block);
}

static void *must(void *result)
{
	if (!result)
		errx(EXIT_FAILURE, "%s", dlerror());
	return result;
}

static int can_open(const char *path)
{
	void *handle = dlopen(path, RTLD_NOW);

	return handle && !dlclose(handle);
}

/* What a program can learn by asking. The plugin is found through this program's RUNPATH. */
static void probe(void)
{
	printf("%d %d %d\n", !!mallocx, !!sdallocx, !!tc_free);
	printf("%d %d\n", !!dlsym(RTLD_DEFAULT, "sdallocx"), !!dlsym(RTLD_DEFAULT, "mi_free"));
	printf("%d\n", dlsym(RTLD_NEXT, "puts") == dlsym(RTLD_DEFAULT, "puts"));
	printf("%d %d\n", can_open("plugin.so"), can_open("$ORIGIN/plugin.so"));
}

/* probe | sdallocx | tc_free | mi_heap | __libc_free | handle LIBRARY FUNCTION | deep PLUGIN */
int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "probe")) {
		probe();
		return EXIT_SUCCESS;
	}
	if (argc == 4) {
		found = must(dlsym(must(dlopen(argv[2], RTLD_NOW)), argv[3]));
	} else if (argc == 3) {
		void *plugin = must(dlopen(argv[2], RTLD_LAZY | RTLD_DEEPBIND));

		found = must(dlsym(plugin, "plugin_release"));
		((void *(*)(void))must(dlsym(plugin, "plugin_keep")))();
	}
	for (int i = 0; i < NR_BLOCKS; i++)
		release(argv[1], make_block());
	keep_block();
	return EXIT_SUCCESS;
}

#endif
