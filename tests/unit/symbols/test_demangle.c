// SPDX-License-Identifier: GPL-2.0-or-later
#include "files.h"

#include <stdio.h>

#include "symbols/names/demangle.h"
#include "tests/unit/caps.h"

static char name[SYMBOL_NAME_SIZE];

static void assert_reads(const char *raw, const char *expected, enum symbol_language language)
{
	assert_int_equal(demangle(raw, name), language);
	assert_string_equal(name, expected);
}

static void cpp_names_lose_their_parameters(void **state)
{
	assert_reads("_ZNSt6vectorIiSaIiEE9push_backERKi",
		     "std::vector<int, std::allocator<int> >::push_back", SYMBOL_CPP);
	assert_reads("_ZN1a4callIJilEEEvDpT_", "a::call<int, long>", SYMBOL_CPP);
	assert_reads("_ZN4disp3runEv.cold", "disp::run", SYMBOL_CPP);
}

static void rust_names_lose_their_hashes(void **state)
{
	assert_reads("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", SYMBOL_RUST);
	assert_reads("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write",
		     SYMBOL_RUST);
	assert_reads("_RNvCs1234_7mycrate3foo", "mycrate::foo", SYMBOL_RUST);
	/* These hold the letters with which a binder starts. */
	assert_reads("_RNvNtCs1FGab_7mycrate10CFGBuilder9add_block",
		     "mycrate::CFGBuilder::add_block", SYMBOL_RUST);
	/* libiberty prints an empty identifier from a null pointer. */
	assert_reads("_RNvC03foo", "::foo", SYMBOL_RUST);
}

static void other_names_pass_unchanged(void **state)
{
	assert_reads("main", "main", SYMBOL_C);
	assert_reads("_Release", "_Release", SYMBOL_C);
	assert_reads("_Z99short", "_Z99short", SYMBOL_CPP);
}

static void long_names_are_cut_and_stay_apart(void **state)
{
	char raw[2000] = { 0 }, first[SYMBOL_NAME_SIZE];

	memset(raw, 'x', sizeof(raw) - 1);
	demangle(raw, first);
	raw[sizeof(raw) - 2] = 'y';
	demangle(raw, name);
	assert_int_equal(strlen(name), SYMBOL_NAME_SIZE - 1);
	assert_string_not_equal(name, first);
}

/* Template arguments each twice as long as the last: A<int, int>, A<that, that>, and so on. */
static void write_doubling(char *raw, size_t size, const char *before, const char *after)
{
	const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	int length = snprintf(raw, size, "%s1AIiiE", before);

	for (int i = 1; i < 36; i++)
		length += snprintf(raw + length, size - length, "S0_IS%c_S%c_E", digits[i],
				   digits[i]);
	snprintf(raw + length, size - length, "%s", after);
}

/* Left to itself, libiberty spends minutes or more on each of these. */
static void exponential_names_are_given_up_on(void **state)
{
	char raw[1024];

	write_doubling(raw, sizeof(raw), "_Z1fI", "Evv");
	demangle(raw, name);
	assert_memory_equal(name, "f<A<int, int>, A<A<int, int>, A<int, int> >", 40);

	write_doubling(raw, sizeof(raw), "_Z1fIDpFv", "EEvv");
	assert_reads(raw, raw, SYMBOL_CPP);

	assert_reads("_RMINtC1a1bFGZZZZZZZZ_EuEu", "_RMINtC1a1bFGZZZZZZZZ_EuEu", SYMBOL_C);
}

/* libiberty holds a decoded identifier on the heap while it prints it. ASan would see it leak. */
static void giving_up_inside_a_non_ascii_identifier_leaks_nothing(void **state)
{
	char raw[2000];
	int length = snprintf(raw, sizeof(raw), "_RINvC1a1fCu500_%0495d_9c2f", 0);

	for (int i = 0; i < 100; i++)
		length += snprintf(raw + length, sizeof(raw) - length, "B7_");
	snprintf(raw + length, sizeof(raw) - length, "E");
	assert_int_equal(demangle(raw, name), SYMBOL_RUST);
	assert_non_null(strstr(name, "..."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpp_names_lose_their_parameters),
		cmocka_unit_test(rust_names_lose_their_hashes),
		cmocka_unit_test(other_names_pass_unchanged),
		cmocka_unit_test(long_names_are_cut_and_stay_apart),
		cmocka_unit_test_setup(exponential_names_are_given_up_on, cap_resources),
		cmocka_unit_test(giving_up_inside_a_non_ascii_identifier_leaks_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
