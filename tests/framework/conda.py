"""Programs that are newer than Debian's, from conda-forge."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("JFRPROF_CACHE") or CACHE_HOME / "jfrprof")


def from_conda_forge(directory, package, program, remedy="install micromamba"):
    """The path of a program of this package, which is kept in the cache. Skips if it cannot be had."""
    prefix = CACHE / directory
    if not (prefix / program).exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"needs conda-forge's {package}: {remedy}")
        CACHE.mkdir(parents=True, exist_ok=True)
        create = '[ -e "$0/$1" ] || micromamba create -qy -p "$0" -c conda-forge "$2"'
        subprocess.run(
            ["flock", f"{prefix}.lock", "sh", "-c", create, prefix, program, package],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    return prefix / program
