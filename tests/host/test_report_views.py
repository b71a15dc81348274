"""What each view of `jfrprof report` says about recordings with known contents."""

import os
import re

import pytest
from framework import TOP, jfrprof, read_recording
from framework.page import unpacked
from scripted import EPOCH, HELPER, MAIN, MIB, MS, SECOND, WORKER
from scripted import Script, collapsed, report, rows, shop


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return shop().write(tmp_path_factory.mktemp("shop") / "shop.jfr")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.jfr"


def test_collapsed_cpu_has_a_line_for_each_stack(recording):
    assert report(recording, "--format", "collapsed").splitlines() == [
        "[truncated];memcpy 5",
        "main;compress 25",
        "main;load;parse 300",
        "main;load;read;vfs_read_[k] 20",
        "run;serve;parse 50",
        "run;serve;sort;sort;sort 100",
    ]


@pytest.mark.parametrize(
    "view, event, field",
    [
        ("cpu", "jdk.ExecutionSample", None),
        ("alloc", "jdk.ObjectAllocationSample", "weight"),
        ("leaks", "jfrprof.LiveAllocation", "weight"),
        ("latency", "jfrprof.Latency", "duration"),
        ("stalls", "jfrprof.Stall", "duration"),
    ],
)
def test_collapsed_total_equals_what_the_jdk_reads(recording, view, event, field):
    expected = sum(each[field] if field else 1 for each in read_recording(recording).events(event))
    assert collapsed(recording, "--view", view).total() == expected > 0


def test_summary_has_origin_quality_and_the_top_of_each_kind(recording):
    text = rows(report(recording, env={**os.environ, "TZ": "UTC"}))
    for row in [
        "Recorded 2023-11-14 22:13:20 UTC, for 10.0 s, by jfrprof 1.2",
        "Target ./app -q",
        "Cut short 5 (no unwind rule) in the whole recording",
        "Lost 7 CPU samples, 3 jfrprof.Stall (rate limit)",
        "CPU time: 500 samples of 10.0 ms, 5.00 s in all",
        "30.0 MiB 75.0% 1 malloc: load < main",
        "4.00 MiB 33.3% 4,096 6.00 s +3.00 MiB cache < serve < run",
        "100 5.00 ms 9.90 ms 10.0 ms 505 ms request",
        "2.00 s 100% 1 2.00 s sleeping: poll < wait < main",
    ]:
        assert row in text


def test_cpu_has_self_total_and_threads_and_counts_recursion_once(recording):
    text = rows(report(recording, "--view", "CPU"))
    assert "Stacks 99.0% complete" in text
    assert "1.00 s 20.0% 1.00 s 20.0% sort (app)" in text
    assert "0 s 0% 3.20 s 64.0% load (app)" in text
    assert "1.55 s 31.0% 100 101 worker-1 (app)" in text


def test_columns_line_up(recording):
    table = report(recording, "--view", "cpu").split("\n\n")[2].splitlines()
    assert len({line.rindex("%  ") for line in table[1:]}) == 1
    assert table[0].index("FUNCTION") == table[1].index("parse")


def test_top_limits_rows_and_says_so(recording):
    assert "... 3 more; --top all shows them" in rows(report(recording, "--view=cpu", "--top=2"))
    assert "more;" not in report(recording, "--view=cpu", "--top=all")


def test_stall_names_its_thread_and_waker(recording):
    text = rows(report(recording, "--view", "stalls"))
    assert "2.00 s 100% 1 2.00 s sleeping, in thread main (100), woken by worker-1 (101)" in text
    assert "2.00 s 100% 1 2.00 s 1.00 ms sleeping" in text


