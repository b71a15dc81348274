"""Repositories and their dumps, with no module: kills, power losses, restarts and limits."""

import json
import os
import random
import re
import resource
import shutil
import subprocess
import time

import pytest
from filled import FIRST_EPOCH, SECOND, dump, fill, filler, seconds_in, span
from framework import TOP, jfr, jfrprof, read_recording
from scripted import Script, collapsed, parse_collapsed, report


def test_a_kill_at_any_moment_loses_nothing_that_was_flushed(tmp_path):
    chance = random.Random(1)
    for attempt in range(50):
        directory = tmp_path / f"repo{attempt}"
        with subprocess.Popen(
            filler(directory, seconds=999, age="8s"), stdout=subprocess.PIPE
        ) as process:
            flushed = process.stdout.readline()
            time.sleep(chance.uniform(0, 0.003))
            process.kill()
            last = int((flushed + process.stdout.read()).split()[-1])
        found = seconds_in(dump(directory))
        assert found == span(0, found[0][1], found[-1][1] + 1)
        assert found[-1][1] >= last and len(found) >= min(8, last + 1)


def cut(data, chance):
    return data[: chance.randrange(len(data))]


def zero_tail(data, chance):
    return cut(data, chance).ljust(len(data), b"\0")


def zero_hole(data, chance):
    at = chance.randrange(len(data) - 400, len(data) - 16)
    return data[:at] + bytes(16) + data[at + 16 :]


def stale_blocks(data, chance):
    return (cut(data, chance) + chance.randbytes(len(data)))[: len(data) + 100]


@pytest.mark.parametrize("damage", [cut, zero_tail, zero_hole, stale_blocks])
def test_a_power_loss_costs_only_what_did_not_reach_the_disk(tmp_path, damage):
    directory, chance = tmp_path / "repo", random.Random(2)
    chunks = fill(directory)
    for chunk in chunks[1:] * 4:
        original = chunk.read_bytes()
        start = chance.choice([0, len(original) - 500])
        chunk.write_bytes(original[:start] + damage(original[start:], chance))
        first = 2 * chunks.index(chunk)
        assert set(span(0, 0, 6)) - set(seconds_in(dump(directory))) <= set(
            span(0, first, first + 2)
        )
        chunk.write_bytes(original)


def test_a_header_that_lags_behind_its_chunk_loses_nothing(tmp_path):
    last = fill(tmp_path / "repo")[-1]
    data = last.read_bytes()
    last.write_bytes(data[:8] + (len(data) - 300).to_bytes(8, "big") + data[16:])
    assert seconds_in(dump(tmp_path / "repo")) == span(0, 0, 6)


def test_damage_is_reported_and_costs_only_the_last_flush(tmp_path):
    last = fill(tmp_path / "repo")[-1]
    data = last.read_bytes()
    last.write_bytes(data[: data.rindex(b"run0_5")])
    result = jfrprof("dump", tmp_path / "repo", "-o", tmp_path / "out.jfr")
    assert "1 of the chunk files had a damaged or unfinished end" in result.stderr
    assert seconds_in(tmp_path / "out.jfr") == span(0, 0, 5)


def test_a_dump_across_restarts_has_the_right_names_and_times(tmp_path):
    for run in range(3):
        fill(tmp_path / "repo", run=run, seconds=2, age="1m")
    assert seconds_in(dump(tmp_path / "repo")) == span(0, 0, 2) + span(1, 0, 2) + span(2, 0, 2)


def test_jdk_25_sees_one_function_and_one_clock_across_a_restart(tmp_path):
    for run in range(2):
        fill(tmp_path / "repo", run=run, seconds=2)
    output = dump(tmp_path / "repo")
    assert re.findall(
        r"app\.shared\(\) +(\d+)", jfr("view", "hot-methods", output, newer=True)
    ) == ["4"]
    printed = jfr("print", "--json", "--events", "ExecutionSample", output, newer=True)
    times = [event["values"]["startTime"] for event in json.loads(printed)["recording"]["events"]]
    assert re.search(r":01\.999999", times[-1])  # 1,002 s after 22:13:20


def test_losing_the_first_chunk_of_a_run_does_not_mix_up_keys(tmp_path):
    fill(tmp_path / "repo", run=0, seconds=2)
    fill(tmp_path / "repo", run=1, seconds=4)[1].write_bytes(b"")
    assert seconds_in(dump(tmp_path / "repo")) == span(0, 0, 2) + span(1, 2, 4)


