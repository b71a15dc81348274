// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof top: records into memory, a chunk each second, and reports on the latest few. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/screen.h"
#include "features/install.h"
#include "recorder/feature.h"
#include "report/formats/live.h"
#include "report/load/load.h"
#include "service/session_note.h"

#define DEFAULT_WINDOW_SECONDS 5
#define MAX_WINDOW_SECONDS 60
#define PLAIN_LINES 40

static const char usage[] =
	"Usage: jfrprof top [OPTION]... TARGET\n"
	"Show the hottest functions and the longest waits, every second. The key t sorts by total\n"
	"or by own time, and q ends it. What CMD would print on the terminal is dropped. Without a\n"
	"terminal, each screen is printed in turn.\n"
	"\n      --window 5s          how much of the recent past is shown\n";

static const struct option long_options[] = {
	{ "window", required_argument, NULL, 1 },
	{ 0 },
};

struct top {
	struct recorder *recorder;
	struct recorder_output output;
	size_t window;			/* in chunks */
	int chunks[MAX_WINDOW_SECONDS]; /* finished ones, oldest first */
	size_t nr_chunks;
	uint64_t chunk_began_ns;
	struct screen screen;
	bool by_total;
};

static int take_window(void *context, int option, const char *value, struct error *error)
{
	struct top *top = context;
	struct error cause;
	uint64_t ns;

	(void)option;
	if (jfr_parse_duration(value, &ns, &cause))
		return refuse(error, "--window: %s", cause.text);
	if (ns < NSEC_PER_SEC || ns > MAX_WINDOW_SECONDS * NSEC_PER_SEC)
		return refuse(error, "--window: '%.80s' is out of range; give 1s to 60s", value);
	top->window = ns / NSEC_PER_SEC;
	return 0;
}

/* Where the source cannot give stalls they are left out, as a settings file's would be. */
static void preset(struct jfr_settings *settings)
{
	settings->event[JFR_STALL].enabled = true;
	settings->event[JFR_SHORT_WAIT].enabled = settings->event[JFR_WAKEUP].enabled = false;
}

static int describe(const struct top *top, struct live_layout layout, struct buffer *text)
{
	static const struct filter everything;
	struct input inputs[MAX_WINDOW_SECONDS];
	struct catalog catalog;
	struct profile profile;
	struct error error;
	int err;

	for (size_t i = 0; i < top->nr_chunks; i++)
		inputs[i] = (struct input){ .name = "the recording",
					    .fd = top->chunks[i],
					    .size = lseek(top->chunks[i], 0, SEEK_END),
					    .is_chunk_file = true,
					    .continues = i };
	layout.by_total = top->by_total;
	layout.has_waits =
		jfr_settings_wants(&recorder_options(top->recorder)->settings, JFR_STALL);
	catalog_init(&catalog);
	profile_init(&profile, &catalog);
	err = profile_load(&profile, inputs, top->nr_chunks,
			   &(struct load_options){ .filter = &everything }, &error);
	if (err)
		buffer_printf(text, "%s\n", error.text);
	else
		err = live_write(&profile, &layout, text);
	profile_free(&profile);
	catalog_free(&catalog);
	return err;
}

static void draw(const struct top *top)
{
	struct live_layout layout = { MAX(screen_lines(), 2) - 1, .heading_on = "\033[7m",
				      .heading_off = "\033[0m" };
	struct buffer text = BUFFER_INIT(MEM_REPORT);
	char message_text[2048];

	if (top->nr_chunks)
		describe(top, layout, &text);
	else
		buffer_printf(&text, "Recording the first second...\n");
	buffer_printf(&text, "q: end  t: sort by %s  %s", top->by_total ? "self" : "total",
		      screen_last_message(&top->screen, message_text, sizeof(message_text)));
	if (!text.failed)
		screen_show((char *)text.data);
	buffer_free(&text);
}

static void print_plainly(const struct top *top, size_t nr_lines)
{
	struct buffer text = BUFFER_INIT(MEM_REPORT);

	describe(top, (struct live_layout){ nr_lines, .heading_on = "", .heading_off = "" }, &text);
	if (!text.failed && text.size)
		printf("%s\n", (char *)text.data);
	/* As under "| head". */
	if (fflush(stdout) && errno == EPIPE)
		raise(SIGTERM);
	clearerr(stdout);
	buffer_free(&text);
}