def test_a_walk_that_fails_at_once_counts_as_cut_in_every_format(path):
    script = Script()
    script.samples(1999, 0, "main", step=MS)
    script.samples(1, 0, "...;main")
    script.samples(1000, 0, "...", step=MS)
    script.on_thread("jfrprof.Latency", 0, "main", name="request", duration=MS)
    script.write(path)
    assert collapsed(path) == {"main": 1999, "[truncated];main": 1, "[truncated];[no stack]": 1000}
    line = "cpu 66.6% complete, latency 100% complete; in all 66.6% complete"
    assert line in report(path) and line in unpacked(report(path, "--format=html"))
    for name in ("collapsed", "pprof"):
        result = jfrprof("report", path, "--format", name, "-o", path.with_suffix(".out"))
        assert "Stacks: 66.6% complete." in result.stderr


def test_the_first_format_counts_events_that_it_gave_no_stack_as_cut():
    """The file has three complete scopes, one with no stack, and one cut walk on record."""
    old = TOP / "tests/fixtures/format-1/failed-walk.jfr"
    assert "Stacks 75.0% complete" in rows(report(old, "--view=latency"))
    assert collapsed(old, "--view=latency") == {"main": 3 * MS, "[truncated];[no stack]": MS}
    assert "Stacks 100% complete" in rows(report(old.with_name("recording.jfr"), "--view=latency"))


def test_stacks_that_were_turned_off_are_not_called_missing(path):
    script = Script("jdk.ExecutionSample#stackTrace=false")
    script.samples(3, 0, "main")
    assert "Stacks not taken" in rows(report(script.write(path), "--view=cpu"))


def test_samples_without_a_user_stack_count_but_not_toward_completeness(path):
    script = Script()
    script.samples(3, 0, "main")
    script.samples(1, 0, "...;lost")
    script.samples(4, 0, "kernel!kthread")
    script.samples(2, 0, None)
    script.write(path)
    assert collapsed(path) == {"main": 3, "[truncated];lost": 1, "kthread_[k]": 4, "[no stack]": 2}
    assert "Stacks 75.0% complete (apart from 6 samples with no user stack)" in rows(
        report(path, "--view=cpu")
    )


@pytest.mark.parametrize("throttle", ["2ms", "500/s"])
def test_late_cpu_time_sample_counts_for_its_periods(path, throttle):
    script = Script("jdk.CPUTimeSample#enabled=true", f"jdk.CPUTimeSample#throttle={throttle}")
    script.on_thread("jdk.CPUTimeSample", 0, "main;late", samplingPeriod=6 * MS)
    script.on_thread("jdk.CPUTimeSample", SECOND, "main;timely", samplingPeriod=2 * MS)
    assert collapsed(script.write(path)) == {"main;late": 3, "main;timely": 1}


def test_recordings_with_different_periods_are_weighed_by_time(tmp_path):
    slow, fast = Script(), Script("jdk.ExecutionSample#period=1ms", epoch=EPOCH + 60)
    slow.samples(30, 0, "slow")
    fast.samples(100, 0, "fast")
    text = rows(report(slow.write(tmp_path / "a.jfr"), fast.write(tmp_path / "b.jfr")))
    assert "300 ms 75.0% 300 ms 75.0% slow (app)" in text


def test_assumed_period_is_stated(path):
    script = Script("jdk.ActiveSetting#enabled=false")
    script.samples(3, 0, "main")
    assert "not recorded: CPU times assume 10 ms" in report(script.write(path))


def test_old_objects_stand_in_for_a_missing_estimate(path):
    script = Script()
    script.on_thread(
        "jdk.OldObjectSample", 9 * SECOND, "main", objectSize=64, allocationTime=SECOND
    )
    text = report(script.write(path), "--view", "leaks")
    assert "not an estimate" in text and "64 B 100% 1 8.00 s - unknown: main (app)" in rows(text)


def with_two_leak_reports():
    script = Script()
    script.leak_report(4 * SECOND, ("steady", 2 * MIB, SECOND), ("freed", 9 * MIB, SECOND))
    script.line("rotate", 5 * SECOND)
    script.leak_report(9 * SECOND, ("steady", 2 * MIB, SECOND), ("steady", 3 * MIB, 8 * SECOND))
    return script


