/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writes a JFR file as self-contained chunks. One thread uses a writer and its constants.
 * Times are CLOCK_MONOTONIC ns. Names may hold any bytes; they are copied and made valid text.
 */
#ifndef JFR_WRITER_H
#define JFR_WRITER_H

#include "jfr/events.h"
#include "jfr/frames.h"
#include "jfr/settings/settings.h"
#include "jfr/stack_tally.h"

struct jfr_writer;

struct jfr_writer_options {
	/*
	 * Copied. The writer leaves out disabled events, events under their threshold and
	 * unwanted stacks, and puts jdk.ActiveSetting in every chunk. Rates are the caller's.
	 */
	const struct jfr_settings *settings;
	/* One moment on both clocks: the start of the first chunk. */
	uint64_t now;
	uint64_t now_epoch_ns;
	/* To continue a repository: the wall time of its tick 0. Else 0. */
	uint64_t origin_epoch_ns;
	/* Keys are numbered afresh in the chunk after one passes this. 0 for the default. */
	uint32_t key_limit;
	/* Optional. Called as each chunk begins, to write the events that every chunk needs. */
	void (*chunk_begun)(struct jfr_writer *writer, uint64_t now, void *context);
	void *context;
};

struct jfr_writer_stats {
	uint64_t bytes;	      /* in all chunks so far */
	uint64_t chunk_bytes; /* in the current one */
	uint64_t chunk_start;
	/* Of what has reached the file. */
	uint64_t duration_ns;
	uint64_t samples;
	struct jfr_stack_tally stacks;
	/* Because they could not be written. */
	uint64_t events_lost;
	uint64_t samples_lost;	 /* the CPU samples among them */
	uint64_t failed_flushes; /* the writer's own among them */
	int last_failure;
};

/*
 * Begins the first chunk at offset 0 of @fd, an empty, seekable file that stays the caller's.
 * Nothing is written before the first flush. Returns 0 or -ENOMEM.
 */
int jfr_writer_open(struct jfr_writer **writer, int fd, const struct jfr_writer_options *options);

/*
 * Writes what is buffered and leaves the chunk open; call it every second. The file is valid
 * throughout.
 * On -errno the file is as the last flush left it and the events stay buffered for the next try.
 * Those that no longer fit are dropped, and counted as jfrprof.EventsLost once writing works.
 */
int jfr_writer_flush(struct jfr_writer *writer, uint64_t now);

/* Whether the chunk is large enough, or the wall clock was set. Ask after each flush. */
bool jfr_writer_wants_new_chunk(const struct jfr_writer *writer);

/*
 * Flushes, and begins a new chunk: in the empty file @fd, or further on in the same file if @fd is
 * the current one. Returns the flush's result; if that failed, its events are counted as lost.
 * A file that is left behind still ends in a blank chunk, which marks the recording as unfinished;
 * the caller cuts that off once the recording goes on elsewhere.
 */
int jfr_writer_rotate(struct jfr_writer *writer, int fd, uint64_t now);

/* The last flush, which closes the file. If it fails, its events are counted as lost. */
int jfr_writer_finish(struct jfr_writer *writer, uint64_t now);

/* Recording stopped at @time. What is written while the recorder winds up is dated no later. */
void jfr_writer_end_at(struct jfr_writer *writer, uint64_t time);
/* The time that an event of @now gets, for working out ages that agree with it. */
uint64_t jfr_writer_date(const struct jfr_writer *writer, uint64_t now);

/* Flushes that would take the current file past @bytes fail with -EFBIG. 0 is no limit. */
void jfr_writer_limit_file(struct jfr_writer *writer, uint64_t bytes);

/* Tells the wall time. After a step either way, or a suspend, the next chunk follows it. */
void jfr_writer_set_wall_clock(struct jfr_writer *writer, uint64_t now, uint64_t now_epoch_ns);

void jfr_writer_stats(const struct jfr_writer *writer, struct jfr_writer_stats *stats);

/* Whether the settings enable @event. */
bool jfr_writer_takes(const struct jfr_writer *writer, enum jfr_event event);

/* The bytes of all events and constants so far, written or still buffered. */
uint64_t jfr_writer_bytes_taken(const struct jfr_writer *writer);

/* Frees the writer and all its constants, held or not. Does not flush. */
void jfr_writer_free(struct jfr_writer *writer);

/*
 * Constants. Equal arguments give the same object. Each _get returns a reference, or NULL when out
 * of memory, which every function here accepts. A held constant may be used in any later chunk; it
 * reaches a chunk only if an event there uses it. Released ones are kept while there is room.
 */

/* Where a module's code lies. Addresses are those of the ELF file, as nm shows them. */
struct jfr_code_range {
	uint64_t address, file_offset, size;
};

struct jfr_frame {
	struct jfr_method *method;
	uint32_t offset; /* from the method's address; a caller's is within its call instruction */
	uint32_t line;	 /* 0 if unknown */
};

/* @name is the frames' class, such as "libc.so.6". With a @path, chunks get a jfrprof.Module. */
struct jfr_module *jfr_module_get(struct jfr_writer *writer, const char *name, const char *path,
				  const char *build_id);
struct jfr_module *jfr_module_get_with_code(struct jfr_writer *writer, const char *name,
					    const char *path, const char *build_id,
					    struct jfr_code_range code);
/* @name has no parameter list. The method holds its module. */
struct jfr_method *jfr_method_get(struct jfr_writer *writer, struct jfr_module *module,
				  const char *name, enum jfr_frame_type type);
/* The same for a function that starts at @address, which chunks get as a jfrprof.Function. */
struct jfr_method *jfr_method_get_at(struct jfr_writer *writer, struct jfr_module *module,
				     const char *name, enum jfr_frame_type type, uint64_t address);
/*
 * Leaf first. The stack holds its methods; a NULL one truncates it there. A walk that failed at
 * once is a truncated stack of no frames.
 */
struct jfr_stack *jfr_stack_get(struct jfr_writer *writer, const struct jfr_frame *frames,
				size_t depth, bool truncated);
/*
 * @base, whose leaf is at offset 0, with another offset there. The two share their frames, and in
 * CPU samples their entry in the file.
 */
struct jfr_stack *jfr_stack_get_variant(struct jfr_writer *writer, struct jfr_stack *base,
					uint32_t leaf_offset);
/* 0 for NULL. */
size_t jfr_stack_depth(const struct jfr_stack *stack);
/* After a rename, get the thread again. */
struct jfr_thread *jfr_thread_get(struct jfr_writer *writer, uint32_t tid, const char *name,
				  uint32_t pid, const char *process_name);
/* Take and drop a reference to a module, method, stack or thread. jfr_hold() returns it. */
void *jfr_hold(void *constant);
void jfr_release(void *constant);
/* Frees the constants that nobody holds, unless there are too few to matter. */
void jfr_writer_trim(struct jfr_writer *writer);

/* jfr_write(writer, latency, .time = start, .duration = ns, .thread = thread, .name = "x"); */
#define jfr_write(writer, tag, ...)                                 \
	jfr_write_event(writer, (enum jfr_event)JFR_EVENT_OF_##tag, \
			&(const struct jfr_##tag){ __VA_ARGS__ })
void jfr_write_event(struct jfr_writer *writer, enum jfr_event event, const void *fields);

/* jfr_write(writer, execution_sample, ...) at a fraction of the cost, for that variant of @base. */
void jfr_write_sample(struct jfr_writer *writer, uint64_t time, struct jfr_thread *thread,
		      struct jfr_stack *base, uint32_t leaf_offset);

#endif