def test_age_keeps_just_enough(tmp_path):
    fill(tmp_path / "repo", seconds=40, age="7s")
    assert seconds_in(dump(tmp_path / "repo")) == span(0, 32, 40)


def test_size_is_kept_and_other_files_are_left_alone(tmp_path):
    directory = tmp_path / "repo"
    directory.mkdir(0o755)
    (directory / "chunk-1.jfr.txt").write_text("mine")
    size = sum(chunk.stat().st_size for chunk in fill(directory, seconds=200, size="200k"))
    assert 140 << 10 < size <= 200 << 10
    assert seconds_in(dump(directory))[-1] == (0, 199)
    assert (directory / "chunk-1.jfr.txt").read_text() == "mine"


def test_last_cuts_to_the_event_and_keeps_the_settings(tmp_path):
    fill(tmp_path / "repo", seconds=10)
    output = dump(tmp_path / "repo", "--last", "1s")
    assert seconds_in(output) == [(0, 9)]
    recording = read_recording(output)
    assert recording.events("jfrprof.Module")[0].buildId == "c0ffee"
    assert {e.startTime for e in recording.events("jdk.ActiveSetting")} == {
        FIRST_EPOCH + 9 * SECOND
    }
    assert seconds_in(dump(tmp_path / "repo", "--last", "3s")) == span(0, 7, 10)
    assert seconds_in(dump(tmp_path / "repo", "--last", "100d")) == span(0, 0, 10)


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--from 3s --to 7s", span(0, 3, 7)),
        ("--from 4s --to 6s", span(0, 4, 6)),
        ("--to 1s", span(0, 0, 1)),
        ("--from -1s", span(1, 3, 4)),
        ("--from 9s --to -3s", span(0, 9, 10) + span(1, 0, 1)),
        ("--from 2023-11-14T22:13:22Z --to 2023-11-14T22:13:25Z", span(0, 2, 5)),
    ],
)
def test_from_and_to_cut_to_the_event_as_a_report_does(tmp_path, options, expected):
    fill(tmp_path / "repo", seconds=10)
    fill(tmp_path / "repo", run=1, seconds=4)
    output = dump(tmp_path / "repo", *options.split())
    assert seconds_in(output) == expected
    assert collapsed(output) == collapsed(tmp_path / "repo", *options.split())
    assert f"for {len(expected)}.00 s" in report(output) and "Unfinished" not in report(output)


def test_a_range_keeps_the_waits_that_end_in_later_chunks(tmp_path):
    script = Script()
    script.samples(3, SECOND, "main;early")
    for second in 2, 4, 6:
        script.line("rotate", second * SECOND)
        script.samples(3, (second + 1) * SECOND, "main;late")
    script.on_thread("jfrprof.Stall", SECOND, "main;wait", duration=6 * SECOND, state="sleeping")
    (tmp_path / "repo").mkdir()
    script.write(tmp_path / "repo/chunk-000000000001.jfr")
    output = dump(tmp_path / "repo", "--to", "2023-11-14T22:13:21.5Z")
    (stall,) = read_recording(output).events("jfrprof.Stall")
    assert (stall.functions, stall.duration) == (("wait", "main"), 6 * SECOND)
    assert collapsed(output) == {"main;early": 3} and "for 1.50 s" in report(output)


@pytest.mark.parametrize(
    "options, words",
    [
        ("--from 1m --to 2m", "nothing was recorded in that time; it reaches from 2023-11-1"),
        ("--from 1h", "nothing was recorded in that time"),
        ("--from 2s --to 1s", "--from must be earlier than --to"),
    ],
)
def test_an_empty_range_is_refused(tmp_path, options, words):
    fill(tmp_path / "repo", seconds=2)
    fill(tmp_path / "repo", run=1, seconds=2)
    result = jfrprof("dump", tmp_path / "repo", "-o", tmp_path / "out.jfr", *options.split())
    assert result.returncode == 1 and words in result.stderr
    assert not (tmp_path / "out.jfr").exists()


def test_a_report_reads_a_repository_as_it_would_its_dump(tmp_path):
    fill(tmp_path / "repo", seconds=6)
    chunks = fill(tmp_path / "repo", run=1, seconds=4)
    (tmp_path / "repo/notes.jfr").write_text("not a chunk")
    whole = report(dump(tmp_path / "repo"))
    assert report(tmp_path / "repo").splitlines()[1:] == whole.splitlines()[1:]
    chunks[0].write_bytes(bytes(4096))
    result = jfrprof("report", tmp_path / "repo", "--format", "collapsed")
    assert f"{chunks[0]}: skipped 4.00 KiB" in result.stderr
    assert parse_collapsed(result.stdout) == collapsed(dump(tmp_path / "repo"))


