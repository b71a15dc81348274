"""What was recorded stays: through kills, full disks, failing calls, power losses and set clocks."""

import errno
import json
import os
import re
import signal
import subprocess
from datetime import datetime
from itertools import count

import pytest
from filled import FIRST_EPOCH, SECOND, dump, fill, filler, seconds_in, span
from framework import built, jfr, jfrprof, newer_jdk, read_recording
from framework.page import unpacked
from scripted import Script, collapsed, report

DIED = "the recorder died"
YEAR = 31536  # in runs


def attempt(target, environment, **options):
    command = filler(target, **options)
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


def samples_in_jdk_25(paths):
    classes = built("tests/framework/RecordingDump.class").parent
    result = subprocess.run(
        [newer_jdk() / "java", "-XX:TieredStopAtLevel=1", "-cp", classes, "RecordingDump"],
        input="".join(f"{path}\n" for path in paths),
        capture_output=True,
        text=True,
        check=True,
    )
    dumps = [json.loads(line) for line in result.stdout.splitlines()]
    assert [each.get("error") for each in dumps] == [None] * len(paths)
    return [sum(name == "jdk.ExecutionSample" for name, _ in each["events"]) for each in dumps]


def each_kill(tmp_path, name, **options):
    """What is left, and how many seconds had been flushed, after a kill at each change in turn."""
    for change in count(1):
        (tmp_path / str(change)).mkdir()
        target = tmp_path / str(change) / name
        result = attempt(target, {"KILL_AT": change}, **options)
        if not result.returncode:
            assert change > 30
            return
        assert result.returncode == -signal.SIGKILL
        yield target, len(result.stdout.split())


def assert_open_in_both_jdks(paths):
    assert samples_in_jdk_25(paths) == [len(read_recording(path).samples) for path in paths]


def test_a_file_opens_whichever_write_was_the_last(tmp_path):
    kills = list(each_kill(tmp_path, "out.jfr", seconds=4, actions=["2:burst=800"]))[1:]
    for path, flushed in kills:
        found = seconds_in(path)
        assert found in (span(0, 0, flushed), span(0, 0, flushed + 1))
        result = jfrprof("report", path, "--format=collapsed")
        assert DIED in result.stderr and "warning" not in result.stderr
        assert sum(int(line.split()[-1]) for line in result.stdout.splitlines()) == 11 * len(found)
    assert_open_in_both_jdks([path for path, _ in kills])


def test_a_repositorys_files_and_its_dump_open_whichever_write_was_the_last(tmp_path):
    files = {}
    for directory, flushed in each_kill(tmp_path, "repo", seconds=5, age="2s"):
        chunks = sorted(directory.glob("*.jfr"))
        if not chunks:
            assert not flushed
            continue
        output = dump(directory)
        found = seconds_in(output)
        assert found == [second for chunk in chunks for second in seconds_in(chunk)]
        assert found[-1][1] + 1 >= flushed and len(found) >= min(flushed, 2)
        assert DIED in report(output) or found[-1] == (0, 4)
        files.update({path.read_bytes(): path for path in (*chunks, output)})
    assert_open_in_both_jdks(list(files.values()))


def test_what_is_replaced_in_one_write_never_crosses_a_page(tmp_path):
    """Chunks of all lengths, in steps shorter than a header, and so some near a page's end."""
    script = Script()
    for chunk in range(150):
        script.event("jfrprof.Warning", 0, message="x" * (chunk * 61 % 4000))
        script.line("rotate", chunk)
    data = script.write(tmp_path / "out.jfr").read_bytes()
    starts = [found.start() for found in re.finditer(b"FLR\0", data)]
    assert len(starts) == 151 and max(start % 4096 for start in starts) <= 4096 - 73
    assert len(read_recording(tmp_path / "out.jfr").events("jfrprof.Warning")) == 150
    assert not jfrprof("report", tmp_path / "out.jfr").stderr


@pytest.fixture
def died(tmp_path):
    script = Script()
    script.event("jfrprof.RecordingInfo", 0, version="1.2")
    script.event("jfrprof.Backlog", SECOND, records=9)
    script.event("jfrprof.Backlog", 2 * SECOND, records=57)
    return script.write(tmp_path / "died.jfr", end=2 * SECOND, dies=True)


@pytest.mark.parametrize("name", ["text", "html", "collapsed", "pprof"])
def test_every_format_says_that_the_recorder_died_and_what_is_missing(died, name):
    output = died.with_suffix(".out")
    result = jfrprof("report", died, "--format", name, "-o", output)
    said = result.stderr + unpacked(output.read_text(errors="replace"))
    assert f"breaks off at 2.00 s: {DIED}" in said and "57 records still waiting" in said
    assert "hardly ran" not in said


def test_the_tools_of_jdk_25_take_a_file_whose_recorder_died(tmp_path):
    path = tmp_path / "out.jfr"
    attempt(path, {}, actions=["3:kill -9 $PPID"])
    jfr("scrub", path, tmp_path / "scrubbed.jfr", newer=True)
    view = jfr("view", "hot-methods", tmp_path / "scrubbed.jfr", newer=True)
    assert re.findall(r"app\.shared\(\) +(\d+)", view) == ["3"]


