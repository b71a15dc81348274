"""A quick, seeded pass of each part of tests/stress, whose checks end it with a status."""

import re

import pytest

from framework import scenario

STRESS = "build/tests/stress/stress"
ROUNDS = {
    "recorders": 2,
    "attach": 5,
    "descriptors": 2,
    "cgroups": 1,
    "hotplug": 3,
    "allocation": 4,
    "calls": 3,
    "netlink": 100,
    "tunables": 20,
    "stacks": 1,
    "runtimes": 8,
    "sizes": 1,
    "overload": 1,
    "doorbell": 1,
    "rights": 1,
    "reload": 2,
}
# The paths in which 6.1 differs from the debug kernel.
ON_OLDEST = ["attach", "hotplug", "netlink", "stacks", "doorbell", "rights"]


def words(parts):
    return " ".join(f"{part}={ROUNDS[part]}" for part in parts)


def finished(run):
    return re.findall(r"^(\w+): \d+ rounds in", run.stdout, re.M)


debug = scenario(
    f"$TOP/tests/stress/in-guest $TOP/{STRESS} 0 1 {words(ROUNDS)}",
    on="debug",
    needs=[STRESS],
    timeout=600,
)
oldest = scenario(
    f"cp $TOP/{STRESS} $TMPDIR; $TMPDIR/stress 1 {words(ON_OLDEST)}",
    on="6.1",
    needs=[STRESS],
    timeout=300,
)


@pytest.mark.parametrize("part", ROUNDS)
def test_the_module_survives(debug, part):
    assert part in finished(debug)


def test_no_kernel_memory_is_lost(debug):
    assert "kmemleak found nothing" in debug.stdout


def test_the_oldest_kernel_survives(oldest):
    assert finished(oldest) == ON_OLDEST
    assert "hotplug: 2 CPUs of 4 possible" in oldest.stdout
