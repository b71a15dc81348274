"""Processes that make events without end keep to their share, and the totals stay right."""

import functools
import re
import subprocess
from collections import Counter

import pytest

from framework import built, jfrprof, read_recording

MIB = 2**20
SECOND = 10**9
SECONDS, QUIET, FLOODER = 60, 100, 1000
REPOSITORY = 25 * MIB
# One burst of a sixteenth, and then a rate that fills under half of the repository in an hour.
SHARE = REPOSITORY / 16 + SECONDS * REPOSITORY / 2 / 3600


def durations(count, outliers=False):
    values = [SECOND // (1 + number * 7919 % 10000) for number in range(count)]
    if outliers:
        values[count // 2 : count // 2 + 5] = range(2 * SECOND, 2 * SECOND + 5)
    return values


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    @functools.cache
    def record(kind, flooders=1, rate=10000, max_size=REPOSITORY):
        path = tmp_path_factory.mktemp(kind) / "out.jfr"
        arguments = map(
            str, [built("tests/tools/replay_flood"), kind, flooders, rate, max_size, path]
        )
        peak_memory = int(subprocess.check_output(list(arguments)))
        assert peak_memory < 16 * MIB
        return path

    return record


def added_bytes(flood, path):
    return path.stat().st_size - flood("scopes", 0).stat().st_size


def events_of(path, kind, pid):
    return [e for e in read_recording(path).events(kind) if e.thread_of_event.processId == pid]


def report(path, *arguments):
    result = jfrprof("report", path, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "kind, event",
    [("scopes", "jfrprof.Latency"), ("names", "jfrprof.Latency"), ("stalls", "jfrprof.Stall")],
)
def test_waits_keep_their_count_their_time_and_the_slowest(flood, kind, event):
    path, made = flood(kind), durations(10000 * SECONDS, outliers=True)
    kept = events_of(path, event, FLOODER)
    assert added_bytes(flood, path) < SHARE
    assert sum(1 + e.mergedCount for e in kept) == len(made)
    assert sum(e.duration + e.mergedDuration for e in kept) == sum(made)
    slowest = sorted((e.duration, e.mergedCount) for e in kept)[-5:]
    assert slowest == [(duration, 0) for duration in sorted(made)[-5:]]
    quiet = events_of(path, event, QUIET)
    assert Counter(e.duration for e in quiet) == Counter(durations(2 * SECONDS))

    view = "--view=" + ("stalls" if kind == "stalls" else "latency")
    collapsed = report(path, view, "--format=collapsed", f"--pid={FLOODER}")
    assert sum(int(line.split()[-1]) for line in collapsed.splitlines()) == sum(made)
    assert f": {len(made):,}" in report(path, view, f"--pid={FLOODER}")


def test_percentiles_and_a_rare_name_survive(flood):
    path, made = flood("scopes"), sorted(durations(10000 * SECONDS))
    # The burst at the start is whole, and would hide an error.
    text = report(path, "--view=latency", f"--pid={FLOODER}", "--from=20s")
    units = {"us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND}
    row = re.search(r"^ *[\d,]+ +([\d.]+) (\S+) +([\d.]+) (\S+) .* item$", text, re.M)
    assert float(row[1]) * units[row[2]] == pytest.approx(made[len(made) // 2], rel=0.1)
    assert float(row[3]) * units[row[4]] == pytest.approx(made[len(made) * 99 // 100], rel=0.25)
    rare = [e for e in events_of(path, "jfrprof.Latency", FLOODER) if e.name == "rare"]
    assert sum(1 + e.mergedCount for e in rare) == len(made) // 1001


def test_a_name_that_occurred_once_never_stands_for_others(flood):
    scopes = events_of(flood("names"), "jfrprof.Latency", FLOODER)
    assert {e.name for e in scopes if e.mergedCount} == {"[other names]", "rare"}
    assert sum(1 + e.mergedCount for e in scopes if e.name == "rare") == 10000 * SECONDS // 1001


def test_what_was_thinned_is_counted_and_its_maker_named(flood):
    path = flood("scopes")
    thinned = 10000 * SECONDS - len(events_of(path, "jfrprof.Latency", FLOODER))
    assert re.search(rf"Lost +{thinned:,} jfrprof.Latency \(thinned", report(path))
    warnings = [warning.message for warning in read_recording(path).events("jfrprof.Warning")]
    (about_share,) = [message for message in warnings if "cannot sync" not in message]
    assert f"app ({FLOODER}) makes more scopes" in about_share


def test_many_flooders_together_take_no_more_than_one(flood):
    path = flood("scopes", flooders=100, rate=100)
    scopes = read_recording(path).events("jfrprof.Latency")
    assert added_bytes(flood, path) < SHARE
    assert sum(1 + e.mergedCount for e in scopes) == (100 * 100 + 2) * SECONDS


def test_allocation_samples_keep_their_bytes(flood):
    path, event = flood("allocations"), "jdk.ObjectAllocationSample"
    assert added_bytes(flood, path) < SHARE
    made = durations(10000 * SECONDS, outliers=True)
    assert sum(e.weight for e in events_of(path, event, FLOODER)) == 4 * sum(made)
    assert len(events_of(path, event, QUIET)) == 2 * SECONDS


def test_exits_of_one_parents_children_are_counted_by_status_and_crashes_stay(flood):
    path, count = flood("exits", rate=2000), 2000 * SECONDS
    assert added_bytes(flood, path) < SHARE + 2 * 40000  # two more chunks, for their threads
    exits = read_recording(path).events("jfrprof.ProcessExit")
    ends = Counter()
    for end in exits:
        ends[end.status, end.signal] += 1 + end.mergedCount
    assert ends == {(0, 0): count * 9 // 10 - 4 + 108, (1, 0): count // 10 - 1 + 12, (0, 11): 5}
    assert sum(end.signal == 11 for end in exits) == 5
    assert sum(end.thread_name == "quiet" for end in exits) == 2 * SECONDS


def test_names_past_the_share_are_withheld_and_never_wrong(flood):
    path = flood("renames", rate=1000)
    samples = events_of(path, "jdk.ExecutionSample", FLOODER)
    names = [sample.thread_name for sample in samples]
    assert len(names) == 1000 * SECONDS
    assert all(name in (f"job {number}", "[renamed]") for number, name in enumerate(names))
    assert added_bytes(flood, path) < SHARE + 16 * len(samples)
    assert f"{names.count('[renamed]'):,} thread name (thinned" in report(path)
    quiet = [sample.thread_name for sample in events_of(path, "jdk.ExecutionSample", QUIET)]
    assert quiet == [f"job {number}" for number in range(2 * SECONDS)]


def test_a_busy_program_is_whole_in_a_file_without_a_limit(flood):
    text = report(flood("scopes", rate=20000, max_size=0), "--view=latency")
    assert f"Latency: {20002 * SECONDS:,} scopes" in text and re.search("Lost +no events", text)