def test_only_a_dead_recorder_is_called_dead(tmp_path):
    directory, tool = tmp_path / "repo", built("bin/jfrprof")
    look = f"3:cd {tmp_path}; {tool} dump ./repo -o live.jfr && {tool} report repo/*.jfr >live.txt"
    chunks = fill(directory, actions=[look])
    assert "still being recorded" in (tmp_path / "live.txt").read_text()
    for text in (
        (tmp_path / "live.txt").read_text(),
        *map(report, (tmp_path / "live.jfr", *chunks)),
    ):
        assert DIED not in text
    attempt(directory, {}, run=1, actions=["3:kill -9 $PPID"])
    fill(directory, run=2)
    assert f"breaks off at 1003 s: {DIED}" in report(dump(directory))
    assert DIED not in report(dump(directory, "--last", "5s"))


@pytest.mark.parametrize("damage", ["cut", "hole", "old header"])
def test_after_a_power_loss_the_report_has_every_flush_that_reached_the_disk(tmp_path, damage):
    script, versions = Script(), []
    for second in range(4):
        script.samples(1000, second * SECOND, f"second{second}", step=1000)
        versions.append(script.write(tmp_path / f"{second}.jfr", (second + 1) * SECOND, dies=True))
        script.line("flush", (second + 1) * SECOND)
    older, data = (path.read_bytes() for path in versions[2:])
    page = len(older) - 4096
    torn, seconds = {
        "cut": (data[: len(older)], 3),
        "hole": (data[: page + 4096] + bytes(4096) + data[page + 8192 :], 3),
        "old header": (older[:68] + data[68:], 4),
    }[damage]
    (tmp_path / "torn.jfr").write_bytes(torn)
    assert collapsed(tmp_path / "torn.jfr") == {f"second{n}": 1000 for n in range(seconds)}
    assert f"breaks off at {seconds}.00 s" in report(tmp_path / "torn.jfr")


@pytest.fixture
def faults(tmp_path):
    (tmp_path / "faults").mkdir()
    return tmp_path / "faults"


def test_files_and_their_names_are_synced_while_recording(tmp_path, faults):
    look = f"4:until [ $(wc -l <{faults}/synced) -ge 5 ]; do sleep 0.05; done; kill -9 $PPID"
    attempt(tmp_path / "repo", {"FAULTS": faults}, actions=["2:sleep 2.6", look])
    chunks = [f"chunk-{number:012}.jfr" for number in (1, 2, 2)]
    expected = [*chunks[:2], "repo", tmp_path.name, chunks[2]]
    assert (faults / "synced").read_text().split() == expected


@pytest.mark.parametrize("number, words", [(0, "does not keep up"), (errno.EIO, "Input/output")])
def test_a_sync_that_hangs_or_fails_is_reported_and_holds_nothing_up(
    tmp_path, faults, number, words
):
    (faults / "fsync").write_text(str(number))
    result = attempt(tmp_path / "repo", {"FAULTS": faults})
    assert "cannot sync" in result.stderr and words in result.stderr
    assert seconds_in(dump(tmp_path / "repo")) == span(0, 0, 6)


def lost(path, name):
    events = read_recording(path).events("jfrprof.EventsLost")
    return sum(event["count"] for event in events if event.event == name)


def assert_all_counted(path, seconds, scopes):
    recording = read_recording(path)
    assert len(recording.samples) + lost(path, "jdk.ExecutionSample") == 11 * seconds
    assert len(recording.events("jfrprof.Latency")) + lost(path, "jfrprof.Latency") == scopes


def test_history_is_not_given_up_for_room_that_others_take(tmp_path):
    directory = tmp_path / "repo"
    disk, log = {"DISK": f"{directory}:{4 << 20}"}, directory / "runaway.log"
    actions = [f"20:truncate -s 1G {log}", "25:burst=100000", f"30:rm {log}"]
    result = attempt(directory, disk, seconds=40, actions=actions)
    output = dump(directory)
    found = seconds_in(output)
    assert found[:20] == span(0, 0, 20) and found[-14:] == span(0, 26, 40)
    assert_all_counted(output, 40, 100000)
    assert result.stderr.count("No space left") == result.stderr.count("works again") == 1
    assert DIED not in report(output)

    before = set(directory.glob("*.jfr"))
    log.touch()
    os.truncate(log, 1 << 30)
    assert "No space left" in attempt(directory, disk, run=1).stderr
    assert set(directory.iterdir()) == before | {log}


def test_a_repository_that_fills_its_disk_itself_keeps_the_newest(tmp_path):
    directory = tmp_path / "repo"
    result = attempt(directory, {"DISK": f"{directory}:{400 << 10}"}, seconds=200)
    found = seconds_in(dump(directory))
    assert found == span(0, found[0][1], 200)
    assert sum(chunk.stat().st_size for chunk in directory.glob("*.jfr")) >= 300 << 10
    assert result.stderr.count("\n") == 1 and "has filled its disk" in result.stderr


