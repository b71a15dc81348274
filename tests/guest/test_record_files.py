# SPDX-License-Identifier: GPL-2.0-or-later
"""The life of a target's files in the recorder: downloads, and tables that do not fit."""

import re
import subprocess

from framework import built, scenario


def publish_debug_file(directory):
    """A stripped program, and a directory laid out as a debuginfod server that has its names."""
    program = built("tests/workloads/cpu_until_file")
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    entry = directory / "buildid" / re.search(r"Build ID: (\w+)", notes)[1]
    entry.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, entry / "debuginfo"], check=True)
    subprocess.run(["strip", "-o", directory / "stripped", program], check=True)


download = scenario(
    """
    export DEBUGINFOD_URLS=file://$INPUT DEBUGINFOD_CACHE_PATH=$TMPDIR/debuginfod
    "$INPUT/stripped" end &
    jfrprof record -o without.jfr --duration 200ms -p $!
    jfrprof record -o with.jfr --debuginfod -p $! &
    wait_for grep -qs descend with.jfr
    touch end
    wait
    """,
    prepare=publish_debug_file,
)

no_room = scenario(
    """
    module_stats >before
    echo 65536 >/sys/module/jfrprof/parameters/max_table_bytes
    jfrprof record -o out.jfr --cpu 2ms -- $WORKLOADS/cpu_shares 100000
    module_stats
    """
)


def functions_in(recording):
    return {function for sample in recording.samples for function in sample.functions}


def test_debug_files_are_downloaded_on_request_only(download):
    unnamed = functions_in(download.recording("without.jfr"))
    assert any(name.startswith("stripped+0x") for name in unnamed) and "descend" not in unnamed
    assert {"descend", "main"} <= functions_in(download.recording("with.jfr"))


def test_the_reader_walks_what_the_kernel_has_no_room_for(no_room):
    values = {key: no_room.values()[key] - value for key, value in no_room.values("before").items()}
    samples = [s for s in no_room.recording("out.jfr").samples if "work" in s.functions]
    assert values["stacks_pending"] > 0.5 * values["samples"]
    assert len(samples) > 100 and all(sample.complete for sample in samples)
