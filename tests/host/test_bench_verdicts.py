"""The verdicts of make bench and make bench-memory."""

import pytest

from figures import Figure
from memory_gate import Comparison


def compare(with_kb, without_kb, limit):
    return Comparison.of_runs("app", [with_kb] * 5, [without_kb] * 5, limit)


def test_an_overhead_under_the_limit_passes():
    mandrel_24 = compare(54_919, 41_537, "35%")
    assert mandrel_24.cells() == ["app", "54,919", "41,537", "+13,382", "+32.2%", "35%", "passed"]


def test_a_smaller_baseline_fails_in_the_unit_that_was_compared():
    mandrel_25 = compare(54_232, 39_084, "35%")
    assert mandrel_25.added_kb == 15_148
    assert mandrel_25.failure == "app: added 38.8%, over the limit of 35%"


@pytest.mark.parametrize(
    "limit, failure",
    [
        ("15148 kB", None),
        ("15147kB", "app: added 15148 kB, over the limit of 15147 kB"),
        (" 15 mib ", None),
        ("10 MiB", "app: added 14.8 MiB, over the limit of 10 MiB"),
    ],
)
def test_a_limit_can_be_a_size(limit, failure):
    assert compare(54_232, 39_084, limit).failure == failure


@pytest.mark.parametrize("limit", ["35", "", "%", "35 k", "-5%", "5% kB"])
def test_a_limit_without_its_unit_is_refused(limit):
    with pytest.raises(ValueError, match="a number and a unit"):
        compare(2, 1, limit)


def test_a_large_saving_keeps_its_sign_and_passes():
    saving = compare(10_000, 40_000, "35%")
    assert (saving.added_kb, saving.percent, saving.failure) == (-30_000, -75, None)


@pytest.mark.parametrize("readings", [[], [100, None, 100], [100, 0, 100], [-1]])
def test_a_missing_reading_is_an_error(readings):
    for with_kb, without_kb in (readings, [100]), ([100], readings):
        with pytest.raises(ValueError, match="missing"):
            Comparison.of_runs("app", with_kb, without_kb, "35%")


@pytest.mark.parametrize(
    "value, peer, bounds, verdict",
    [
        (4400, 4330, dict(must=1, goal=0.6, relative=True), "MISSED"),
        (4330, 4330, dict(must=1, goal=0.6, relative=True), "met; goal missed"),
        (2500, 4330, dict(must=1, goal=0.6, relative=True), "goal met"),
        (2500, -10, dict(must=1, relative=True), "MISSED"),
        (17, 2336, dict(must=16), "MISSED"),
        (1, None, dict(must=0), "MISSED"),
        (2, None, dict(must=0, noise=3), "met"),
        (40, None, dict(must=0, noise=3), "MISSED"),
        (25_000, None, dict(must=25_600, at_least=True), "MISSED"),
        (0.2, None, dict(goal=0.1), "goal missed"),
    ],
)
def test_a_figure_is_judged_against_its_bounds(value, peer, bounds, verdict):
    figure = Figure("cost", value, "instructions", "peer", peer, **bounds)
    assert (figure.verdict, figure.missed) == (verdict, verdict == "MISSED")
