"""Recording through perf events, at full speed, of processes that the tests start."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from framework import TOP, built, jfrprof, read_recording
from memory_checks import reported
from perf_events import needs_perf_events, record  # noqa: F401
from stack_checks import assert_callers, share_complete

pytestmark = pytest.mark.usefixtures("needs_perf_events")


def workload(name):
    return built(f"tests/workloads/{name}")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def reasons(recording):
    counts = Counter()
    for event in recording.events("jfrprof.StackQuality"):
        counts[event.reason] += event.count
    return counts


def test_stock_sqlite_has_complete_stacks_and_the_file_names_its_source(tmp_path):
    with open(TOP / "tests/workloads/query.sql") as query:
        recording, _ = record(tmp_path, "--cpu", "1ms", "--", "sqlite3", stdin=query)
    assert share_complete(recording.samples) >= 0.97
    assert any("sqlite3VdbeExec" in sample.functions for sample in recording.samples)
    assert recording.events("jfrprof.RecordingInfo")[0].source == "perf"
    assert ", on perf events" in jfrprof("report", recording.path).stdout


@pytest.mark.skipif(os.path.exists("/dev/jfrprof"), reason="the module is loaded")
def test_without_the_module_one_line_says_what_it_would_add(tmp_path):
    result = jfrprof("record", "-o", tmp_path / "out.jfr", "--", "sh", "-c", "exit 5")
    (line,) = [line for line in result.stderr.splitlines() if "perf events" in line]
    assert result.returncode == 5 and "module would add" in line and "allocations" in line
    forced = jfrprof("record", "--source", "module", "-o", tmp_path / "out.jfr", "--", "true")
    assert forced.returncode == 1 and "modprobe" in forced.stderr


@pytest.mark.parametrize(
    "flags, name",
    [
        ("--alloc 512k", "allocations"),
        ("--leaks", "leaks"),
        ("--set jfrprof.Latency#enabled=true", "scopes"),
        ("--set jfrprof.Deadlock#enabled=true", "deadlocks"),
    ],
)
def test_what_a_flag_asks_in_vain_is_refused_before_the_command_runs(tmp_path, flags, name):
    result = jfrprof("record", "--source", "perf", *flags.split(), "touch", "ran", cwd=tmp_path)
    assert result.returncode == 1 and f"cannot record {name}" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_deadlock_trigger_is_refused_alone_and_stops_no_other(tmp_path):
    def start(triggers):
        return jfrprof(
            *("start", "--source", "perf", "--foreground", "--name", f"triggers-{os.getpid()}"),
            *("--repository", tmp_path / "kept", "--dump-dir", tmp_path, "--dump-on", triggers),
            *("--", "sh", "-c", "sleep .3; exit 3"),
        )

    assert "cannot record deadlocks" in start("deadlock").stderr
    assert "only the module can see one" in start("crash,exit,deadlock").stderr
    assert len(list(tmp_path.glob("*-exit.jfr"))) == 1


def test_what_the_settings_ask_in_vain_is_left_out_with_a_note(tmp_path):
    recording, stderr = record(tmp_path, "--settings", "profile", "--", "true")
    (warning,) = recording.events("jfrprof.Warning")
    assert "leaks, allocations" in warning.message and warning.message in stderr
    report = jfrprof("report", recording.path, "--view", "leaks")
    assert "No leak report" in report.stdout + report.stderr


def test_frames_of_each_kind_are_walked_from_the_copy(tmp_path):
    kinds = {
        "signal": ["handler", "__restore_rt", ..., "via_signal"],
        "alloca": ["spin_with", "via_alloca"],
        "realigned": ["spin_with", "via_realigned"],
        "recursion": ["recurse"] * 400 + ["via_recursion"],
    }
    recording, _ = record(tmp_path, "--cpu", "1ms", "--", workload("frames"), 60, *kinds)
    for kind, callers in kinds.items():
        samples = [s for s in recording.samples if {"spin", f"via_{kind}"} <= set(s.functions)]
        assert len(samples) >= 5
        for sample in samples:
            assert_callers(sample, "spin", [*callers, "main", ..., "_start"])


def test_a_function_that_has_popped_its_callers_frame_pointer_is_walked(tmp_path):
    recording, _ = record(tmp_path, "--cpu", "1ms", "--", workload("copy_edges"), "popped")
    samples = [sample for sample in recording.samples if "after_pop" in sample.functions]
    assert len(samples) >= 5
    for sample in samples:
        assert_callers(sample, "after_pop", ["with_frame_pointer", "main", ..., "_start"])


def test_a_stack_deeper_than_the_copy_is_marked_with_that_reason(tmp_path):
    recording, _ = record(tmp_path, "--cpu", "1ms", "--", workload("copy_edges"), "deep")
    samples = [sample for sample in recording.samples if "at_the_bottom" in sample.functions]
    assert len(samples) >= 5 and all(s.cut and "main" not in s.functions for s in samples)
    assert reasons(recording)["stack copy limit"] >= len(samples) // 2


@pytest.mark.parametrize("kind", ["framed", "heap framed"])
def test_generated_code_is_walked_by_its_instructions(tmp_path, kind):
    recording, _ = record(tmp_path, "--cpu", "1ms", "--", workload("generated"), 300, *kind.split())
    samples = [sample for sample in recording.samples if "via_framed" in sample.functions]
    assert len(samples) >= 30
    for sample in samples:
        assert_callers(sample, "via_framed", ["outer", "main", ..., "_start"])


def test_exits_have_their_status(tmp_path):
    script = "sh -c 'sleep .3; exit 3'; sh -c 'sleep .3; kill -SEGV $$'; exit 0"
    recording, _ = record(tmp_path, "--", "sh", "-c", f"ulimit -c 0; {script}")
    ends = [(e.status, e.signal) for e in recording.events("jfrprof.ProcessExit") if e.name == "sh"]
    if (-1, 0) in ends and os.geteuid():
        pytest.skip("before Linux 6.6, only root hears how a reaped process has ended")
    assert sorted(ends) == [(0, 0), (0, 11), (3, 0)]


def test_a_program_that_is_overwritten_gets_the_names_of_the_new_one(tmp_path):
    script = f"""cp {workload('cpu_shares')} app; ./app 30000; sleep .2
                 cp {workload('frames')} app; ./app 100 alloca; rm app"""
    recording, _ = record(tmp_path, "--cpu", "1ms", "--", "sh", "-c", script)
    functions = {function for sample in recording.samples for function in sample.functions}
    assert {"work", "via_alloca"} <= functions


def test_a_running_program_that_is_deleted_is_followed_into_new_threads_and_children(tmp_path):
    shutil.copy(workload("late_threads"), tmp_path)
    command = [built("bin/jfrprof"), "record", "--source", "perf", "--cpu", "2ms", "-p"]
    with subprocess.Popen(["./late_threads", "go"], cwd=tmp_path, stdout=subprocess.PIPE) as app:
        app.stdout.readline()
        (tmp_path / "late_threads").unlink()
        output = tmp_path / "recording.jfr"
        with subprocess.Popen([*command, str(app.pid)], cwd=tmp_path):
            try:
                wait_until(lambda: output.exists() and output.stat().st_size)
            finally:
                (tmp_path / "go").touch()
    samples = read_recording(output).samples
    threads = Counter(sample.thread_name for sample in samples)
    assert all(5 <= threads[name] <= 75 for name in ("early", "renamed", "late", "child")), threads
    assert any("late" in sample.functions or "burn_as" in sample.functions for sample in samples)


def test_samples_that_find_no_room_are_counted(tmp_path):
    script = f"""kill -STOP $PPID; {workload('cpu_shares')} 100000; kill -CONT $PPID
                 {workload('cpu_shares')} 50000"""
    recording, stderr = record(tmp_path, "--cpu", "200us", "--", "sh", "-c", script)
    assert recording.lost_samples >= 1000 and f"{recording.lost_samples} lost" in stderr


def test_waits_have_their_stacks_kinds_and_totals(tmp_path):
    recording, _ = record(tmp_path, "--stalls", "20ms", "--", workload("waits"), "pool")
    stalls = recording.events("jfrprof.Stall")
    naps = [stall for stall in stalls if "nap" in stall.functions]
    assert len(naps) >= 100 and all(nap.complete for nap in naps)
    assert Counter(nap.kind for nap in naps).most_common(1)[0][0] == "sleep"
    totals = Counter()
    for stall in stalls:
        totals[stall.tid] += stall.duration + stall.mergedDuration
    # Each thread naps for two seconds, and none can wait for longer than the main one lives.
    (end,), (info,) = recording.events("jdk.Shutdown"), recording.events("jfrprof.RecordingInfo")
    assert len(totals) == 101
    assert all(1.5e9 < total <= end.startTime - info.startTime for total in totals.values())


def test_threads_that_were_deadlocked_before_are_found_with_their_holders(tmp_path):
    with subprocess.Popen([workload("waits"), "deadlock"], stdout=subprocess.PIPE) as app:
        try:
            app.stdout.readline()
            recording, _ = record(tmp_path, "--stalls", "20ms", "--duration", "1s", "-p", app.pid)
        finally:
            app.kill()
    stuck = [s for s in recording.events("jfrprof.Stall") if s.ongoing and s.kind == "lock"]
    assert len(stuck) == 2 and all("take_both_locks" in stall.functions for stall in stuck)
    assert [stall.holder.osThreadId for stall in stuck] == [stall.tid for stall in stuck[::-1]]


def test_resident_memory_counts_once_however_often_it_was_touched(tmp_path):
    program = """if True:
        import mmap, time
        memory = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for _ in range(40):
            memory.madvise(mmap.MADV_DONTNEED)
            memory[::4096] = bytes(2048)
            time.sleep(0.02)
        open("ready", "w").close()
        input()
    """
    command = [built("bin/jfrprof"), "record", "--source", "perf", "--resident", "256k", "--"]
    with subprocess.Popen(
        [*command, "/usr/bin/python3", "-IS", "-c", program], cwd=tmp_path, stdin=subprocess.PIPE
    ) as recorder:
        wait_until((tmp_path / "ready").exists)
        time.sleep(1)
        recorder.communicate(b"\n")
    pages = reported(read_recording(tmp_path / "recording.jfr"), "jfrprof.ResidentPages")
    # The interpreter has 3 MiB of its own. Every sample that was ever taken would make over 200.
    assert 4 << 20 < sum(each.weight for each in pages) < 32 << 20
    assert any(each.complete and "_PyEval_EvalFrameDefault" in each.functions for each in pages)


def test_start_status_dump_and_stop(tmp_path):
    name = f"test-{os.getpid()}"

    def listed():
        sessions = json.loads(jfrprof("status", "--json").stdout or "[]")
        return [session for session in sessions if session["name"] == name]

    started = jfrprof(
        *("start", "--source", "perf", "--name", name, "--repository", tmp_path / "kept"),
        *("--", "sh", "-c", f"exec {workload('cpu_until_file')} {tmp_path}/end >/dev/null 2>&1"),
    )
    try:
        assert started.returncode == 0, started.stderr
        wait_until(lambda: listed()[0]["samples"] >= 5)
        assert listed()[0]["source"] == "perf"
        assert jfrprof("dump", name, "-o", tmp_path / "out.jfr").returncode == 0
        assert jfrprof("stop", name).returncode == 0
    finally:
        (tmp_path / "end").touch()
        sockets = Path(f"/tmp/jfrprof-{os.geteuid()}" if os.geteuid() else "/run/jfrprof")
        for leftover in sockets.glob(f"{name}.l*"):
            leftover.unlink()
    recording = read_recording(tmp_path / "out.jfr")
    assert len(recording.samples) >= 5 and recording.events("jdk.ResidentSetSize")
    wait_until(lambda: not listed())


def test_a_killed_recorder_is_not_listed(tmp_path):
    command = [built("bin/jfrprof"), "record", "--source", "perf", "--", "cat"]

    def pids():
        return [s["owner"]["pid"] for s in json.loads(jfrprof("status", "--json").stdout or "[]")]

    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as recorder:
        wait_until(lambda: recorder.pid in pids())
        recorder.send_signal(signal.SIGKILL)
    assert recorder.pid not in pids()
