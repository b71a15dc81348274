// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/ring_writer.h"
#include "track/snapshot.h"
#include "track/snapshot_report.h"

static int announce_files(struct jfrprof_session *session, struct jfrprof_snapshot *snapshot,
			  enum jfrprof_fill fill)
{
	unsigned int i,
		end = min(snapshot->nr_announced + JFRPROF_REPORT_BATCH, snapshot->nr_regions);

	for (i = snapshot->nr_announced; i < end; i++)
		if (snapshot->regions[i].file &&
		    !jfrprof_file_announce(session, snapshot->regions[i].file, fill))
			return -ENOSPC;
	/* Pairs with the acquire in jfrprof_snapshot_files_announced(). */
	smp_store_release(&snapshot->nr_announced, end);
	return end == snapshot->nr_regions ? 0 : -EAGAIN;
}

int jfrprof_snapshot_write(struct jfrprof_session *session, u64 space_id,
			   struct jfrprof_snapshot *snapshot, enum jfrprof_fill fill)
{
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_mappings_record *record;
	struct jfrprof_mapping *mappings;
	u32 size = sizeof(*record) + snapshot->nr_regions * sizeof(*mappings);
	unsigned int i;
	int err;

	/* Find out early that it cannot fit: this is tried at each event until it does. */
	if (!jfrprof_record_has_room(cpu, size, fill))
		return -ENOSPC;
	err = announce_files(session, snapshot, fill);
	if (err)
		return err;
	record = jfrprof_record_reserve(cpu, size, fill);
	if (!record)
		return -ENOSPC;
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
	return 0;
}
