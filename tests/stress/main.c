// SPDX-License-Identifier: GPL-2.0-or-later
/* stress SEED PART=ROUNDS...: runs parts of the stress test, and fails at the first broken claim. */
#include "stress.h"

static const struct part {
	const char *name;
	void (*run)(unsigned int rounds);
} parts[] = {
	{ "recorders", stress_recorders },     { "attach", stress_attach },
	{ "descriptors", stress_descriptors }, { "reload", stress_reload },
	{ "cgroups", stress_cgroups },	       { "hotplug", stress_hotplug },
	{ "allocation", stress_allocation },   { "calls", stress_calls },
	{ "netlink", stress_netlink },	       { "tunables", stress_tunables },
	{ "stacks", stress_stacks },	       { "sizes", stress_sizes },
	{ "overload", stress_overload },       { "rights", stress_rights },
	{ "doorbell", stress_doorbell },       { "runtimes", stress_runtimes },
};

static const struct part *find_part(const char *word)
{
	size_t length = strcspn(word, "=");

	for (size_t i = 0; i < ARRAY_SIZE(parts) && word[length]; i++)
		if (strlen(parts[i].name) == length && !strncmp(parts[i].name, word, length))
			return &parts[i];
	fprintf(stderr, "stress: '%s' is not PART=ROUNDS; see tests/stress/main.c\n", word);
	exit(2);
}

/* The last close of a killed process can come a moment after it has been reaped. */
static void check_nothing_is_left(void)
{
	static const char *const stats[] = { "sessions",
					     "memory_session_bytes",
					     "memory_rings_bytes",
					     "memory_threads_bytes",
					     "memory_mappings_bytes",
					     "memory_tables_bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(stats); i++)
		for (int tries = 0; module_stat(stats[i]); tries++) {
			CHECK(tries < 300);
			usleep(100000);
		}
}

int main(int argc, char **argv)
{
	/* With no arguments it is the program that the storms exec. */
	if (argc < 2)
		return 0;
	CHECK(getenv("JFRPROF_KO") != NULL); /* set only in the guest */
	setvbuf(stdout, NULL, _IOLBF, 0);
	random_seed(strtoull(argv[1], NULL, 10));
	for (int i = 2; i < argc; i++) {
		const struct part *part = find_part(argv[i]);
		unsigned int rounds = strtoul(strchr(argv[i], '=') + 1, NULL, 10);
		uint64_t start = now_ns();

		part->run(rounds);
		check_nothing_is_left();
		printf("%s: %u rounds in %.1f s\n", part->name, rounds, (now_ns() - start) / 1e9);
	}
	return 0;
}
