"""The perf source beside `perf record --call-graph dwarf`, on the machine itself."""

import os
import resource
import subprocess
from collections import namedtuple

from figures import Figure
from targets import BUILD, TOP

ROWS = 500_000
REPEATS = 7

Cost = namedtuple("Cost", "all_s own_s bytes")

# Runs the workload and reports its CPU time, to tell the profiler's own from it.
TIMED = ["bash", "-c", 'TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null; } 2>target.time', "timed"]


def children_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(profiler):
    before = children_s()
    with open(TOP / "tests/workloads/query.sql") as query:
        result = subprocess.run(
            [*profiler, "--", *TIMED, "sqlite3", "-cmd", f".parameter set @rows {ROWS}"],
            stdin=query,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        raise RuntimeError(f"{profiler[0]} failed: {result.stderr}")
    spent = children_s() - before
    with open("target.time") as times:
        target = sum(map(float, times.read().split()))
    size = os.path.getsize("out")
    os.remove("out")
    return Cost(spent, spent - target, size)


def least(runs):
    """The machine's other work only ever adds to a run."""
    return Cost(*map(min, zip(*runs)))


def source(_meter):
    """sqlite3 recorded through perf events, beside perf record --call-graph dwarf,65528"""
    for period_ms in 10, 1:
        profilers = (
            [BUILD / "bin/jfrprof", *f"record --source perf -o out --cpu {period_ms}ms".split()],
            # -N keeps perf out of ~/.debug, and so spares it some copying.
            "perf record -q -N -o out -e task-clock --call-graph dwarf,65528 -c".split()
            + [str(period_ms * 1_000_000)],
        )
        runs = [[cost(profiler) for profiler in profilers] for _ in range(REPEATS)]
        ours, theirs = map(least, zip(*runs))
        peer = "perf dwarf"
        name = f"CPU time of sqlite3 and its profiler, at {period_ms} ms"
        yield Figure(name, ours.all_s, "s", peer, theirs.all_s, must=1, relative=True)
        yield Figure("  the profiler's own", ours.own_s, "s", peer, theirs.own_s, 1, relative=True)
        yield Figure(
            "  the file", ours.bytes / 1024, "KiB", peer, theirs.bytes / 1024, 0.02, relative=True
        )
