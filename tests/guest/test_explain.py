# SPDX-License-Identifier: GPL-2.0-or-later
"""jfrprof explain on programs that nobody prepared: each has one known cause, and no scope."""

import json
import re

import pytest
from framework import jfrprof, scenario
from stuck_targets import record_deadlock
from test_real_programs import FULL, create_database

RECORD = """
    cp $WORKLOADS/causes /run/a-long-name-for-a-title
    record() { jfrprof record -o $1.jfr --stalls 20ms -- /run/a-long-name-for-a-title "$@"; }
    busybox ip link set lo up
"""

causes = scenario(
    RECORD
    + """
    for mode in chain condition socket tcp latch; do record $mode; done

    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/slow
    echo 20000 300000 >/sys/fs/cgroup/slow/cpu.max
    record quota /sys/fs/cgroup/slow/cgroup.procs
    rmdir /sys/fs/cgroup/slow
    echo -cpu >/sys/fs/cgroup/cgroup.subtree_control

    mkdir /run/slow
    $WORKLOADS/fickle_mount /run/slow /run/a-long-name-for-a-title 0 shared /run/gate
    record fsync /run/slow/file | { read -rd ''; : >/run/gate; sleep 0.4; rm /run/gate; }
    umount /run/slow
    """,
    on=["counting"],
)

# Another kernel, or more CPUs, must give the same story, though not the same shares.
elsewhere = scenario(RECORD + "    record chain; record tcp\n", on=["6.1", "debug"])

deadlock = scenario(record_deadlock("killed", "stuck") + "kill $target; wait $recorder")


def run_on(run, name, *arguments):
    result = jfrprof(*arguments, run.recording(f"{name}.jfr").path)
    assert result.returncode == 0, result.stderr
    return result.stdout


def findings(run, name):
    """Less the waits for the host's files, which are real but none of the program's making."""
    found = json.loads(run_on(run, name, "explain", "--format=json"))
    return [finding for finding in found if "p9_client_rpc" not in finding["stack"]]


@pytest.mark.parametrize("name", ["chain", "condition", "socket", "tcp", "latch"])
def test_the_busy_thread_at_the_end_of_the_trail_is_named(causes, name):
    (finding,) = findings(causes, name)
    cause = finding["causes"][0]
    assert (finding["thread"], cause["kind"], cause["thread"]) == ("request", "cpu", "sorter")
    assert "sort_entries" in cause["stack"] and cause["ns"] > 0.85 * finding["duration_ns"]
    assert "sort_entries" in run_on(causes, name, "explain")


def test_a_chain_has_each_link_with_its_kind_and_its_wakers_stack(causes):
    lock, socket = findings(causes, "chain")[0]["chain"]
    assert (lock["wait"], lock["holder"]["thread"]) == ("lock", "keeper")
    assert (socket["wait"], socket["waker"]["thread"]) == ("socket or pipe", "sorter")
    assert "keep_catalog" in lock["waker_stack"] and "send_answer" in socket["waker_stack"]


def test_a_lock_in_a_poll_is_a_lock_and_its_holder_has_a_title(causes):
    (finding,) = findings(causes, "latch")
    assert (finding["wait"], finding["holder"]["process"]) == ("lock", "shop: sorter")
    assert finding["holder"]["pid"] != finding["pid"]
    titles = causes.recording("latch.jfr").events("jfrprof.ProcessTitle")
    assert {event.title for event in titles} == {"shop: sorter"}, "no path, and no argument"


def test_a_quota_is_told_from_a_busy_cpu(causes):
    cause = findings(causes, "quota")[0]["causes"][0]
    assert (cause["kind"], cause["wait"], cause["thread"]) == ("run-queue", "CPU quota", "request")
    assert "over_quota" in cause["stack"]


def test_an_fsync_is_io(causes):
    cause = findings(causes, "fsync")[0]["causes"][0]
    assert cause["kind"] == "io" and {"fsync", "commit"} <= set(cause["stack"])


def test_the_view_leads_with_the_trouble_and_folds_the_idle(causes):
    folded, whole = (
        run_on(causes, "chain", "report", "--view=stalls", *o) for o in ([], ["--idle"])
    )
    assert re.search(r"lock, in thread request \(\d+\), held by keeper \(\d+\)", folded)
    assert "await_work" not in folded and "await_work" in whole


@pytest.mark.parametrize("name", ["chain", "tcp"])
def test_other_machines_give_the_same_cause(elsewhere, name):
    result = run_on(elsewhere, name, "explain", "--format=json", "--thread=request")
    causes = [cause for finding in json.loads(result) for cause in finding["causes"]]
    assert any(cause["kind"] == "cpu" and "sort_entries" in cause["stack"] for cause in causes)


@pytest.mark.parametrize("name", ["stuck", "killed"])
def test_a_deadlock_is_one_finding_with_its_cycle(deadlock, name):
    # On a busy host the threads may also have waited long for a CPU, on their way to the locks.
    at_the_lock = {"take_both_locks", "pthread_mutex_lock"}
    (finding,) = [f for f in findings(deadlock, name) if at_the_lock <= set(f["stack"])]
    cycle = [cause for cause in finding["causes"] if cause["kind"] == "deadlock"]
    assert len({cause["tid"] for cause in cycle}) == 2
    assert all("take_both_locks" in cause["stack"] for cause in cycle)


if FULL:
    postgresql = scenario(
        """
        mkdir /run/pg; tar -xf $INPUT/data.tar -C /run/pg; chown -R nobody /run/pg
        export PGHOST=/run/pg PGUSER=postgres
        setpriv --reuid nobody $(realpath $INPUT/bin)/postgres -D /run/pg/data -k $PGHOST -h '' &
        server=$!
        wait_for $INPUT/bin/pg_isready -q
        $INPUT/bin/pgbench -iq
        jfrprof record -o out.jfr --stalls 20ms -p $server --descendants &
        wait_for test -s out.jfr
        $INPUT/bin/pgbench -n -c 8 -T 8
        kill $!
        wait $!
        """,
        timeout=180,
        prepare=create_database,
    )

    def test_postgresql_waits_for_row_locks(postgresql):
        first_stall = run_on(postgresql, "out", "report").split("\nStalls:")[1].splitlines()[2]
        assert re.search(r" lock(, short waits)?: .*ProcSleep", first_stall)
        finding = findings(postgresql, "out")[0]
        assert finding["wait"] == "lock" and finding["holder"]["pid"] != finding["pid"]
        assert finding["holder"]["process"].startswith("postgres: postgres postgres [local]")