def test_last_leak_report_counts_and_the_first_gives_growth(path):
    with_two_leak_reports().write(path)
    assert collapsed(path, "--view", "leaks") == {"steady": 5 * MIB}
    text = report(path, "--view", "leaks")
    assert "5.00 MiB 100% 5,120 8.00 s +3.00 MiB steady (app)" in rows(text)
    assert "growth -6.00 MiB over the last 5.00 s, since the first dump" in text
    assert "freed (app)" not in text


def test_empty_last_leak_report_means_no_leak(path):
    script = with_two_leak_reports()
    script.leak_report(10 * SECOND)
    assert collapsed(script.write(path), "--view", "leaks") == {}


def test_overlapping_dumps_in_any_order_give_the_last_leak_report(tmp_path):
    early = Script()
    early.leak_report(4 * SECOND, ("steady", 2 * MIB, SECOND), ("freed", 9 * MIB, SECOND))
    dumps = [
        early.write(tmp_path / "1.jfr", 5 * SECOND),
        with_two_leak_reports().write(tmp_path / "2.jfr"),
    ]
    for order in dumps, dumps[::-1]:
        assert "5.00 MiB 100% 5,120 8.00 s +3.00 MiB steady (app)" in rows(
            report(*order, "--view=leaks")
        )


def test_leaks_of_two_recordings_add_up(recording, path):
    shop(epoch=EPOCH + 60).write(path)
    assert collapsed(recording, path, "--view", "leaks").total() == 24 * MIB


def begin_chunk(script, time, session, started):
    """What a recorder writes at the head of each chunk."""
    if time:
        script.line("rotate", time)
    script.event("jfrprof.RecordingInfo", time)
    script.event("jdk.ActiveRecording", time, id=session, recordingStart=started)


@pytest.mark.parametrize(
    "session, started, leaks",
    [
        pytest.param(2, 5 * SECOND, {"exited": 8 * MIB, "late": MIB}, id="restart"),
        pytest.param(1, 5 * SECOND, {"exited": 8 * MIB, "late": MIB}, id="reboot"),
        pytest.param(1, 0, {"late": MIB}, id="rotation"),
        pytest.param(1, 2 * SECOND, {"late": MIB}, id="clock-leap"),
    ],
)
def test_each_recorder_of_a_repository_has_its_own_leak_report(path, session, started, leaks):
    script = Script()
    begin_chunk(script, 0, 1, 0)
    script.on_thread(
        "jfrprof.LiveAllocation", 4 * SECOND, "exited", weight=8 * MIB, processExited=True
    )
    script.leak_report(4 * SECOND, ("may_be_freed_since", 2 * MIB, SECOND))
    begin_chunk(script, 5 * SECOND, session, started)
    script.leak_report(9 * SECOND, ("late", MIB, 8 * SECOND))
    assert collapsed(script.write(path), "--view=leaks") == leaks


def test_restart_may_change_the_cpu_event(tmp_path):
    first, second = Script("jdk.CPUTimeSample#enabled=true"), Script()
    begin_chunk(first, 0, 1, 0)
    first.on_thread("jdk.CPUTimeSample", 0, "first", samplingPeriod=10 * MS)
    begin_chunk(second, 5 * SECOND, 2, 5 * SECOND)
    second.samples(1, 6 * SECOND, "second")
    files = first.write(tmp_path / "1.jfr", 5 * SECOND), second.write(tmp_path / "2.jfr")
    assert collapsed(*files) == {"first": 1, "second": 1}


def test_killed_recorder_does_not_claim_that_nothing_leaked(path):
    script = Script()
    script.event("jfrprof.LiveHeap", 9 * SECOND, bytes=MIB)
    text = report(script.write(path), "--view=leaks")
    assert "No leaks" not in text and "--view memory" in text.splitlines()[-1]


def test_dropped_blocks_are_not_taken_for_no_leaks(path):
    script = Script()
    script.event("jfrprof.LiveHeap", 9 * SECOND, report=True, incomplete=True)
    result = jfrprof("report", script.write(path), "--view=leaks", "--format=collapsed")
    assert "No leaks" not in result.stderr and "records were lost" in result.stderr


