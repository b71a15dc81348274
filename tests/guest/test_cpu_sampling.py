"""The main job on real kernels: a stock program, a full ring, and a program that uses signals."""

import functools
import struct
from pathlib import Path

from framework import jfr, scenario

sqlite = scenario(
    """
    module_stats >before
    jfrprof record -o out.jfr --cpu 1ms -- sqlite3 -cmd '.parameter set @rows 100000' \\
        <$TOP/tests/workloads/query.sql
    module_stats >after
    """,
    on=["6.1", "6.12"],
)

short_sqlite = scenario(
    """
    jfrprof record -o out.jfr -- sqlite3 -cmd '.parameter set @rows 8000' <$TOP/tests/workloads/query.sql
    """,
    on="debug",
    timeout=180,
)

overflow = scenario(
    """
    echo 8 >/sys/module/jfrprof/parameters/ring_pages
    module_stats >before
    grows_by() { wait_for stat_reaches $1 $(($(</sys/class/misc/jfrprof/stats/$1) + $2)); }

    jfrprof record -o out.jfr --cpu 2ms -- $WORKLOADS/cpu_until_file finish 20 &
    grows_by samples 20
    kill -STOP $!
    grows_by periods_lost 100
    kill -CONT $!
    grows_by samples 20
    : >finish
    wait $!
    module_stats >after
    """,
    on=["6.1", "6.12", "debug"],
    timeout=180,
)

signals = scenario(
    "jfrprof record -o out.jfr --cpu 1ms -- $WORKLOADS/signal_watch", on=["6.1", "6.12"]
)


def counted(run, name):
    return run.values("after")[name] - run.values("before")[name]


@functools.cache
def sqlite_entry():
    return struct.unpack_from("<Q", Path("/usr/bin/sqlite3").read_bytes(), 24)[0]


def reaches_entry_point(sample):
    """Judged by the outermost frame, whatever the recorder says about the stack."""
    root = sample.stackTrace.frames[-1].method
    in_loader = root.type.name.startswith("ld-linux")
    return in_loader or root.name in ("_start", f"sqlite3+{sqlite_entry():#x}")


def has_user_stack(sample):
    """There is none during exec and exit."""
    if not sample.functions:
        return False
    return not sample.complete or sample.stackTrace.frames[-1].type != "Kernel"


def test_stock_sqlite_stacks_reach_the_entry_point(sqlite):
    samples = list(filter(has_user_stack, sqlite.recording().samples))
    assert len(samples) >= 0.9 * len(sqlite.recording().samples) > 500
    assert sum(e.complete and reaches_entry_point(e) for e in samples) >= 0.99 * len(samples)


def test_the_kernel_finishes_most_walks_itself(sqlite):
    walks = sum(counted(sqlite, f"stacks_{end}") for end in ("complete", "pending", "truncated"))
    assert counted(sqlite, "stacks_complete") >= 0.9 * walks > 0


def test_the_jdk_prints_named_sqlite_frames(sqlite):
    samples = sqlite.recording().samples
    assert sum("sqlite3VdbeExec" in e.functions for e in samples) > len(samples) / 2
    printed = jfr("print", "--events", "jdk.ExecutionSample", sqlite.path("out.jfr"))
    assert ".sqlite3VdbeExec(" in printed


def test_sqlite_is_recorded_on_the_debug_kernel(short_sqlite):
    samples = short_sqlite.recording().samples
    assert any("sqlite3VdbeExec" in e.functions and reaches_entry_point(e) for e in samples)


def test_samples_written_and_lost_equal_those_taken(overflow):
    recording = overflow.recording()
    assert recording.lost_samples == counted(overflow, "periods_lost") >= 100
    assert len(recording.samples) + recording.lost_samples == counted(overflow, "periods")


def test_a_program_sees_no_extra_signal_and_no_eintr(signals):
    assert signals.values() == {"interrupted": 0, "foreign_signals": 0, "own_signals": 1}
    assert len(signals.recording().samples) > 100
