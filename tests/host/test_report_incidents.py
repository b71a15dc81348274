"""--view incidents, on recordings whose contents are known."""

import os

import pytest
from framework import jfrprof
from scripted import HELPER, MAIN, MS, SECOND, WORKER, Script, report, rows

UTC = {**os.environ, "TZ": "UTC"}
POOL = [(110 + i, "pool", 100, "app") for i in range(10)]
DAY = "2023-11-14 22:13:"


def view(script, path, *options):
    text = report(script.write(path / "in.jfr"), "--view", "incidents", *options, env=UTC)
    return [row for row in rows(text.partition("\n\n")[2]) if row]


def segv(script, kind, time, stack, thread, address):
    fields = dict(signal=11, name="SIGSEGV", hasFaultAddress=True, faultAddress=address)
    script.on_thread(kind, time, stack, thread, **fields)


def dying(script, time, stack, thread):
    script.on_thread("jfrprof.ThreadStack", time, stack, thread, dying=True)


def ends(script, time, pid=100, **fields):
    script.event("jfrprof.ProcessExit", time, pid=pid, name="app", **fields)


def test_a_crash_has_its_time_of_day_address_and_threads_across_chunks(tmp_path):
    script = Script()
    segv(script, "jfrprof.FatalSignal", 1250 * MS, "run;boom", WORKER, 0)
    for thread in POOL:
        dying(script, 1251 * MS, "run;idle", thread)
    script.line("rotate", 1252 * MS)
    dying(script, 1253 * MS, "main;join", MAIN)
    ends(script, 1254 * MS, signal=11, failed=True)
    pool = ", ".join(f"pool ({110 + i})" for i in range(8))
    assert view(script, tmp_path) == [
        "Incidents",
        f"{DAY}21.250 SIGSEGV in thread worker-1 (101) of process 100, at address 0x0",
        *("boom (app)", "run (app)"),
        *("thread main (100)", "join (app)", "main (app)"),
        *(f"threads {pool} and 2 more", "idle (app)", "run (app)"),
    ]
    assert "pool (119)" in "".join(view(script, tmp_path, "--top", "all"))
    assert view(script, tmp_path, "--thread", "main")[-1] == "10 other threads left out"
    assert view(script, tmp_path, "--pid", "200")[0].startswith("No incidents")
    assert "has the stacks of 11 other threads" in report(tmp_path / "in.jfr")


def test_a_failed_exit_has_its_handled_fault_even_from_before_the_range(tmp_path):
    script = Script()
    dying(script, SECOND, "main;harmless", HELPER)
    ends(script, SECOND, pid=200, status=1)
    segv(script, "jfrprof.HandledFault", 2 * SECOND, "main;boom", MAIN, 0x18)
    ends(script, 5 * SECOND, status=70, failed=True)
    expected = [
        "Incidents",
        f"{DAY}25.000 app (100) exited with status 70",
        "3.00 s earlier it had handled SIGSEGV in thread main (100) of process 100,"
        " at address 0x18",
        *("boom (app)", "main (app)"),
    ]
    assert view(script, tmp_path) == view(script, tmp_path, "--from", "4s") == expected
    assert view(script, tmp_path, "--to", "4s")[0].startswith("No incidents")
    assert view(script, tmp_path, "--from", "6s")[0].startswith("No incidents")


def test_a_pid_that_is_used_again_is_another_process(tmp_path):
    script = Script()
    segv(script, "jfrprof.FatalSignal", SECOND, "main;boom", MAIN, 8)
    ends(script, SECOND + MS, signal=11)
    ends(script, 2 * SECOND, status=3, failed=True)
    assert [row[11:40] for row in view(script, tmp_path) if row.startswith(DAY)] == [
        "22:13:21.000 SIGSEGV in threa",
        "22:13:22.000 app (100) exited",
    ]


def test_a_deadlock_comes_once_and_before_the_dump_that_found_it(tmp_path):
    script = Script()
    for time, reason in (SECOND, "deadlock"), (3 * SECOND, "request"):
        script.on_thread("jfrprof.ThreadStack", time, "main;spin", HELPER, state="running")
        for position, (thread, holder) in enumerate([(MAIN, WORKER), (WORKER, MAIN)]):
            wait = dict(lock=0x100 + position, holder=holder, position=position, cycleLength=2)
            script.on_thread("jfrprof.Deadlock", time, "lock", thread, **wait)
        script.event("jdk.DumpReason", time + 20 * MS, reason=reason)
    helper = "thread helper (200): running", "spin (app)", "main (app)"
    assert view(script, tmp_path)[1:] == [
        f"{DAY}21.000 deadlock in app (100): main (100) waits for worker-1 (101),"
        " which waits for main (100)",
        "thread main (100): waiting for the mutex at 0x100, held by worker-1 (101)",
        "lock (app)",
        "thread worker-1 (101): waiting for the mutex at 0x101, held by main (100)",
        "lock (app)",
        *(f"{DAY}21.000 dump: deadlock", *helper),
        *(f"{DAY}23.000 dump: request", *helper),
    ]


def test_a_crash_outlasts_more_incidents_than_are_kept(tmp_path):
    script = Script()
    segv(script, "jfrprof.FatalSignal", MS, "main;boom", HELPER, 8)
    for number in range(9000):
        ends(script, (2 + number) * MS, status=1 + number % 200, failed=True)
    text = view(script, tmp_path, "--top", "2")
    assert text[0] == "Incidents: 2 of 9,001 are shown" and "SIGSEGV" in text[1]
    assert text[-1] == f"{DAY}29.001 app (100) exited with status 200"


@pytest.mark.parametrize("format", ["collapsed", "pprof"])
def test_a_format_of_bare_stacks_is_refused(format):
    result = jfrprof("report", "in.jfr", "--view", "incidents", "--format", format)
    assert result.returncode == 2 and "use --format text" in result.stderr
