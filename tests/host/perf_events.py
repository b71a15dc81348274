"""For the host tests that record through perf events."""

import functools
import re

import pytest

from framework import jfrprof, read_recording


@functools.cache
def refusal():
    """Only the machine's own refusals: any other failure of the source must fail the tests."""
    found = re.search("perf events are (refused|missing|used from).*", jfrprof("doctor").stdout)
    return found and found[0]


@pytest.fixture
def needs_perf_events():
    if refusal():
        pytest.skip(refusal())


def record(directory, *arguments, **options):
    """Returns the recording and the recorder's messages."""
    result = jfrprof("record", "--source", "perf", *arguments, cwd=directory, **options)
    assert result.returncode == 0, result.stderr
    return read_recording(directory / "recording.jfr"), result.stderr