def test_a_failed_dump_leaves_the_old_file_and_nothing_else(tmp_path):
    fill(tmp_path / "repo")
    (tmp_path / "empty").mkdir()
    good = dump(tmp_path / "repo")
    before, listing = good.read_bytes(), sorted(tmp_path.iterdir())

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15000, 15000))

    for source, limit, words in (
        ("empty", None, "holds no chunks"),
        ("missing", None, "No such file"),
        ("repo", small_disk, "File too large"),
    ):
        result = jfrprof("dump", tmp_path / source, "-o", good, preexec_fn=limit)
        assert result.returncode == 1 and words in result.stderr
    assert good.read_bytes() == before and sorted(tmp_path.iterdir()) == listing
    assert good.stat().st_mode & 0o777 == 0o600


def test_a_dump_does_not_wait_at_a_pipe(tmp_path):
    fill(tmp_path / "repo")
    os.mkfifo(tmp_path / "out.jfr")
    result = jfrprof("dump", tmp_path / "repo", "-o", tmp_path / "out.jfr")
    assert result.returncode == 1 and "cannot go to a pipe" in result.stderr


def refusal(directory):
    result = subprocess.run(filler(directory), capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


def test_a_repository_is_private(tmp_path):
    (tmp_path / "dedicated").mkdir(0o755)
    fill(tmp_path / "dedicated")
    assert (tmp_path / "dedicated").stat().st_mode & 0o777 == 0o700
    (tmp_path / "public").mkdir()
    (tmp_path / "public").chmod(0o1777)
    assert "other users can write to it" in refusal(tmp_path / "public")
    assert (tmp_path / "public").stat().st_mode & 0o7777 == 0o1777


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a link to another user")
def test_only_our_own_links_are_followed(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    assert fill(tmp_path / "link/repo")
    os.lchown(tmp_path / "link", 65534, 65534)
    assert "symbolic link of another user" in refusal(tmp_path / "link/new")
    assert not (tmp_path / "real/new").exists()
    result = jfrprof("dump", tmp_path / "link/repo", "-o", tmp_path / "out.jfr")
    assert "symbolic link of another user" in result.stderr
    os.chown(tmp_path / "real/repo", 65534, 65534)
    assert "belongs to another user" in refusal(tmp_path / "real/repo")


def test_the_first_format_is_still_read_and_continued(tmp_path):
    directory = shutil.copytree(TOP / "tests/fixtures/format-1/repository", tmp_path / "repo")
    assert seconds_in(dump(directory)) == span(0, 0, 4)
    fill(directory, run=1, seconds=2)
    output = dump(directory)
    assert seconds_in(output) == span(0, 0, 4) + span(1, 0, 2)
    assert (
        "shared 6\n" in jfrprof("report", output, "--view", "cpu", "--format", "collapsed").stdout
    )


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("start -a", "needs a name"),
        ("start -a --name ../x", "--name: '../x' cannot name a recording"),
        ("start -a --name x --max-age 10", "--max-age: '10' has no unit"),
        ("start -a --name x --max-size 250", "--max-size: '250' leaves no room"),
        ("start -a --name x --dump-on crash", "--dump-dir"),
        ("start -a --name x --dump-on crash,stall", "'stall' needs a time"),
        ("start -a --name x --dump-on oom=1s", "'oom' takes no value"),
        ("start -a --name x --dump-on krash", "no trigger 'krash'"),
        ("dump ./x", "with -o"),
        ("dump ./x -o y --last 5", "--last: '5' has no unit"),
        ("dump ./x -o y --from noon", "--from: 'noon' is not a time"),
        ("dump ./x -o y --last 5m --to 3s", "--last does not go with"),
        ("dump web -last 5m -o y", "unknown option '-last'"),
        ("stop web other", "name one recording"),
        ("stop", "name one recording"),
        ("status --jsn", "'--jsn' is not an option"),
    ],
)
def test_a_wrong_command_line_is_refused_by_name(arguments, words):
    result = jfrprof(*arguments.split())
    assert result.returncode == 2 and words in result.stderr and result.stderr.count("\n") == 1
