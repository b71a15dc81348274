"""What scopes send, against a mock of the device."""

import pytest
from framework import built
from mock_device import Device, Query, Scope, output_of

MS = 1_000_000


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


@pytest.mark.parametrize("settings", [{}, {"threshold": 3600_000 * MS}, {"absent": True}])
def test_no_system_call_while_off_or_under_the_threshold(device, settings):
    device.set(**settings)
    with device.steps(preload=False) as step:
        before = device.system_calls
        step("run_scopes", 1000)
        assert device.system_calls == before


# Each scope takes exactly as many milliseconds as its name says.
INJECTED_CLOCK = """
#include <jfrprof.h>
#include <time.h>
static long now = 1;
int clock_gettime(clockid_t id, struct timespec *t) { *t = (struct timespec){ 1, now }; return 0; }
static void take(const char *name, long ms) { JFRPROF_SCOPE(name); now += ms * 1000000; }
int main(void) { take("9", 9); take("10", 10); take("11", 11); }
"""


def test_scope_as_long_as_the_threshold_is_kept(device, tmp_path):
    library = built("lib/libjfrprof.so")
    include = f"-I{library.parents[2]}/userspace/lib/include"
    output_of(
        "gcc", include, "-xc", "-", "-xnone", library, "-o", tmp_path / "a", input=INJECTED_CLOCK
    )
    device.set(threshold=10 * MS)
    device.run(tmp_path / "a", preload=False)
    assert [(s.name, s.duration) for s in device.take(Scope)] == [("10", 10 * MS), ("11", 11 * MS)]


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


def test_scopes_survive_the_reuse_of_every_descriptor(device):
    device.set(threshold=0)
    with device.steps(preload=False) as step:
        step("reuse_descriptors")
        step("run_scopes", 3)
    assert len(device.take(Scope)) == 3
