"""Every thread's stack in dumps and crashes, and the triggers for deadlocks, hangs and exits."""

import json
from collections import Counter

import pytest
from framework import jfrprof, read_recording, scenario

SECOND = 10**9
START = r"""
    start() { jfrprof start --name "$1" --repository "$1" --dump-dir dumps "${@:2}"; }
    has_dump() { compgen -G "dumps/$1-*.jfr" >/dev/null; }
"""


def dumps(result, name):
    return sorted(result.path("dumps").glob(f"{name}-*.jfr"))


def only_dump(result, name, trigger):
    (path,) = dumps(result, name)
    assert path.name.endswith(f"Z-{trigger}.jfr")
    return read_recording(path)


def incidents(recording):
    result = jfrprof("report", recording.path, "--view", "incidents")
    assert result.returncode == 0, result.stderr
    return result.stdout


def check_crowd(stacks, nr_idle):
    """Each thread once, whole, and in its own function."""
    places = {"pool": "await_work", "player": "rally", "spinner": "spin"}
    crowd = [event for event in stacks if event.thread_name in places]
    assert len({event.tid for event in stacks}) == len(stacks)
    assert Counter(e.thread_name for e in crowd) == {"pool": nr_idle, "player": 2, "spinner": 1}
    assert not [e for e in crowd if not e.complete or places[e.thread_name] not in e.functions]


threads = scenario(
    START
    + r"""
    quiet="--cpu off --set FatalSignal#stackTrace=false --set Stall#stackTrace=false"
    $WORKLOADS/mishaps crowd 40 &
    wait_for test -e ready
    jfrprof start --name live --repository live $quiet -p $!
    jfrprof dump live -o live.jfr
    jfrprof stop live -o stopped.jfr
    kill $!
    status_of start crash --foreground --dump-on crash,exit -- $WORKLOADS/mishaps crash 300
    status_of jfrprof record -o quiet.jfr $quiet -- $WORKLOADS/mishaps crash 3
    """,
    on=["6.1", "debug"],
    timeout=180,
)


def test_a_dump_has_every_threads_stack_whatever_the_settings(threads):
    stacks = threads.recording("live.jfr").events("jfrprof.ThreadStack")
    check_crowd(stacks, 40)
    assert len(stacks) == 44 and not any(event.dying for event in stacks)
    states = {event.thread_name: event.state for event in stacks}
    assert states["pool"] == "sleeping" and states["spinner"] in ("running", "waiting for a CPU")
    check_crowd(threads.recording("stopped.jfr").events("jfrprof.ThreadStack")[44:], 40)


def test_a_crash_has_every_threads_stack_and_its_address(threads):
    dump = only_dump(threads, "crash", "crash")
    (signal,) = dump.events("jfrprof.FatalSignal")
    assert (signal.hasFaultAddress, signal.faultAddress) == (True, 0x18)
    assert signal.functions[0] == "scribble" and signal.complete
    # The thread that frees the memory may still be at it when the dump lists the living.
    check_crowd([event for event in dump.events("jfrprof.ThreadStack") if event.dying], 300)
    assert [event.reason for event in dump.events("jdk.DumpReason")] == ["crash"]
    text = incidents(dump)
    assert "SIGSEGV in thread mishaps" in text and "at address 0x18" in text
    assert "and 292 more" in text and "await_work" in text


def test_a_crash_has_them_whatever_the_settings(threads):
    stacks = threads.recording("quiet.jfr").events("jfrprof.ThreadStack")
    check_crowd(stacks, 3)
    assert [e.functions[0] for e in stacks if e.thread_name == "mishaps"] == ["scribble"]


hangs = scenario(
    START
    + r"""
    watch() {
        $WORKLOADS/mishaps "$2" &
        start "$1" --dump-interval 0 --dump-on "$3" -p $!
    }
    watch contend contend deadlock
    watch relock relock deadlock
    watch ticking ticking deadlock
    watch both deadlock deadlock,stall=500ms
    watch mutex deadlock stall=500ms
    watch hang hang stall=500ms
    watch cycle deadlock deadlock
    for name in both mutex hang cycle ticking relock; do wait_for has_dump $name; done
    jfrprof record -o record.jfr --duration 200ms -p $!
    sleep 2
    for name in contend relock ticking both mutex hang; do jfrprof stop $name; done
    jfrprof dump cycle -o again.jfr
    kill -ABRT $!
    wait $! || true
    wait_for test ! -e /run/jfrprof/cycle.socket
    """,
    on="6.1",
)


