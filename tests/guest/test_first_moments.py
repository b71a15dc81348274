"""Bursts that come before any unwind table is loaded."""

import pytest

from framework import scenario

# A realtime target on the recorder's CPU leaves it no moment to drain before the burst is over.
bursts = scenario(
    """
    for kib in 0 12; do
        taskset 1 jfrprof record -o $kib.jfr --cpu off -- \
            chrt -f 1 $WORKLOADS/early_burst 1000 $kib
    done
    """,
    on=["counting", "6.12"],
)


@pytest.mark.parametrize("kib", [0, 12])
def test_a_burst_at_start_up_keeps_its_stacks(bursts, kib):
    scopes = bursts.recording(f"{kib}.jfr").events("jfrprof.Latency")
    assert len(scopes) == 1000
    for scope in scopes:
        assert scope.complete and scope.functions.count("descend") == kib + 1, scope.stackTrace