@pytest.mark.parametrize("reported_at, stated", [(3, True), (8, False)])
def test_old_leak_report_gives_its_age(path, reported_at, stated):
    script = Script()
    script.leak_report(reported_at * SECOND, ("main", MIB, SECOND))
    script.event("jfrprof.LiveHeap", 9 * SECOND, bytes=9 * MIB)
    text = report(script.write(path), "--view=leaks")
    assert ("as of the last dump" in text) == ("6.00 s before" in text) == stated


def test_incomplete_leak_figures_are_marked(path):
    script = with_two_leak_reports()
    script.event("jfrprof.LiveHeap", 9 * SECOND, report=True, incomplete=True)
    assert "incomplete: records were lost" in report(script.write(path), "--view", "leaks")


def test_wait_that_several_dumps_report_counts_once(path):
    script = Script()
    for thread, stack, seconds, ongoing in [
        (MAIN, "freed", 2, True),
        (WORKER, "stuck", 2, True),
        (MAIN, "freed", 3, False),
        (WORKER, "stuck", 8, True),
    ]:
        script.on_thread(
            "jfrprof.Stall",
            SECOND,
            stack,
            thread,
            duration=seconds * SECOND,
            state="sleeping",
            ongoing=ongoing,
        )
    script.write(path)
    assert collapsed(path, "--view", "stalls") == {"freed": 3 * SECOND, "stuck": 8 * SECOND}
    assert "sleeping, ongoing, in thread worker-1 (101)" in report(path, "--view", "stalls")


def test_memory_has_first_last_and_peak_by_category(path):
    script = Script()
    for time, size in (SECOND, MIB), (2 * SECOND, 4 * MIB), (3 * SECOND, 3 * MIB):
        script.event("jdk.NativeMemoryUsage", time, type="Rings", committed=size, peak=5 * MIB)
        script.event("jdk.NativeMemoryUsage", time, type="Leak Profiler")
        script.event("jdk.NativeMemoryUsageTotal", time, committed=size)
        script.event("jdk.ResidentSetSize", time, size=100 * MIB - size)
    text = rows(report(script.write(path), "--view", "memory"))
    assert text[-4:] == [
        "99.0 MiB 97.0 MiB -2.00 MiB 99.0 MiB the targets, resident",
        "1.00 MiB 3.00 MiB +2.00 MiB 4.00 MiB the profiler, in total",
        "1.00 MiB 3.00 MiB +2.00 MiB 5.00 MiB Rings",
        "0 B 0 B 0 B 0 B Leak Profiler",
    ]


def with_resident_size(**options):
    script = Script(**options)
    script.event("jdk.ResidentSetSize", SECOND, size=MIB)
    return script


def test_memory_emptied_by_a_range_says_so(path):
    script = Script()
    script.event("jdk.NativeMemoryUsage", SECOND, type="Rings", committed=MIB)
    assert "Nothing passes" in report(script.write(path), "--view=memory", "--from=5s")


def test_memory_that_only_one_side_measured_has_no_change(tmp_path):
    less, more = with_resident_size(), with_resident_size(epoch=EPOCH + 60)
    more.event("jfrprof.LiveHeap", SECOND, bytes=2 * MIB)
    less, more = less.write(tmp_path / "less.jfr"), more.write(tmp_path / "more.jfr")
    name = "the targets, allocated and not freed (estimated)"
    assert f"- 2.00 MiB - 2.00 MiB {name}" in rows(report(more, "--diff", less, "--view=memory"))
    assert f"2.00 MiB - - - {name}" in rows(report(less, "--diff", more, "--view=memory"))


def test_later_warnings_do_not_hide_a_crash(path):
    script = Script()
    script.on_thread("jfrprof.FatalSignal", SECOND, "main;boom", HELPER, signal=11, name="SIGSEGV")
    for number in range(20):
        script.event("jfrprof.Warning", (2 + number) * SECOND, message=f"w{number}")
    written = script.write(path)
    for text in report(written), unpacked(report(written, "--format=html")):
        assert "SIGSEGV in thread helper" in text and "warning: w19" in text
    assert "8 of 21 are shown" in report(written) and "warning: w12" not in report(written)


