"""The stalls and wall views and jfrprof explain, on recordings whose every wait is known."""

import json
import os

import pytest
from framework import jfrprof
from scripted import EPOCH, HELPER, MAIN, MS, SECOND, WORKER, Script, collapsed, report, rows

OTHER = (102, "worker-2", 100, "app")
UTC = {**os.environ, "TZ": "UTC"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "waits.jfr"


class Waits(Script):
    """Times are in milliseconds."""

    def wait(self, thread, start, end, kind, stack, **fields):
        fields = {"duration": (end - start) * MS, "state": "sleeping", "kind": kind, **fields}
        self.on_thread("jfrprof.Stall", start * MS, stack, thread, **fields)

    def run(self, thread, start, end, stack):
        self.samples((end - start) // 10, (start + 5) * MS, stack, thread)

    def scope(self, thread, start, end, name):
        duration = (end - start) * MS
        self.on_thread("jfrprof.Latency", start * MS, "main", thread, name=name, duration=duration)


def explain(*arguments):
    result = jfrprof("explain", "--format=json", *arguments, env=UTC)
    assert result.returncode == 0, result.stderr
    findings = json.loads(result.stdout)
    for finding in findings:
        total = sum(cause["ns"] for cause in finding["causes"])
        assert total == pytest.approx(finding["duration_ns"], abs=100)
    return findings


def causes(finding):
    return [
        (cause["kind"], cause["thread"], round(cause["ns"] / MS), *cause["stack"][:1])
        for cause in finding["causes"]
    ]


def convoy():
    """main waits for a lock that worker-1 holds while it waits for another process."""
    script = Waits()
    script.wait(HELPER, 0, 1000, "socket or pipe", "main;accept", waker=WORKER)
    script.run(HELPER, 1000, 1400, "main;index;parse")
    script.wait(HELPER, 1400, 1600, "I/O", "main;index;libc!fsync")
    script.on_thread("jfrprof.Wakeup", 1600 * MS, "main;reply", HELPER)
    script.event("jfrprof.ProcessTitle", 0, eventThread=HELPER, title="db: shop busy")
    script.event("jfrprof.ProcessTitle", SECOND, eventThread=HELPER, title="db: shop resting")
    script.wait(WORKER, 1000, 1600, "socket or pipe", "run;query", waker=HELPER)
    script.wait(MAIN, 1100, 1600, "lock", "main;look_up", waker=WORKER, holder=WORKER, lock=0xA0)
    script.wait(OTHER, 0, 9000, "sleep", "run;rest")
    return script


def test_the_trail_crosses_processes_and_its_links_are_no_findings(path):
    (finding,) = explain(convoy().write(path))
    assert (finding["thread"], finding["stack"]) == ("main", ["look_up", "main"])
    assert causes(finding) == [("cpu", "helper", 300, "parse"), ("io", "helper", 200, "fsync")]
    assert finding["chain"][1]["waker_stack"] == ["reply", "main"]
    text = " ".join(rows(jfrprof("explain", path).stdout))
    assert "main (100) waited 500 ms for a lock (0xa0) held by worker-1 (101)." in text
    assert '300 ms 60.0% helper (200, "db: shop ...") was busy in parse < index < main' in text


def test_the_view_has_the_longest_with_their_times_and_totals_by_lock_and_waker(path):
    text = rows(report(convoy().write(path), "--view=stalls", env=UTC))
    for row in [
        "Stalls: 5, 11.3 s in all, of which 1.30 s not idle",
        "2023-11-14 22:13:21.100 500 ms lock, in thread main (100), held by worker-1 (101)",
        "500 ms 38.5% 1 500 ms 0xa0 of process 100, waited for in thread main (100), "
        "held by worker-1 (101)",
        '600 ms 46.2% 1 600 ms helper (200, "db: shop ...")',
        "at reply < main",
        "10.0 s - 2 9.00 s idle waits; --idle shows them",
    ]:
        assert row in text
    assert "rest (app)" not in text and "rest (app)" in report(path, "--view=stalls", "--idle")
    assert collapsed(path, "--view=stalls").total() == 11_300 * MS


def test_a_filter_does_not_make_a_wait_idle(path):
    script = Waits()
    script.wait(WORKER, 0, 500, "sleep", "run;back_off")
    script.wait(MAIN, 0, 500, "lock", "main;look_up", waker=WORKER, holder=WORKER)
    assert "back_off" in report(script.write(path), "--view=stalls", "--thread=worker-1")


def test_a_sleep_is_idle_unless_a_scope_is_open(path):
    script = Waits()
    script.wait(MAIN, 0, 3000, "sleep", "main;rest")
    script.wait(MAIN, 3000, 3400, "sleep", "main;retry")
    script.run(MAIN, 3400, 3500, "main;parse")
    script.scope(MAIN, 3000, 3500, "request")
    script.scope(MAIN, 3400, 3500, "inner")
    (finding,) = explain(script.write(path))
    assert causes(finding) == [("sleep", "main", 400, "retry"), ("cpu", "main", 100, "parse")]
    assert "retry" in report(path) and "rest" not in report(path, "--view=stalls")
    assert [f["scope"] for f in explain(path, "--scope=inn*")] == ["inner"]
    (idle,) = explain(path, "--at=22:13:21")
    assert idle["idle"] and idle["stack"][0] == "rest"


def test_a_pool_is_idle_though_its_waker_is_busy(path):
    script = Waits()
    script.run(MAIN, 0, 1000, "main;prepare")
    for thread in WORKER, OTHER:
        script.wait(thread, 0, 1000, "condition", "run;take", waker=MAIN)
    assert explain(script.write(path)) == []
    assert "no stall that is not idle" in jfrprof("explain", path).stdout


def test_an_idle_wait_that_ends_in_the_run_queue_is_trouble_for_that_part(path):
    script = Waits()
    script.wait(MAIN, 0, 5000, "poll", "main;serve", runnableTime=300 * MS)
    (finding,) = explain(script.write(path))
    assert causes(finding) == [("run-queue", "main", 300, "serve")]
    assert collapsed(path, "--view=stalls").total() == 5 * SECOND


def test_a_queue_for_one_lock_is_charged_to_each_holder_in_turn(path):
    script = Waits()
    script.run(OTHER, 0, 400, "run;hold")
    script.run(WORKER, 0, 200, "run;unrelated")
    script.wait(WORKER, 200, 400, "lock", "run;take", waker=OTHER, holder=OTHER, lock=8)
    script.run(WORKER, 400, 500, "run;hold")
    script.wait(MAIN, 0, 500, "lock", "main;take", waker=WORKER, holder=WORKER, lock=8)
    (finding,) = explain(script.write(path))
    assert causes(finding) == [("cpu", "worker-2", 400, "hold"), ("cpu", "worker-1", 100, "hold")]


def test_what_the_recording_does_not_show_is_not_named(path):
    script = Waits()
    script.run(WORKER, 400, 500, "run;hold")
    script.wait(MAIN, 0, 500, "lock", "main;take", waker=WORKER, holder=WORKER)
    script.wait(MAIN, 600, 900, "lock", "main;flock", waker=HELPER, holder=HELPER)
    script.wait(OTHER, 9800, 10_000, "lock", "run;take", ongoing=True)
    partly, outside, unheld = explain(script.write(path))
    assert causes(partly) == [("unknown", "worker-1", 400), ("cpu", "worker-1", 100, "hold")]
    assert causes(outside) == [("outside", "helper", 300)]
    assert unheld["unexplained_ns"] == 200 * MS
    assert "400 ms 80.0% unexplained" in rows(jfrprof("explain", path).stdout)


def test_waits_that_claim_to_end_each_other_are_followed_only_so_far(path):
    script = Waits()
    script.wait(MAIN, 0, 500, "lock", "main", waker=WORKER, holder=WORKER)
    script.wait(WORKER, 0, 500, "lock", "run", waker=MAIN, holder=MAIN)
    (finding,) = explain(script.write(path))
    assert finding["unexplained_ns"] == 500 * MS


def test_a_kind_from_a_later_release_is_shown_and_followed(path):
    script = Waits()
    script.run(WORKER, 0, 500, "run;hold")
    script.wait(MAIN, 0, 500, "turnstile", "main", waker=WORKER)
    (finding,) = explain(script.write(path))
    assert (finding["wait"], causes(finding)) == ("turnstile", [("cpu", "worker-1", 500, "hold")])


def test_totals_are_clipped_to_the_time_that_the_files_cover(tmp_path):
    paths = []
    for offset in 100, 200:
        script = Waits(epoch=EPOCH + offset)
        script.wait(MAIN, -offset * 1000, 10_000, "lock", "stuck", ongoing=True)
        paths.append(script.write(tmp_path / f"{offset}.jfr"))
    for view in "stalls", "wall":
        assert collapsed(paths[0], "--view", view) == {"stuck": 10 * SECOND}
        assert collapsed(*paths, "--view", view) == {"stuck": 20 * SECOND}
    assert "10.0 s 100% 1 110 s lock, ongoing: stuck" in rows(report(paths[0]))


def test_merged_waits_are_clipped_where_they_lie(path):
    script = Waits()
    merged = {"mergedCount": 29, "mergedDuration": 2900 * MS, "mergedSpan": 2900 * MS}
    script.wait(MAIN, 1900, 2000, "sleep", "poll", mergedLag=100 * MS, **merged)
    assert collapsed(script.write(path), "--view=stalls").total() == 2000 * MS
    assert collapsed(path, "--view=stalls", "--to=1s").total() == 1000 * MS


def test_wall_time_is_cpu_time_stalls_and_short_waits(path):
    script = Waits()
    script.run(MAIN, 0, 100, "main;parse")
    script.wait(MAIN, 100, 300, "sleep", "main;rest")
    short = {"duration": 2 * MS, "weight": 50 * MS, "kind": "lock"}
    script.on_thread("jfrprof.ShortWait", 320 * MS, "main;take", **short)
    expected = {"main;parse": 100 * MS, "main;rest": 200 * MS, "main;take": 50 * MS}
    assert collapsed(script.write(path), "--view=wall") == expected
    assert collapsed(path, "--view=stalls") == {"main;rest": 200 * MS}
    assert "50.0 ms 100% - - lock, short waits: take < main" in rows(report(path))


def test_many_short_waits_for_a_lock_outrank_one_stall(path):
    script = Waits()
    script.wait(OTHER, 0, 30, "CPU", "run;exit")
    short = {"duration": 5 * MS, "weight": 10 * MS, "kind": "lock", "holder": WORKER}
    for i in range(100):
        script.on_thread("jfrprof.ShortWait", i * 20 * MS, "main;take", **short)
        if i % 2:  # a sample is 10 ms, so it falls in every second wait
            script.samples(1, (i * 20 + 2) * MS, "run;hold", WORKER)
    series, _ = explain(script.write(path))
    assert series["series"] and series["holder"]["thread"] == "worker-1"
    assert causes(series) == [("cpu", "worker-1", 1000, "hold")]
    first_row = rows(report(path).split("Stalls:")[1])[2]
    assert first_row == "1.00 s 97.1% - - lock, short waits: take < main"


def test_cpu_time_alone_is_not_passed_off_as_wall_time(path):
    script = Waits("jfrprof.Stall#enabled=false")
    script.run(MAIN, 0, 100, "main")
    assert "--stalls 20ms" in report(script.write(path), "--view=wall").splitlines()[-1]


def test_more_waits_than_are_held_keep_their_total_and_their_longest(path):
    script = Waits("jfrprof.Stall#threshold=100us")
    script.wait(WORKER, 0, 900, "lock", "run;rare")
    script.wait(MAIN, 0, 1, "lock", "main;often")
    line = script.lines.pop()
    script.lines += [line.replace("startTime 0", f"startTime {i * MS}") for i in range(140_000)]
    text = report(script.write(path, end=140 * SECOND), "--view=stalls", "--top=1")
    assert "Stalls: 140,001, 141 s in all" in text and "900 ms  lock, in thread worker-1" in text


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["--format=html"], 2, "use text or json"),
        (["--at=soon"], 2, "--at: 'soon' is not a time"),
        (["--at=1h"], 1, "outside the recording"),
        (["missing.jfr"], 1, "missing.jfr"),
    ],
)
def test_bad_input_gets_a_clear_error(path, arguments, status, words):
    result = jfrprof("explain", convoy().write(path), *arguments)
    assert (result.returncode, result.stdout) == (status, "") and words in result.stderr
