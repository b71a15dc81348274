// SPDX-License-Identifier: GPL-2.0-or-later
/* scopes forms | five_slow | flood | endless_names: every form, a few slow among many, or floods. */
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <jfrprof.h>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define SITE extern "C" __attribute__((noipa))

SITE void sleep_ms(long milliseconds)
{
	timespec time = { 0, milliseconds * 1000000 };

	while (nanosleep(&time, &time))
		;
}

SITE void nested()
{
	JFRPROF_SCOPE("outer");
	sleep_ms(1);
	{
		JFRPROF_SCOPE("inner");
		sleep_ms(20);
	}
	sleep_ms(1);
}

SITE void returns_early(bool early)
{
	JFRPROF_SCOPE("early return");
	if (early)
		return;
	abort();
}

SITE void throws()
{
	JFRPROF_SCOPE("exception");
	throw std::runtime_error("through a scope");
}

SITE void named_at_run_time()
{
	char name[] = "before the change";
	JFRPROF_SCOPE(name);
	JFRPROF_SCOPE((std::string("a temporary string, number ") + std::to_string(7)).c_str());
	JFRPROF_SCOPE(std::string(1000, 'x').c_str());
	JFRPROF_SCOPE((std::string(125, 'y') + "\u20ac").c_str());
	JFRPROF_SCOPE(nullptr);

	snprintf(name, sizeof(name), "changed");
}

SITE void begun_and_ended()
{
	static void (*volatile end)(struct jfrprof_scope *) = jfrprof_scope_end;
	static struct jfrprof_scope (*volatile begin)(const char *) = jfrprof_scope_begin;
	struct jfrprof_scope twice = jfrprof_scope_begin("ended twice");
	struct jfrprof_scope indirect = begin("by pointer");

	end(&indirect);
	jfrprof_scope_end(&twice);
	jfrprof_scope_end(&twice);
}

SITE void in_signal_handler(int)
{
	JFRPROF_SCOPE("signal handler");
}

SITE void in_thread()
{
	pthread_setname_np(pthread_self(), "worker");
	JFRPROF_SCOPE("thread");
}

SITE void in_child()
{
	JFRPROF_SCOPE("child");
}

static int forms()
{
	nested();
	errno = 12345;
	returns_early(true);
	if (errno != 12345)
		return 1;
	try {
		throws();
	} catch (const std::runtime_error &) {
	}
	named_at_run_time();
	begun_and_ended();
	signal(SIGUSR1, in_signal_handler);
	raise(SIGUSR1);
	std::thread(in_thread).join();
	if (!fork()) {
		in_child();
		_exit(0);
	}
	return wait(nullptr) < 0;
}

SITE int five_slow()
{
	for (int i = 0; i < 500; i++) {
		JFRPROF_SCOPE(i % 100 == 50 ? ("slow " + std::to_string(i / 100)).c_str() : "fast");

		if (i % 100 == 50)
			sleep_ms(30);
	}
	return 0;
}

/* Waits for a line, so that the recorder can be stopped first. */
SITE int flood()
{
	const int count = 20000;

	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < count; i++) {
		JFRPROF_SCOPE("flood");
	}
	return printf("scopes %d\n", count) < 0;
}

/* Goes on until there is a file "end". Its scope number 20,000 is slow. */
SITE int endless_names()
{
	char name[JFRPROF_SCOPE_NAME_MAX + 1];
	long count = 0;

	for (; count % 1000 || access("end", F_OK); count++) {
		snprintf(name, sizeof(name), "%0120ld", count);
		JFRPROF_SCOPE(count == 20000 ? "slow" : name);

		if (count == 20000)
			std::this_thread::sleep_for(std::chrono::milliseconds(1200));
	}
	return printf("scopes %ld\npid %d\n", count, getpid()) < 0;
}

int main(int argc, char **argv)
{
	std::string mode = argc == 2 ? argv[1] : "";

	return mode == "forms"	       ? forms() :
	       mode == "five_slow"     ? five_slow() :
	       mode == "endless_names" ? endless_names() :
	       mode == "flood"	       ? flood() :
					 2;
}