static int open_chunk(void)
{
	return memfd_create("jfrprof-top", MFD_CLOEXEC);
}

/* The last chunk is a short one, and so pushes no other out. */
static void keep_chunk(struct top *top, bool last)
{
	if (top->nr_chunks == (last ? ARRAY_SIZE(top->chunks) : top->window)) {
		close(top->chunks[0]);
		memmove(top->chunks, top->chunks + 1, --top->nr_chunks * sizeof(*top->chunks));
	}
	top->chunks[top->nr_chunks++] = top->output.fd;
}

static int flush(struct recorder_output *output, struct recorder *recorder, bool last)
{
	struct top *top = container_of(output, struct top, output);
	struct jfr_writer *writer = recorder_writer(recorder);
	uint64_t now_ns = recorder_now(recorder);
	int next = -1, err;

	if (!top->chunk_began_ns)
		top->chunk_began_ns = now_ns;
	if (!last && (now_ns < top->chunk_began_ns + TICK_NS / 2 || (next = open_chunk()) < 0))
		return jfr_writer_flush(writer, now_ns);
	err = last ? jfr_writer_finish(writer, now_ns) : jfr_writer_rotate(writer, next, now_ns);
	keep_chunk(top, last);
	output->fd = next;
	top->chunk_began_ns = now_ns;
	if (last)
		screen_close(&top->screen);
	if (top->screen.is_open)
		draw(top);
	else
		print_plainly(top,
			      isatty(STDOUT_FILENO) ? MAX(screen_lines(), 4) - 3 : PLAIN_LINES);
	return err;
}

static void key_ready(void *context, int fd, short revents)
{
	struct top *top = context;
	char key = 'q';

	if (!(revents & POLLIN) || read(fd, &key, 1) != 1)
		recorder_unwatch(top->recorder, fd);
	/* The recorder passes the signal on to a command, as it would Ctrl-C. */
	if (key == 'q' || key == 'Q')
		raise(SIGTERM);
	top->by_total ^= key == 't' || key == 'T';
	draw(top);
}

/* A thread that stays blocked writes nothing by itself. */
static void tick(void *state)
{
	recorder_report_blocked(((struct top *)state)->recorder);
}

static int run(struct top *top, struct error *error)
{
	static const struct feature feature = { .tick = tick };
	int err;

	top->output = (struct recorder_output){ .fd = open_chunk(),
						.destination = "the terminal",
						.flush_interval_ns = TICK_NS,
						.flush = flush };
	if (top->output.fd < 0 || recorder_add_feature(top->recorder, &feature, top))
		return refuse(error, "cannot make room for the recording: %s", strerror(errno));
	err = recorder_start(top->recorder, &top->output, error);
	if (err)
		return err;
	screen_open(&top->screen);
	if (top->screen.reads_keys)
		recorder_watch(top->recorder, STDIN_FILENO, POLLIN, key_ready, top);
	if (top->screen.is_open)
		draw(top);
	err = recorder_run(top->recorder);
	screen_close(&top->screen);
	return err ? refuse(error, "cannot keep the recording in memory: %s", strerror(-err)) : 0;
}

int top_main(int argc, char **argv)
{
	struct top top = { .window = DEFAULT_WINDOW_SECONDS };
	const struct own_options own = { usage, "", long_options, take_window, &top, preset };
	struct recorder_options options;
	struct error error;
	int status = record_options_parse(argc, argv, &own, &options), err;

	if (status != OPTIONS_PARSED)
		return status;
	options.name = "top";
	options.target.keeps_off_terminal = isatty(STDOUT_FILENO);
	err = recorder_create(&top.recorder, &options, &error)	 ?:
		      features_install(top.recorder, &error)	 ?:
		      session_note_install(top.recorder, &error) ?:
								   run(&top, &error);
	if (err)
		message("%s", error.text);
	status = top.recorder ? recorder_wait_for_command(top.recorder) : 0;
	recorder_destroy(top.recorder);
	while (top.nr_chunks)
		close(top.chunks[--top.nr_chunks]);
	record_options_free(&options);
	return err && !status ? EXIT_FAILURE : status;
}
