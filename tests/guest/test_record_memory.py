# SPDX-License-Identifier: GPL-2.0-or-later
"""The profiler's account of its own memory, and that it stays flat."""

from framework import scenario

KIB = 1024

threads = scenario(
    """
    jfrprof record -o out.jfr --cpu 1ms -- sh -c "$WORKLOADS/short_threads 1000 200; sleep 1.5"
    """
)

cycles = scenario(
    """
    $WORKLOADS/waits deadlock >stuck &
    wait_for test -s stuck
    echo 16 >/sys/module/jfrprof/parameters/ring_pages
    cp "$(command -v jfrprof)" .
    for ((cycle = 0; cycle < 100; cycle++)); do
        ./jfrprof record -o /dev/null --duration 1ms -p $! 2>>messages
    done
    module_stats
    kill $!
    """,
    on=["counting"],
)


def usage_by_type(recording):
    series = {}
    for event in recording.events("jdk.NativeMemoryUsage"):
        series.setdefault(event.type, []).append(event)
    return series


def test_what_is_used_is_accounted_and_disabled_features_have_nothing(threads):
    series = usage_by_type(threads.recording("out.jfr"))
    for name in ("Threads", "Stacks", "Symbols", "Unwind Tables", "Kernel Rings"):
        assert series[name][-1].peak >= max(event.committed for event in series[name]) > 0
    for name in ("Allocation Sampling", "Leak Profiler"):
        assert series[name][-1].peak == 0


def test_the_total_is_the_sum_of_the_categories(threads):
    recording = threads.recording("out.jfr")
    parts = sum(events[-1].committed for events in usage_by_type(recording).values())
    total = recording.events("jdk.NativeMemoryUsageTotal")[-1].committed
    assert abs(total - parts) < 0.05 * total


def test_a_thousand_short_threads_leave_nothing_behind(threads):
    recording = threads.recording("out.jfr")
    series = usage_by_type(recording)
    sampled = len({sample.tid for sample in recording.samples})
    assert sampled > 100
    # Two hash tables keep the size that the busiest moment gave them: at most 86 bytes for each
    # thread. One that was kept would take 140 more.
    limits = {
        "Threads": 2 * KIB + 100 * sampled,
        "Kernel Threads": 16 * KIB,
        "Parked Records": 16 * KIB,
    }
    for name, limit in limits.items():
        assert min(event.committed for event in series[name][-2:]) < limit, name


def test_a_hundred_recordings_of_a_live_process_leave_nothing_in_the_module(cycles):
    values = cycles.values()
    held = {k: v for k, v in values.items() if k.startswith("memory_") and "peak" not in k}
    assert len(cycles.text("messages").splitlines()) == 100
    assert values["memory_threads_peak_bytes"] > 0
    assert held and not any(held.values()), held
