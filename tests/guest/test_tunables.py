"""Module parameters: checked on write, and obeyed by the next session."""

import pytest

from framework import scenario

# Name: (values to accept, values to refuse)
TUNABLES = {
    "min_period_ns": ([10_000, 1_000_000_000], [0, 9_999, 1_000_000_001]),
    "ring_pages": ([4, 16384], [0, 2, 100, 32768]),
    "max_stack_depth": ([1, 600], [0, 1_000_000]),
    "max_sessions": ([1, 9], [0, 1_000_000]),
    "max_table_bytes": ([65536, 1 << 30], [0, 65535, (1 << 30) + 1]),
}
NOT_NUMBERS = ["-1", "many", "64x", "1.5", str(1 << 64)]

writes = scenario(
    """
    try() {
        local file=/sys/module/jfrprof/parameters/$1 before after verdict=accepted
        read -r before <$file
        echo $2 >$file || verdict=refused
        read -r after <$file
        echo $1 $2 $verdict $before $after
    }
    """
    + "".join(
        f"try {name} {value}\n"
        for name, (good, bad) in TUNABLES.items()
        for value in [*good, *bad, *NOT_NUMBERS]
    ),
    on=["6.1", "6.12", "debug"],
)

limits = scenario(
    """
    cd /sys/module/jfrprof/parameters
    echo default_depth $(<max_stack_depth)
    echo 16 >max_stack_depth
    echo 1 >max_sessions
    echo 1000000 >min_period_ns
    cd $OLDPWD

    echo too_fast $(status_of jfrprof record -o fast.jfr --cpu 100us -- true 2>fast.txt)
    taken=$(</sys/class/misc/jfrprof/stats/samples)
    jfrprof record -o out.jfr --cpu 1ms -- $WORKLOADS/cpu_until_file finish 40 &
    wait_for stat_reaches samples $((taken + 300))
    echo second_session $(status_of jfrprof record -o second.jfr -- true 2>second.txt)
    : >finish
    wait $!

    rmmod jfrprof
    echo bad_load $(status_of insmod $JFRPROF_KO ring_pages=3)
    """
)


@pytest.mark.parametrize("name", TUNABLES)
def test_a_tunable_takes_only_values_within_its_bounds(writes, name):
    rows = [line.split()[1:] for line in writes.stdout.splitlines() if line.startswith(name)]
    good, bad = TUNABLES[name]
    assert len(rows) == len(good) + len(bad) + len(NOT_NUMBERS)
    for value, verdict, before, after in rows:
        expected = ("accepted", value) if value in map(str, good) else ("refused", before)
        assert (verdict, after) == expected, value


def test_a_stack_past_the_depth_limit_is_cut_and_marked(limits):
    assert limits.values()["default_depth"] >= 512
    cut = [e for e in limits.recording().samples if e.functions == ("descend",) * 16]
    assert len(cut) > 50 and all(event.stackTrace.truncated for event in cut)


@pytest.mark.parametrize(
    "attempt, message, tunable",
    [("too_fast", "fast.txt", "min_period_ns"), ("second_session", "second.txt", "max_sessions")],
)
def test_a_refusal_names_the_tunable(limits, attempt, message, tunable):
    assert limits.values()[attempt] != 0
    assert tunable in limits.text(message)


def test_the_module_does_not_load_with_a_bad_parameter(limits):
    assert limits.values()["bad_load"] != 0
