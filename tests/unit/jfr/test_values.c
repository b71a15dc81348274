// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/settings/settings.h"
#include "tests/unit/caps.h"

#include <cmocka.h>

#define MS NSEC_PER_MSEC

struct reading {
	const char *text;
	uint64_t value;
};

struct refusal {
	const char *text;
	const char *cause;
};

static void assert_says(const struct error *error, const char *words)
{
	if (!strstr(error->text, words))
		fail_msg("\"%s\" lacks \"%s\"", error->text, words);
}

static void durations_are_read_exactly(void **state)
{
	static const struct reading readings[] = {
		{ "10ms", 10 * MS },
		{ "10 MS", 10 * MS },
		{ " 10000us\r\n", 10 * MS },
		{ "1.5ms", 1500000 },
		{ ".5s", 500 * MS },
		{ "0.000000001 s", 1 },
		{ "100\u00b5s", 100000 },
		{ "10\u00a0ms", 10 * MS },
		{ "5m", 300000 * MS },
		{ "2 hours", 7200000 * MS },
		{ "0", 0 },
		{ "106751d", 106751 * 86400000ULL * MS },
	};
	struct error error;
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		assert_int_equal(jfr_parse_duration(readings[i].text, &ns, &error), 0);
		assert_int_equal(ns, readings[i].value);
	}
}

static void a_bad_pace_is_refused_by_name_and_changes_nothing(void **state)
{
	static const struct refusal refusals[] = {
		{ "10", "no unit" },
		{ "-1ms", "negative" },
		{ "-1/s", "negative" },
		{ "5/x", "unknown unit" },
		{ "5/", "no unit" },
		{ "/s", "number" },
		{ "5/s/s", "unknown unit" },
		{ "5/s/", "unknown unit" },
		{ "5/10ms", "unknown unit" },
		{ "", "number" },
		{ "infinity", "number" },
		{ "1h30m", "unknown unit" },
		{ "1,5ms", "unknown unit" },
		{ "1e3ms", "unknown unit" },
		{ "0x10ms", "unknown unit" },
		{ "1.2.3s", "unknown unit" },
		{ "0.5ns", "fraction" },
		{ "106752d", "too large" },
		{ "18446744073709551617ns", "too large" },
		{ "4294967296/s", "too large" },
		{ "340282366920938463463374607431768211457ms", "too large" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		struct jfr_pace pace = { JFR_PACE_PERIOD, 1, 7 };
		struct error error;

		assert_int_equal(jfr_parse_pace(refusals[i].text, &pace, &error), -EINVAL);
		assert_int_equal(pace.ns, 7);
		assert_says(&error, refusals[i].text);
		assert_says(&error, refusals[i].cause);
	}
}

static void sizes_are_powers_of_1024(void **state)
{
	static const struct reading readings[] = {
		{ "4096", 4096 },
		{ "512k", 524288 },
		{ "250 MB", 250 << 20 },
		{ "1.5GiB", 3ULL << 29 },
	};
	struct error error;
	uint64_t bytes;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		assert_int_equal(jfr_parse_size(readings[i].text, &bytes, &error), 0);
		assert_int_equal(bytes, readings[i].value);
	}
	assert_int_equal(jfr_parse_size("0.1k", &bytes, &error), -EINVAL);
	assert_int_equal(jfr_parse_size("10ms", &bytes, &error), -EINVAL);
	assert_int_equal(jfr_parse_size("8388608T", &bytes, &error), -EINVAL);
}

static void a_percentage_needs_its_sign_and_range(void **state)
{
	static const char *const refused[] = { "1", "0%", "100.1%", "-1%", "1%%" };
	struct error error;
	double fraction;

	(void)state;
	assert_int_equal(jfr_parse_percentage(" 0.25 %", &fraction, &error), 0);
	assert_true(fraction == 0.0025);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(jfr_parse_percentage(refused[i], &fraction, &error), -EINVAL);
}

static void a_pace_prints_as_it_reads(void **state)
{
	static const char *const texts[] = { "off",   "1500 us", "90 s",    "2 h",  "0 ns",
					     "500/s", "2.5/s",	 "0.001/d", "60/m", "0/s" };
	char text[JFR_VALUE_TEXT_SIZE];
	struct error error;
	struct jfr_pace pace;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_equal(jfr_parse_pace(texts[i], &pace, &error), 0);
		assert_string_equal(jfr_format_pace(&pace, text), texts[i]);
	}
}

static void a_rate_is_shared_among_the_cpus(void **state)
{
	static const struct {
		const char *text;
		unsigned int cpus;
		uint64_t period;
	} rows[] = {
		{ "500/s", 1, 2 * MS },	   { "500 / s", 2, 4 * MS }, { "500/s", 8, 16 * MS },
		{ "500/s", 64, 128 * MS }, { "1/ms", 1, MS },	     { "60/m", 1, 1000 * MS },
		{ "10ms", 64, 10 * MS },   { " OFF ", 1, 0 },	     { "0/s", 1, 0 },
		{ "0ms", 1, 0 },
	};
	struct jfr_settings settings;
	struct error error;

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(rows); i++) {
		jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
		settings.event[JFR_CPU_TIME_SAMPLE].enabled = i % 2;
		assert_int_equal(jfr_settings_set_cpu(&settings, rows[i / 2].text, &error), 0);
		assert_int_equal(jfr_settings_cpu_period(&settings, rows[i / 2].cpus),
				 rows[i / 2].period);
	}
}