def failing(faults, calls, first, end):
    plant = "; ".join(f"echo {errno.EIO} >{faults / call}" for call in calls)
    return [f"{first}:{plant}", f"{end}:rm " + " ".join(str(faults / call) for call in calls)]


def test_a_failed_write_with_no_next_chunk_is_reported_and_counted(tmp_path, faults):
    actions = [*failing(faults, ["pwrite", "openat"], 2, 6), "3:burst=100000"]
    result = attempt(tmp_path / "repo", {"FAULTS": faults}, seconds=10, actions=actions)
    output = dump(tmp_path / "repo")
    assert_all_counted(output, 10, 100000)
    dropped = sum(event["count"] for event in read_recording(output).events("jfrprof.EventsLost"))
    assert "cannot create a chunk" in result.stderr and "cannot write" in result.stderr
    assert dropped and f"events dropped: {dropped}\n" in result.stderr


@pytest.mark.parametrize(
    "call, words", [("openat", "create a"), ("renameat", "create a"), ("unlinkat", "remove an old")]
)
def test_the_size_holds_when_chunks_cannot_be_made_or_removed(tmp_path, faults, call, words):
    directory = tmp_path / "repo"
    actions = [f"{second}:burst=500" for second in range(60)]
    actions += [f"59:cat {directory}/* | wc -c >{tmp_path}/size", *failing(faults, [call], 4, 60)]
    result = attempt(directory, {"FAULTS": faults}, seconds=70, size="200k", actions=actions)
    assert 100 << 10 < int((tmp_path / "size").read_text()) <= 200 << 10
    assert f"cannot {words} chunk" in result.stderr and f"can {words} chunk" in result.stderr
    assert seconds_in(dump(directory))[-1] == (0, 69)


def test_a_write_that_fails_between_two_flushes_is_reported(tmp_path, faults):
    plant, mend = failing(faults, ["pwrite"], 2, 2)
    result = attempt(tmp_path / "repo", {"FAULTS": faults}, actions=[plant, "2:burst=6000", mend])
    assert "Input/output error" in result.stderr
    assert "failed writes: 1, events dropped: 0" in result.stderr


FAST_FOR_3_S = [f"4:run={YEAR}", "7:run=0"]
ACROSS_THE_STEPS = span(0, 0, 5) + span(YEAR, 5, 8) + span(0, 8, 12)


@pytest.mark.parametrize("name", ["repo", "out.jfr"])
def test_times_follow_a_clock_that_is_corrected(tmp_path, name):
    fill(tmp_path / name, seconds=12, actions=FAST_FOR_3_S)
    path = dump(tmp_path / name) if name == "repo" else tmp_path / name
    assert seconds_in(path) == ACROSS_THE_STEPS
    text = report(path)
    assert "for 12.0 s, by" in text and "was set back" in text
    assert "run0_11" in collapsed(path, "--from=-2s") and "run0_9" not in collapsed(
        path, "--from=-2s"
    )


def test_times_are_right_after_a_restart_on_an_earlier_clock(tmp_path):
    fill(tmp_path / "repo", run=YEAR, seconds=3)
    fill(tmp_path / "repo", run=0, seconds=4)
    output = dump(tmp_path / "repo")
    assert seconds_in(output) == span(YEAR, 0, 3) + span(0, 0, 4)
    assert seconds_in(dump(tmp_path / "repo", "--last", "5s")) == [(YEAR, 2), *span(0, 0, 4)]
    assert seconds_in(dump(tmp_path / "repo", "--last", "1s")) == [(0, 3)]
    printed = jfr("print", "--json", "--events", "ExecutionSample", output, newer=True)
    last = json.loads(printed)["recording"]["events"][-1]["values"]["startTime"]
    assert datetime.fromisoformat(last).timestamp() == pytest.approx(
        FIRST_EPOCH / SECOND + 4, abs=0.001
    )


def test_age_and_last_lose_nothing_by_a_set_clock(tmp_path):
    fill(tmp_path / "repo", seconds=12, age="10s", actions=FAST_FOR_3_S)
    assert seconds_in(dump(tmp_path / "repo")) == ACROSS_THE_STEPS[2:]
    assert seconds_in(dump(tmp_path / "repo", "--last", "9s")) == ACROSS_THE_STEPS[3:]


def test_the_last_leak_report_wins_though_the_clock_dates_it_earlier(tmp_path):
    script = Script()
    script.leak_report(SECOND, ("freed_later", 8192, 0))
    script.line("clock", -3600 * SECOND)
    script.line("rotate", 2 * SECOND)
    script.leak_report(3 * SECOND, ("kept", 4096, 0))
    assert collapsed(script.write(tmp_path / "out.jfr"), "--view=leaks") == {"kept": 4096}
