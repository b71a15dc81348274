"""What finding names, lines and inlined functions takes in a very large program."""

import subprocess
import sys
import tempfile
from pathlib import Path

from figures import Figure
from targets import BUILD, TOP, run

# Of Debian 12's programs with debug information in its main archive, ceph-osd has the most. The
# package is only unpacked, since installing it would bring in the server.
PACKAGE = "ceph-osd-dbg"
ADDRESSES = 10_000


def unpacked(cache):
    root = cache / PACKAGE
    if not root.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            subprocess.run(["apt-get", "-qq", "download", PACKAGE], cwd=scratch, check=True)
            run("dpkg-deb", "-x", *Path(scratch).glob("*.deb"), Path(scratch, "root"))
            Path(scratch, "root").rename(root)
    return root


def usage(*command, **options):
    """CPU seconds and peak MiB. Of two processes, the first is their sum and the second the larger."""
    timed = ["/usr/bin/time", "-o", "usage", "-f", "%U %S %M", *command]
    subprocess.run(
        timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True, **options
    )
    user, system, kib = map(float, Path("usage").read_text().split())
    return user + system, kib / 1024


def naming(_meter):
    """names, lines and inlined functions in Debian's ceph-osd, beside llvm-symbolizer"""
    sys.path += [str(TOP / "tests"), str(TOP / "tests/host")]
    from framework.conda import CACHE
    from placed import our_chains, record_addresses, some_addresses

    root = unpacked(CACHE)
    debug = max(root.rglob(".build-id/*/*.debug"), key=lambda path: path.stat().st_size)
    addresses = some_addresses(debug, ADDRESSES)
    recording = record_addresses(Path("addresses.jfr"), debug, addresses)
    report = BUILD / "bin/jfrprof", "report", recording, "--format", "collapsed", "--by", "line"
    ours = usage(*report, "--symbols", root)
    theirs = usage(
        "llvm-symbolizer", f"--obj={debug}", input="\n".join(map(hex, addresses)).encode()
    )
    _, remarks = our_chains(recording, "--symbols", root)
    if "Remedy" in remarks:
        raise RuntimeError(remarks)
    name = f"Naming {len(addresses):,} addresses of ceph-osd ({debug.stat().st_size >> 20} MiB)"
    yield Figure(name, ours[0], "CPU s", "llvm-symbolizer", theirs[0], must=2, relative=True)
    yield Figure("  peak RSS", ours[1], "MiB", "llvm-symbolizer", theirs[1], must=1, relative=True)
