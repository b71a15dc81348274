# SPDX-License-Identifier: GPL-2.0-or-later
"""jfrprof.Stall. Durations are asserted in the counting guest, where nothing else delays a thread."""

from collections import Counter

import pytest
from framework import scenario
from stuck_targets import record_deadlock

MS = 1_000_000

timed = scenario(
    """
    cp $WORKLOADS/waits .
    for mode in sleeps mutex io; do
        jfrprof record -o $mode.jfr --stalls 20ms -- ./waits $mode
    done
    jfrprof record -o spinners.jfr --stalls 1ms -- ./waits spinners
    jfrprof record -o pool.jfr --stalls 20ms --set 'jfrprof.Stall#throttle=50/s' -- ./waits pool
    """,
    on=["counting"],
)

deadlock = scenario(
    record_deadlock("before", "after") + "kill $recorder; wait $recorder; kill $target",
    on=["6.1", "6.12", "debug"],
)


def stalls_in(run, name, function):
    stalls = run.recording(f"{name}.jfr").events("jfrprof.Stall")
    return [stall for stall in stalls if function in stall.functions]


def test_only_sleeps_over_the_threshold_are_stalls(timed):
    stalls = stalls_in(timed, "sleeps", "do_nanosleep")
    assert len(stalls) == 5
    for stall in stalls:
        assert stall.complete and {"nap", "main"} <= set(stall.functions)
        assert stall.duration - stall.runnableTime == pytest.approx(30 * MS, abs=MS)
        assert (stall.state, stall.waker, stall.ongoing) == ("sleeping", None, False)


def test_a_waiter_names_the_holder_of_its_mutex(timed):
    (hold,) = stalls_in(timed, "mutex", "nap")
    (wait,) = [s for s in stalls_in(timed, "mutex", "wait_for_lock") if s.duration > 45 * MS]
    assert (wait.thread_name, wait.state) == ("waiter", "sleeping")
    assert (wait.waker.osName, wait.waker.osThreadId) == ("holder", hold.tid)


def test_waiting_on_io_is_told_from_sleeping(timed):
    (stall,) = stalls_in(timed, "io", "io_cqring_wait")
    assert stall.state == "waiting on I/O"
    assert "wait_for_io" in stall.functions


def test_two_spinners_on_one_cpu_wait_for_it(timed):
    stalls = stalls_in(timed, "spinners", "spin_on_cpu_0")
    waiting = [stall for stall in stalls if stall.state == "waiting for a CPU"]
    assert len({stall.tid for stall in waiting}) == 2
    assert sum(stall.duration for stall in waiting) > 90 * MS
    assert all(stall.runnableTime == stall.duration for stall in waiting)


def test_an_idle_pool_is_sampled_and_each_thread_keeps_its_total(timed):
    recording = timed.recording("pool.jfr")
    naps = stalls_in(timed, "pool", "nap")
    lost = [e for e in recording.events("jfrprof.EventsLost") if e.event == "jfrprof.Stall"]
    # Pacing goes by whole seconds, so the count depends on where in one the pool starts.
    assert len(naps) < 1000 and {event.reason for event in lost} == {"thinned, but in the totals"}
    assert len(naps) + sum(event["count"] for event in lost) == pytest.approx(2000, abs=20)
    totals = Counter()
    for nap in naps:
        totals[nap.tid] += nap.duration + nap.mergedDuration
    assert list(totals.values()) == pytest.approx([2000 * MS] * 100, rel=0.02)


@pytest.mark.parametrize("name", ["before", "after"])
def test_deadlocked_threads_appear_with_their_stacks(deadlock, name):
    stuck = [stall for stall in stalls_in(deadlock, name, "take_both_locks") if stall.ongoing]
    assert len(stuck) == len({stall.tid for stall in stuck}) == 2
    for stall in stuck:
        assert stall.complete and stall.state == "sleeping"
        assert any("futex_wait" in function for function in stall.functions)