static void every_preset_in_the_table_is_valid_and_canonical(void **state)
{
	char text[JFR_VALUE_TEXT_SIZE];
	struct jfr_settings settings;

	(void)state;
	for (int preset = 0; preset < JFR_PRESET_COUNT; preset++) {
		jfr_settings_init(&settings, preset);
		for (int i = 0; i < JFR_EVENT_COUNT * JFR_SETTING_COUNT; i++) {
			int event = i / JFR_SETTING_COUNT, setting = i % JFR_SETTING_COUNT;
			const char *value = jfr_event_table[event].presets[setting][preset];

			if (value)
				assert_string_equal(
					jfr_settings_text(&settings, event, setting, text), value);
		}
	}
}

static void alloc_off_stops_sampling_while_throttle_off_lifts_the_limit(void **state)
{
	struct jfr_settings settings;
	struct error error;

	(void)state;
	jfr_settings_init(&settings, JFR_PRESET_PROFILE);
	assert_int_equal(
		jfr_settings_assign(&settings, "objectallocationsample # throttle = off", &error),
		0);
	assert_true(jfr_settings_wants(&settings, JFR_ALLOCATION_SAMPLE));
	assert_int_equal(jfr_settings_set_alloc(&settings, "0/s", &error), 0);
	assert_false(jfr_settings_wants(&settings, JFR_ALLOCATION_SAMPLE));
	assert_int_equal(jfr_settings_set_alloc(&settings, "64k", &error), 0);
	assert_int_equal(settings.event[JFR_ALLOCATION_SAMPLE].throttle.kind, JFR_PACE_OFF);
	assert_int_equal(jfr_settings_set_alloc(&settings, "off", &error), 0);
	assert_false(jfr_settings_wants(&settings, JFR_ALLOCATION_SAMPLE));
	assert_true(jfr_settings_wants_leaks(&settings));
	assert_int_equal(settings.event[JFR_ALLOCATION_SAMPLE].interval_bytes, 65536);
}

static void a_bad_assignment_names_the_nearest_word(void **state)
{
	static const struct refusal refusals[] = {
		{ "jfrprof.Latncy#enabled=true", "did you mean 'jfrprof.Latency'" },
		{ "jdk.Latency#enabled=true", "did you mean 'jfrprof.Latency'" },
		{ "Stal#enabled=true", "did you mean 'jfrprof.Stall'" },
		{ "jfrprof.Stall#treshold=1s", "did you mean 'threshold'" },
		{ "jfrprof.Stall#enabled=ture", "did you mean 'true'" },
		{ "jfrprof.Stall#enabled=no", "neither 'true' nor 'false'" },
		{ "jfrprof.Stall#threshold=infinty", "did you mean 'infinity'" },
		{ "jfrprof.Stall#throttle=10ms", "is not a rate" },
		{ "jdk.CPULoad#period=everyChnk", "did you mean 'everyChunk'" },
		{ "jdk.ExecutionSample#period=10 mss", "did you mean 'ms'" },
		{ "jdk.OldObjectSample#queueSize=0", "from 1 to" },
		{ "jdk.CPULoad=true", "EVENT#SETTING=VALUE" },
		{ "\033[2J#a=b", "'\\x1b[2J'" },
	};
	struct jfr_settings settings;
	struct error error;

	(void)state;
	jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		assert_int_equal(jfr_settings_assign(&settings, refusals[i].text, &error), -EINVAL);
		assert_says(&error, refusals[i].cause);
	}
}

static void an_assignment_past_the_limit_is_refused(void **state)
{
	struct jfr_settings settings;
	struct error error;
	char text[257];

	jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
	snprintf(text, sizeof(text), "%-255s", "Stall#enabled=true");
	assert_int_equal(jfr_settings_assign(&settings, text, &error), 0);
	strcat(text, " ");
	assert_int_equal(jfr_settings_assign(&settings, text, &error), -EINVAL);
	assert_non_null(strstr(error.text, "longer than 255 characters"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_exactly),
		cmocka_unit_test(a_bad_pace_is_refused_by_name_and_changes_nothing),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(a_percentage_needs_its_sign_and_range),
		cmocka_unit_test(a_pace_prints_as_it_reads),
		cmocka_unit_test(a_rate_is_shared_among_the_cpus),
		cmocka_unit_test(every_preset_in_the_table_is_valid_and_canonical),
		cmocka_unit_test(alloc_off_stops_sampling_while_throttle_off_lifts_the_limit),
		cmocka_unit_test(a_bad_assignment_names_the_nearest_word),
		cmocka_unit_test_setup(an_assignment_past_the_limit_is_refused, cap_resources),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
