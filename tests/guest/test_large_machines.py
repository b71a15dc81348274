"""What must not grow with the machine, or with a process: rings, interrupts, time with them off."""

import pytest

from framework import scenario

RING_BYTES = 257 * 4096
THREAD, MAPPINGS, CPU_SAMPLE = 1, 5, 7

# The recorder is on the CPU that the target has not been to.
rings = scenario(
    """
    rmmod jfrprof; insmod $JFRPROF_KO  # the counters start from 0
    taskset 1 sh -c 'until [ -e stop ]; do :; done' &
    target=$!
    taskset 2 jfrprof record -o out.jfr --cpu 1ms --stalls 10ms -p $target &
    wait_for stat_reaches periods 100
    module_stats >one_cpu
    taskset -p 2 $target
    wait_for stat_reaches memory_rings_bytes $((3 * 257 * 4096))
    module_stats >two_cpus
    touch stop
    wait $!
    module_stats >end
    """,
    on=["6.1", "6.12", "debug"],
)


def test_a_cpu_gets_its_ring_only_when_a_target_runs_there(rings):
    assert rings.values("one_cpu")["memory_rings_bytes"] == 2 * RING_BYTES  # one is shared
    assert rings.values("end")["memory_rings_peak_bytes"] == 3 * RING_BYTES


def test_no_sample_is_lost_while_a_cpu_waits_for_its_ring(rings):
    stats, end = rings.values("two_cpus"), rings.values("end")
    assert stats["periods_lost"] == stats["stalls_lost"] == 0
    # Samples that are overdue when the thread ends count as lost.
    assert len(rings.recording().samples) == end["periods"] - end["periods_lost"]


# Everything is kept to CPU 0, but for a spinner that is no target.
moves = scenario(
    """
    ln -s /sys/fs/cgroup groups
    mkdir groups/watched
    workers=/sys/devices/virtual/workqueue/cpumask
    trap "echo $(<$workers) >$workers; rm groups" EXIT
    echo 1 >$workers
    taskset -p 1 $$ >&2
    taskset 2 sh -c 'while :; do :; done' &
    sleep 100 &
    mover=$!
    jfrprof record -o out.jfr --cgroup /sys/fs/cgroup/watched &
    wait_for test -s out.jfr
    calls() { awk '$1 == "CAL:" { print $3 }' /proc/interrupts; }
    mkfifo idle
    before=$(calls)
    for _ in {1..25}; do
        for group in groups/watched groups; do
            echo $mover >$group/cgroup.procs
            read -rt 0.02 <>idle || true
        done
    done
    echo "interrupts $(($(calls) - before))"
    kill $!
    wait $!
    rmdir groups/watched
    """
)


def test_moves_between_cgroups_leave_other_cpus_alone(moves):
    assert moves.values()["interrupts"] < 25  # for 50 moves


crowded = scenario(
    """
    rmmod jfrprof; insmod $JFRPROF_KO
    cp $TOOLS/crowded_fork .
    ./crowded_fork watch >records
    module_stats >stats
    mkfifo input
    ./crowded_fork <input >output &
    exec 3>input
    wait_for test -s output
    jfrprof record -o out.jfr --cpu 1ms -p $! &
    wait_for test -s out.jfr
    echo >&3
    wait $!
    rm crowded_fork
    """,
    on="counting",
)


def test_a_sample_leaves_thousands_of_mappings_to_the_worker(crowded):
    records = sorted(tuple(map(int, line.split())) for line in crowded.text("records").splitlines())
    kinds = [kind for _, kind, _ in records]
    _, child = [index for index, kind in enumerate(kinds) if kind == THREAD]
    assert kinds[child + 1] == CPU_SAMPLE
    assert [count for _, kind, count in records[child:] if kind == MAPPINGS][0] > 3000


def test_the_workers_time_with_interrupts_off_is_measured(crowded):
    # A mapping is four words to store, and a nanosecond is an instruction.
    assert crowded.values("stats")["longest_event_ns"] > 4 * 3000


def test_the_child_of_a_crowded_process_has_whole_stacks(crowded):
    samples = [s for s in crowded.recording().samples if "work_in_child" in s.functions]
    assert len(samples) == pytest.approx(50, abs=3) and all(s.complete for s in samples)
