"""A scenario that runs out of time fails, and its guest goes on to the next."""

import pytest

from framework.guests import Job


def job(script, timeout):
    return Job("counting", script, timeout, check=True, needs=(), prepare=None)


# The counting guest's clock is too slow to end the loop, so the host has to.
@pytest.mark.parametrize(
    "endless, following",
    [(job("touch /run/endless; while :; do :; done", 1), job("rm /run/endless", 90))],
    ids=["counting"],
)
def test_an_endless_scenario_is_not_taken_for_a_dead_guest(endless, following):
    assert "ran out of time" in endless.done.result()
    assert following.done.result() is None
    assert (following.directory / "status").read_text() == "0\n", "it must run in the same boot"
