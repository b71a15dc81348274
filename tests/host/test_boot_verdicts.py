"""What a boot says of a guest that is slow, hangs or dies. A shell script plays the guest."""

import os
from types import SimpleNamespace

import pytest

from framework.boot import Boot, host_load


class PlayedJob:
    guest, timeout = "played", 0

    def __init__(self, directory):
        self.name, self.directory = directory.name, directory
        directory.mkdir()


@pytest.fixture
def problems(tmp_path):
    def play(script):
        class PlayedBoot(Boot):
            GRACE_SECONDS = 2
            EXTENSIONS = 2

            def command(self):
                return ["sh", "-ec", f"echo runner $$; echo begin a; {script}"]

        jobs = [PlayedJob(tmp_path / name) for name in "ab"]
        boot = PlayedBoot(SimpleNamespace(append=""), jobs, lambda line: None)
        return {job.name: problem for job, problem in boot.run().items()}

    return play


def test_a_slow_scenario_fails_alone_and_the_guest_goes_on(problems):
    found = problems(
        """read line; [ "$line" = "overdue a" ]; echo answer; read line; echo answer
        printf '%s\\n' "end overdue" "begin b" end unloaded"""
    )
    assert "ran out of time" in found["a"] and "still answers" in found["a"]
    assert found["b"] is None


@pytest.mark.parametrize(
    "script, verdict",
    [
        ("exec sleep 60", "the guest hung"),
        ("while read line; do echo answer; done", "the guest still answered"),
        ("exit 125", "the guest died"),
        ("echo end; exit 125", "the guest died"),
    ],
)
def test_a_lost_guest_leaves_the_next_scenario_for_another_boot(problems, script, verdict):
    found = problems(script)
    assert list(found) == ["a"] and verdict in found["a"]


@pytest.mark.parametrize("load, busy", [(0.5, False), (4 * os.cpu_count(), True)])
def test_only_a_loaded_host_is_called_busy(monkeypatch, load, busy):
    monkeypatch.setattr(os, "getloadavg", lambda: (load, 0, 0))
    assert ("busy" in host_load()) == busy
