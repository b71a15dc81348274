"""The build tree, brought up to date on demand."""

import os
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"

_made = set()


class BuildError(Exception):
    pass


def make(*targets, **variables):
    """Makes each target once per run. The lock is the one that tests/vm/run takes."""
    settings = tuple(f"{name}={value}" for name, value in variables.items())
    targets = [target for target in targets if (target, settings) not in _made]
    if not targets:
        return
    BUILD.mkdir(exist_ok=True)
    result = subprocess.run(
        ["flock", BUILD / "make.lock", "make", "-s", f"-j{os.cpu_count()}", *targets, *settings],
        cwd=TOP,
        env={**os.environ, "MAKEFLAGS": ""},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if result.returncode:
        raise BuildError(f"make {' '.join(targets)} failed:\n{result.stdout}")
    _made.update((target, settings) for target in targets)


def built(path):
    """The up-to-date file at this path under build/."""
    make(f"build/{path}")
    return BUILD / path


def jfrprof(*arguments, **options):
    """Runs the tool on the host and returns its CompletedProcess, whatever the status."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    return subprocess.run([built("bin/jfrprof"), *map(str, arguments)], **options)
