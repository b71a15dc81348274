"""What scopes send, against a mock of the device."""

import pytest
from framework import built
from mock_device import Device, Query, Scope, output_of


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def test_every_form_gives_one_event_with_the_name_it_began_with(device):
    device.set(threshold=0)
    device.run(built("tests/workloads/scopes"), "forms", preload=False)
    assert [scope.name for scope in device.take(Scope)] == [
        "inner",
        "outer",
        "early return",
        "exception",
        "",
        "y" * 125,
        "x" * 127,
        "a temporary string, number 7",
        "before the change",
        "by pointer",
        "ended twice",
        "signal handler",
        "thread",
        "child",
    ]


def test_scopes_run_with_no_module():
    assert output_of(built("tests/workloads/scopes"), "forms") == ""


def test_recording_that_starts_or_stops_within_a_scope(device):
    with device.steps(preload=False) as step:
        step("begin_scope")
        device.set(threshold=0)
        step("end_scope")
        assert not device.take(Scope)
        step("run_scopes", 2)
        step("begin_scope")
        device.set()
        step("end_scope")
        step("run_scopes", 2)
        calls = device.take()
        assert [type(call) for call in calls] == [Query, Scope, Scope, Query]
