# SPDX-License-Identifier: GPL-2.0-or-later
"""More waits than are written: the totals against the program's own clock, and what is kept."""

import pytest
from framework import jfrprof, scenario

MS = 1_000_000

crowds = scenario(
    """
    cp $WORKLOADS/crowds /run
    record() { jfrprof record -o $1.jfr --stalls $2 -- /run/crowds $3 >/run/out; cp /run/out $1; }
    record pollers 20ms pollers
    record fine 100us contenders
    record coarse 20ms contenders
    record mixed 20ms mixed
    record herd 20ms herd

    mkdir /run/dumps
    jfrprof start --foreground --name pool --repository /run/pool --stalls 20ms --dump-on stall=250ms \\
        --dump-interval 100ms --dump-dir /run/dumps -- /run/crowds pollers >/dev/null
    ls /run/dumps >dumps
    jfrprof dump /run/pool -o dumped.jfr
    """,
    on=["counting"],
)


def total(run, name, view, function="", *options):
    path = run.recording(f"{name}.jfr").path
    result = jfrprof("report", path, "--view", view, "--format", "collapsed", *options)
    assert result.returncode == 0, result.stderr
    lines = [line.rpartition(" ") for line in result.stdout.splitlines()]
    return sum(int(value) for stack, _, value in lines if function in stack)


def test_lock_waits_beside_pollers_are_all_kept_with_their_holder(crowds):
    stalls = crowds.recording("pollers.jfr").events("jfrprof.Stall")
    waits = [stall for stall in stalls if "take_lock" in stall.functions]
    assert [(w.kind, w.holder.osName, w.mergedCount) for w in waits] == [("lock", "holder", 0)] * 5
    assert len({wait.lock for wait in waits}) == 1
    assert len(stalls) < 2000  # of 4,000


def test_each_lock_wait_fires_a_dump_and_dumps_add_no_time(crowds):
    assert len(crowds.text("dumps").split()) == 5
    assert total(crowds, "dumped", "stalls", "doze") == pytest.approx(100 * 2000 * MS, rel=0.03)


def test_the_pollers_keep_their_total(crowds):
    slept = crowds.values("pollers")["slept"]
    assert total(crowds, "pollers", "stalls", "doze") == pytest.approx(slept, rel=0.01)


@pytest.mark.parametrize("name, view", [("fine", "stalls"), ("fine", "wall"), ("coarse", "wall")])
def test_short_lock_waits_add_up(crowds, name, view):
    waited = crowds.values(name)["locked_out"]
    assert waited > 10_000 * MS
    assert total(crowds, name, view, "take_lock") == pytest.approx(waited, rel=0.1)


def test_each_threads_wall_time_is_its_lifetime(crowds):
    lifetimes = {tid: ns for tid, ns in crowds.values("mixed").items() if tid.isdigit()}
    assert len(lifetimes) == 47
    seen = {tid: total(crowds, "mixed", "wall", "", "--thread", tid) for tid in lifetimes}
    print("worst:", max(abs(seen[tid] / lifetimes[tid] - 1) for tid in seen))
    assert seen == pytest.approx(lifetimes, rel=0.05)


def test_first_waits_past_the_ceiling_are_weighted(crowds):
    stalls = crowds.recording("herd.jfr").events("jfrprof.Stall")
    assert 500 <= len([stall for stall in stalls if "doze" in stall.functions]) < 1000
    slept = crowds.values("herd")["slept"]
    assert total(crowds, "herd", "stalls", "doze") == pytest.approx(slept, rel=0.05)
