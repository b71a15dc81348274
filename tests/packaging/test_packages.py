"""Recording in a guest, with the checkout out of reach, from a fresh clone and from the .debs.

The host compiles, since emulation would take a quarter of an hour, but it installs nothing.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from framework import BUILD, TOP, scenario

VERSION = (TOP / "VERSION").read_text().strip()


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()


def guest_kernel():
    return Path(run(TOP / "tests/vm/kernel", "6.12"))


def build_clone(inputs):
    with tempfile.TemporaryDirectory() as clone:
        run("git", "clone", "-q", TOP.as_uri(), clone)
        run("make", "-j2", f"KDIR={guest_kernel()}/build", cwd=clone)
        run("make", "install", f"DESTDIR={inputs}", "PREFIX=/opt/jfrprof", cwd=clone)
        shutil.copy(f"{clone}/jfrprof.ko", inputs)


def build_with_dkms(inputs):
    """Debian's dkms and our package are unpacked, and dkms builds within scratch trees."""
    debs = list((BUILD / "deb").glob("*.deb"))
    assert debs, "run 'make deb' first"
    for deb in debs:
        if "dbgsym" not in deb.name:
            shutil.copy(deb, inputs)
    run("apt-get", "download", "-qq", "dkms", cwd=inputs)
    kernel = guest_kernel()
    release = (kernel / "release").read_text().strip()
    with tempfile.TemporaryDirectory() as root:
        for deb in inputs.glob("*dkms_*.deb"):
            run("dpkg-deb", "-x", deb, root)
        run(
            f"{root}/usr/sbin/dkms",
            "build",
            f"jfrprof/{VERSION}",
            "-k",
            release,
            "--dkmstree",
            f"{root}/var/lib/dkms",
            "--sourcetree",
            f"{root}/usr/src",
            "--installtree",
            f"{root}/lib/modules",
            "--kernelsourcedir",
            kernel / "build",
        )
        shutil.copytree(f"{root}/var/lib/dkms/jfrprof/{VERSION}/{release}", inputs / release)


# Runs `install` and then a recording in a writable copy of the root, with the checkout covered.
USE = """
    rmmod jfrprof
    cp -a $INPUT input
    cp $TOP/tests/workloads/query.sql .
    cat >use <<'END'
    mkdir upper work root
    mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
    for directory in proc sys dev run; do mount --rbind /$directory root/$directory; done
    mount -t tmpfs none root$TOP
    chroot root env -C $PWD PATH=/opt/jfrprof/bin:/usr/bin:/usr/sbin sh -ec '
        . ./install
        jfrprof doctor
        jfrprof record -o out.jfr --alloc 64k -- sqlite3 -cmd ".parameter set @rows 20000" <query.sql
        jfrprof report out.jfr --view cpu >cpu.txt
        jfrprof report out.jfr --view alloc --format collapsed >alloc.txt'
    END
    unshare -m sh -e use
    rm -rf upper work input
"""

clone = scenario(
    """
    echo 'cp -r input/opt /; insmod input/jfrprof.ko' >install
    """
    + USE,
    prepare=build_clone,
)

debs = scenario(
    f"""
    cat >install <<'END'
    # Without this file, man-db's trigger does not index the host's manuals, which takes minutes.
    rm -f /var/lib/man-db/auto-update
    dpkg -i --force-depends input/*.deb
    cp -r input/$(uname -r) /var/lib/dkms/jfrprof/{VERSION}
    mkdir -p /lib/modules/$(uname -r)
    dkms install jfrprof/{VERSION}
    depmod
    modprobe jfrprof
    END
    """
    + USE,
    prepare=build_with_dkms,
    timeout=600,
)


def check(used):
    assert any("sqlite3VdbeExec" in sample.functions for sample in used.recording().samples)
    assert "sqlite3VdbeExec" in used.text("cpu.txt")
    assert "sqlite3Malloc" in used.text("alloc.txt"), "the tool must find its preload library"


def test_a_fresh_clone_records_and_reports(clone):
    check(clone)


def test_the_debian_packages_record_and_report(debs):
    check(debs)