def test_summary_shows_a_crash_with_its_stack(path):
    script = Script()
    script.on_thread(
        "jfrprof.FatalSignal", 2 * SECOND, "main;boom", HELPER, signal=11, name="SIGSEGV"
    )
    script.event("jfrprof.ProcessExit", 3 * SECOND, pid=100, name="app", signal=9, oomKilled=True)
    text = rows(report(script.write(path)))
    first = text.index("at 2.00 s SIGSEGV in thread helper (200) of process 200")
    assert text[first + 1 : first + 4] == [
        "boom (app)",
        "main (app)",
        "at 3.00 s app (100) was killed for lack of memory",
    ]


@pytest.mark.parametrize(
    "view, option",
    [
        ("cpu", "--cpu"),
        ("alloc", "--alloc"),
        ("leaks", "--leaks"),
        ("latency", "JFRPROF_SCOPE"),
        ("stalls", "--stalls"),
        ("memory", "jdk.NativeMemoryUsage"),
    ],
)
def test_empty_view_names_what_would_fill_it(path, view, option):
    assert option in report(Script().write(path), "--view", view).splitlines()[-1]


def test_empty_collapsed_view_explains_itself_on_stderr(path):
    Script("jfrprof.Stall#enabled=false").write(path)
    result = jfrprof("report", path, "--view", "stalls", "--format", "collapsed")
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == "jfrprof: No stalls. Record with --stalls 20ms.\n"


@pytest.mark.parametrize(
    "filters, samples",
    [
        (["--pid", "200"], 25),
        (["--pid", "200, 100"], 500),
        (["--thread", "main"], 320),
        (["--thread", "101"], 155),
        (["--thread", "work*", "--thread", "helper"], 180),
        (["--pid", "100", "--thread", "helper"], 0),
        (["--from", "1s", "--to", "1.5 S"], 50),
        (["--from", "-2s"], 25),
        (["--to", "-9s"], 100),
        (["--from", "23:13:25"], 180),
        (["--to", "2023-11-14 23:13:20.5"], 50),
        (["--to", "2023-11-14T22:13:21Z"], 100),
        (["--to", "2023-11-14T17:13:22-05:00"], 200),
        (["--from", "1h"], 0),
    ],
)
def test_filters(recording, filters, samples):
    assert collapsed(recording, *filters, env={**os.environ, "TZ": "CET-1"}).total() == samples


def test_time_of_day_may_lie_past_midnight(path):
    shop(epoch=EPOCH + 6395).write(path)  # 23:59:55 UTC
    assert collapsed(path, "--from", "00:00", env={**os.environ, "TZ": "UTC"}).total() == 180


def test_range_cuts_a_stall_and_picks_leaks_by_allocation_time(recording):
    assert collapsed(recording, "--view=stalls", "--from=5.5s").total() == 500 * MS
    assert collapsed(recording, "--view=leaks", "--from=2s") == {"run;serve;cache": 4 * MIB}


def test_view_emptied_by_a_filter_says_so(recording):
    assert "Nothing passes the filters" in report(recording, "--view", "cpu", "--pid", "9")