def check_cycle(members):
    assert [(event.position, event.cycleLength) for event in members] == [(0, 3), (1, 3), (2, 3)]
    assert {event.thread_name: event.holder.osName for event in members} == {
        "mishaps": "diner-1",
        "diner-1": "diner-2",
        "diner-2": "mishaps",
    }
    assert [e.holder.osThreadId for e in members] == [e.tid for e in members[1:] + members[:1]]
    assert all("take_second_fork" in event.functions and event.complete for event in members)


@pytest.mark.parametrize("name", ["cycle", "ticking", "both"])
def test_a_deadlock_gives_one_dump_with_its_cycle(hangs, name):
    dump = only_dump(hangs, name, "deadlock")
    check_cycle(dump.events("jfrprof.Deadlock"))
    assert len(dump.events("jfrprof.ThreadStack")) == 4
    assert "deadlock in mishaps" in incidents(dump)
    (finding,) = json.loads(jfrprof("explain", dump.path, "--format", "json").stdout)
    causes = {cause["thread"] for cause in finding["causes"] if cause["kind"] == "deadlock"}
    assert causes == {"mishaps", "diner-1", "diner-2"}


def test_a_thread_that_waits_for_itself_is_a_deadlock(hangs):
    (alone,) = only_dump(hangs, "relock", "deadlock").events("jfrprof.Deadlock")
    assert (alone.holder.osThreadId, alone.cycleLength) == (alone.tid, 1)


def test_locks_that_time_out_or_are_held_for_long_are_no_deadlock(hangs):
    assert not dumps(hangs, "contend")
    text = jfrprof("report", hangs.path("contend"), "--view", "incidents").stdout
    assert "wait_for_holder" in text and "held by holder" in text and "deadlock" not in text


def test_a_recording_that_ends_in_a_deadlock_has_the_cycle(hangs):
    check_cycle(hangs.recording("record.jfr").events("jfrprof.Deadlock"))


def test_a_repository_shows_a_deadlock_once_and_every_thread_at_the_abort(hangs):
    assert len(hangs.recording("again.jfr").events("jfrprof.Deadlock")) == 6
    text = jfrprof("report", hangs.path("cycle"), "--view", "incidents").stdout
    assert text.count("deadlock in mishaps") == 1
    abort = text[text.index("SIGABRT in thread") :]
    assert all(name in abort for name in ("mishaps (", "diner-1 (", "diner-2 (", "pool ("))
    assert "at address" not in abort


@pytest.mark.parametrize("name, place", [("mutex", "take_second_fork"), ("hang", "wait_for_child")])
def test_a_wait_that_never_ends_gives_one_dump_and_an_idle_one_none(hangs, name, place):
    stalls = only_dump(hangs, name, "stall").events("jfrprof.Stall")
    assert any(place in e.functions and e.ongoing and e.duration >= SECOND / 2 for e in stalls)


long_waits = scenario(
    START
    + r"""
    start pool --foreground --stalls 20ms --dump-on stall=500ms --dump-interval 0 \
        -- $WORKLOADS/mishaps waits 200 10 7
    start slow --foreground --dump-on stall=500ms --dump-interval 0 \
        -- $WORKLOADS/mishaps waits 0 2 25
    """,
    on="counting",
)


def test_each_long_wait_beside_an_idle_pool_gives_a_dump(long_waits):
    assert len(dumps(long_waits, "pool")) == 10


def test_a_wait_that_had_its_dump_gets_none_when_it_ends(long_waits):
    first, _ = map(read_recording, dumps(long_waits, "slow"))
    (stall,) = [e for e in first.events("jfrprof.Stall") if "wait_for_holder" in e.functions]
    assert stall.ongoing


