// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"
#include "track/snapshot.h"
#include "track/snapshot_report.h"

bool jfrprof_snapshot_write(struct jfrprof_session *session, u64 space_id,
			    const struct jfrprof_snapshot *snapshot, enum jfrprof_fill fill)
{
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_mappings_record *record;
	struct jfrprof_mapping *mappings;
	u32 size = sizeof(*record) + snapshot->nr_regions * sizeof(*mappings);
	unsigned int i;

	/* Find out early that it cannot fit: this is tried at each event until it does. */
	if (!jfrprof_record_reserve(cpu, size, fill))
		return false;
	for (i = 0; i < snapshot->nr_regions; i++)
		if (snapshot->regions[i].file &&
		    !jfrprof_file_announce(session, snapshot->regions[i].file, fill))
			return false;
	record = jfrprof_record_reserve(cpu, size, fill);
	if (!record)
		return false;
	*record = (typeof(*record)){ .space_id = space_id, .nr_mappings = snapshot->nr_regions };
	mappings = (void *)(record + 1);
	for (i = 0; i < snapshot->nr_regions; i++) {
		const struct jfrprof_region *region = &snapshot->regions[i];

		mappings[i] = (struct jfrprof_mapping){
			.start = region->start,
			.end = region->end,
			.offset = region->offset,
			.file_id = region->file ? region->file->id : JFRPROF_FILE_ANONYMOUS,
		};
	}
	jfrprof_record_commit(cpu, JFRPROF_RECORD_MAPPINGS, sizeof(*record), size);
	return true;
}
