"""The module's KUnit suites, a test for each case."""

import re

import pytest

from framework import TOP, scenario

CASES = [
    case
    for source in sorted((TOP / "tests/kunit").glob("*.c"))
    for case in re.findall(r"\bKUNIT_CASE\w*\(\s*(\w+)", source.read_text())
]

kunit = scenario(
    """
    dmesg --clear
    insmod ${JFRPROF_KO%.ko}_kunit.ko
    dmesg --notime
    rmmod jfrprof_kunit
    """,
    on="debug",
    timeout=240,
)


@pytest.mark.parametrize("case", CASES)
def test_kunit(kunit, case):
    results = re.findall(rf"^ *(ok|not ok) \d+ {case}\b( # SKIP.*)?", kunit.stdout, re.M)
    assert results and all(verdict == "ok" for verdict, _ in results), kunit.stdout
    if reason := results[0][1]:
        pytest.skip(reason)


def test_every_suite_passes(kunit):
    assert re.search(r"^ok \d+ jfrprof", kunit.stdout, re.M) and "not ok" not in kunit.stdout
