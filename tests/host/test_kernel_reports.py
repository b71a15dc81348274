"""Which lines of a guest kernel's log fail a test."""

import pytest

from framework.boot import KERNEL_REPORT, STALE_BREAKPOINT


@pytest.mark.parametrize(
    "line, fails",
    [
        ("WARNING: CPU: 0 PID: 1 at kernel/workqueue.c:1 f+0x1/0x2", True),
        ("WARNING: possible circular locking dependency detected", True),
        ("BUG: KASAN: slab-use-after-free in f+0x1/0x2", True),
        ("UBSAN: array-index-out-of-bounds in ring.c:1:1", True),
        ("rcu: INFO: rcu_preempt self-detected stall on CPU", True),
        ("kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)", True),
        ("int3: 0000 [#1] PREEMPT SMP NOPTI", True),
        ("RETBleed: WARNING: Spectre v2 mitigation leaves CPU vulnerable", False),
        ("traps: app[1] general protection fault ip:1 sp:2 error:0", False),
        ("Memory cgroup out of memory: Killed process 1 (app)", False),
    ],
)
def test_only_the_kernels_own_faults_are_reports(line, fails):
    assert bool(KERNEL_REPORT.search(f"before\n{line}\n")) == fails


@pytest.mark.parametrize("code, stale", [("8b 0f <1f> 44", True), ("c3 cc <cc> cc", False)])
def test_a_breakpoint_that_is_really_there_is_not_put_down_to_qemu(code, stale):
    oops = f"Oops: int3: 0000 [#1]\nRIP: 0010:f+0x1/0x2\nCode: {code}\nCode: 00 90 <90> 90\n"
    assert bool(STALE_BREAKPOINT.match(oops)) == stale
