"""jfrprof doctor on a healthy machine and on broken ones, and whether its advice works."""

import re

import pytest

from framework import scenario

doctor = scenario(
    """
    cp $BUILD/bin/jfrprof .
    examine() { "${@:2}" ./jfrprof doctor >$1 || echo failed >>$1; }
    follow_advice() { eval "$(grep -o "$2.*" $1)"; }

    examine healthy
    examine nobody setpriv --reuid 65534 --regid 65534 --clear-groups
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    examine allowed setpriv --reuid 65534 --regid 65534 --clear-groups
    echo 3 >/proc/sys/kernel/perf_event_paranoid
    examine no_ptrace setpriv --bounding-set -sys_ptrace
    examine namespace unshare --map-root-user

    # The guest has no EFI, and real lockdown cannot be undone.
    cat >disguise <<'END'
    mount -t tmpfs none /sys/firmware && mkdir -p /sys/firmware/efi/efivars
    printf '\\6\\0\\0\\0\\1' >/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
    mount -t tmpfs none /sys/kernel/security
    echo 'none [integrity] confidentiality' >/sys/kernel/security/lockdown
    exec "$@"
    END
    echo 0.0.1 >version
    examine old_module unshare -m sh -c 'mount --bind version /sys/module/jfrprof/version; "$0" "$@"'
    examine old_kernel setarch --uname-2.6

    chmod 600 /dev/jfrprof
    examine private_device
    follow_advice private_device chmod
    examine after_chmod
    rm /dev/jfrprof
    examine no_device
    follow_advice no_device mknod
    examine after_mknod

    rm /dev/jfrprof
    rmmod jfrprof
    examine unloaded
    echo '0000000000000000 T find_vma' >symbols
    examine unfixed_kernel unshare -m sh -c 'mount --bind symbols /proc/kallsyms; "$0" "$@"'
    examine secure_boot unshare -m sh disguise
    rm jfrprof
    """
)


@pytest.mark.parametrize("state", ["healthy", "after_chmod", "after_mknod"])
def test_a_healthy_machine_is_ready(doctor, state):
    assert doctor.text(state).endswith("Ready to record, with the module or with perf events.\n")
    assert set(re.findall(r"^(?!ok)\w+  +(\w+)", doctor.text(state), re.M)) <= {"headers"}


BOTH, PERF, NEITHER = "with the module or", "Ready to record with perf events", "yet.*\nfailed"


@pytest.mark.parametrize(
    "state, finding, fix, conclusion",
    [
        (
            "nobody",
            "PROBLEM +capabilities +missing CAP_PERFMON CAP_SYS_PTRACE",
            "sudo jfrprof",
            NEITHER,
        ),
        ("nobody", "PROBLEM +perf events +.*paranoid is 3", "paranoid=2", NEITHER),
        ("allowed", "note +perf events +your own programs, without", "paranoid=1", PERF),
        ("no_ptrace", "note +capabilities +missing CAP_SYS_PTRACE", "--cap-add", PERF),
        ("namespace", "PROBLEM +capabilities +this is a user namespace", "from the host", NEITHER),
        ("old_module", "note +module +version 0.0.1", "rmmod", BOTH),
        ("old_kernel", "PROBLEM +kernel +Linux 2.6", "apt install linux-image", NEITHER),
        ("old_kernel", "PROBLEM +perf events +.*5.10", "", NEITHER),
        ("unfixed_kernel", "note +kernel +.*CVE-2023-3269", "apt install linux-image", PERF),
        ("private_device", "note +device", "chmod 666", BOTH),
        ("no_device", "note +device", "mknod", PERF),
        ("unloaded", "note +module +not loaded", "modprobe jfrprof", PERF),
        ("old_kernel", "note +headers", "apt install linux-headers-2.6", NEITHER),
        ("secure_boot", "note +Secure Boot +on", "mokutil --import", PERF),
        ("secure_boot", "note +lockdown +integrity", "sign the module", PERF),
    ],
)
def test_each_fault_comes_with_its_fix(doctor, state, finding, fix, conclusion):
    assert re.search(f"^{finding}.*\n +fix: .*{fix}", doctor.text(state), re.M)
    assert re.search(f"{conclusion}.*\n\\Z", doctor.text(state))


def test_a_kernel_with_the_fix_passes_without_the_module(doctor):
    assert re.search("^ok +kernel", doctor.text("unloaded"), re.M)
