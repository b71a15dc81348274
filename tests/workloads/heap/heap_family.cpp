// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls every allocation function, with good and with impossible arguments, and prints all that a
 * program can see of it. Successful blocks have the sizes 100001, 100002 and so on, and are freed.
 * It is also built as a plugin.
 */
/* Build with: -fno-builtin -fsized-deallocation */
#include <cerrno>
#include <cfenv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>

static const int UNTOUCHED = 12345;
static const std::align_val_t wide{ 256 };
static volatile size_t too_large = SIZE_MAX / 2 + 1;
static size_t size;

#define CHECK(allocation, alignment, release)                                               \
	do {                                                                                \
		size++;                                                                     \
		errno = UNTOUCHED;                                                          \
		void *p = allocation;                                                       \
		int after_allocation = errno, aligned = p && (uintptr_t)p % alignment == 0; \
		memset(p, 1, size);                                                         \
		errno = UNTOUCHED;                                                          \
		release;                                                                    \
		printf("%s: %d %d %d\n", #allocation, aligned, after_allocation, errno);    \
	} while (0)

#define SHOW(expression)                                                   \
	do {                                                               \
		errno = UNTOUCHED;                                         \
		try {                                                      \
			bool result = expression;                          \
			printf("%s: %d %d\n", #expression, result, errno); \
		} catch (const std::bad_alloc &) {                         \
			printf("%s: bad_alloc\n", #expression);            \
		}                                                          \
	} while (0)

static void *from_posix_memalign()
{
	void *block;

	return posix_memalign(&block, 512, size) ? nullptr : block;
}

static void use_malloc_family()
{
	CHECK(malloc(size), 16, free(p));
	CHECK(calloc(size, 1), 16, free(p));
	CHECK(realloc(nullptr, size), 16, free(p));
	CHECK(realloc(malloc(1), size), 16, free(p));
	CHECK(reallocarray(nullptr, 1, size), 16, free(p));
	CHECK(aligned_alloc(128, size), 128, free(p));
	CHECK(memalign(1024, size), 1024, free(p));
	CHECK(from_posix_memalign(), 512, free(p));
	CHECK(valloc(size), 4096, free(p));
}

static void use_operators()
{
	CHECK(operator new(size), 16, operator delete(p));
	CHECK(operator new(size), 16, operator delete(p, size));
	CHECK(operator new(size, std::nothrow), 16, operator delete(p, std::nothrow));
	CHECK(operator new[](size), 16, operator delete[](p));
	CHECK(operator new[](size), 16, operator delete[](p, size));
	CHECK(operator new[](size, std::nothrow), 16, operator delete[](p, std::nothrow));
}

/* Multiples of the alignment, to which libstdc++ would round them. */
static void use_aligned_operators()
{
#define CHECK_WIDE(allocation, release) \
	size |= 255;                    \
	CHECK(allocation, 256, release)
	CHECK_WIDE(operator new(size, wide), operator delete(p, wide));
	CHECK_WIDE(operator new(size, wide), operator delete(p, size, wide));
	CHECK_WIDE(operator new(size, wide, std::nothrow), operator delete(p, wide, std::nothrow));
	CHECK_WIDE(operator new[](size, wide), operator delete[](p, wide));
	CHECK_WIDE(operator new[](size, wide), operator delete[](p, size, wide));
	CHECK_WIDE(operator new[](size, wide, std::nothrow), operator delete[](p, wide,
									       std::nothrow));
}

static void give_up()
{
	puts("new handler");
	std::set_new_handler(nullptr);
}

static void ask_the_impossible()
{
	void *block = nullptr;

	SHOW(malloc(too_large));
	SHOW(malloc(0));
	SHOW(calloc(too_large, 2));
	SHOW(calloc(0, too_large));
	SHOW(realloc(malloc(1), too_large));
	SHOW(realloc(malloc(1), 0));
	SHOW(reallocarray(nullptr, too_large, 2));
	SHOW(memalign(64, too_large));
	SHOW(posix_memalign(&block, 3, 8) == EINVAL && !block);
	SHOW((free(nullptr), operator delete(nullptr), true));
	SHOW(operator new(0));
	SHOW(operator new(too_large, std::nothrow));
	SHOW(operator new[](too_large));
	SHOW(operator new(too_large, wide));
	std::set_new_handler(give_up);
	SHOW(operator new(too_large));
}

extern "C" int use_everything()
{
	size = 100000;
	feclearexcept(FE_ALL_EXCEPT);
	use_malloc_family();
	use_operators();
	use_aligned_operators();
	ask_the_impossible();
	return printf("floating-point flags: %d\n", fetestexcept(FE_ALL_EXCEPT)) < 0;
}

int main()
{
	return use_everything();
}