exits = scenario(
    START
    + r"""
    run() { echo "$1 $(status_of start "$1" --foreground --dump-on crash,exit -- "${@:2}")"; }
    run handled $WORKLOADS/mishaps handled 5000
    run aborted $WORKLOADS/mishaps aborted
    run rust $WORKLOADS/panics
    run go $WORKLOADS/nil_pointer
    run child sh -c "$WORKLOADS/mishaps handled 0; exit 0"
    run harmless sh -c "/bin/false; $WORKLOADS/mishaps survives 10; kill \$\$"

    sh -c 'until [ -e go.on ]; do sleep 0.1; done; exit 4' &
    start attached --dump-on exit -p $!
    touch go.on
    wait_for has_dump attached

    mkdir /sys/fs/cgroup/unit
    start unit --dump-on exit --dump-interval 0 --cgroup /sys/fs/cgroup/unit
    status_of sh -c 'echo 0 >/sys/fs/cgroup/unit/cgroup.procs; exec sh -c "/bin/false; exit 5"'
    wait_for has_dump unit
    jfrprof stop unit
    rmdir /sys/fs/cgroup/unit
    """,
    on="6.12",
)


def failures(recording):
    return [(e.name, e.status) for e in recording.events("jfrprof.ProcessExit") if e.failed]


@pytest.mark.parametrize(
    "name, failure, function, address",
    [
        ("handled", ("mishaps", 70), "scribble", 0x18),
        ("aborted", ("mishaps", 70), "scribble", 0x18),
        ("child", ("mishaps", 70), "scribble", 0x18),
        ("go", ("nil_pointer", 2), "main.amountOf", 0x10),
    ],
)
def test_a_handled_fault_that_ends_its_process_gives_a_dump(
    exits, name, failure, function, address
):
    dump = only_dump(exits, name, "exit")
    (fault,) = dump.events("jfrprof.HandledFault")
    assert failures(dump) == [failure]
    assert (fault.name, fault.faultAddress, fault.functions[0]) == ("SIGSEGV", address, function)
    text = incidents(dump)
    assert f"exited with status {failure[1]}" in text and f"at address {address:#x}" in text


def test_a_panic_gives_a_dump_with_the_other_threads(exits):
    dump = only_dump(exits, "rust", "exit")
    assert failures(dump) == [("panics", 101)] and not dump.events("jfrprof.HandledFault")
    other, *later = dump.events("jfrprof.ThreadStack")
    # The dump may catch it once more, while it closes its files.
    assert all(e.tid == other.tid and not e.dying for e in later)
    assert other.dying and any("sleep" in function for function in other.functions)


def test_only_the_processes_that_were_asked_for_fail_by_their_status(exits):
    assert failures(only_dump(exits, "attached", "exit")) == [("sh", 4)]
    assert failures(only_dump(exits, "unit", "exit")) == [("sh", 5)]
    assert exits.values()["harmless"] == 143 and not dumps(exits, "harmless")


displacement = scenario(
    START
    + r"""
    mkdir dumps
    dump_of() { printf "%$3s" >"dumps/$1-2020010$2T000000.000Z-$4.jfr"; }
    bounded() {
        status_of start "$1" --foreground --dump-on crash,exit --dump-dir-size 200k -- "${@:2}"
    }
    for name in exit crash; do
        dump_of $name 1 50000 crash
        dump_of $name 2 50000 oom
        dump_of $name 3 100000 stall
    done
    bounded exit /bin/false
    bounded crash $WORKLOADS/troubled stillborn
    dump_of full 1 204000 crash
    dump_of next 1 204000 crash
    bounded full /bin/false 2>full.log
    bounded next $WORKLOADS/troubled stillborn
    """,
    needs=["libs"],
)


def test_only_a_crash_displaces_a_crash_and_only_after_the_others(displacement):
    def kinds(name):
        return [path.stem.rpartition("-")[2] for path in dumps(displacement, name)]

    assert kinds("exit") == ["crash", "oom", "exit"]
    assert kinds("crash") == ["crash", "oom", "crash"]
    assert kinds("full") == ["crash"] and "leave no room" in displacement.text("full.log")
    assert kinds("next") == ["crash"] and "-2020" not in dumps(displacement, "next")[0].name
