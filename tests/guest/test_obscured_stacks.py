"""Stacks that the NUMA balancer has hidden, or whose return addresses a uretprobe has replaced."""

import pytest
from stack_checks import assert_callers

from framework import scenario

SAMPLE = "jdk.ExecutionSample"

# The second recording starts without tables, so its first stacks are copies, as blocked ones are.
balanced = scenario(
    """
    cp $WORKLOADS/untouched_callers $WORKLOADS/sealed_callers .
    mkfifo input
    jfrprof record -o out.jfr --cpu 2ms --alloc 512k --stalls 20ms -- ./untouched_callers \
        <input >hidden &
    exec 3>input
    wait_for grep -q ready hidden
    jfrprof record -o attached.jfr --cpu 2ms --stalls 20ms --duration 500ms \
        -p "$(pidof untouched_callers)"
    exec 3>&-
    wait $!
    jfrprof record -o sealed.jfr --cpu 2ms -- ./sealed_callers
    """,
    on=["6.1", "6.12"],
    timeout=180,
)


def events_in(run, name, event_type, function):
    return [e for e in run.recording(name).events(event_type) if function in e.functions]


def test_recording_leaves_the_pages_hidden(balanced):
    hidden = balanced.values("hidden")
    assert hidden["worker"] >= 5 and hidden["sleeper"] >= 5 and hidden["huge"] >= 1


@pytest.mark.parametrize(
    "name, event_type, function, least",
    [
        ("out.jfr", SAMPLE, "work", 20),
        ("out.jfr", SAMPLE, "work_on_huge_pages", 10),
        ("out.jfr", "jdk.ObjectAllocationSample", "allocate", 15),
        ("out.jfr", "jfrprof.Stall", "doze", 3),
        ("attached.jfr", SAMPLE, "linger", 10),
    ],
)
def test_stacks_are_whole_under_numa_balancing(balanced, name, event_type, function, least):
    events = events_in(balanced, name, event_type, function)
    assert len(events) >= least
    for event in events:
        assert event.complete and event.functions.count("level") == 7, event.stackTrace


def test_blocked_threads_are_whole_under_numa_balancing(balanced):
    stalls = events_in(balanced, "attached.jfr", "jfrprof.Stall", "block")
    # The third has more stack than a copy holds.
    small = [stall for stall in stalls if "work_on_huge_pages" not in stall.functions]
    assert [(s.ongoing, s.complete, s.functions.count("level")) for s in small] == [
        (True, True, 7)
    ] * 2


def test_a_page_that_the_target_has_sealed_is_not_read(balanced):
    samples = events_in(balanced, "sealed.jfr", SAMPLE, "compute")
    assert samples and all(s.cut and s.functions[-1] == "seal_and_compute" for s in samples)


probed = scenario(
    """
    cp $WORKLOADS/probed_returns .
    mkdir tracing
    mount -t tracefs tracefs tracing
    trap 'echo 0 >tracing/events/uprobes/enable; : >tracing/uprobe_events; umount tracing' EXIT
    # In this program a function's address is also its offset in the file.
    nm probed_returns | while read -r address _ name; do
        [[ $name != probed_* ]] || echo "r:$name $PWD/probed_returns:0x$address"
    done >tracing/uprobe_events
    echo 1 >tracing/events/uprobes/enable
    mkfifo input
    jfrprof record -o out.jfr --cpu 2ms -- ./probed_returns <input >output &
    exec 3>input
    wait_for grep -q ready output
    jfrprof record -o attached.jfr --stalls 20ms --duration 200ms -p "$(pidof probed_returns)"
    exec 3>&-
    wait $!
    echo "returns $(grep -c ' probed_[a-z]*: ' tracing/trace)"
    """,
    on=["6.1", "6.12", "debug"],
)
PROBED_CALLERS = ["probed_inner", "probed_outer", "main", ...]


def test_samples_show_the_callers_of_probed_functions(probed):
    samples = events_in(probed, "out.jfr", SAMPLE, "compute")
    assert probed.values()["returns"] == 3 and len(samples) >= 20
    for sample in samples:
        assert_callers(sample, "compute", PROBED_CALLERS)


def test_a_blocked_thread_shows_the_callers_of_probed_functions(probed):
    (stall,) = events_in(probed, "attached.jfr", "jfrprof.Stall", "await_input")
    assert_callers(stall, "await_input", PROBED_CALLERS)
