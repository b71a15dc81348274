// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/provenance.h"

#include <errno.h>
#include <sys/utsname.h>

#include "recorder/targets.h"

struct provenance {
	struct recorder *recorder;
	struct buffer command_line;
	struct buffer target;
	uint64_t start_ns;
};

static void chunk_begun(void *state, struct jfr_writer *writer, uint64_t now)
{
	struct provenance *provenance = state;
	const struct recorder *recorder = provenance->recorder;
	const struct recorder_output *output = recorder_output(recorder);
	const struct recorder_options *options = recorder_options(recorder);
	struct utsname machine;

	if (!provenance->start_ns)
		provenance->start_ns = now;
	uname(&machine);
	jfr_write(writer, recording_info, .time = now, .host = machine.nodename,
		  .kernel = machine.release,
		  .command_line = (const char *)provenance->command_line.data,
		  .target = (const char *)provenance->target.data, .version = JFRPROF_VERSION,
		  .source = recorder_source_name(recorder));
	jfr_write(writer, active_recording, .time = now, .id = recorder_session_id(recorder),
		  .name = options->name ? options->name : "jfrprof",
		  .destination = output->destination, .disk = true, .max_age = output->max_age_ns,
		  .flush_interval = TICK_NS, .max_size = output->max_size,
		  .start = provenance->start_ns, .duration = options->duration_ns);
	for (size_t i = 0; i < options->nr_labels; i++)
		jfr_write(writer, label, .time = now, .key = options->labels[i].key,
			  .value = options->labels[i].value);
}

static void destroy(void *state)
{
	struct provenance *provenance = state;

	buffer_free(&provenance->command_line);
	buffer_free(&provenance->target);
	mem_free(MEM_RECORDER, provenance);
}

static const struct feature feature = { .chunk_begun = chunk_begun, .destroy = destroy };

int provenance_install(struct recorder *recorder, struct error *error)
{
	const struct recorder_options *options = recorder_options(recorder);
	struct provenance *provenance = mem_calloc(MEM_RECORDER, 1, sizeof(*provenance));

	if (!provenance)
		return refuse(error, "out of memory");
	provenance->recorder = recorder;
	provenance->command_line = provenance->target = BUFFER_INIT(MEM_RECORDER);
	buffer_printf(&provenance->command_line, "%s", program_invocation_name);
	if (options->arguments)
		describe_arguments(options->arguments, &provenance->command_line);
	targets_describe(&options->target, &provenance->target);
	if (recorder_add_feature(recorder, &feature, provenance))
		return refuse(error, "out of memory");
	return 0;
}