def test_diff_shows_what_grew_and_shrank(tmp_path):
    before, after = Script(), Script(epoch=EPOCH + 60)
    for script, parse, other in (before, 100, "old"), (after, 150, "new"):
        script.samples(parse, 0, "main;parse")
        script.samples(30, 0, f"main;{other}")
        script.samples(10, 0, "main;same")
    files = [after.write(tmp_path / "after.jfr"), "--diff", before.write(tmp_path / "before.jfr")]
    text = rows(report(*files))
    start = text.index("CPU time: 1.40 s before, 1.90 s after (+500 ms)")
    assert text[start + 1 : start + 6] == [
        "CHANGE BEFORE AFTER GREW",
        "+500 ms +50.0% 1.00 s 1.50 s parse",
        "+300 ms new 0 s 300 ms new",
        "CHANGE BEFORE AFTER SHRANK",
        "-300 ms gone 300 ms 0 s old",
    ]
    assert "+500 ms +35.7% 1.40 s 1.90 s main" in rows(report(*files, "--view=cpu"))
    assert report(*files, "--format=collapsed").splitlines() == [
        "main;new 0 30",
        "main;old 30 0",
        "main;parse 100 150",
        "main;same 10 10",
    ]


def test_diff_matches_functions_across_builds(recording, path):
    rebuilt = recording.read_bytes().replace(b"c0ffee01", b"0ddba110")
    path.write_bytes(rebuilt.replace(b"\3app", b"\3new").replace(b"libc.so.6", b"libc.so.7"))
    text = report(path, "--diff", recording, "--top=all")
    assert "GREW" not in text and "SHRANK" not in text
    assert "Leaks: 12.0 MiB before, 12.0 MiB after (0 B)" in text


def test_diff_refuses_a_view_that_only_one_side_recorded(recording, path):
    Script("jdk.ObjectAllocationSample#enabled=false").write(path)
    for after, before, lacking in (path, recording, "later"), (recording, path, "earlier"):
        text = report(after, "--diff", before, "--view=alloc")
        assert "CHANGE" not in text and f"the {lacking} recording" in text.splitlines()[-1]


def test_diff_shows_a_view_that_was_recorded_and_became_empty(recording, path):
    text = report(Script().write(path), "--diff", recording, "--view=alloc")
    assert "Allocations: 40.0 MiB before, 0 B after" in text


def test_collapsed_counts_of_different_periods_draw_a_warning(recording, path):
    fast = Script("jdk.ExecutionSample#period=1ms", epoch=EPOCH + 60)
    fast.samples(1, 0, "main")
    fast.write(path)
    for files in [path, recording], [path, "--diff", recording]:
        assert "1.00 ms to 10.0 ms" in jfrprof("report", *files, "--format=collapsed").stderr
    assert "warning" not in jfrprof("report", recording, "--format=collapsed").stderr


@pytest.mark.parametrize("view", ["alloc", "leaks"])
def test_heap_that_was_not_measured_is_never_shown_as_empty(path, view):
    script = Script(
        "jdk.ObjectAllocationSample#enabled=true", "jfrprof.LiveAllocation#enabled=true"
    )
    for time in [SECOND, 2 * SECOND]:
        script.event("jfrprof.UnmeasuredHeap", time, pid=7, name="a\tb\nc", reason="it is static")
    script.leak_report(3 * SECOND)
    script.write(path)
    text = jfrprof("report", path, "--view", view).stdout
    assert (
        len(re.findall(r"^  Not measured +the heap of a.+b.+c \(7\): it is static$", text, re.M))
        == 1
    )
    assert "No leaks" not in text and "No allocation" not in text
    for form in ["collapsed", "pprof"]:
        output = path.with_suffix(f".{form}")
        result = jfrprof("report", path, "--view", view, "--format", form, "-o", output)
        assert "Not measured" in result.stderr


@pytest.mark.parametrize("source, runnable", [("module", "0 s"), ("perf", "-")])
def test_what_perf_events_lack_is_no_zero_and_needs_the_module(tmp_path, source, runnable):
    script = Script("jdk.ObjectAllocationSample#enabled=false")
    script.event("jfrprof.RecordingInfo", 0, source=source)
    script.on_thread("jfrprof.Stall", 0, "main;take", duration=SECOND, kind="lock")
    path = script.write(tmp_path / "a.jfr")
    assert f" {runnable}  lock\n" in report(path, "--view", "stalls")
    assert ("runnable_ns" in report(path, "--format", "json")) == (source == "module")
    assert ("Load the module" in report(path, "--view", "alloc")) == (source == "perf")
